//! What a running prompt tells, and how it ends, whichever program runs it.

use std::time::Duration;

use super::gauge::PromptUsage;
use crate::failure::Failure;

#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    Text(String),
    Thought(String),
    /// A model call is over. `gauge` explains what `tokens` counts.
    Used {
        tokens: u64,
        cached: Option<u64>,
    },
    /// The sums of a prompt that is ending.
    Spent(PromptUsage),
    /// The server has replaced part of the history with a summary.
    Compacted,
    /// The server's transcript can't be read, so a compaction would go unseen.
    MayHaveCompacted,
    /// The server waits to call the model again. Without `is_ours`, that may be for another session.
    Retrying {
        cause: Failure,
        wait: Duration,
        is_ours: bool,
    },
    /// The model's stream broke off after some text, and the server has asked it again.
    StartedOver,
    /// The turn would go on without end.
    Endless(Failure),
    /// One of the server's own tools ran without asking.
    BuiltInRan(String),
    CallAnnounced,
    /// All that the model wrote before this call has been told.
    CallStarted,
    CallEnded,
    /// Any other update, which shows only that the server is there.
    Alive,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Answered,
    /// The server's own limit on tokens or model calls was reached.
    CutShort,
    Refused,
    Failed(Fault),
}

/// A failed turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub failure: Failure,
    pub damage: Damage,
}

/// What a failure leaves unusable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    Nothing,
    /// The session goes on in another process.
    Process,
    Session,
    /// The session, and any other that is given the same image.
    Image,
    /// Any session that declares the same tools. `place` is that of the refused one in order of
    /// name, if the server gave it.
    Tools {
        place: Option<usize>,
    },
    Everything,
}

impl Update {
    /// Whether only a model that has been called can have caused it.
    pub(super) fn is_from_the_model(&self) -> bool {
        use Update::{Alive, CallAnnounced, CallEnded, CallStarted, Retrying, StartedOver};
        !matches!(
            self,
            Alive | CallAnnounced | CallStarted | CallEnded | Retrying { .. } | StartedOver
        )
    }

    /// Whether the text that follows it begins a new response of the model's.
    pub(super) fn ends_a_response(&self) -> bool {
        matches!(self, Self::Used { .. } | Self::CallEnded)
    }
}

impl Ending {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::CutShort => "cut-short",
            Self::Refused => "refused",
            Self::Failed(fault) => fault.failure.code.as_str(),
        }
    }
}
