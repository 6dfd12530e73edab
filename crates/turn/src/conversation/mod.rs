//! One conversation as a state machine with no I/O: inputs and the time go in, outputs come out.
//!
//! The state lives here. `plan` decides how a request reaches the model, `turn` follows a running
//! prompt, `batch` its tool calls, `generation` writes the answer, and `clock` holds the deadlines.
//! Outputs must be carried out in order, and all of them before the next input, except for the
//! inputs that report on an output.

mod batch;
mod capabilities;
mod clock;
mod draft;
mod events;
mod fence;
pub mod gauge;
mod generation;
mod images;
mod meter;
mod plan;
mod recovery;
mod render;
mod synced;
mod tags;
#[cfg(test)]
mod tests;
mod turn;
mod unsent;
mod update;
mod wake;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub use capabilities::{Capabilities, Dialect, Limits};
use draft::Draft;
pub use events::{CallKey, GenerationId, Input, Opened, Output, Step};
use meter::Meter;
use recovery::Recovery;
pub use render::system_prompt;
use synced::KeptResult;
pub use synced::{Answer, SyncedHistory};
use unsent::Unsent;
pub use update::{Damage, Ending, Fault, Update};

use crate::failure::Failure;
use crate::history::{Prefix, ToolCall};
use crate::progress::Progress;
use crate::request::{Request, Setup};

/// Longer than DSH's longest pause between retries.
const LINGER: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Conversation {
    limits: Limits,
    /// Those of the latest session.
    capabilities: Capabilities,
    recovery: Recovery,
    now: Instant,
    phase: Phase,
    /// Outlives the attachment, so that the session can be resumed.
    synced: Option<SyncedHistory>,
    /// What `synced` counts as held but has not been sent.
    unsent: Unsent,
    meter: Meter,
    /// In how many rounds in a row the calls went to DSH before their response was seen to end.
    late_rounds: usize,
    /// What the model streamed after its call, kept for the next generation.
    trailing_text: Vec<Update>,
    attachment: Attachment,
    /// The request that DSH waits on.
    generation: Option<Generation>,
    /// The request that `synced`'s reply answered.
    replied_to: Option<GenerationId>,
    /// Until when a detached conversation waits for DSH's retry, which may bear no replay state.
    lingers_until: Option<Instant>,
    /// The server compacted this history while no generation was open to say so.
    overflowed: Option<Prefix>,
    /// The first thing since the last prompt that cost the call, the process or the session.
    setback: Option<&'static str>,
    outputs: VecDeque<Output>,
}

/// The request that DSH waits on.
#[derive(Debug)]
struct Generation {
    id: GenerationId,
    request: Box<Request>,
    draft: Draft,
    /// Set when the request has to wait for a session, which then names its step.
    step: Option<Step>,
    /// Whether the model has been asked to really make a call that it wrote as text.
    was_corrected: bool,
    last_line: String,
    last_shown: Instant,
}

#[derive(Debug)]
enum Phase {
    Detached,
    Opening {
        instructions: Prefix,
        progress: Option<Progress>,
    },
    Idle,
    Configuring(Setup),
    /// A prompt runs for the open generation. While the unsent holds more, its reply is discarded.
    Running(Turn),
    Parked(Parked),
    /// The prompt is no longer wanted. Until `due`, its cancellation is delayed or awaited.
    Stopping {
        cancelled: bool,
        due: Instant,
    },
}

#[derive(Debug)]
struct Turn {
    /// The model has shown that it has the prompt or answer.
    is_acknowledged: bool,
    last_heard: Instant,
    /// The time before this was spent on a session or asleep, not waiting for the model.
    counts_from: Instant,
    /// Why the engine last retried, until the model is heard again.
    retry_cause: Option<Failure>,
    /// The model call that is under way has streamed text.
    has_text: bool,
    /// A call has started, so the text before it has come.
    has_call_started: bool,
    /// The model calls that have ended since the prompt or answer went out.
    model_calls: u32,
    /// Whether the server has sent any update since the prompt or answer went out.
    has_stirred: bool,
    follows_answer: bool,
    /// The usage has come, and no call since.
    is_response_over: bool,
    batch: Option<Batch>,
    /// DSH has run these calls, and the engine is yet to make them.
    results: VecDeque<KeptResult>,
    /// The calls that we have answered and the engine has not reported as ended.
    answered: usize,
}

/// Calls on their way to DSH, each with the request that waits for it, if that has come.
#[derive(Debug)]
struct Batch {
    calls: Vec<(Option<CallKey>, ToolCall)>,
    takes_more: bool,
    since: Instant,
}

#[derive(Debug)]
struct Parked {
    calls: Vec<(Option<CallKey>, ToolCall)>,
    since: Instant,
}

/// What is known only about the current attachment to a process.
#[derive(Debug, Default)]
struct Attachment {
    setup: Option<Setup>,
    retiring: bool,
    /// The process runs on an account or a proxy that the user has since changed.
    is_outdated: bool,
    /// Since when other turns have waited for the process to end.
    needed_since: Option<Instant>,
    /// The engine can close a conversation when a turn fails or is cancelled early.
    may_be_closed: bool,
    /// A closed conversation takes nothing in, and the model has not answered what was sent since.
    may_lack_delta: bool,
    /// The disk took no record, so the engine may hold what it could not save.
    may_be_unsaved: bool,
    /// The calls that the running prompt may make and has not.
    permitted: VecDeque<ToolCall>,
    /// The system prompt that the session was resumed with before any request named one.
    woken_with: Option<String>,
    /// DSH has had text or a call from the latest prompt.
    has_passed_on: bool,
    /// Until when the model's latest call waits for DSH's result, and what streams is its trailing text.
    awaits_result: Option<Instant>,
}

impl Attachment {
    /// Whether the session may hold something else than the synced history says.
    fn is_in_doubt(&self) -> bool {
        self.may_lack_delta || self.may_be_unsaved
    }
}

impl Conversation {
    pub fn new(limits: Limits, now: Instant) -> Self {
        Self {
            limits,
            capabilities: Capabilities::default(),
            recovery: Recovery::default(),
            now,
            phase: Phase::Detached,
            synced: None,
            unsent: Unsent::default(),
            meter: Meter::default(),
            late_rounds: 0,
            trailing_text: Vec::new(),
            attachment: Attachment::default(),
            generation: None,
            replied_to: None,
            lingers_until: None,
            overflowed: None,
            setback: None,
            outputs: VecDeque::new(),
        }
    }

    pub fn handle(&mut self, input: Input, now: Instant) {
        self.set_time(now);
        if let Some(setback) = input.setback() {
            self.note(setback);
        }
        match input {
            Input::Recalled(synced) if !self.knows_a_session() => self.synced = Some(synced),
            Input::Recalled(_) => {}
            Input::Request(id, request) => self.on_request(id, request),
            Input::Abort(id) => self.on_abort(id),
            Input::Closed => self.on_closed(),
            Input::Progress(progress) => self.on_progress(progress),
            Input::Opened(result) => self.on_opened(result),
            Input::Configured(result) => self.on_configured(result),
            Input::Retiring => self.attachment.retiring = true,
            Input::Outdated => self.attachment.is_outdated = true,
            Input::Limits(limits) => self.limits = limits,
            Input::ImagesUnreadable(images) => self.on_images_unreadable(images),
            Input::MemoryWanted => {
                self.attachment.retiring = true;
                self.attachment.needed_since.get_or_insert(now);
            }
            Input::Lost(failure) => self.on_lost(failure),
            Input::ToolsUnreachable(failure) => self.on_tools_unreachable(failure),
            Input::RecordFailed => self.on_record_failed(),
            Input::Update(update) => self.on_update(update),
            Input::TurnEnded(ending) => self.on_turn_ended(ending),
            Input::Wake { system_prompt } => self.on_wake(system_prompt),
            Input::Permitted(call) => self.on_permitted(call),
            Input::Call { key, call } => self.on_call(key, call),
            Input::CallAbandoned(key) => self.on_call_abandoned(key),
            // The server went on without the result, and what it did since is not known.
            Input::AnswerLost => self.discard_session(),
            Input::EngineConnected => self.on_engine_connected(),
            Input::Tick => {}
        }
        self.check_deadlines();
        self.advance();
    }

    pub fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn knows_a_session(&self) -> bool {
        self.synced.is_some() || !matches!(self.phase, Phase::Detached)
    }

    /// Whether the session's process has work of ours.
    pub fn is_busy(&self) -> bool {
        !matches!(self.phase, Phase::Detached | Phase::Idle)
    }

    /// Whether nothing would be lost by dropping the conversation.
    pub fn is_spent(&self) -> bool {
        matches!(self.phase, Phase::Detached) && self.lingers_until.is_none()
    }

    fn note(&mut self, setback: &'static str) {
        self.setback.get_or_insert(setback);
    }

    /// Stores the synced history at a moment when it is exactly what the session holds.
    fn record(&mut self) {
        let is_settled = matches!(self.phase, Phase::Idle | Phase::Parked(_))
            && self.unsent.is_empty()
            && !self.attachment.is_in_doubt();
        if is_settled && self.limits.reuse_sessions {
            if let Some(synced) = self.synced.as_mut().filter(|_| !self.meter.is_fresh()) {
                synced.tokens = Some(self.meter.context());
            }
            self.outputs.push_back(Output::Record(self.synced.clone()));
        } else if matches!(self.phase, Phase::Idle) && !self.unsent.is_empty() {
            self.outputs.push_back(Output::ProbeDisk);
        }
    }

    /// The engine goes on in silence when it can't save, and loses that part when it next starts.
    fn on_record_failed(&mut self) {
        match self.phase {
            // The next engine is on its way already.
            Phase::Detached | Phase::Opening { .. } | Phase::Configuring(_) => {
                self.discard_session()
            }
            _ => self.attachment.may_be_unsaved = true,
        }
    }

    /// Leaves the process. The session can be resumed, if what it holds is known.
    fn detach(&mut self) {
        if self.attachment.is_in_doubt() {
            self.forget_session();
        }
        if !matches!(std::mem::replace(&mut self.phase, Phase::Detached), Phase::Detached) {
            self.outputs.push_back(Output::Detach);
        }
        self.attachment = Attachment::default();
    }

    /// Leaves the session for good.
    fn discard_session(&mut self) {
        self.forget_session();
        self.detach();
    }

    fn forget_session(&mut self) {
        if self.synced.take().is_some() {
            self.outputs.push_back(Output::Record(None));
        }
        self.unsent = Unsent::default();
        self.meter = Meter::default();
    }
}
