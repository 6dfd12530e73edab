//! The server's stderr: the only place that marks some failures, and full of things to keep
//! private.

use std::collections::VecDeque;

use super::diagnosis::Symptom;
use super::error_text::http_status;
use crate::scrub::scrub;

const FAILED_PROMPT: &str = "Antigravity SDK error processing prompt for session ";
const TAIL_LINES: usize = 12;
const TAIL_LINE_BYTES: usize = 400;
const REMEMBERED_FAILURES: usize = 64;

/// What the log has told us so far.
#[derive(Debug, Default)]
pub(crate) struct Log {
    tail: VecDeque<String>,
    symptom: Option<Symptom>,
    latest_status: Option<u16>,
    failed_prompts: VecDeque<FailedPrompt>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct FailedPrompt {
    session: String,
    pub(crate) status: Option<u16>,
}

/// A dump of the conversation, in which anything may stand.
pub(crate) fn is_payload(line: &str) -> bool {
    line.contains("RAW WS MSG")
}

impl Log {
    pub(crate) fn read(&mut self, line: &str) {
        if is_payload(line) || line.trim().is_empty() {
            return;
        }
        self.symptom = Symptom::in_line(line).or(self.symptom);
        if let Some((_, rest)) = line.split_once(FAILED_PROMPT) {
            let session = rest.split([' ', ':']).next().unwrap_or_default().trim().to_owned();
            let status = http_status(rest).or(self.latest_status.take());
            push_bounded(
                &mut self.failed_prompts,
                FailedPrompt { session, status },
                REMEMBERED_FAILURES,
            );
        } else if let Some(status) = http_status(line) {
            // The status is logged on both sides of the line that names the session.
            match self.failed_prompts.back_mut() {
                Some(FailedPrompt { status: unknown @ None, .. }) => *unknown = Some(status),
                _ => self.latest_status = Some(status),
            }
        }
        push_bounded(
            &mut self.tail,
            line[..line.floor_char_boundary(TAIL_LINE_BYTES)].to_owned(),
            TAIL_LINES,
        );
    }

    /// The latest known cause of a failure to start.
    pub(crate) fn symptom(&self) -> Option<Symptom> {
        self.symptom
    }

    pub(crate) fn has_failed(&self, session: &str) -> bool {
        self.failed_prompts
            .iter()
            .any(|failed| failed.session == session && failed.status.is_some())
    }

    pub(crate) fn take_failure(&mut self, session: &str) -> Option<FailedPrompt> {
        let index = self.failed_prompts.iter().rposition(|failed| failed.session == session)?;
        let newest = self.failed_prompts.remove(index);
        self.failed_prompts.retain(|failed| failed.session != session);
        newest
    }

    /// The last lines, to end a message with. Fit for a bug report until a prompt has been sent.
    pub(crate) fn last_words(&self) -> String {
        let lines: String = self.tail.iter().map(|line| format!("\n{}", scrub(line))).collect();
        if lines.is_empty() { lines } else { format!(" Its last words:{lines}") }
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
    use super::*;

    #[test]
    fn a_failure_is_found_by_its_session_with_its_status() {
        let mut log = Log::default();
        log.read("I1015 harness stderr: error: Error 400, Message: Bad, Status: INVALID_ARGUMENT");
        log.read(&format!("E1015 server.py:5558] {FAILED_PROMPT}one"));
        log.read(&format!("E1015 server.py:5558] {FAILED_PROMPT}two"));
        log.read(
            "AntigravityConnectionError: (\"Error 429, Message: Slow, Status: \
            RESOURCE_EXHAUSTED\")",
        );
        log.read(&format!("RAW WS MSG: the user typed {FAILED_PROMPT}three"));
        assert_eq!(log.take_failure("one").unwrap().status, Some(400));
        assert_eq!(log.take_failure("two").unwrap().status, Some(429));
        assert_eq!(log.take_failure("one"), None);
        assert_eq!(log.take_failure("three"), None);
    }
}
