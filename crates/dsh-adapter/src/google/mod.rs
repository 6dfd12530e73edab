//! All that is particular to Google's server, a file for each quirk.

pub(crate) mod api_error;
pub(crate) mod diagnosis;
pub(crate) mod dialect;
pub(crate) mod error_text;
pub(crate) mod models;
pub(crate) mod network;
pub(crate) mod options;
pub(crate) mod permission;
pub(crate) mod quota;
pub(crate) mod search;
pub(crate) mod sign_in;
pub(crate) mod sign_in_link;
pub(crate) mod stderr;
pub(crate) mod transcript;
pub(crate) mod turn;

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
