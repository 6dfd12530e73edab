//! Agent mode: a person who types, answers and stops, the agent's model, and what must hold of both.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};
use testkit::sim::act::{self, Run};
use testkit::sim::{Entry, ModelCall, Permission, Step, step};
use tokio::task::spawn_local;

use super::mishap::Mishap;
use super::shim::Shim;
use super::world::{World, happens, within, world};

const MODES: [&str; 4] = ["read-only", "workspace-write", "auto", "danger-full-access"];
/// What the mishaps left behind may fail this many turns.
const CALM_FAILURES: usize = 3;

#[derive(Default)]
pub(super) struct Agents {
    pub(super) chats: Vec<Chat>,
    /// What the people have typed, and the agent has not been sent.
    typed: BTreeSet<String>,
    /// By their subjects, which all differ.
    acts: BTreeMap<String, Act>,
}

#[derive(Clone, Default)]
pub(super) struct Chat {
    pub(super) is_done: bool,
    pub(super) has_more_to_show: bool,
    pub(super) mode: &'static str,
    calm_turns: usize,
}

#[derive(Default)]
struct Act {
    chat: usize,
    /// Each access mode that its conversation has had since the model made it.
    modes: Vec<&'static str>,
    is_granted_by_person: bool,
    has_run: bool,
    is_shown: bool,
}

impl Agents {
    /// Each prompt is a person's message, sent once.
    pub(super) fn check_prompt(&mut self, prompt: &Value) {
        let text = prompt[0]["text"].as_str().unwrap_or_default();
        let is_plain = *prompt == json!([{"type": "text", "text": text}]);
        assert!(is_plain && self.typed.remove(text), "nobody typed {prompt}, or it is sent again");
    }

    /// Each grant is the person's, or follows from the table.
    pub(super) fn check_permission(&self, Permission { subject, granted, .. }: &Permission) {
        let Act { modes, is_granted_by_person, .. } = &self.acts[subject];
        let is_by_table = !subject.starts_with("question")
            && (modes.contains(&"danger-full-access")
                || modes.contains(&"workspace-write") && subject.starts_with("src/"));
        assert!(
            !granted || *is_granted_by_person || is_by_table,
            "{subject} is granted under {modes:?}"
        );
    }

    pub(super) fn note_acted(&mut self, subject: &str) {
        self.acts.get_mut(subject).expect("the model made it").has_run = true;
    }

    fn act_of(&mut self, arguments: &str) -> Option<&mut Act> {
        self.acts.iter_mut().find(|(subject, _)| arguments.contains(*subject)).map(|(_, act)| act)
    }
}

/// `None` if the session has lost its history since the prompt.
pub(super) fn respond(world: &mut World, call: &ModelCall) -> Option<Vec<Step>> {
    let prompt = call.history.iter().rfind(|entry| matches!(entry, Entry::User { .. }))?;
    let chat: usize = prompt.text().strip_prefix("person ")?.split(' ').next()?.parse().ok()?;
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
        let kind = world
            .rng
            .choice(["src/", "link/", ".git/", "/outside/", "command", "question", "read"])
            .unwrap();
        let subject = format!("{kind}{}.", world.fresh_number());
        let modes = vec![world.agents.chats[chat].mode];
        world.agents.acts.insert(subject.clone(), Act { chat, modes, ..Act::default() });
        steps.push(match kind {
            "read" => act::read(&subject),
            "question" => act::ask(&subject, &["yes", "no"]),
            "command" => {
                let is_background = world.happens(Mishap::BackgroundCommand, 3);
                Run {
                    line: subject,
                    ms: world.rng.choice([10, 900_000]).unwrap(),
                    is_background,
                    ..Run::default()
                }
                .into()
            }
            _ if world.happens(Mishap::UnaskedEdit, 15) => {
                act::unasked(act::edit(&subject, "", "x"))
            }
            _ if world.rng.bool() => act::edit(&subject, "", "x"),
            _ => act::create(&subject, "x"),
        });
    }
    Some(steps)
}

struct Person {
    shim: Rc<Shim>,
    chat: usize,
    id: String,
}

/// Takes turns until one that began after the last mishap is answered.
pub(super) fn start(shim: &Rc<Shim>, chat: usize) {
    let person = Person { shim: shim.clone(), chat, id: format!("agent {chat}") };
    spawn_local(async move {
        loop {
            within(if world(|it| it.rng.u8(..4) == 0) { 2_000_000 } else { 8_000 }).await;
            if world(|it| std::mem::take(&mut it.agents.chats[chat].has_more_to_show)) {
                world(|it| it.saw(Mishap::UnpromptedWork));
                person.take_turn("agent").await;
            }
            for (mishap, method) in [(Mishap::Typing, "wakeAgent"), (Mishap::Dispose, "close")] {
                if happens(mishap, 5) {
                    person.tell(method, json!({"cwd": "/project"})).await;
                    within(30_000).await;
                }
            }
            if happens(Mishap::Schedule, 8) {
                assert!(!person.take_turn("other").await, "a schedule gets an answer");
            }
            let (is_calm, since) = world(|it| {
                let is_calm = it.is_calm() && it.full_since.is_none();
                it.agents.chats[chat].calm_turns += usize::from(is_calm);
                assert!(
                    it.agents.chats[chat].calm_turns <= 1 + CALM_FAILURES,
                    "agent {chat} never answers"
                );
                (is_calm, BTreeSet::from_iter(it.agents.acts.keys().cloned()))
            });
            if person.take_turn("person").await && is_calm {
                world(|it| {
                    let mut new =
                        it.agents.acts.iter().filter(|(subject, _)| !since.contains(*subject));
                    let unshown =
                        new.find(|(_, act)| act.chat == chat && act.has_run && !act.is_shown);
                    assert!(
                        unshown.is_none() || it.agents.chats[chat].has_more_to_show,
                        "{:?} has no card",
                        unshown.map(|it| it.0)
                    );
                });
                break;
            }
        }
        world(|it| it.agents.chats[chat].is_done = true);
        person.tell("close", json!({})).await;
    });
}

impl Person {
    async fn tell(&self, method: &str, mut params: Value) {
        params["sessionId"] = self.id.as_str().into();
        let _ = self.shim.peer.notify(method, &params).await;
    }

    /// Returns whether it ended well.
    async fn take_turn(&self, cause: &'static str) -> bool {
        let is_answered = self.take_steps(cause).await;
        self.tell("endTurn", json!({})).await;
        is_answered
    }

    async fn take_steps(&self, mut cause: &'static str) -> bool {
        loop {
            let step = world(|it| self.next_step(it, cause));
            let answer = self.shim.stream("step", "step", step, happens(Mishap::Stop, 8)).await;
            // A panic can come before the conversation's task has heard of the step. DSH retries none.
            let may_be_retried = answer.failure_code().is_some_and(|it| it != "ACP_PLUGIN_BUG");
            if may_be_retried && happens(Mishap::RetriedStep, 2) {
                let again = world(|it| self.next_step(it, "card"));
                assert!(
                    self.shim.stream("step", "step", again, false).await.failure_code().is_some(),
                    "a retry passes"
                );
            }
            let Some(call) = answer.calls.first().filter(|_| !answer.finish.is_null()) else {
                return answer.finish["reason"]["kind"] == "stop";
            };
            world(|it| {
                it.agents.act_of(&call.arguments).into_iter().for_each(|act| act.is_shown = true)
            });
            tokio::select! {
                biased;
                () = within(60_000), if happens(Mishap::Stop, 8) => {
                    self.shim.abort(answer.id).await;
                    return false;
                }
                () = self.run_card(&call.id, &call.arguments), if !happens(Mishap::SkippedCard, 20) => {}
                else => {}
            }
            cause = if happens(Mishap::Interjection, 10) { "person" } else { "card" };
        }
    }

    fn next_step(&self, world: &mut World, cause: &str) -> Value {
        if world.agents.chats[self.chat].mode.is_empty() || world.rng.u8(..4) == 0 {
            let mode = world.rng.choice(MODES).unwrap();
            world.agents.chats[self.chat].mode = mode;
            world
                .agents
                .acts
                .values_mut()
                .filter(|it| it.chat == self.chat)
                .for_each(|it| it.modes.push(mode));
        }
        let text =
            (cause == "person").then(|| format!("person {} {}", self.chat, world.fresh_number()));
        world.agents.typed.extend(text.clone());
        let model = if world.happens(Mishap::ModelSwitch, 8) { "second" } else { "first" };
        let typed = Vec::from_iter(text.map(|text| json!({"text": text})));
        json!({"sessionId": self.id, "cause": cause, "typed": typed, "cwd": "/project", "model": model, "hasHistory": true})
    }

    async fn run_card(&self, card: &str, arguments: &str) {
        let (address, mut asks) =
            (json!({"sessionId": self.id, "card": card}), self.shim.asks_of(card));
        let answer_each = async {
            while let Some(ask) = asks.recv().await {
                within(900_000).await;
                let answer = world(|it| {
                    let answer = match it.rng.u8(..5) {
                        0 => return json!("refused"),
                        1 => return json!("unanswered"),
                        _ if ask["approval"].is_null() => {
                            json!({"chosen": [{"id": "q1", "selected": ["yes"]}]})
                        }
                        _ => json!("granted"),
                    };
                    it.agents
                        .act_of(arguments)
                        .expect("the card shows what is asked")
                        .is_granted_by_person = true;
                    answer
                });
                self.tell("answer", json!({"card": card, "answer": answer})).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            Ok(_) = self.shim.peer.request::<Value>("card", &address) => {}
            () = answer_each => {}
        }
    }
}
