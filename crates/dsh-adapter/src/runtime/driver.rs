//! The task that owns one conversation: it feeds the state machine and carries out what it asks.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};

use super::context::{Context, Timing};
use super::ledger::Claim;
use super::pool::Pool;
use super::seating::{Activity, Purpose};
use super::session::{Event, Session, SessionSpec};
use super::spare::{Recipe, Spare};
use super::{refusals, sleep_until};
use crate::conversation::{Conversation, GenerationId, Input, Limits, Output};
use crate::failure::Failure;
use crate::google::dialect::MAX_PARKING;
use crate::google::turn::Update;
use crate::host::chunk::Chunk;
use crate::host::request::{Request, Role};
use crate::log::Timed;
use crate::progress::{Progress, Reporter};

/// DSH asks for a title at the same moment as for the first answer, which must get ahead.
const SIDE_CALL_HEAD_START: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub(crate) struct Services {
    pub(crate) context: Arc<Context>,
    pub(crate) pool: Pool,
    pub(crate) spare: Spare,
}

#[derive(Debug)]
pub(super) enum Command {
    Generate(GenerationId, Box<Request>, mpsc::Sender<Chunk>),
    Abort(GenerationId),
    Close,
}

pub(super) struct Driver {
    services: Services,
    role: Role,
    machine: Conversation,
    commands: mpsc::UnboundedReceiver<Command>,
    commands_seen: u64,
    streams: HashMap<GenerationId, Stream>,
    opening: Option<Opening>,
    session: Option<Session>,
    claim: Option<Claim>,
    /// The system prompt of a session that was new, until the next spare is ordered with it.
    spare_prompt: Option<String>,
    spare_recipe: Option<Recipe>,
}

struct Stream {
    chunks: mpsc::Sender<Chunk>,
    began: Instant,
    timing: Timing,
    timed: Timed,
}

struct Opening {
    session: Pin<Box<dyn Future<Output = Result<Session, Failure>> + Send>>,
    progress: watch::Receiver<Option<Progress>>,
}

enum Wake {
    Command(Option<Command>),
    Session(Event),
    Opened(Box<Result<Session, Failure>>),
    Input(Input),
}

impl Driver {
    pub(super) fn new(
        services: Services,
        role: Role,
        commands: mpsc::UnboundedReceiver<Command>,
    ) -> Self {
        let settings = &services.context.settings;
        let limits = Limits {
            prompt_bytes: settings.max_prompt_bytes,
            silence: settings.silence_timeout,
            parking: settings.tool_timeout.min(MAX_PARKING),
            cancel_grace: settings.cancel_grace,
            reuse_sessions: settings.reuse_sessions,
            counts_cache_twice: settings.auth.counts_cache_twice(),
        };
        Self {
            services,
            role,
            machine: Conversation::new(limits, Instant::now()),
            commands,
            commands_seen: 0,
            streams: HashMap::new(),
            opening: None,
            session: None,
            claim: None,
            spare_prompt: None,
            spare_recipe: None,
        }
    }

    /// Runs until the commands end. `on_spent` gets the number of commands that were seen by then.
    pub(super) async fn run(mut self, on_spent: impl Fn(u64)) {
        loop {
            match self.wait().await {
                Wake::Command(None) => return,
                Wake::Command(Some(command)) => self.obey(command),
                Wake::Session(event) => {
                    let Some(session) = &mut self.session else { continue };
                    for input in session.interpret(event).await {
                        self.feed(input);
                    }
                }
                Wake::Opened(outcome) => self.attach(*outcome),
                Wake::Input(input) => self.feed(input),
            }
            while let Some(output) = self.machine.poll() {
                if let Some(report) = self.perform(output).await {
                    self.feed(report);
                }
            }
            self.report_activity();
            if self.machine.is_spent() {
                on_spent(self.commands_seen);
            }
        }
    }

    async fn wait(&mut self) -> Wake {
        let server = async {
            match (&mut self.session, &mut self.opening) {
                (Some(session), _) => Wake::Session(session.next_event().await),
                (_, Some(Opening { session, progress })) => tokio::select! {
                    biased;
                    Ok(()) = progress.changed() => {
                        let step = progress.borrow_and_update().clone();
                        Wake::Input(step.map_or(Input::Tick, Input::Progress))
                    }
                    outcome = session => Wake::Opened(Box::new(outcome)),
                },
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            command = self.commands.recv() => Wake::Command(command),
            wake = server => wake,
            () = sleep_until(self.machine.deadline()) => Wake::Input(Input::Tick),
        }
    }

    fn feed(&mut self, input: Input) {
        match &input {
            Input::Update(Update::Used(used)) => tracing::info!(used, "usage_update"),
            Input::Update(Update::Compacted) => tracing::warn!("the engine compacted"),
            _ => {}
        }
        self.machine.handle(input, Instant::now());
    }

    fn obey(&mut self, command: Command) {
        self.commands_seen += 1;
        match command {
            Command::Generate(id, mut request, chunks) => {
                let timed = Timed::begin("generate", request.weight(usize::MAX) as usize);
                self.streams.insert(
                    id,
                    Stream { chunks, began: Instant::now(), timing: Timing::default(), timed },
                );
                request.refused_images =
                    refusals::recall(&self.services.context.home, &request.origin);
                self.recall(&request);
                self.feed(Input::Request(id, request));
            }
            Command::Abort(id) => self.feed(Input::Abort(id)),
            Command::Close => self.feed(Input::Closed),
        }
    }

    fn recall(&mut self, request: &Request) {
        let (Role::Conversation { id, .. }, Some(session)) = (&self.role, &request.replay) else {
            return;
        };
        if self.machine.knows_a_session() || !self.services.context.settings.reuse_sessions {
            return;
        }
        self.claim = None;
        if let Some(mut claim) = Claim::take(&self.services.context.home, session)
            && let Some(memory) = claim.recall(id)
        {
            self.claim = Some(claim);
            self.feed(Input::Recalled(memory));
        }
    }

    /// Returns the input that reports on `output`, if there is one.
    async fn perform(&mut self, output: Output) -> Option<Input> {
        match output {
            Output::Chunk(id, chunk) => self.deliver(id, chunk).await,
            Output::Open { system_prompt, resume } => self.open(system_prompt, resume),
            Output::Configure(setup) => {
                let outcome = self.session.as_mut()?.configure(&setup).await;
                if let Some(system_prompt) = self.spare_prompt.take() {
                    self.spare_recipe = Some(Recipe { system_prompt, selection: setup.selection });
                }
                // A stop that came meanwhile saves the prompt from being sent at all.
                while let Ok(command) = self.commands.try_recv() {
                    self.obey(command);
                }
                return Some(Input::Configured(outcome));
            }
            Output::Prompt(parts) => return self.session.as_mut()?.prompt(parts).await,
            Output::Cancel => self.session.as_mut()?.cancel().await,
            Output::Answer(key, answer) => {
                return (!self.session.as_mut()?.answer(key, answer).await)
                    .then_some(Input::AnswerLost);
            }
            Output::Refuse(key, reason) => self.session.as_mut()?.refuse(key, reason),
            Output::Record(memory) => {
                let Role::Conversation { id, .. } = &self.role else { return None };
                // A record that can't be written reads as none, and costs only a rebuild.
                let _ = self.claim.as_mut()?.record(id, memory);
            }
            Output::RecordRefusal { origin, images } => {
                // If this fails, the next turn is refused too, and tries again.
                let _ = refusals::record(&self.services.context.home, &origin, images);
            }
            Output::Detach => {
                self.opening = None;
                self.session.take()?.leave().await;
                if self.role == Role::SideCall {
                    self.services.spare.retry();
                }
            }
            Output::RetireProcess => self.session.as_ref()?.seat.retire_process(),
            Output::Planned(step, why) => {
                tracing::info!(step = step.name(), why, "plan");
                for stream in self.streams.values_mut() {
                    stream.timing.step = Some(step);
                    stream.timing.sent = Some(stream.began.elapsed());
                }
            }
        }
        None
    }

    fn open(&mut self, system_prompt: String, resume: Option<String>) {
        let Services { context, pool, spare } = self.services.clone();
        let purpose =
            if self.role == Role::SideCall { Purpose::SideCall } else { Purpose::Conversation };
        if matches!(self.role, Role::Conversation { is_subagent: false, .. }) && resume.is_none() {
            self.spare_prompt = Some(system_prompt.clone());
        }
        let spec = SessionSpec {
            purpose,
            system_prompt,
            resume,
            is_attended: purpose == Purpose::Conversation,
        };
        let reporter = Reporter::default();
        let progress = reporter.subscribe();
        let session = Box::pin(async move {
            if purpose == Purpose::SideCall {
                tokio::time::sleep(SIDE_CALL_HEAD_START).await;
            } else if spec.resume.is_none()
                && let Some(session) = spare.take(&spec.system_prompt, &reporter).await
            {
                return Ok(session);
            }
            Session::open(&context, &pool, &spec, &reporter).await
        });
        self.opening = Some(Opening { session, progress });
    }

    fn attach(&mut self, outcome: Result<Session, Failure>) {
        self.opening = None;
        let opened = outcome.map(|mut session| {
            let opened = session.opened();
            if self.claim.as_ref().is_none_or(|claim| claim.session() != opened.session) {
                self.claim = session.claim.take();
            }
            // The process may have been asked to retire while the session opened.
            session.seat.notice.mark_changed();
            self.session = Some(session);
            opened
        });
        self.feed(Input::Opened(opened));
    }

    async fn deliver(&mut self, id: GenerationId, chunk: Chunk) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        let ending = match &chunk {
            Chunk::Finish { reason, .. } => Some(reason.name()),
            _ => None,
        };
        if matches!(chunk, Chunk::TextDelta { .. }) {
            stream.timing.first_text.get_or_insert_with(|| stream.began.elapsed());
        }
        if ending.is_some() && self.role != Role::SideCall {
            let timing = Timing { total: stream.began.elapsed(), ..stream.timing.clone() };
            self.services
                .context
                .observed
                .send_modify(|observed| observed.last_answer = Some(timing));
        }
        // A reader that has gone also aborts or closes.
        let _ = stream.chunks.send(chunk).await;
        if let Some(ending) = ending
            && let Some(stream) = self.streams.remove(&id)
        {
            stream.timed.end(ending);
        }
    }

    fn report_activity(&mut self) {
        let Some(session) = &mut self.session else { return };
        let is_busy = self.machine.is_busy();
        session.seat.set_activity(match (is_busy, self.streams.is_empty()) {
            (true, false) => Activity::Busy,
            (true, true) => Activity::Parked,
            (false, _) => Activity::Idle,
        });
        // Only now, so that opening the spare doesn't slow the turn.
        if let Some(recipe) = self.spare_recipe.take_if(|_| !is_busy) {
            self.services.spare.prepare(recipe);
        }
    }
}
