//! What a session is wanted for, and what it is doing.

use agy_programs::agent::Program;
use dsh_turn::request::Kind;

use crate::server::Class;

/// A wish for a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    pub(crate) kind: Kind,
    pub(crate) class: Class,
    /// Nobody waits for it yet.
    pub(crate) is_spare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Opening,
    /// A spare is opening, which keeps no process alive.
    Preparing,
    Busy,
    /// DSH runs its tool, which may be waiting for a subagent that needs a seat.
    Parked,
    Idle,
}

impl Demand {
    pub(crate) fn of(kind: Kind) -> Self {
        let class = if kind.is_side_call() { Class::SideCalls } else { Class::Conversations };
        Self { kind, class, is_spare: false }
    }

    pub(crate) fn of_agent(program: Program) -> Self {
        Self { class: Class::Agents(program), ..Self::of(Kind::Agent) }
    }

    pub(crate) fn spare(kind: Kind) -> Self {
        Self { is_spare: true, ..Self::of(kind) }
    }

    /// Whether a person waits for it, and would see a download or a sign-in.
    pub(crate) fn is_a_turn(self) -> bool {
        !self.is_spare && !self.kind.is_side_call()
    }

    pub(super) fn first_activity(self) -> Activity {
        if self.is_spare { Activity::Preparing } else { Activity::Opening }
    }
}
