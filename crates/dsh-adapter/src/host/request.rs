//! DSH's request for one assistant message. Unknown fields, roles, sources and purposes pass.

use std::collections::HashSet;
use std::sync::Arc;

use agy_programs::dialect::ENGINES_ARGUMENTS;
use dsh_turn::agent::Cause;
use dsh_turn::failure::Failure;
use dsh_turn::history::{CallStatus, Entry, History, Image, Part, ToolCall};
use dsh_turn::request::{Kind, Request, Selection, Setup};
use dsh_turn::tools::{ToolSchema, ToolSet};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::turn::{Turn, TurnKind};

/// What we leave on each of our messages in DSH's history.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReplayState {
    version: u32,
    session: String,
}

impl ReplayState {
    const VERSION: u32 = 1;

    pub(crate) fn session_in(replay_state: &Value) -> Option<String> {
        let Self { version, session } = Self::deserialize(replay_state.get("response")?).ok()?;
        (version == Self::VERSION).then_some(session)
    }

    /// Marks an answer of Google's own agent, so that no other profile continues its conversation.
    pub(crate) fn of_agent() -> Value {
        json!({"response": {"version": Self::VERSION, "agent": true}})
    }

    pub(crate) fn naming(session: String) -> Value {
        json!({"response": Self { version: Self::VERSION, session }})
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WireRequest {
    model: String,
    reasoning_effort: Option<String>,
    system: Option<String>,
    messages: Vec<Message>,
    tools: Option<Vec<ToolSchema>>,
    session_id: Option<String>,
    purpose: Option<String>,
    // The shim adds these three from the session's header.
    cwd: Option<String>,
    parent_session: Option<Value>,
    origin: Option<String>,
    is_progress_drawn: bool,
    /// Whether auto-review is on in this conversation.
    pub(crate) is_reviewed: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    role: String,
    source: Option<Source>,
    content: Vec<Block>,
    tool_call_id: Option<String>,
    is_error: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    kind: String,
    sender_session_id: Option<Value>,
    /// From DSH 0.2.3 on, a system message has a block for each of these.
    sections: Option<IgnoredAny>,
    /// Each answer has one, and only the newest is read.
    replay_state: Option<Box<RawValue>>,
}

/// Kept loose, because plugins add block types whose fields may clash with the known ones.
#[derive(Deserialize)]
struct Block(Map<String, Value>);

impl WireRequest {
    /// `None` if no page draws it.
    pub(crate) fn drawn_turn(&self) -> Option<Turn> {
        let conversation = self.session_id.clone().filter(|_| self.is_progress_drawn)?;
        let kind = if self.purpose.is_some() { TurnKind::Compaction } else { TurnKind::Provider };
        Some(Turn { conversation, model: self.model.clone(), kind })
    }

    /// Takes the tools out, and returns whether the model would have been offered any.
    pub(crate) fn withhold_tools(&mut self) -> bool {
        self.tools.take().is_some_and(|tools| !tools.is_empty()) && self.purpose.is_none()
    }

    pub(crate) fn normalise(self) -> Result<Request, Failure> {
        let states = || {
            let raw = self
                .messages
                .iter()
                .rev()
                .filter_map(|it| it.source.as_ref()?.replay_state.as_ref());
            raw.filter_map(|state| serde_json::from_str::<Value>(state.get()).ok())
        };
        if states().next() == Some(ReplayState::of_agent()) {
            return Err(Cause::refusal());
        }
        let replay = states().find_map(|state| ReplayState::session_in(&state));
        let mut entries: Vec<_> =
            self.system.filter(|text| !text.is_empty()).map(Entry::System).into_iter().collect();
        for message in self.messages {
            message.append_to(&mut entries, self.parent_session.as_ref());
        }
        let history = History::new(entries);

        let schemas = self.tools.unwrap_or_default();
        let kind = match self.purpose.as_deref() {
            Some("session-title") => Kind::Title,
            Some("compaction") => Kind::Compaction,
            Some(_) => Kind::Review,
            None if self.session_id.is_none() && schemas.is_empty() => Kind::Review,
            // A branch has a parent too, so only the origin tells.
            None if self.origin.as_deref() == Some("subagent") => Kind::Subagent,
            None => Kind::Conversation,
        };
        // A caller without a session still has tool rounds, which share their opening.
        let opening = || hex::encode(history.prefix(history.entries().len().min(2)).digest);
        let conversation =
            self.session_id.or((!kind.is_side_call()).then(opening)).unwrap_or_default();
        let tools = if kind.is_side_call() {
            ToolSet::default()
        } else {
            ToolSet::new(schemas, ENGINES_ARGUMENTS)?
        };
        let selection = Selection { model: self.model, effort: self.reasoning_effort };
        Ok(Request {
            kind,
            conversation,
            history,
            setup: Setup { selection, tools: Arc::new(tools) },
            directory: self.cwd,
            replay,
            refused_images: HashSet::new(),
            is_progress_drawn: self.is_progress_drawn,
        })
    }
}

impl Message {
    fn append_to(self, entries: &mut Vec<Entry>, parent: Option<&Value>) {
        let mut parts = Vec::new();
        let mut calls = Vec::new();
        for mut block in self.content {
            match block.kind() {
                "tool-call" => calls.push(ToolCall {
                    id: block.take("id"),
                    name: block.take("name"),
                    arguments: block.take("arguments"),
                }),
                // DSH 0.1 wraps a result in a user message.
                "tool-result" => {
                    let blocks = block.take::<Vec<Block>>("content");
                    let parts = blocks.into_iter().filter_map(Block::into_part).collect();
                    entries.push(tool_result(
                        block.take("toolCallId"),
                        block.take("isError"),
                        parts,
                    ));
                }
                _ => parts.extend(block.into_part()),
            }
        }
        // To a subagent, the agent that gave it its task is the user.
        let is_task = |source: &Source| {
            source.kind == "agent-message"
                && parent.is_some()
                && source.sender_session_id.as_ref().is_none_or(|sender| Some(sender) == parent)
        };
        let has_sections = self.source.as_ref().is_some_and(|source| source.sections.is_some());
        let source = self.source.filter(|source| !source.kind.is_empty() && !is_task(source));
        let source = source.map(|source| source.kind);
        entries.extend(match (self.role.as_str(), self.tool_call_id, source) {
            (_, Some(call_id), _) => Some(tool_result(call_id, self.is_error, parts)),
            ("assistant", ..) => {
                let text = text_of(parts, "");
                (!text.trim().is_empty() || !calls.is_empty())
                    .then_some(Entry::Assistant { text, calls })
            }
            _ if parts.is_empty() => None,
            ("system", ..) if !has_sections => Some(Entry::System(text_of(parts, "\n"))),
            ("system", ..) if entries.iter().any(|it| matches!(it, Entry::System(_))) => {
                Some(Entry::Amendment(text_of(parts, "\n\n")))
            }
            ("system", ..) => Some(Entry::System(text_of(parts, "\n\n"))),
            // `im` is a person on a chat connector.
            ("user", _, source) if matches!(source.as_deref(), None | Some("user" | "im")) => {
                Some(Entry::Human(parts))
            }
            (role, _, source) => {
                Some(Entry::Context { source: source.unwrap_or_else(|| role.to_owned()), parts })
            }
        });
    }
}

impl Block {
    fn kind(&self) -> &str {
        self.0.get("type").and_then(Value::as_str).unwrap_or_default()
    }

    fn take<T: Default + serde::de::DeserializeOwned>(&mut self, field: &str) -> T {
        self.0
            .remove(field)
            .and_then(|value| serde_json::from_value(value).ok())
            .unwrap_or_default()
    }

    fn into_part(mut self) -> Option<Part> {
        match self.kind() {
            "reasoning" => None,
            "text" => Some(Part::Text(self.take("text"))),
            "image" if self.0.get("offloaded") == Some(&Value::Bool(true)) => {
                Some(Part::Text(Image::missing("DSH removed it to save context")))
            }
            "image" => Some(Part::Image(Image(self.take("attachment")))),
            _ => Some(Part::Text(Value::Object(self.0).to_string())),
        }
    }
}

fn tool_result(call_id: String, is_error: bool, parts: Vec<Part>) -> Entry {
    // Only its words mark the result that DSH makes up when a Stop comes before a call's start.
    let is_made_up = |text: &str| text.len() < 100 && text.ends_with("aborted before dispatch");
    let status = match &parts[..] {
        _ if !is_error => CallStatus::Succeeded,
        [Part::Text(text)] if is_made_up(text) => CallStatus::NeverRan,
        _ => CallStatus::Failed,
    };
    Entry::ToolResult { call_id, status, parts }
}

fn text_of(parts: Vec<Part>, separator: &str) -> String {
    let texts = parts.into_iter().map(|part| match part {
        Part::Text(text) => text,
        Part::Image(_) => "[image]".to_owned(),
    });
    texts.collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn normalise(request: Value) -> Request {
        WireRequest::deserialize(request).unwrap().normalise().unwrap()
    }

    fn text(text: &str) -> Value {
        json!([{"type": "text", "text": text}])
    }

    #[test]
    fn both_hosts_tool_results_read_alike() {
        let new =
            json!({"role": "tool", "toolCallId": "c", "isError": true, "content": text("no")});
        let old = json!({"role": "user", "source": {"kind": "tool"}, "content": [
            {"type": "tool-result", "toolCallId": "c", "isError": true, "content": text("no")}]});
        let expected = [Entry::ToolResult {
            call_id: "c".into(),
            status: CallStatus::Failed,
            parts: vec![Part::Text("no".into())],
        }];
        for message in [new, old] {
            assert_eq!(normalise(json!({"messages": [message]})).history.entries(), expected);
        }
    }

    #[test]
    fn only_dshs_own_error_says_that_a_call_never_ran() {
        let made_up = "Error: tool call aborted before dispatch";
        for (is_error, said, expected) in [
            (true, made_up.to_owned(), CallStatus::NeverRan),
            (false, made_up.to_owned(), CallStatus::Succeeded),
            (true, "A line of a tool's log.\n".repeat(5) + made_up, CallStatus::Failed),
        ] {
            let result = tool_result("c".into(), is_error, vec![Part::Text(said)]);
            assert!(
                matches!(result, Entry::ToolResult { status, .. } if status == expected),
                "{result:?}"
            );
        }
    }

    #[test]
    fn what_a_later_host_adds_passes() {
        let request =
            normalise(json!({"sessionId": "s", "purpose": "weather", "novelty": 1, "messages": [
            {"role": "user", "source": {"kind": "oracle"},
             "content": [{"type": "chart", "text": 7}]}]}));
        assert_eq!(request.kind, Kind::Review);
        let parts = vec![Part::Text(r#"{"type":"chart","text":7}"#.into())];
        assert_eq!(request.history.entries(), [Entry::Context { source: "oracle".into(), parts }]);
    }

    #[test]
    fn a_subagent_takes_its_parent_for_the_user_and_a_parent_not_its_child() {
        let is_human = |parent: Value, sender: Value| {
            let source = json!({"kind": "agent-message", "senderSessionId": sender});
            let messages = json!([{"role": "user", "source": source, "content": text("Count.")}]);
            let request = normalise(json!({"parentSession": parent, "messages": messages}));
            matches!(request.history.entries(), [Entry::Human(_)])
        };
        assert!(is_human(json!("p"), json!("p")) && is_human(json!("p"), Value::Null));
        assert!(!is_human(json!("p"), json!("child")) && !is_human(Value::Null, json!("child")));
    }

    #[test]
    fn a_later_hosts_sections_amend_and_its_chat_connector_is_the_human() {
        let blocks = json!([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]);
        let system =
            json!({"role": "system", "source": {"sections": ["x", "y"]}, "content": blocks});
        let chat = json!({"role": "user", "source": {"kind": "im"}, "content": text("Hi")});
        let request = normalise(json!({"messages": [system, chat, system]}));
        let human = Entry::Human(vec![Part::Text("Hi".into())]);
        let expected = [Entry::System("a\n\nb".into()), human, Entry::Amendment("a\n\nb".into())];
        assert_eq!(request.history.entries(), expected);
    }

    #[test]
    fn a_branch_is_no_subagent() {
        for (origin, is_subagent) in
            [(json!("subagent"), true), (json!("side"), false), (Value::Null, false)]
        {
            let request =
                normalise(json!({"sessionId": "s", "parentSession": "p", "origin": origin}));
            assert_eq!(request.kind == Kind::Subagent, is_subagent);
        }
    }

    #[test]
    fn progress_lines_are_not_history() {
        let stopped =
            json!({"role": "assistant", "content": [{"type": "reasoning", "text": "Downloading"}]});
        assert_eq!(normalise(json!({"messages": [stopped]})).history.entries(), []);
    }

    #[test]
    fn replay_state_version_1_opens_and_a_later_one_is_passed_over() {
        let message = |version: u32, session: &str| {
            json!({"role": "assistant", "content": text("a"),
                   "source": {"kind": "model",
                       "replayState": {"response": {"version": version, "session": session}}}})
        };
        let request = normalise(
            json!({"messages": [message(1, "old"), message(1, "new"), message(2, "later")]}),
        );
        assert_eq!(request.replay.as_deref(), Some("new"));
    }
}
