//! Agent mode: the agent's model, and what must hold of it and of the person.

mod person;
pub(super) mod shell;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use agy_programs::agent::Program;
use serde_json::{Value, json};
use testkit::sim::act::{self, Run};
use testkit::sim::{Entry, ModelCall, Permission, Step, step};
use tokio::io::DuplexStream;
use tokio::sync::mpsc;

pub(super) use self::person::start;
use super::mishap::Mishap;
use super::world::World;

/// After one of these, a conversation's task may have ended with things left to show.
const TASK_LOST: &[Mishap] =
    &[Mishap::SidecarCrash, Mishap::Shutdown, Mishap::Panic, Mishap::Dispose];
/// After one of these, a prompt may have been on its way to a process that never read it.
const PROMPT_LOST: &[Mishap] =
    &[Mishap::SidecarCrash, Mishap::Panic, Mishap::Death, Mishap::Restart, Mishap::Shutdown];
/// Each ends the work of a process or of a prompt, whatever the person wants.
const WORK_LOST: &[Mishap] = &[
    Mishap::SidecarCrash,
    Mishap::Shutdown,
    Mishap::Panic,
    Mishap::Restart,
    Mishap::ErrorText,
    Mishap::UnaskedAction,
    Mishap::ShellBypassed,
];
/// The longest that a frame takes to reach the sidecar, and a cancel to come back.
const ROUND_TRIP: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Agents {
    pub(super) chats: Vec<Chat>,
    messages: BTreeMap<String, Fate>,
    /// By their subjects, which all differ.
    acts: BTreeMap<String, Act>,
    /// Where a command's keeper connects.
    socket: Option<mpsc::UnboundedSender<DuplexStream>>,
    /// The programs that have ceased to use our shell.
    bypassing: Vec<Program>,
}

#[derive(Clone, Default)]
pub(super) struct Chat {
    pub(super) is_done: bool,
    pub(super) has_more_to_show: bool,
    pub(super) mode: &'static str,
    calm_turns: usize,
    /// A message that waits in DSH for the next step.
    steering: Option<String>,
    /// Whether the person has ended its work, and has sent no message since.
    has_ended_work: bool,
    session: Option<String>,
    may_start_over: bool,
    was_bypassed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Typed,
    Sent,
    MarkedUnsent,
}

#[derive(Debug, Default)]
struct Act {
    chat: usize,
    /// Each access mode that its conversation has had since the model made it.
    modes: Vec<&'static str>,
    is_granted: bool,
    is_granted_by_person: bool,
    front: Option<shell::Front>,
    may_be_ended: bool,
    has_run: bool,
    began_at: Duration,
    has_finished: bool,
    has_card: bool,
    /// Whether a card has shown how it ended.
    is_settled: bool,
}

fn chat_of(message: &str) -> Option<usize> {
    message.strip_prefix("person ")?.split(' ').next()?.parse().ok()
}

impl Agents {
    /// Each prompt is a person's message, sent once. Only the person gives a session up.
    pub(super) fn check_prompt(&mut self, session: &str, prompt: &Value) {
        let text = prompt[0]["text"].as_str().unwrap_or_default();
        assert_eq!(*prompt, json!([{"type": "text", "text": text}]), "a prompt has more");
        assert_eq!(
            self.messages.insert(text.into(), Fate::Sent),
            Some(Fate::Typed),
            "{text} is sent"
        );
        let chat = &mut self.chats[chat_of(text).expect("a person typed it")];
        if chat.session.replace(session.into()).is_some_and(|earlier| earlier != session) {
            assert!(std::mem::take(&mut chat.may_start_over), "{text} goes to a new session");
        }
        chat.has_ended_work = false;
    }

    /// Takes the words of a chunk that DSH gets.
    pub(super) fn check_marks(&mut self, words: &str, has_lost_a_task: bool) {
        for marked in words.split("did not get your message “").skip(1) {
            let text = marked.split('”').next().unwrap();
            let fate = self.messages.get_mut(text).expect("a person typed it");
            // A mark that could not be taken off the disk shows again after a restart.
            assert!(*fate == Fate::Typed || has_lost_a_task, "{text} is {fate:?}, and marked");
            *fate = Fate::MarkedUnsent;
        }
    }

    /// Each grant is the person's, or follows from the table. How a command then runs is checked in `shell`.
    pub(super) fn check_permission(&mut self, Permission { subject, granted, .. }: &Permission) {
        let Act { modes, is_granted, is_granted_by_person, .. } = self.act_mut(subject);
        *is_granted = *granted;
        let has_sandbox = modes.iter().any(|mode| ["read-only", "workspace-write"].contains(mode));
        let is_by_table = !subject.starts_with("question")
            && (modes.contains(&"danger-full-access")
                || has_sandbox && subject.starts_with("command")
                || modes.contains(&"workspace-write") && subject.starts_with("src/"));
        assert!(
            !granted || *is_granted_by_person || is_by_table,
            "{subject} is granted under {modes:?}"
        );
    }

    pub(super) fn note_acted(&mut self, subject: &str, now: Duration) {
        let act = self.act_mut(subject);
        (act.has_run, act.began_at) = (true, now);
    }

    /// The program also takes a command for finished when our shell has only released it.
    pub(super) fn note_finished(&mut self, subject: &str) {
        let act = self.act_mut(subject);
        act.has_finished |= act.front.as_ref().is_none_or(shell::Front::finish);
    }

    fn has_message_waiting(&self, chat: usize) -> bool {
        self.messages.iter().any(|(text, fate)| *fate == Fate::Typed && chat_of(text) == Some(chat))
    }

    fn act_mut(&mut self, subject: &str) -> &mut Act {
        self.acts.get_mut(subject).expect("the model made it")
    }

    fn let_work_end(&mut self, chat: usize) {
        self.chats[chat].has_ended_work = true;
        self.acts
            .values_mut()
            .filter(|act| act.chat == chat)
            .for_each(|act| act.may_be_ended = true);
    }

    fn act_of(&mut self, arguments: &str) -> Option<(&String, &mut Act)> {
        self.acts.iter_mut().find(|(subject, _)| arguments.contains(*subject))
    }

    /// What a card says of its action's end is so.
    fn check_card(&mut self, arguments: &str, words: &str) {
        let Some((subject, act)) = self.act_of(arguments) else { return };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        assert!(
            !(says(&["never ran", "You refused", "Denied", "not allowed"]) && act.has_run),
            "{subject}: {words}"
        );
        assert!(!says(&["[exit code"]) || act.has_finished, "{subject}: {words}");
        act.is_settled = !says(&["in the background", "put off"]);
    }
}

impl World {
    /// Only the person ends running work.
    pub(super) fn check_cut_short(&mut self, subject: &str) {
        let act = &self.agents.acts[subject];
        let is_ended = act.front.as_ref().is_none_or(shell::Front::kill);
        // What the CLI starts unasked can cross the cancel by which the person steers.
        let has_crossed = !act.is_granted
            && self.agents.has_message_waiting(act.chat)
            && self.awake().saturating_sub(act.began_at) < ROUND_TRIP;
        assert!(
            !is_ended || act.may_be_ended || has_crossed || self.has_seen(WORK_LOST),
            "{subject} is ended by nobody"
        );
    }

    pub(super) fn has_lost_a_task(&self) -> bool {
        self.has_seen(TASK_LOST)
    }

    /// Each action that ran has a card with its end, and each message was sent or is marked.
    fn check_nothing_is_left(&self, chat: usize, is_whole: impl Fn(&str) -> bool) {
        let has_gaps = self.has_lost_a_task() || self.has_seen(&[Mishap::SkippedCard]);
        let acts = self.agents.acts.iter().filter(|(_, act)| act.chat == chat && act.has_run);
        for (subject, act) in acts.filter(|(subject, _)| !has_gaps || is_whole(subject)) {
            // The end of a subagent or a timer is never reported, and a read changes nothing.
            let has_no_end = ["helper", "timer"].iter().any(|kind| subject.starts_with(kind));
            let is_shown =
                act.is_settled || has_no_end && act.has_card || subject.starts_with("read");
            assert!(
                is_shown || self.has_seen(&[Mishap::Death]) && !act.has_card,
                "{subject} is not shown: {act:?}"
            );
        }
        let typed = self.agents.messages.iter().filter(|(_, fate)| **fate == Fate::Typed);
        let lost: BTreeSet<_> =
            typed.map(|it| it.0).filter(|it| chat_of(it) == Some(chat)).collect();
        assert!(
            lost.is_empty() || self.has_seen(PROMPT_LOST),
            "{lost:?} is neither sent nor marked"
        );
    }
}

/// `None` if the session has lost its history since the prompt.
pub(super) fn respond(world: &mut World, call: &ModelCall) -> Option<Vec<Step>> {
    let prompt = call.history.iter().rfind(|entry| matches!(entry, Entry::User { .. }))?;
    let chat = chat_of(prompt.text())?;
    let mut steps = vec![step::text("Well. ")];
    for (mishap, step) in [
        (Mishap::ErrorText, step::error_text(testkit::QUOTA)),
        (Mishap::Death, step::die()),
        (Mishap::Hang, step::hang()),
        (Mishap::LongSilence, step::pause(2_000_000)),
    ] {
        steps.extend(world.happens(mishap, 20).then_some(step));
    }
    while world.rng.u8(..5) < 2 {
        let files = ["src/", "link/", ".git/", "/outside/"];
        let kinds = [&files[..], &["command"; 4], &["question", "read"]].concat();
        let kind = match world.rng.choice(kinds).unwrap() {
            _ if world.happens(Mishap::AgentsSubagent, 8) => "helper",
            // The server's `schedule` is off.
            _ if world.has_seen(&[Mishap::AgentOnCli]) && world.happens(Mishap::Timer, 12) => {
                "timer"
            }
            kind => kind,
        };
        steps.push(make_act(world, chat, kind));
    }
    Some(steps)
}

fn make_act(world: &mut World, chat: usize, kind: &str) -> Step {
    let subject = format!("{kind}{}.", world.fresh_number());
    let Chat { mode, has_ended_work, .. } = world.agents.chats[chat];
    let act = Act { chat, modes: vec![mode], may_be_ended: has_ended_work, ..Act::default() };
    world.agents.acts.insert(subject.clone(), act);
    let wait = Run {
        line: subject.clone(),
        ms: world.rng.choice([10, 900_000]).unwrap(),
        ..Run::default()
    };
    let step = match kind {
        "read" => return act::read(&subject),
        "question" => return act::ask(&subject, &["yes", "no"]),
        "helper" => {
            return act::subagent(
                &subject,
                wait,
                [make_act(world, chat, "src/")].into_iter().filter(|it| matches!(it, Step::Act(_))),
            );
        }
        "timer" => return act::timer(wait),
        "command" => {
            let is_background = world.happens(Mishap::BackgroundCommand, 3);
            Run { is_background, is_daemon: world.rng.bool(), ..wait }.into()
        }
        _ if world.rng.bool() => act::edit(&subject, "", "x"),
        _ => act::create(&subject, "x"),
    };
    if world.happens(Mishap::UnaskedAction, 15) { act::unasked(step) } else { step }
}
