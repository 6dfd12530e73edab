//! The log. Users paste it into bug reports, so an event holds only numbers, words of ours, and
//! what has passed through `tag` or `word`.

mod file;

use std::fmt;

pub use file::{Log, read};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

/// Tells one id from another without giving it away.
pub(crate) fn tag(id: &str) -> impl fmt::Display + use<> {
    hex::encode(&Sha256::digest(id)[..3])
}

/// A version or a model's id, if it looks like one.
pub fn word(text: &str) -> &str {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_plain && (1..=32).contains(&text.len()) { text } else { "unknown" }
}

/// A request under way, which is logged when this is dropped.
#[derive(Debug)]
pub struct Timed {
    method: &'static str,
    bytes: usize,
    began: Instant,
    ending: &'static str,
}

impl Timed {
    pub fn begin(method: &'static str, bytes: usize) -> Self {
        Self { method, bytes, began: Instant::now(), ending: "given-up" }
    }

    pub fn end(mut self, ending: &'static str) {
        self.ending = ending;
    }

    /// Times a request to Google's server whose size is of no account.
    pub async fn call<T>(
        method: &'static str,
        request: impl Future<Output = Result<T, acp_driver::Error>>,
    ) -> Result<T, acp_driver::Error> {
        let (timed, outcome) = (Self::begin(method, 0), request.await);
        match &outcome {
            Ok(_) => timed.end("ok"),
            Err(error) => timed.fail(error),
        }
        outcome
    }

    pub(crate) fn fail(self, error: &acp_driver::Error) {
        self.end(match error {
            acp_driver::Error::Closed => "closed",
            acp_driver::Error::Agent(error) => {
                tracing::warn!(code = error.code, "server error");
                "error"
            }
            _ => "broken",
        });
    }
}

impl Drop for Timed {
    fn drop(&mut self) {
        let (ms, bytes) = (self.began.elapsed().as_millis(), Some(self.bytes).filter(|n| *n > 0));
        tracing::info!(bytes, ms, ending = %self.ending, "{}", self.method);
    }
}
