//! A session while it is open in a process, and what is known about it only for that long.

use std::time::{Duration, Instant};

use super::context::Context;
use super::session::Session;
use super::{Capabilities, Limits, Output, Tags};
use crate::history::ToolCall;
use crate::request::Setup;

/// How long tool rounds may hold a process that others wait for.
const GIVING_WAY: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Attachment {
    session: Box<Session>,
    capabilities: Capabilities,
    /// The model and the tools that the session was last given.
    setup: Option<Setup>,
    process: Process,
    /// The process runs on an account or a proxy that the user has since changed.
    is_outdated: bool,
    engine: Engine,
    /// A record could not be written, so the engine may hold what it could not save either.
    may_be_unsaved: bool,
}

/// What the process asks of its sessions.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Process {
    Serving,
    /// It wants them to leave when they are idle.
    Retiring,
    /// Other turns have waited since then for it to end.
    Awaited(Instant),
}

/// The engine can close a conversation when a turn fails or is cancelled early. It does not say so,
/// and ignores every later prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Engine {
    Open,
    MayBeClosed,
    /// It may be closed, and the model has not answered the messages that were sent since.
    MayHaveMissedMessages,
}

impl Attachment {
    pub(super) fn new(session: Box<Session>, capabilities: Capabilities) -> Self {
        Self {
            session,
            capabilities,
            setup: None,
            process: Process::Serving,
            is_outdated: false,
            engine: Engine::Open,
            may_be_unsaved: false,
        }
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    pub(super) fn session_mut(&mut self) -> &mut Session {
        &mut self.session
    }

    pub(super) fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    pub(super) fn holds_enough_to_compact(&self) -> bool {
        self.session.held_bytes() >= self.capabilities.compacts_at_bytes
    }

    /// How long a call may wait for DSH's result.
    pub(super) fn parking_time(&self, limits: &Limits) -> Duration {
        limits.tool_timeout.min(self.capabilities.max_parking)
    }

    pub(super) fn has_setup(&self, setup: &Setup) -> bool {
        self.setup.as_ref() == Some(setup)
    }

    /// `None` after a set-up that failed, which may have been applied in part.
    pub(super) fn note_setup(&mut self, setup: Option<Setup>) {
        self.setup = setup;
    }

    /// Turns a call as the model made it into DSH's. `None` if DSH has no such tool.
    pub(super) fn restore(&self, call: ToolCall, tags: Tags) -> Option<ToolCall> {
        let mut arguments = serde_json::from_str(&call.arguments).ok()?;
        tags.unescape(&mut arguments);
        let name = self.setup.as_ref()?.tools.restore(&call.name, &mut arguments)?.to_owned();
        Some(ToolCall { name, arguments: arguments.to_string(), ..call })
    }

    /// The names by which the model knows DSH's tools.
    pub(super) fn tool_names(&self) -> Vec<&str> {
        let tools = self.setup.iter().flat_map(|setup| setup.tools.published());
        tools.map(|tool| tool.name.as_str()).collect()
    }

    pub(super) fn note_retiring(&mut self) {
        if self.process == Process::Serving {
            self.process = Process::Retiring;
        }
    }

    pub(super) fn note_memory_wanted(&mut self, now: Instant) {
        if self.gives_way_at().is_none() {
            self.process = Process::Awaited(now);
        }
    }

    pub(super) fn note_outdated(&mut self) {
        self.is_outdated = true;
    }

    pub(super) fn is_retiring(&self) -> bool {
        self.process != Process::Serving
    }

    /// From then on, the conversation moves to another process at its next tool call.
    pub(super) fn gives_way_at(&self) -> Option<Instant> {
        match self.process {
            Process::Awaited(since) => Some(since + GIVING_WAY),
            Process::Serving | Process::Retiring => None,
        }
    }

    pub(super) fn takes_prompts(&self, now: Instant) -> bool {
        !self.is_outdated && self.gives_way_at().is_none_or(|at| now < at)
    }

    /// A turn has failed or been cancelled, after which the engine may be closed.
    pub(super) fn note_interruption(&mut self) {
        if self.engine == Engine::Open {
            self.engine = Engine::MayBeClosed;
        }
    }

    pub(super) fn note_messages_sent(&mut self) {
        if self.may_be_closed() {
            self.engine = Engine::MayHaveMissedMessages;
        }
    }

    /// The model was heard in a running prompt, so the engine is open and has all that was sent.
    pub(super) fn note_model_heard(&mut self) {
        self.engine = Engine::Open;
    }

    /// The model was heard after that, when a cancel that is under way may still close the engine.
    pub(super) fn note_model_heard_late(&mut self) {
        if self.may_be_closed() {
            self.engine = Engine::MayBeClosed;
        }
    }

    pub(super) fn may_be_closed(&self) -> bool {
        self.engine != Engine::Open
    }

    /// On a full disk the engine goes on in silence, and loses that part when it next starts.
    pub(super) fn note_record_failed(&mut self) {
        self.may_be_unsaved = true;
    }

    pub(super) fn may_be_unsaved(&self) -> bool {
        self.may_be_unsaved
    }

    /// Whether a prompt with `setup` may restart an engine that has not saved all that it holds.
    pub(super) fn may_lose_history_with(&self, setup: &Setup) -> bool {
        let keeps_model = self.setup.as_ref().is_some_and(|it| it.selection == setup.selection);
        self.may_be_unsaved && (self.may_be_closed() || !keeps_model)
    }

    /// Stores the record, if it is exactly what the session holds. Either way we learn whether the
    /// disk is full. No prompt may be running.
    pub(super) fn record(&mut self, cx: &mut Context) {
        if cx.limits.reuse_sessions && !self.session.has_unsent() && !self.is_in_doubt() {
            cx.outbox.push(Output::Record(Some(self.session.record())));
        } else if !self.may_be_unsaved {
            cx.outbox.push(Output::ProbeDisk);
        }
    }

    /// Leaves the process. Returns the session if it can be resumed, since what it holds is known.
    pub(super) fn detach(self, cx: &mut Context) -> Option<Box<Session>> {
        if self.is_in_doubt() {
            self.discard(cx);
            return None;
        }
        cx.outbox.push(Output::Detach);
        Some(self.session)
    }

    /// Leaves the session for good.
    pub(super) fn discard(self, cx: &mut Context) {
        cx.outbox.push(Output::Record(None));
        cx.outbox.push(Output::Detach);
    }

    fn is_in_doubt(&self) -> bool {
        self.engine == Engine::MayHaveMissedMessages || self.may_be_unsaved
    }
}
