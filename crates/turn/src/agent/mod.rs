//! A conversation with Google's own agent. Its session is the history, so nothing here plans,
//! rebuilds or retries.
//!
//! A [`Thread`] owns the conversation's state: each [`Call`] of the agent's, each [`Message`] of the
//! person's, and the life of the session. [`Access`] says which requests need the person, and a
//! [`Doubt`] is what they must settle before a message is sent.

mod access;
mod action;
mod confinement;
mod diff;
mod doubt;
mod grant;
mod ledger;
mod message;
mod thread;
mod todo;

pub use access::{Access, CONFIGURATION_FOLDERS, Denial, FileFacts, Place, Verdict};
pub use action::{
    Action, Actor, Answer, Call, Change, Choice, Edit, Outcome, Question, Replacement, Subagent,
};
pub use confinement::{DenialScan, Hindrance, Rights, SandboxMode, note};
pub use diff::{Diff, Hunk};
pub use doubt::{Confirmation, Doubt, ProjectCode};
pub use grant::Grant;
pub use ledger::{Clearance, Ledger, Reason, Ruling, Ticket};
pub use message::{Cause, Message, Source, command_name, refusal_of_command};
pub use thread::{
    Abilities, CallId, CardEvent, CardId, Event, Facts, Input, Limits, LooseEnds, Obstacle, Output,
    Patch, Preparation, ShellNews, Stage, Thread,
};
pub use todo::{Todo, TodoStatus};
