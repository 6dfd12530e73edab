//! Reads a prompt's ACP updates, quirks and all, into the few things that a conversation needs.

use std::collections::HashMap;

use serde_json::Value;

use super::error_text::{self, Damage, Fault};
use super::log::FailedPrompt;
use super::permission;
use crate::failure::{Code, Failure};

const CANCELLED: &str = "The request was cancelled by the client.";
/// Far more than a turn has under way; it only bounds a server that never completes its calls.
const TRACKED_CALLS: usize = 1_024;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Update {
    Text(String),
    Thought(String),
    /// The tokens in the context of the model call that has just ended.
    ContextSize(u64),
    /// One of the server's own tools ran without asking.
    BuiltInRan(String),
    /// Anything else.
    Alive,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    Answered,
    /// The server's own limit on tokens or model calls was reached.
    CutShort,
    Refused,
    Failed(Fault),
}

/// The state of one prompt.
#[derive(Debug, Default)]
pub(crate) struct TurnReader {
    last_chunk: String,
    /// `last_chunk` is the server's cancellation text, unless more follows it.
    is_withheld: bool,
    /// A model call that ends well is followed by its usage.
    ends_in_usage: bool,
    /// The tool calls under way, by id.
    calls: HashMap<String, TrackedCall>,
}

#[derive(Debug, Default)]
struct TrackedCall {
    /// The fields that tell whose tool it is.
    identity: Value,
    /// A built-in that has asked was denied.
    has_asked: bool,
}

impl TurnReader {
    pub(crate) fn read(&mut self, update: &Value) -> Vec<Update> {
        let text = update["content"]["text"].as_str().filter(|text| !text.is_empty());
        match (update["sessionUpdate"].as_str().unwrap_or_default(), text) {
            ("agent_message_chunk", Some(text)) => self.read_text(text),
            ("agent_thought_chunk", Some(text)) => vec![Update::Thought(text.to_owned())],
            ("usage_update", _) => {
                self.ends_in_usage = true;
                vec![
                    update["used"]
                        .as_u64()
                        .filter(|used| *used > 0)
                        .map_or(Update::Alive, Update::ContextSize),
                ]
            }
            ("tool_call" | "tool_call_update", _) => {
                vec![self.read_tool_call(update).unwrap_or(Update::Alive)]
            }
            _ => vec![Update::Alive],
        }
    }

    fn read_text(&mut self, text: &str) -> Vec<Update> {
        let mut updates: Vec<_> = self.release().into_iter().collect();
        self.ends_in_usage = false;
        text.clone_into(&mut self.last_chunk);
        let lead = text
            .trim_end()
            .strip_suffix(CANCELLED)
            .map(|lead| lead.trim_matches([' ', '\n', ':', '.']));
        self.is_withheld = matches!(lead, Some("" | "context canceled"));
        updates.push(if self.is_withheld { Update::Alive } else { Update::Text(text.to_owned()) });
        updates
    }

    fn release(&mut self) -> Option<Update> {
        std::mem::take(&mut self.is_withheld).then(|| Update::Text(self.last_chunk.clone()))
    }

    fn read_tool_call(&mut self, update: &Value) -> Option<Update> {
        let status = update["status"].as_str();
        let call = self.track(update)?;
        let has_run_unasked =
            matches!(status, Some("in_progress" | "completed")) && !call.has_asked;
        let built_in = permission::built_in(&call.identity).filter(|_| has_run_unasked);
        if matches!(status, Some("completed" | "failed")) {
            self.calls.remove(update["toolCallId"].as_str()?);
        }
        built_in.map(|name| Update::BuiltInRan(name.to_owned()))
    }

    /// Returns what is known of the call: ACP lets the request bear only its id.
    pub(crate) fn note_permission_request(&mut self, call: &Value) -> Option<&Value> {
        let call = self.track(call)?;
        call.has_asked = true;
        Some(&call.identity)
    }

    fn track(&mut self, update: &Value) -> Option<&mut TrackedCall> {
        let id = update["toolCallId"].as_str()?;
        if self.calls.len() == TRACKED_CALLS && !self.calls.contains_key(id) {
            self.calls.clear();
        }
        let call = self.calls.entry(id.to_owned()).or_default();
        // The first word on each counts, since a later title can be the call's outcome.
        for field in ["toolCallId", "title", "kind", "_meta"] {
            if call.identity[field].is_null() && !update[field].is_null() {
                call.identity[field] = update[field].clone();
            }
        }
        Some(call)
    }

    pub(crate) fn could_not_reach_google(&self) -> bool {
        error_text::is_unreachable(&self.last_chunk)
    }

    /// Whether the last chunk could be a bare error message, which only stderr would mark.
    pub(crate) fn needs_the_log(&self, stop_reason: &str) -> bool {
        stop_reason != "cancelled" && !self.ends_in_usage
    }

    /// The turn's end, after any text that was still withheld.
    pub(crate) fn end(
        mut self,
        stop_reason: &str,
        logged: Option<FailedPrompt>,
    ) -> (Option<Update>, Ending) {
        if stop_reason == "cancelled" || (self.is_withheld && !self.ends_in_usage) {
            let failure = Failure::new(
                Code::Transport,
                "Google's server broke off the turn. Send the message again.",
            );
            return (None, Ending::Failed(Fault { failure, damage: Damage::Nothing }));
        }
        let ending = match stop_reason {
            _ if logged.is_some() || error_text::is_error(&self.last_chunk) => {
                let status = logged.and_then(|logged| logged.status);
                let mut fault = error_text::classify(&self.last_chunk, status);
                // In ACP, a refused prompt leaves the session's history.
                fault.damage = match (stop_reason, fault.damage) {
                    ("refusal", Damage::Nothing) => Damage::Session,
                    ("refusal", Damage::Process) => Damage::Everything,
                    (_, damage) => damage,
                };
                Ending::Failed(fault)
            }
            "refusal" => Ending::Refused,
            "max_tokens" | "max_turn_requests" => Ending::CutShort,
            _ => Ending::Answered,
        };
        (self.release(), ending)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chunk(text: &str) -> Value {
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})
    }

    #[test]
    fn the_cancellation_text_is_dropped_but_an_answer_that_holds_it_is_whole() {
        for stop_reason in ["cancelled", "end_turn"] {
            let mut reader = TurnReader::default();
            assert_eq!(
                reader.read(&chunk(&format!("context canceled{CANCELLED}"))),
                [Update::Alive]
            );
            assert!(matches!(reader.end(stop_reason, None), (None, Ending::Failed(_))));
        }

        let mut reader = TurnReader::default();
        reader.read(&chunk(CANCELLED));
        assert_eq!(
            reader.read(&chunk(" So it says.")),
            [CANCELLED, " So it says."].map(|t| Update::Text(t.into()))
        );
        reader.read(&chunk(CANCELLED));
        reader.read(&json!({"sessionUpdate": "usage_update", "used": 9}));
        assert_eq!(
            reader.end("end_turn", None),
            (Some(Update::Text(CANCELLED.into())), Ending::Answered)
        );
    }

    #[test]
    fn a_built_in_is_reported_only_if_it_runs_unasked() {
        let call = json!({"sessionUpdate": "tool_call", "toolCallId": "1",
            "title": "Run view_file?", "status": "pending"});
        let done =
            json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "completed"});

        let mut unasked = TurnReader::default();
        assert_eq!(unasked.read(&call), [Update::Alive]);
        assert_eq!(unasked.read(&done), [Update::BuiltInRan("view_file".into())]);

        let mut denied = TurnReader::default();
        denied.read(&call);
        let known = denied.note_permission_request(&json!({"toolCallId": "1"})).unwrap();
        assert_eq!(known["title"], "Run view_file?");
        assert_eq!(denied.read(&done), [Update::Alive]);
    }
}
