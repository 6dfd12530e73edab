//! One conversation's task: it feeds the timeline, and carries out what that asks.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agy_programs::agent::Program;
use dsh_turn::agent::{
    Access, Action, Answer, CallId, CardEvent, Event, Input, Message, Outcome, Output, Place,
    Timeline,
};
use dsh_turn::answer::{Finish, Piece};
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::request::Selection;
use dsh_turn::{Text, text};
use serde_json::json;
use tokio::sync::mpsc;

use super::setup::{Prompt, Setup};
use super::{Step, place};
use crate::context::Context;
use crate::progress::Reporter;
use crate::sessions::{Activity, AgentInput, Lease, Project, Sessions};
use crate::system::Later;
use crate::time;

#[derive(Debug)]
pub(super) enum Command {
    Step(GenerationId, Step, mpsc::Sender<Piece>),
    Card(String, mpsc::UnboundedSender<CardEvent>),
    Answer(String, Answer),
    Wake(PathBuf),
    Abort(GenerationId),
    Stop,
    Close,
}

pub(super) struct Task {
    context: Arc<Context>,
    setup: Setup,
    timeline: Timeline,
    /// Inputs that the timeline has yet to be given.
    inputs: VecDeque<Input>,
    lease: Option<Lease>,
    slow_work: Option<SlowWork>,
    steps: BTreeMap<GenerationId, mpsc::Sender<Piece>>,
    cards: BTreeMap<String, mpsc::UnboundedSender<CardEvent>>,
    /// The id of the latest step, its model, and whether the conversation had answers before it.
    latest: Option<(GenerationId, Selection, bool)>,
    /// The session is let go as soon as it is idle.
    must_leave: bool,
    shows_retry: bool,
}

type Prepared = Result<Prompt, Failure>;

/// It holds the lease meanwhile, and ends with the prompt if it was for one.
struct SlowWork {
    work: Later<(Option<Lease>, Option<Prepared>)>,
    is_for_prompt: bool,
    progress: Reporter,
    shown: Option<Progress>,
}

impl Task {
    pub(super) fn new(context: Arc<Context>, sessions: Sessions, conversation: String) -> Self {
        let project = Project::default();
        Self {
            setup: Setup {
                context: context.clone(),
                sessions,
                conversation,
                project,
                may_start_over: false,
            },
            context,
            timeline: Timeline::new(format!("agy_{:012x}", fastrand::u64(..1 << 48)), time::now()),
            inputs: VecDeque::new(),
            lease: None,
            slow_work: None,
            steps: BTreeMap::new(),
            cards: BTreeMap::new(),
            latest: None,
            must_leave: false,
            shows_retry: false,
        }
    }

    /// Waits for one thing to happen, and does all that follows from it.
    pub(super) async fn step(&mut self, commands: &mut mpsc::UnboundedReceiver<Command>) {
        let patience = self.patience();
        let event = async {
            let event = self.lease.as_mut()?.next_agent_event();
            Some(match patience {
                Some(limit) => time::within(limit, event).await,
                None => Some(event.await),
            })
        };
        let slow_work = async {
            let SlowWork { work, progress, shown, .. } = self.slow_work.as_mut()?;
            tokio::select! {
                biased;
                step = progress.next(shown) => Some(Err(step)),
                done = work => Some(Ok(done)),
            }
        };
        tokio::select! {
            biased;
            command = commands.recv() => self.take_command(command.unwrap_or(Command::Close)),
            Some(event) = event => match event.zip(self.lease.as_mut()) {
                Some((event, lease)) => {
                    for input in lease.interpret_for_agent(event).await {
                        self.take_from_agent(input).await;
                        self.settle().await;
                    }
                }
                None => self.on_silence(),
            },
            Some(news) = slow_work => match news {
                Err(step) => self.show(Piece::Progress(step)).await,
                Ok((lease, prompt)) => self.end_slow_work(lease, prompt).await,
            },
            () = time::sleep_until(self.timeline.deadline()) => self.inputs.push_back(Input::Tick),
        }
        self.settle().await;

        let is_busy = self.timeline.is_busy();
        self.lease.take_if(|_| self.must_leave && !is_busy);
        self.must_leave &= self.lease.is_some() || self.slow_work.is_some();
        if let Some(lease) = &mut self.lease {
            lease.seat.set_activity(if is_busy { Activity::Busy } else { Activity::Idle });
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        let has_more_to_try = self.setup.may_start_over;
        self.timeline.is_spent()
            && self.lease.is_none()
            && self.slow_work.is_none()
            && !has_more_to_try
    }

    /// How long the session may say nothing.
    fn patience(&self) -> Option<Duration> {
        let (settings, lease) = (self.context.settings(), self.lease.as_ref()?);
        if lease.is_cancelling() {
            Some(settings.cancel_grace)
        } else if self.timeline.awaits_model() {
            Some(settings.silence_timeout)
        } else {
            let is_closable = lease.program().is_some_and(Program::closes_sessions);
            (is_closable && !self.timeline.is_busy()).then_some(settings.idle_process_timeout)
        }
    }

    fn on_silence(&mut self) {
        if self.lease.as_ref().is_some_and(Lease::is_cancelling) {
            // Only the end of its process stops a server that ignores a cancel.
            self.lease.iter().for_each(|lease| lease.seat.retire_process());
            self.lose_session(Failure::stopped());
        } else if self.timeline.awaits_model() {
            let seconds = self.context.settings().silence_timeout.as_secs_f32();
            let message = text!(
                "Google's agent said nothing for {seconds} s, and was stopped. Send a message to go \
                 on; `timeoutMs` sets this limit.",
                "Google 的智能体 {seconds} 秒没有任何回应，已被停止。请发送一条消息以继续；这个时限由 `timeoutMs` 设置。"
            );
            self.inputs.push_back(Input::GiveUp(Failure::new(Code::Timeout, message)));
            // A conversation that the engine has closed meets every prompt with silence.
            self.lease.iter().for_each(|lease| lease.seat.retire_process());
            self.must_leave = true;
        } else {
            self.must_leave = true;
        }
    }

    fn lose_session(&mut self, failure: Failure) {
        let had_prompt = self.lease.take().is_some_and(|lease| lease.has_prompt());
        self.inputs.push_back(Input::Event(Event::AllEnded));
        if had_prompt {
            self.end_prompt(failure);
        }
    }

    fn end_prompt(&mut self, failure: Failure) {
        self.inputs.push_back(Input::Event(Event::PromptEnded(Finish::Error { failure }, None)));
    }

    fn take_command(&mut self, command: Command) {
        let input = match command {
            Command::Step(id, Step { cause, messages, folder, selection, has_history }, pieces) => {
                self.steps.insert(id, pieces);
                self.latest = Some((id, selection, has_history));
                self.setup.project.folder = folder;
                Input::Step(id, cause, messages)
            }
            Command::Card(card, events) => {
                self.cards.insert(card.clone(), events);
                Input::Card(card)
            }
            Command::Answer(card, answer) => Input::Answer(card, answer),
            Command::Abort(id) if self.latest.as_ref().is_none_or(|it| it.0 != id) => return,
            Command::Abort(_) | Command::Stop => Input::Stop,
            Command::Close => {
                (self.must_leave, self.setup.may_start_over) = (true, false);
                Input::Close
            }
            Command::Wake(_) if self.lease.is_some() || self.slow_work.is_some() => return,
            Command::Wake(folder) => {
                self.setup.project.folder = folder;
                let setup = self.setup.clone();
                let work = Box::pin(async { (setup.wake().await, None) });
                let progress = Reporter::default();
                self.slow_work =
                    Some(SlowWork { work, is_for_prompt: false, progress, shown: None });
                return;
            }
        };
        self.inputs.push_back(input);
    }

    async fn take_from_agent(&mut self, input: AgentInput) {
        if matches!(input, AgentInput::Event(_)) && std::mem::take(&mut self.shows_retry) {
            self.show(Piece::Progress(None)).await;
        }
        match input {
            AgentInput::Event(event) => {
                let overstep = self.overstep(&event).await;
                self.inputs
                    .extend([Input::Event(event)].into_iter().chain(overstep.map(Input::GiveUp)));
            }
            AgentInput::Request(id, action) => self.judge(id, action).await,
            // The engine would try again for minutes.
            AgentInput::Retrying { cause, .. } if cause.code == Code::Quota => {
                self.inputs.push_back(Input::GiveUp(cause));
            }
            AgentInput::Retrying { cause, wait } => {
                self.shows_retry = true;
                self.show(Piece::Progress(Some(Progress::Retrying { cause, wait }))).await;
            }
            AgentInput::MustLeave => self.must_leave = true,
            AgentInput::Lost(failure) => self.lose_session(failure),
        }
    }

    /// The mode is asked for each time, since the person can change it in the middle of a turn.
    async fn access(&mut self) -> Access {
        let params = json!({"sessionId": self.setup.conversation});
        self.context.ask_host("accessMode", params).await.unwrap_or_default()
    }

    async fn judge(&mut self, id: CallId, action: Action) {
        let access = self.access().await;
        let place = match &action {
            Action::Edit(diff) if access == Access::WorkspaceWrite => {
                let (project, file) = (self.setup.project.folder.clone(), diff.path.clone());
                self.context.unblock(move |it| place::of(it, &project, Path::new(&file))).await
            }
            _ => Place::Elsewhere,
        };
        let verdict = access.verdict(&action, place);
        tracing::info!(?access, ?verdict, "request");
        self.inputs.push_back(Input::Request(id, action, verdict));
    }

    /// The failure, if `event` is the end of an edit that never asked and would have been denied.
    async fn overstep(&mut self, event: &Event) -> Option<Failure> {
        let Event::Ended(id, action, outcome) = event else { return None };
        let is_unasked =
            action.changes_files() && outcome.has_run() && !self.timeline.is_granted(id);
        (is_unasked && self.access().await == Access::ReadOnly).then(|| {
            let message = text!(
                "The agent changed a file without asking, though DSH is in Read Only, so it was \
                 stopped. Its own rules allowed the edit: check the change above, and the permission \
                 settings of your Antigravity CLI.",
                "DSH 处于“仅可查看”模式，智能体却未经询问就修改了文件，因此已被停止。是它自己的规则允许了这次修改：请检查上面的改动，以及 Antigravity CLI 的权限设置。"
            );
            Failure::new(Code::AccessExceeded, message)
        })
    }

    async fn settle(&mut self) {
        while let Some(input) = self.inputs.pop_front() {
            self.timeline.handle(input, time::now());
            while let Some(output) = self.timeline.poll() {
                self.perform(output).await;
            }
        }
    }

    async fn perform(&mut self, output: Output) {
        let session_id = &self.setup.conversation;
        match output {
            Output::Piece(id, piece) => {
                let is_last = matches!(piece, Piece::End { .. });
                self.send(id, piece).await;
                self.steps.retain(|open, _| *open != id || !is_last);
            }
            Output::Card(card, event) => {
                let is_last = matches!(event, CardEvent::Close(..));
                if let Some(events) = self.cards.get(&card) {
                    let _ = events.send(event);
                }
                self.cards.retain(|open, _| *open != card || !is_last);
            }
            Output::Prompt(message) => self.begin_prompt(message),
            Output::Reply(id, answer) => {
                self.lease.iter_mut().for_each(|it| it.reply(&id, &answer))
            }
            Output::Cancel if self.slow_work.take_if(|it| it.is_for_prompt).is_some() => {
                self.end_prompt(Failure::stopped());
            }
            Output::Cancel => {
                if let Some(lease) = &mut self.lease {
                    lease.cancel_agent().await;
                }
            }
            Output::OpenTurn => {
                self.context.tell_host("openTurn", json!({"sessionId": session_id})).await
            }
            Output::Notice(text) => self.tell(&text).await,
        }
    }

    async fn tell(&mut self, text: &Text) {
        let params = json!({"sessionId": self.setup.conversation, "text": text});
        self.context.tell_host("agentNotice", params).await;
    }

    async fn show(&mut self, piece: Piece) {
        if let Some((id, ..)) = self.latest {
            self.send(id, piece).await;
        }
    }

    async fn send(&mut self, id: GenerationId, piece: Piece) {
        if let Some(pieces) = self.steps.get(&id) {
            let _ = pieces.send(piece).await;
        }
    }

    fn begin_prompt(&mut self, message: Message) {
        let (_, selection, has_history) = self.latest.clone().expect("a prompt comes of a step");
        let folders = message.files.iter().filter_map(|file| Some(file.parent()?.to_owned()));
        self.setup.project.attached.extend(folders);
        let must_leave = std::mem::take(&mut self.must_leave);
        let mut lease = self.lease.take().filter(|_| !must_leave);
        lease.iter_mut().for_each(|lease| lease.seat.set_activity(Activity::Busy));
        let (setup, reporter, waking) =
            (self.setup.clone(), Reporter::default(), self.slow_work.take());
        let progress = reporter.clone();
        let work = Box::pin(async move {
            if let Some(SlowWork { work, .. }) = waking {
                reporter.set(Some(Progress::Starting));
                lease = work.await.0;
            }
            let prompt =
                setup.prepare(&mut lease, (message, selection, has_history), &reporter).await;
            (lease, Some(prompt))
        });
        self.slow_work = Some(SlowWork { work, is_for_prompt: true, progress, shown: None });
    }

    async fn end_slow_work(&mut self, lease: Option<Lease>, prompt: Option<Prepared>) {
        (self.slow_work, self.lease) = (None, lease);
        let Some(prompt) = prompt else { return };
        let has_failed_to_open = matches!(&prompt, Err(it) if it.code == Code::SessionFailed);
        self.setup.may_start_over = has_failed_to_open && self.lease.is_none();
        let Prompt { blocks, warning } = match prompt {
            Ok(prompt) => prompt,
            Err(failure) => return self.end_prompt(failure),
        };
        self.show(Piece::Progress(None)).await;
        if let Some(warning) = warning {
            self.tell(&warning).await;
            let action = Action::Notice(warning);
            self.inputs.push_back(Input::Event(Event::Ended(
                String::new(),
                action,
                Outcome::Done(String::new()),
            )));
        }
        let lease = self.lease.as_mut().expect("a prompt is prepared in a session");
        if let Err(failure) = lease.prompt_agent(blocks).await {
            self.lease = None;
            self.end_prompt(failure);
        }
    }
}

/// After a panic the agent must not work on unseen.
impl Drop for Task {
    fn drop(&mut self) {
        if let Some(mut lease) = self.lease.take().filter(|_| std::thread::panicking()) {
            tokio::spawn(async move { lease.cancel_agent().await });
        }
    }
}
