//! The server's stderr: the only place that marks some failures, and full of things to keep
//! private.

use std::collections::VecDeque;
use std::time::Duration;

use dsh_turn::failure::Failure;
use dsh_turn::scrub::scrub;

use super::api_error::{self, ApiError};
use super::diagnosis::Symptom;
use super::error_text;

const FAILED_PROMPT: &str = "Antigravity SDK error processing prompt for session ";
const RETRY: &str = "Encountered retryable api error. retrying in ";
const TAIL_LINES: usize = 12;
const TAIL_LINE_BYTES: usize = 400;
const REMEMBERED: usize = 64;

/// What it has told us so far.
#[derive(Debug, Default)]
pub struct Stderr {
    is_personal: bool,
    tail: VecDeque<String>,
    symptom: Option<Symptom>,
    /// The sessions whose prompts have failed.
    failed: VecDeque<String>,
    /// No line names both a session and its error, so an error is found by its message.
    errors: VecDeque<ApiError>,
    /// The error that a retry on a later line is for.
    unanswered: Option<ApiError>,
}

/// The engine waits to call the model again. It does not say for which session.
#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    pub http_status: u16,
    pub wait: Duration,
    /// What the turn would fail with if the engine gave up.
    pub cause: Failure,
}

/// A dump of the conversation, in which anything may stand.
fn is_payload(line: &str) -> bool {
    line.contains("RAW WS MSG")
}

/// The engine also logs the arguments of a tool call that it refuses.
pub(crate) fn may_quote_the_conversation(line: &str) -> bool {
    is_payload(line) || line.contains("harness stderr")
}

impl Stderr {
    /// `is_personal` tells whether the server runs on a personal sign-in.
    pub fn new(is_personal: bool) -> Self {
        Self { is_personal, ..Self::default() }
    }

    pub fn read(&mut self, line: &str) -> Option<Retry> {
        if is_payload(line) || line.trim().is_empty() {
            return None;
        }
        self.symptom = Symptom::in_line(line).or(self.symptom);
        let start = line[..line.floor_char_boundary(TAIL_LINE_BYTES)].to_owned();
        push_bounded(&mut self.tail, start, TAIL_LINES);
        if let Some((_, rest)) = line.split_once(FAILED_PROMPT) {
            let session = rest.split([' ', ':']).next().unwrap_or_default().trim();
            push_bounded(&mut self.failed, session.to_owned(), REMEMBERED);
        }
        if let Some(error) = ApiError::find(line) {
            tracing::warn!(
                status = error.http_status,
                name = error.status_name(),
                "Google's API failed"
            );
            push_bounded(&mut self.errors, error.clone(), REMEMBERED);
            self.unanswered = Some(error);
        }
        let wait = api_error::go_duration(api_error::duration_after(line, RETRY)?)?;
        let (_, own_words) = line.split_once(RETRY)?;
        let own_words = own_words.split_once(": ").map(|(_, words)| words);
        let error = self.unanswered.take();
        let error = error.filter(|_| own_words.is_none_or(|words| ApiError::find(words).is_some()));
        let said = error.as_ref().map(|error| error.message.clone());
        Some(Retry {
            http_status: error.as_ref().map_or(0, |error| error.http_status),
            wait,
            cause: error_text::classify(
                said.as_deref().or(own_words).unwrap_or(line),
                error,
                self.is_personal,
            )
            .failure,
        })
    }

    /// The latest known cause of a failure to start.
    pub fn symptom(&self) -> Option<Symptom> {
        self.symptom
    }

    pub fn has_failed(&self, session: &str) -> bool {
        self.failed.iter().any(|failed| failed == session)
    }

    pub fn forget_failure(&mut self, session: &str) {
        self.failed.retain(|failed| failed != session);
    }

    /// The error whose message the server passed on as `text`.
    pub fn error_behind(&self, text: &str) -> Option<&ApiError> {
        // Within a Python exception, the message's line breaks are escaped.
        fn first_line(text: &str) -> Option<&str> {
            Some(text.trim().lines().next()?.split("\\n").next()?.trim_end())
        }
        let wanted = first_line(text)?;
        // A line of the engine's own ends at the message's first break, and lacks the details.
        let alike = self.errors.iter().rev().filter(|it| first_line(&it.message) == Some(wanted));
        alike.clone().find(|error| error.is_whole()).or(alike.clone().next())
    }

    /// The last lines, to end a message with. Fit for a bug report until a prompt has been sent.
    pub fn last_words(&self) -> String {
        self.tail.iter().map(|line| scrub(line)).collect::<Vec<_>>().join("\n")
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

#[cfg(test)]
mod tests {
    use dsh_turn::failure::Code;

    use super::*;

    #[test]
    fn a_failure_is_found_by_its_session_and_an_error_by_its_message() {
        let mut log = Stderr::default();
        log.read("I1015 harness stderr: error: Error 400, Message: Bad, Status: INVALID_ARGUMENT");
        log.read(&format!("E1015 server.py:5558] {FAILED_PROMPT}one"));
        log.read("ConnectionError: (\"Error 429, Message: Slow, Status: RESOURCE_EXHAUSTED\")");
        log.read(&format!("RAW WS MSG: the user typed {FAILED_PROMPT}two"));
        assert_eq!(["one", "two"].map(|session| log.has_failed(session)), [true, false]);
        let status = |text| log.error_behind(text).map(|error| error.http_status);
        assert_eq!(["Bad", "Slow", "Other"].map(status), [Some(400), Some(429), None]);
    }

    #[test]
    fn a_retry_has_its_error_after_it_or_on_the_line_before() {
        let error = "Error 429, Message: Individual quota reached., Status: RESOURCE_EXHAUSTED";
        let mut log = Stderr::default();
        assert_eq!(log.read(error), None);
        for line in [format!("{RETRY}4.5s"), format!("{RETRY}4.5s. Error (Overloaded.): {error}")] {
            let retry = log.read(&line).unwrap();
            assert_eq!((retry.wait.as_millis(), retry.cause.code), (4_500, Code::Quota));
        }
        log.read(error);
        let retry = log.read(&format!("{RETRY}1s. Error (Unreachable.): doRequest: EOF")).unwrap();
        assert_eq!((retry.http_status, retry.cause.code), (0, Code::Transport));
    }
}
