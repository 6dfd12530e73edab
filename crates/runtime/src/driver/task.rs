//! One conversation's task: it feeds the state machine, and carries out what that asks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agy_programs::dialect::TAGS;
use dsh_turn::answer::{Finish, Piece, Usage};
use dsh_turn::conversation::{Conversation, GenerationId, Input, Output, Update};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::request::{Kind, Request, Selection};
use tokio::sync::mpsc;

use crate::context::{Context, Timing};
use crate::log::Timed;
use crate::progress::Reporter;
use crate::sessions::{Activity, Demand, ProviderSession, Sessions, Spec};
use crate::store::refused_images;
use crate::store::session_record::SessionLock;
use crate::system::Later;
use crate::{time, window};

/// DSH asks for a title at the same moment as for the first answer, which must get ahead.
const TITLE_DELAY: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) enum Command {
    Generate(GenerationId, Box<Request>, mpsc::Sender<Piece>),
    Wake { session: String, system_prompt: String },
    Abort(GenerationId),
    Close,
}

pub(super) struct Driver {
    context: Arc<Context>,
    sessions: Sessions,
    kind: Kind,
    conversation: String,
    machine: Conversation,
    readers: BTreeMap<GenerationId, Reader>,
    session: Option<ProviderSession>,
    slow_work: Option<SlowWork>,
    lock: Option<SessionLock>,
    /// That of the latest request.
    selection: Option<Selection>,
    was_busy: bool,
}

struct Reader {
    pieces: mpsc::Sender<Piece>,
    began: Instant,
    timing: Timing,
    timed: Timed,
}

/// Slow work, during which DSH is still heard. It ends with the session, and the input that says so.
struct SlowWork {
    work: Later<(Option<ProviderSession>, Input)>,
    progress: Reporter,
    shown: Option<Progress>,
}

impl Driver {
    pub(super) fn new(
        context: Arc<Context>,
        sessions: Sessions,
        kind: Kind,
        conversation: String,
    ) -> Self {
        Self {
            machine: Conversation::new(context.settings().limits(), TAGS, time::now()),
            context,
            sessions,
            kind,
            conversation,
            readers: BTreeMap::new(),
            session: None,
            slow_work: None,
            lock: None,
            selection: None,
            was_busy: false,
        }
    }

    /// Waits for one thing to happen, and does all that follows from it.
    pub(super) async fn step(&mut self, commands: &mut mpsc::UnboundedReceiver<Command>) {
        let event = async { Some(self.session.as_mut()?.next_event().await) };
        let slow_work = async { Some(self.slow_work.as_mut()?.next().await) };
        let inputs = tokio::select! {
            biased;
            command = commands.recv() => self.take_command(command.unwrap_or(Command::Close)).await,
            Some(event) = event => match &mut self.session {
                Some(session) => session.interpret(event).await,
                None => Vec::new(),
            },
            Some((session, input)) = slow_work => {
                if !matches!(input, Input::Progress(_) | Input::Tick) {
                    self.attach(session);
                }
                vec![input]
            }
            () = time::sleep_until(self.machine.deadline()) => vec![Input::Tick],
        };
        inputs.into_iter().for_each(|input| self.feed(input));
        while let Some(output) = self.machine.poll() {
            if let Some(report) = self.perform(output).await {
                self.feed(report);
            }
        }
        self.report_activity();
    }

    /// Whether nothing would be lost by ending the task.
    pub(super) fn is_spent(&self) -> bool {
        self.machine.is_spent()
    }

    fn feed(&mut self, input: Input) {
        match &input {
            Input::Update(Update::Used { tokens: used, .. }) => {
                tracing::info!(used, "usage_update")
            }
            Input::Update(Update::Compacted) => tracing::warn!("the engine compacted"),
            Input::RecordFailed => tracing::warn!("the session's record could not be written"),
            _ => {}
        }
        if self.session.as_ref().is_some_and(|it| it.lease.is_outdated())
            && matches!(
                input,
                Input::Request(..) | Input::Opened(_) | Input::Configured(_) | Input::TurnEnded(_)
            )
        {
            self.machine.handle(Input::Outdated, time::now());
        }
        self.machine.handle(input, time::now());
    }

    async fn take_command(&mut self, command: Command) -> Vec<Input> {
        let (id, mut request, pieces) = match command {
            Command::Generate(id, request, pieces) => (id, request, pieces),
            Command::Wake { session, system_prompt } => {
                let recalled = self.recall(Some(session)).await;
                return recalled.into_iter().chain([Input::Wake { system_prompt }]).collect();
            }
            Command::Abort(id) => return vec![Input::Abort(id)],
            Command::Close => return vec![Input::Closed],
        };
        let timed = Timed::begin("generate", request.weight(usize::MAX) as usize);
        self.readers
            .insert(id, Reader { pieces, began: time::now(), timing: Timing::default(), timed });
        self.selection = Some(request.setup.selection.clone());
        if request.history.has_images() {
            let conversation = request.conversation.clone();
            request.refused_images = self
                .context
                .unblock(move |context| refused_images::of(context, &conversation))
                .await;
        }
        let recalled = self.recall(request.replay.clone()).await;
        let limits = Input::Limits(self.context.settings().limits());
        recalled.into_iter().chain([limits, Input::Request(id, request)]).collect()
    }

    async fn recall(&mut self, session: Option<String>) -> Option<Input> {
        let may_resume = self.context.settings().reuse_sessions && !self.machine.knows_a_session();
        let (conversation, session) = self.conversation().zip(session).filter(|_| may_resume)?;
        self.lock = None;
        let (held, lock) = self.sessions.recall(conversation, session).await?;
        self.lock = Some(lock);
        Some(Input::Recalled(held))
    }

    fn conversation(&self) -> Option<String> {
        (!self.kind.is_side_call()).then(|| self.conversation.clone())
    }

    /// Returns the input that reports on `output`, if there is one.
    async fn perform(&mut self, output: Output) -> Option<Input> {
        match output {
            Output::Piece(id, piece) => self.deliver(id, piece).await,
            Output::Open { system_prompt, resume } => self.open(system_prompt, resume),
            Output::Configure(setup) => {
                self.report_activity();
                let mut session = self.session.take()?;
                let work = Box::pin(async move {
                    let outcome = session.configure(&setup).await;
                    (Some(session), Input::Configured(outcome))
                });
                let progress = Reporter::default();
                self.slow_work = Some(SlowWork { work, progress, shown: None });
            }
            Output::Prompt(parts) => return self.session.as_mut()?.prompt(parts).await,
            Output::Cancel => self.session.as_mut()?.cancel().await,
            Output::Answer(key, answer) => return self.session.as_mut()?.answer(key, answer).await,
            Output::Refuse(key, reason) => self.session.as_mut()?.refuse(key, reason),
            Output::Record(held) => {
                let (conversation, lock, has_content) =
                    (self.conversation()?, self.lock.clone(), held.is_some());
                let written = self.context.unblock(|_| lock?.record(conversation, held).ok()).await;
                return (written.is_none() && has_content).then_some(Input::RecordFailed);
            }
            Output::ProbeDisk => {
                return self.context.full_disk().await.map(|_| Input::RecordFailed);
            }
            Output::RecordRefusedImages { conversation, images } => {
                self.context
                    .unblock(move |context| refused_images::add(context, &conversation, images))
                    .await;
            }
            Output::Detach => {
                self.slow_work = None;
                self.session.take()?.cancel().await;
                if self.kind.is_side_call() {
                    // The spare may have found no room, or had to give way.
                    self.sessions.refill();
                }
            }
            Output::RetireProcess => self.session.as_ref()?.lease.seat.retire_process(),
            Output::Planned(step, why) => {
                tracing::info!(step = step.name(), why, "plan");
                for Reader { timing, began, .. } in self.readers.values_mut() {
                    (timing.step, timing.sent) = (Some(step.name()), Some(time::now() - *began));
                }
            }
        }
        None
    }

    fn open(&mut self, system_prompt: String, resume: Option<String>) {
        let sessions = self.sessions.clone();
        let selection = self.selection.clone();
        // Nobody waits for a session that is woken.
        let is_spare = self.readers.is_empty() && resume.is_some();
        let demand = Demand { is_spare, ..Demand::of(self.kind) };
        let (spec, reporter) = (Spec::new(demand, system_prompt, resume), Reporter::default());
        let progress = reporter.clone();
        let work = Box::pin(async move {
            if spec.demand.kind == Kind::Title {
                tokio::time::sleep(TITLE_DELAY).await;
            }
            let obtain = sessions.acquire(&spec, &reporter);
            // In this order, so that the spares which it orders come after its own session.
            let (outcome, ()) = tokio::join!(biased; obtain, async {
                if let Some(selection) = selection { sessions.note_demand(&spec, selection); }
            });
            let opened = outcome.as_ref().map(ProviderSession::opened).map_err(Failure::clone);
            (outcome.ok(), Input::Opened(opened))
        });
        self.slow_work = Some(SlowWork { work, progress, shown: None });
    }

    fn attach(&mut self, session: Option<ProviderSession>) {
        (self.slow_work, self.session) = (None, session);
        if let Some(session) = &mut self.session
            && self.lock.as_ref().is_none_or(|lock| lock.session != session.opened().session)
        {
            self.lock = session.lock.take();
        }
    }

    async fn deliver(&mut self, id: GenerationId, mut piece: Piece) {
        if let Piece::End { finish: Finish::Error { failure }, .. } = &mut piece
            && let Some(cause) = full_disk_behind(failure, &self.context).await
        {
            *failure = cause;
        }
        let Some(reader) = self.readers.get_mut(&id) else { return };
        let elapsed = time::now() - reader.began;
        if matches!(piece, Piece::Text(_)) {
            reader.timing.first_text.get_or_insert(elapsed);
        }
        // A reader that has gone also aborts or closes.
        let Piece::End { finish, usage, .. } = &piece else {
            return drop(reader.pieces.send(piece).await);
        };
        let Some(Reader { pieces, timing, timed, .. }) = self.readers.remove(&id) else { return };
        if !self.kind.is_side_call() {
            let timing = Timing { total: elapsed, ..timing };
            self.context.last_seen.update(|seen| seen.answer = Some(timing));
            usage.iter().for_each(|usage| self.prepare_for_compaction(usage));
        }
        timed.end(finish.name());
        let _ = pieces.send(piece).await;
    }

    /// DSH compacts at about two thirds of the window. Three large results before that leave time
    /// for a slow server to start and open a session.
    fn prepare_for_compaction(&self, usage: &Usage) {
        let Some((session, selection)) = self.session.as_ref().zip(self.selection.as_ref()) else {
            return;
        };
        let window = session
            .lease
            .controls
            .models(|it| window::of(&self.context.settings(), it, &selection.model));
        if usage.input_tokens + usage.cache_read_tokens > window * 2 / 5 {
            self.sessions.expect_side_call(selection.clone());
        }
    }

    fn report_activity(&mut self) {
        let Some(session) = &mut self.session else { return };
        let is_busy = self.machine.is_busy();
        session.lease.seat.set_activity(match (is_busy, self.readers.is_empty()) {
            (true, false) => Activity::Busy,
            (true, true) => Activity::Parked,
            (false, _) => Activity::Idle,
        });
        // Only now, so that opening the spare doesn't slow the turn.
        if std::mem::replace(&mut self.was_busy, is_busy) && !is_busy {
            self.sessions.refill();
        }
    }
}

/// After a panic, nobody knows what the session holds, and its prompt must not run on.
impl Drop for Driver {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let lock = self.lock.take();
            drop(self.context.unblock(|_| lock?.record(String::new(), None).ok()));
            self.session
                .take()
                .map(|mut session| tokio::spawn(async move { session.cancel().await }));
        }
    }
}

impl SlowWork {
    /// Cancel-safe.
    async fn next(&mut self) -> (Option<ProviderSession>, Input) {
        tokio::select! {
            biased;
            step = self.progress.next(&mut self.shown) => (None, step.map_or(Input::Tick, Input::Progress)),
            done = &mut self.work => done,
        }
    }
}

/// On a full disk the server fails in ways that look like Google's fault, and that DSH would retry.
async fn full_disk_behind(failure: &Failure, context: &Arc<Context>) -> Option<Failure> {
    use Code::{Disconnected, EmptyResponse, Server, SessionFailed, Transport};
    if !matches!(failure.code, Disconnected | EmptyResponse | Server | SessionFailed | Transport) {
        return None;
    }
    context.full_disk().await
}
