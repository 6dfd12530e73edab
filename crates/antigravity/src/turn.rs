//! Reads a prompt's ACP updates, quirks and all, into the few things that a conversation needs.

use std::collections::HashMap;

use dsh_turn::conversation::{Damage, Ending, Fault, Update};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde_json::Value;

use super::api_error::ApiError;
use super::transcript::{MAX_FRUITLESS_CALLS, endless};
use super::{error_text, permission, update_notice};

const CANCELLED: &str = "The request was cancelled by the client.";
/// No turn has this many under way. The limit is for a server that never completes its calls.
const TRACKED_CALLS: usize = 1_024;

/// The state of one prompt.
#[derive(Debug, Default)]
pub struct TurnReader {
    last_chunk: String,
    /// `last_chunk` may be an error of the server's, so it waits until what follows it tells.
    is_withheld: bool,
    /// The same model call had written text before `last_chunk`.
    follows_text: bool,
    /// Text has come since the last usage or tool call. An error is a chunk that no usage follows.
    ends_in_text: bool,
    /// The usage reports since the last text, or the last call that DSH ran.
    fruitless_calls: u32,
    /// The tool calls under way, by id.
    calls: HashMap<String, TrackedCall>,
}

#[derive(Debug, Default)]
struct TrackedCall {
    /// The fields that tell whose tool it is, and its arguments.
    identity: Value,
    /// It has asked permission. We deny every built-in tool that does, so such a one has not run.
    has_asked: bool,
}

impl TurnReader {
    /// `has_failed` tells whether stderr has marked the prompt as failed.
    pub fn read(&mut self, update: &Value, has_failed: bool) -> Vec<Update> {
        let text = update["content"]["text"].as_str().filter(|text| !text.is_empty());
        let (released, read) = match (update["sessionUpdate"].as_str().unwrap_or_default(), text) {
            ("agent_message_chunk", Some(text)) => {
                (self.release(), self.read_text(text, has_failed))
            }
            ("agent_thought_chunk", Some(text)) => {
                (self.release(), Some(Update::Thought(text.to_owned())))
            }
            ("usage_update", _) => (None, self.read_usage(update)),
            ("tool_call", _) => {
                self.ends_in_text = false;
                let mut updates = Vec::from_iter(self.release());
                updates.push(Update::CallAnnounced);
                updates.extend(self.read_tool_call(update));
                return updates;
            }
            ("tool_call_update", _) => (None, self.read_tool_call(update)),
            _ => (None, None),
        };
        released.into_iter().chain([read.unwrap_or(Update::Alive)]).collect()
    }

    fn read_text(&mut self, text: &str, has_failed: bool) -> Option<Update> {
        self.follows_text = std::mem::replace(&mut self.ends_in_text, true);
        if !text.trim().is_empty() {
            self.fruitless_calls = 0;
        }
        text.clone_into(&mut self.last_chunk);
        self.is_withheld = has_failed || self.is_cancellation() || self.reads_like_an_error();
        (!self.is_withheld).then(|| Update::Text(text.to_owned()))
    }

    fn read_usage(&mut self, update: &Value) -> Option<Update> {
        self.ends_in_text = false;
        self.fruitless_calls += 1;
        if self.fruitless_calls == MAX_FRUITLESS_CALLS {
            return Some(endless());
        }
        update["used"]
            .as_u64()
            .filter(|used| *used > 0)
            .map(|tokens| Update::Used { tokens, cached: None })
    }

    /// The model has had a result from DSH, so its calls are getting somewhere.
    pub fn note_result(&mut self) {
        self.fruitless_calls = 0;
    }

    pub fn is_cancellation(&self) -> bool {
        let lead = self.last_chunk.trim_end().strip_suffix(CANCELLED);
        let lead = lead.map(|lead| lead.trim_matches([' ', '\n', ':', '.']));
        matches!(lead, Some("" | "context canceled"))
    }

    /// A bare message or a notice comes in place of a response, so it never follows the model's text.
    fn reads_like_an_error(&self) -> bool {
        let chunk = &self.last_chunk;
        error_text::is_servers(chunk)
            || !self.follows_text && (error_text::is_bare(chunk) || update_notice::is_one(chunk))
    }

    pub(crate) fn release(&mut self) -> Option<Update> {
        std::mem::take(&mut self.is_withheld).then(|| Update::Text(self.last_chunk.clone()))
    }

    fn read_tool_call(&mut self, update: &Value) -> Option<Update> {
        let status = update["status"].as_str();
        let call = self.track(update)?;
        let has_run_unasked =
            matches!(status, Some("in_progress" | "completed")) && !call.has_asked;
        let built_in = permission::built_in(&call.identity).filter(|_| has_run_unasked);
        let has_ended = matches!(status, Some("completed" | "failed"));
        if has_ended {
            self.calls.remove(update["toolCallId"].as_str()?);
        }
        let ran = built_in.map(|name| Update::BuiltInRan(name.to_owned()));
        let has_started = status == Some("in_progress");
        ran.or(has_ended.then_some(Update::CallEnded))
            .or(has_started.then_some(Update::CallStarted))
    }

    /// Returns what is known of the call: ACP lets the request bear only its id.
    pub fn note_permission_request(&mut self, call: &Value) -> Option<&Value> {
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
        // Each field keeps its first value, since a later title can be the call's outcome.
        for field in ["toolCallId", "title", "kind", "_meta", "rawInput"] {
            if call.identity[field].is_null() && !update[field].is_null() {
                call.identity[field] = update[field].clone();
            }
        }
        Some(call)
    }

    pub fn last_chunk(&self) -> &str {
        &self.last_chunk
    }

    /// Whether the last chunk could be an error, which only stderr would mark for sure.
    pub fn needs_stderr(&self, stop_reason: &str) -> bool {
        stop_reason != "cancelled" && (self.ends_in_text || self.is_withheld)
    }

    /// Returns any text that was still withheld, and how the turn ended.
    pub fn end(
        mut self,
        stop_reason: &str,
        has_failed: bool,
        logged: Option<ApiError>,
        is_personal: bool,
    ) -> (Option<Update>, Ending) {
        if stop_reason == "cancelled" || (self.ends_in_text && self.is_cancellation()) {
            let failure = Failure::new(
                Code::Transport,
                text!(
                    "Google's server broke off the turn. Send the message again.",
                    "Google 的服务端中断了本轮。请重新发送消息。"
                ),
            );
            return (None, Ending::Failed(Fault { failure, damage: Damage::Nothing }));
        }
        let is_shaped_like_one = self.ends_in_text || stop_reason == "refusal";
        if has_failed || (is_shaped_like_one && self.reads_like_an_error()) {
            let mut fault = error_text::classify(&self.last_chunk, logged, is_personal);
            // In ACP, a refused prompt leaves the session's history.
            fault.damage = match (stop_reason, fault.damage) {
                ("refusal", Damage::Nothing) => Damage::Session,
                ("refusal", Damage::Process) => Damage::Everything,
                (_, damage) => damage,
            };
            return (None, Ending::Failed(fault));
        }
        let ending = match stop_reason {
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
                reader.read(&chunk(&format!("context canceled{CANCELLED}")), false),
                [Update::Alive]
            );
            assert!(matches!(
                reader.end(stop_reason, false, None, false),
                (None, Ending::Failed(_))
            ));
        }

        let mut reader = TurnReader::default();
        reader.read(&chunk(CANCELLED), false);
        assert_eq!(
            reader.read(&chunk(" So it says."), false),
            [CANCELLED, " So it says."].map(|t| Update::Text(t.into()))
        );
        reader.read(&chunk(CANCELLED), false);
        reader.read(&json!({"sessionUpdate": "usage_update", "used": 9}), false);
        assert_eq!(
            reader.end("end_turn", false, None, false),
            (Some(Update::Text(CANCELLED.into())), Ending::Answered)
        );
    }

    /// How a turn of `chunks` ends, and the text that DSH gets.
    fn play(chunks: &[&str], has_usage: bool) -> (&'static str, String) {
        let mut reader = TurnReader::default();
        let usage = has_usage.then(|| json!({"sessionUpdate": "usage_update", "used": 9}));
        let sent = chunks.iter().map(|text| chunk(text)).chain(usage);
        let updates = Vec::from_iter(sent.flat_map(|update| reader.read(&update, false)));
        let (last, ending) = reader.end("end_turn", false, None, false);
        let texts = updates.into_iter().chain(last).filter_map(|update| match update {
            Update::Text(text) => Some(text),
            _ => None,
        });
        (ending.name(), texts.collect())
    }

    #[test]
    fn a_notice_to_update_fails_the_turn_unless_a_model_wrote_it() {
        for notice in [
            "Your version of Antigravity is out of date. Please visit https://antigravity.google/download.",
            "This version of Antigravity is no longer supported. Please upgrade to receive the latest features.",
            "Gemini 3.5 Flash is no longer available. Please switch to Gemini 3.7 Flash.",
            "⚠️ **Update required**\n\nThis build can't be used any more.",
            "A newer client is required to continue.",
            "Support for 1.3.0 has ended. Upgrade Antigravity and try again.",
            "You're running an outdated release; get the current one from our site.",
            "The selected model has been retired.",
            "To keep using Antigravity, install the latest version.",
            "Antigravity 1.6 or later is required.",
            "CLIENT OUT-OF-DATE",
        ] {
            assert_eq!(
                play(&[notice], false),
                ("ACP_NO_LONGER_SUPPORTED", String::new()),
                "{notice}"
            );
            assert_eq!(play(&[notice], true), ("answered", notice.to_owned()));
            assert_eq!(
                play(&["It says: ", notice], false),
                ("answered", format!("It says: {notice}"))
            );
        }
    }

    #[test]
    fn an_answer_about_updates_is_an_answer_even_if_its_usage_is_missing() {
        for answer in [
            "Python 2 is no longer supported. Please upgrade to Python 3.",
            "The latest version is 1.4.",
            "I updated the build, and the deprecated calls are gone.",
            "Updated the client.",
            "Please check the server's log.",
            &"The client is out of date, and here is why. ".repeat(20),
        ] {
            assert_eq!(play(&[answer], false), ("answered", answer.to_owned()));
        }
    }

    #[test]
    fn a_built_in_is_reported_only_if_it_runs_unasked() {
        let call = json!({"sessionUpdate": "tool_call", "toolCallId": "1",
            "title": "Run view_file?", "status": "pending"});
        let done =
            json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "completed"});

        let mut unasked = TurnReader::default();
        assert_eq!(unasked.read(&call, false), [Update::CallAnnounced]);
        assert_eq!(unasked.read(&done, false), [Update::BuiltInRan("view_file".into())]);

        let mut denied = TurnReader::default();
        denied.read(&call, false);
        let known = denied.note_permission_request(&json!({"toolCallId": "1"})).unwrap();
        assert_eq!(known["title"], "Run view_file?");
        assert_eq!(denied.read(&done, false), [Update::CallEnded]);
    }
}
