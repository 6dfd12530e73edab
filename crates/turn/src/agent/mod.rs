//! A conversation with Google's own agent. Its session is the history, so nothing here plans,
//! rebuilds or retries.
//!
//! The agent works at its own pace, and DSH shows one thing at a time. [`Timeline`] stands between
//! the two. [`Access`] says which of the agent's requests need the person.

mod access;
mod action;
mod message;
#[cfg(test)]
mod tests;
mod timeline;

pub use access::{Access, CONFIGURATION_FOLDERS, Place, Verdict};
pub use action::{Action, Answer, Choice, Diff, Outcome, Question};
pub use message::{Cause, Message};
pub use timeline::{CallId, CardEvent, Event, Input, Output, Timeline};
