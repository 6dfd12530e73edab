//! The state machines of a conversation, with no I/O and no clock, and the values that they share
//! with the crates above: requests, answers, failures and words for the user.

#![expect(
    missing_docs,
    reason = "its items serve the plugin, and have a comment where the name falls short"
)]

pub mod agent;
pub mod answer;
pub mod command_line;
pub mod conversation;
pub mod failure;
pub mod history;
pub mod progress;
pub mod request;
pub mod scrub;
mod text;
pub mod tool_names;
pub mod tools;

pub use text::Text;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
