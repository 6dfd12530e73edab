//! One conversation's task: it carries inputs to the thread, and does what the thread asks.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use acp_driver::schema::ContentBlock;
use dsh_turn::agent::{
    Action, Answer, CallId, CardEvent, CardId, Facts, Input, Limits, LooseEnds, Obstacle, Outcome,
    Output, Patch, Preparation, Stage, Thread,
};
use dsh_turn::answer::Piece;
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use tokio::sync::mpsc;

use super::session::{AgentSession, News};
use super::setup::{OpenSession, Setup};
use super::{Step, files, mcp};
use crate::commands::Commands;
use crate::context::Context;
use crate::progress::Reporter;
use crate::sessions::Activity;
use crate::system::Later;
use crate::time;

/// The engine asks for a file's next edit while it still writes the last.
const TIME_TO_WRITE: Duration = Duration::from_millis(150);

#[derive(Debug)]
pub(super) enum Command {
    Step(GenerationId, Step, mpsc::Sender<Piece>),
    Card(CardId, mpsc::UnboundedSender<CardEvent>),
    Wake(PathBuf),
    /// A Stop, if that is this conversation's latest step.
    Abort(GenerationId),
    Input(Input),
}

pub(super) struct Task {
    context: Arc<Context>,
    setup: Setup,
    thread: Thread,
    shell: Commands,
    /// What the thread has yet to be given.
    inputs: VecDeque<Input>,
    session: Option<AgentSession>,
    slow_work: Option<SlowWork>,
    /// The message that is ready to be sent.
    prompt: Vec<ContentBlock>,
    steps: BTreeMap<GenerationId, mpsc::Sender<Piece>>,
    cards: BTreeMap<CardId, mpsc::UnboundedSender<CardEvent>>,
    latest_step: Option<GenerationId>,
    /// Whether the conversation had answers before its latest turn.
    has_history: bool,
    stored_ends: LooseEnds,
    /// Whether those could not be written, so that the disk has older ones.
    is_record_stale: bool,
    shows_retry: bool,
    has_heard_shutdown: bool,
}

type Prepared = Result<Vec<ContentBlock>, Obstacle>;

/// It ends with any session that it has opened, and with the prompt if it was for one.
struct SlowWork {
    work: Later<(Option<AgentSession>, Option<Prepared>)>,
    progress: Reporter,
    shown: Option<Progress>,
}

impl Task {
    pub(super) async fn new(setup: Setup, shell: Commands) -> Self {
        let context = setup.context.clone();
        // A record that can't be read fails the next message, where there is someone to tell.
        let ends = setup.record.load().await.ok().flatten().unwrap_or_default().loose_ends;
        let prefix = format!("agy_{:012x}", fastrand::u64(..1 << 48));
        Self {
            thread: Thread::new(prefix, ends.clone(), limits(&context), time::now()),
            context,
            setup,
            shell,
            inputs: VecDeque::new(),
            session: None,
            slow_work: None,
            prompt: Vec::new(),
            steps: BTreeMap::new(),
            cards: BTreeMap::new(),
            latest_step: None,
            has_history: false,
            stored_ends: ends,
            is_record_stale: false,
            shows_retry: false,
            has_heard_shutdown: false,
        }
    }

    /// Waits for one thing to happen, and does all that follows from it.
    pub(super) async fn step(&mut self, commands: &mut mpsc::UnboundedReceiver<Command>) {
        let event = async { Some(self.session.as_mut()?.lease.next_event().await) };
        let slow_work = async {
            let SlowWork { work, progress, shown } = self.slow_work.as_mut()?;
            tokio::select! {
                biased;
                step = progress.next(shown) => Some(Err(step)),
                done = work => Some(Ok(done)),
            }
        };
        tokio::select! {
            biased;
            () = self.context.shutdown.cancelled(), if !self.has_heard_shutdown => {
                (self.has_heard_shutdown, self.slow_work) = (true, None);
                self.inputs.push_back(Input::Close);
            }
            () = self.shell.news() => self.inputs.extend(self.shell.take_news()),
            Some(command) = commands.recv() => self.take_command(command),
            () = time::sleep_until(self.thread.deadline()) => self.inputs.push_back(Input::Tick),
            Some(news) = slow_work => match news {
                Err(step) => self.show(Piece::Progress(step)).await,
                Ok((session, prepared)) => self.end_slow_work(session, prepared).await,
            },
            Some(event) = event => {
                let session = self.session.as_mut().expect("it has sent the event");
                for news in session.interpret(event).await {
                    self.take_news(news).await;
                    self.settle().await;
                }
            }
        }
        self.settle().await;
        self.shell.set_at_work(self.thread.is_busy());
        self.shell.list(self.thread.work_without_a_job()).await;
        if let Some(AgentSession { lease, .. }) = &mut self.session {
            lease.seat.set_activity(if self.thread.is_busy() {
                Activity::Busy
            } else {
                Activity::Idle
            });
            let folder = self.setup.project.folder.display();
            let occupation = self.thread.occupation();
            lease
                .seat
                .set_occupation(occupation.map(|it| it.map(|why| format!("{why} ({folder})"))));
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        let is_stored = !self.is_record_stale || self.has_heard_shutdown;
        self.thread.is_spent() && self.slow_work.is_none() && is_stored
    }

    fn take_command(&mut self, command: Command) {
        let input = match command {
            Command::Step(..) | Command::Wake(_) if self.has_heard_shutdown => return,
            Command::Step(id, step, pieces) => {
                self.steps.insert(id, pieces);
                (self.latest_step, self.has_history) = (Some(id), step.has_history);
                (self.setup.project.folder, self.setup.selection) = (step.folder, step.selection);
                self.setup.parent = step.parent;
                self.thread.set_limits(limits(&self.context));
                Input::Step(id, step.cause, step.messages)
            }
            Command::Card(card, events) => {
                self.cards.insert(card.clone(), events);
                Input::Card(card)
            }
            Command::Abort(id) if self.latest_step != Some(id) => return,
            Command::Abort(_) => Input::Stop,
            Command::Wake(_) if self.session.is_some() || self.slow_work.is_some() => return,
            Command::Wake(folder) => {
                self.setup.project.folder = folder;
                self.setup.project.servers = mcp::usable(&self.context);
                let setup = self.setup.clone();
                let work = Box::pin(async { (setup.wake().await, None) });
                self.slow_work =
                    Some(SlowWork { work, progress: Reporter::default(), shown: None });
                return;
            }
            Command::Input(input) => input,
        };
        self.inputs.push_back(input);
    }

    async fn take_news(&mut self, news: News) {
        if !matches!(news, News::Retrying(..)) && std::mem::take(&mut self.shows_retry) {
            self.show(Piece::Progress(None)).await;
        }
        let input = match news {
            News::Input(input) => input,
            News::Call(id, mut patch) => {
                self.read_back_edit(&id, &mut patch).await;
                let facts = self.facts(&id, &patch).await;
                if let Stage::Ended(outcome) = &patch.stage {
                    self.shell.end_call(&id, outcome);
                } else {
                    // An alarm must reach the thread before it grants a request.
                    self.inputs.extend(self.shell.take_news());
                }
                Input::Call(id, patch, facts.into())
            }
            News::Aside(program, aside) => return self.setup.take_aside(program, aside).await,
            // The engine would try again for minutes.
            News::Retrying(cause, _) if cause.code == Code::Quota => Input::GiveUp(cause),
            News::Retrying(cause, wait) => {
                self.shows_retry = true;
                self.show(Piece::Progress(Some(Progress::Retrying { cause, wait }))).await;
                Input::Event(dsh_turn::agent::Event::Alive)
            }
        };
        self.inputs.push_back(input);
    }

    /// The access mode is asked for each time, since the person can change it in mid-turn.
    async fn facts(&mut self, id: &CallId, Patch { action, stage, .. }: &Patch) -> Facts {
        let mut facts = Facts::default();
        if *stage == Stage::Asking || action.is_command() || action.changes_files() {
            let asked = self.context.host.access_mode(&self.setup.conversation);
            facts.access = self.context.ask_host(asked).await.unwrap_or_default();
        }
        if *stage == Stage::Asking {
            facts.clearance = self.shell.clear(action, facts.access).await;
        }
        let is_known = self.thread.call(id).is_some_and(|call| call.file.is_some());
        let is_wanted = match stage {
            Stage::Asking => true,
            Stage::Announced => matches!(action, Action::Read { .. }),
            Stage::Ended(_) => !is_known,
        };
        if let Some(session) =
            self.session.as_ref().filter(|_| is_wanted && action.path().is_some())
        {
            // Once an edit has run, only its place can still be told.
            let action = match stage {
                Stage::Asking => action.clone(),
                _ => Action::Read { path: action.path().unwrap_or_default().to_owned() },
            };
            if *stage == Stage::Asking && action.path().is_some_and(|it| self.thread.is_editing(it))
            {
                tokio::time::sleep(TIME_TO_WRITE).await;
            }
            let around = session.surroundings(&self.setup.project);
            facts.file = self.context.unblock(move |it| files::facts(it, &around, &action)).await;
        }
        facts
    }

    /// The program's own account of an edit may be a fragment, or a guess.
    async fn read_back_edit(&mut self, id: &CallId, patch: &mut Patch) {
        let before = self.thread.call(id).and_then(|call| call.file.as_ref()?.before.clone());
        if let (Stage::Ended(Outcome::Changed(diff)), Some(before), Some(path)) =
            (&mut patch.stage, before, patch.action.path().map(str::to_owned))
            && let Some(real) =
                self.context.unblock(move |it| files::change_since(it, &path, &before)).await
        {
            *diff = real;
        }
    }

    async fn settle(&mut self) {
        while let Some(input) = self.inputs.pop_front() {
            self.thread.handle(input, time::now());
            self.store_loose_ends().await;
            while let Some(output) = self.thread.poll() {
                self.perform(output).await;
            }
        }
    }

    /// This comes before the thread's outputs, so that a crash leaves nothing unaccounted for.
    async fn store_loose_ends(&mut self) {
        let (ends, has_history) = (self.thread.loose_ends(), self.has_history);
        if ends != self.stored_ends || self.is_record_stale && !self.thread.is_busy() {
            self.stored_ends = ends.clone();
            let update = self.setup.record.update(move |record, is_new| {
                (record.loose_ends, record.has_gap) =
                    (ends, record.has_gap || is_new && has_history);
            });
            // The person hears of it with their next message, which such a disk fails.
            self.is_record_stale = update.await.is_err();
        }
    }

    async fn perform(&mut self, output: Output) {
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
            Output::OpenTurn if self.has_heard_shutdown => {}
            Output::OpenTurn => self.context.host.open_turn(&self.setup.conversation).await,
            Output::Prepare(preparation) => self.prepare(preparation),
            Output::AbandonPreparation => self.slow_work = None,
            Output::Send => {
                let blocks = std::mem::take(&mut self.prompt);
                let sent =
                    async { self.session.as_mut().ok_or_else(Failure::bug)?.prompt(blocks).await };
                if let Err(failure) = sent.await {
                    self.inputs.push_front(Input::NotSent(failure));
                }
            }
            Output::Reply(id, answer) => {
                if let Some(call) = self.thread.call(&id).filter(|_| answer == Answer::Granted) {
                    self.shell.grant(&id, call);
                }
                if let Some(session) = &mut self.session {
                    session.reply(&id, &answer);
                }
            }
            Output::Release(id) => self.shell.release(&id),
            Output::StopCommands => self.shell.stop_all(),
            Output::Cancel => {
                self.shell.void_tickets();
                if let Some(session) = &mut self.session {
                    session.lease.cancel().await;
                }
            }
            Output::RetireProcess => {
                if let Some(session) = &self.session {
                    session.lease.seat.retire_process();
                }
            }
            Output::Leave => {
                self.shell.void_tickets();
                self.session = None;
            }
        }
    }

    async fn show(&mut self, piece: Piece) {
        if let Some(id) = self.latest_step {
            self.send(id, piece).await;
        }
    }

    async fn send(&mut self, id: GenerationId, piece: Piece) {
        if let Some(pieces) = self.steps.get(&id) {
            let _ = pieces.send(piece).await;
        }
    }

    fn prepare(&mut self, preparation: Preparation) {
        self.setup.project.servers = mcp::usable(&self.context);
        self.setup.project.attachments.extend(preparation.message.files.iter().cloned());
        let (setup, progress, waking) =
            (self.setup.clone(), Reporter::default(), self.slow_work.take());
        if preparation.may_reopen
            && self.session.as_ref().is_some_and(|it| !it.is_set_up_for(&setup.project))
        {
            // The thread lets go of it, and then asks for this again.
            return self.inputs.push_front(Input::MustLeave);
        }
        let (mut open, reporter) = (self.session.as_ref().map(OpenSession::of), progress.clone());
        let work = Box::pin(async move {
            let mut opened = None;
            if let Some(SlowWork { work, .. }) = waking {
                reporter.set(Some(Progress::Starting));
                opened = work.await.0.filter(|it| it.is_set_up_for(&setup.project));
                if let Some(session) = &mut opened {
                    session.lease.seat.set_activity(Activity::Busy);
                }
                open = opened.as_ref().map(OpenSession::of);
            }
            let prepared = setup.prepare(preparation, open, &mut opened, &reporter).await;
            (opened, Some(prepared))
        });
        self.slow_work = Some(SlowWork { work, progress, shown: None });
    }

    async fn end_slow_work(&mut self, session: Option<AgentSession>, prepared: Option<Prepared>) {
        let has_shown_progress = self.slow_work.take().is_some_and(|it| it.shown.is_some());
        if has_shown_progress {
            self.show(Piece::Progress(None)).await;
        }
        if let Some(session) = session {
            self.inputs.push_back(Input::Attached(session.program().abilities()));
            self.shell.enter(session.workplace());
            self.session = Some(session);
        }
        self.inputs
            .extend(prepared.map(|it| Input::Prepared(it.map(|blocks| self.prompt = blocks))));
    }
}

fn limits(context: &Context) -> Limits {
    let settings = context.settings();
    Limits {
        silence: settings.silence_timeout,
        cancel_grace: settings.cancel_grace,
        idle: settings.idle_process_timeout,
    }
}

/// After a panic the agent must not work on unseen. Nobody awaits this cancel, so the session can't
/// go on in the same process.
impl Drop for Task {
    fn drop(&mut self) {
        if let Some(mut session) = self.session.take().filter(|_| std::thread::panicking()) {
            session.lease.seat.retire_process();
            tokio::spawn(async move { session.lease.cancel().await });
        }
    }
}
