//! All that is particular to Google's programs, a file for each quirk. What they send comes out as
//! the neutral events of `dsh-turn`.

#![expect(
    missing_docs,
    reason = "its items serve the plugin, and have a comment where the name falls short"
)]

pub mod agent;
mod api_error;
pub mod cli;
pub mod diagnosis;
pub mod dialect;
pub mod error_text;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod models;
pub mod network;
pub mod options;
pub mod permission;
pub mod platform;
pub mod quota;
pub mod search;
pub mod shell;
pub mod sign_in;
pub mod sign_in_link;
pub mod stderr;
mod tool_refusal;
pub mod transcript;
pub mod turn;
mod update_notice;

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
