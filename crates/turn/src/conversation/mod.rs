//! One conversation of provider mode, as a state machine with no I/O: inputs and the time go in,
//! and outputs come out.
//!
//! A conversation is either `Running` a prompt for DSH's request, or on `Standby` with a `Link` to
//! a session. `plan` takes a request from the second to the first. Each state owns the smaller
//! machines that exist in it, and a transition consumes it:
//!
//! | machine | owns |
//! |---|---|
//! | `Generation` | DSH's open request, and what it has been told |
//! | `Session` | what Google's session holds, and what is still to be sent to it |
//! | `Attachment` | a `Session` while it is open in a process |
//! | `Contact`, `Response`, `Calls` | a running prompt's signs of life, model call and tool calls |
//! | `Carryover` | what one generation leaves for the next |
//!
//! Outputs must be carried out in order, and all of them before the next input, except for the
//! inputs that report on an output.

mod attachment;
mod calls;
mod capabilities;
mod carryover;
mod contact;
mod context;
mod draft;
mod events;
mod failures;
mod fence;
pub mod gauge;
mod generation;
mod images;
mod link;
mod meter;
mod opening;
mod plan;
mod recovery;
mod render;
mod response;
mod running;
mod session;
mod standby;
mod stopping;
mod synced;
mod tags;
#[cfg(test)]
mod tests;
mod unsent;
mod update;

use std::time::{Duration, Instant};

use attachment::Attachment;
pub use capabilities::{Capabilities, Dialect, Limits};
use context::Context;
pub use events::{CallKey, GenerationId, Input, Opened, Output, Step};
use link::{Link, Phase};
pub use render::system_prompt;
use running::Running;
use standby::Standby;
pub use synced::{Answer, SyncedHistory};
pub use tags::Tags;
pub use update::{Damage, Ending, Fault, Update};

/// An input that comes this long after a deadline means that the computer was asleep.
const SLEEP: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct Conversation {
    state: State,
    context: Context,
}

#[derive(Debug)]
#[must_use]
#[expect(clippy::large_enum_variant, reason = "a conversation has only one")]
enum State {
    Standby(Standby),
    Running(Running),
}

impl Conversation {
    /// `tags` are those of the engine that will read the prompts.
    pub fn new(limits: Limits, tags: Tags, now: Instant) -> Self {
        Self { state: State::default(), context: Context::new(limits, tags, now) }
    }

    pub fn handle(&mut self, input: Input, now: Instant) {
        let has_slept = self.deadline().is_some_and(|due| now > due + SLEEP);
        let cx = &mut self.context;
        cx.now = now;
        if has_slept {
            self.state.restart_clocks(cx);
        }
        if let Some(setback) = input.setback() {
            cx.outbox.note_setback(setback);
        }
        let state = std::mem::take(&mut self.state).handle(input, cx);
        cx.carryover.expire(now);
        self.state = match state.meet_deadlines(cx) {
            State::Standby(standby) => standby.advance(cx),
            running => running,
        };
    }

    pub fn poll(&mut self) -> Option<Output> {
        self.context.outbox.pop()
    }

    /// When `Input::Tick` is next due.
    pub fn deadline(&self) -> Option<Instant> {
        let own = match &self.state {
            State::Standby(standby) => standby.link().deadline(&self.context),
            State::Running(running) => Some(running.deadline(&self.context)),
        };
        own.into_iter().chain(self.context.carryover.deadline()).min()
    }

    pub fn knows_a_session(&self) -> bool {
        !matches!(self.link(), Some(Link::Detached(None)))
    }

    /// Whether the session's process has work of ours.
    pub fn is_busy(&self) -> bool {
        !matches!(
            self.link(),
            Some(Link::Detached(_) | Link::Attached(_, Phase::Idle | Phase::Woken { .. }))
        )
    }

    /// Whether nothing would be lost by dropping the conversation.
    pub fn is_spent(&self) -> bool {
        matches!(self.link(), Some(Link::Detached(_)))
            && self.context.carryover.deadline().is_none()
    }

    fn link(&self) -> Option<&Link> {
        match &self.state {
            State::Standby(standby) => Some(standby.link()),
            State::Running(_) => None,
        }
    }
}

impl State {
    fn handle(mut self, input: Input, cx: &mut Context) -> Self {
        match (input, self.attachment()) {
            (Input::Limits(limits), _) => cx.limits = limits,
            (Input::Retiring, Some(attachment)) => attachment.note_retiring(),
            (Input::MemoryWanted, Some(attachment)) => attachment.note_memory_wanted(cx.now),
            (Input::Outdated, Some(attachment)) => attachment.note_outdated(),
            (Input::Update(Update::MayHaveCompacted), attachment)
                if !attachment.as_ref().is_some_and(|it| it.holds_enough_to_compact()) => {}
            (input, _) => {
                return match self {
                    Self::Standby(standby) => standby.handle(input, cx).into(),
                    Self::Running(running) => running.handle(input, cx),
                };
            }
        }
        self
    }

    fn attachment(&mut self) -> Option<&mut Attachment> {
        match self {
            Self::Standby(standby) => standby.attachment(),
            Self::Running(running) => Some(running.attachment()),
        }
    }

    /// The server slept with the computer, so that time is not its silence.
    fn restart_clocks(&mut self, cx: &Context) {
        match self {
            Self::Standby(standby) => standby.restart_clock(cx),
            Self::Running(running) => running.restart_clock(cx.now),
        }
    }

    /// A running prompt's deadline can lead to a state whose own has passed too.
    fn meet_deadlines(self, cx: &mut Context) -> Self {
        let state = match self {
            Self::Running(running) => running.meet_deadlines(cx),
            standby => standby,
        };
        match state {
            Self::Standby(standby) => standby.meet_deadline(cx).into(),
            running => running,
        }
    }
}

impl Default for State {
    fn default() -> Self {
        Standby::new(Link::Detached(None), None).into()
    }
}

impl From<Standby> for State {
    fn from(standby: Standby) -> Self {
        Self::Standby(standby)
    }
}

impl From<Running> for State {
    fn from(running: Running) -> Self {
        Self::Running(running)
    }
}
