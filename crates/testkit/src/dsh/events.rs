//! DSH's session events, which the `sdk` profile streams and every profile stores.

use serde_json::Value;

use crate::json::{items, string};

/// A turn's events or a whole session's, oldest first. Each is `{type, data, …}`.
#[derive(Clone, Debug)]
pub struct Events(pub Vec<Value>);

/// A call that DSH took up.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// The id that the provider gave it.
    pub id: String,
    /// DSH's name for the tool.
    pub name: String,
    /// The arguments; a string if they were not JSON.
    pub arguments: Value,
}

/// What DSH made of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolResult {
    /// The call's id.
    pub id: String,
    /// The text blocks, joined.
    pub text: String,
    /// Whether it failed or was denied.
    pub is_error: bool,
}

impl Events {
    /// The `data` of the events of one type, such as `assistant/message`.
    pub fn of_type(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|event| event["type"] == kind).map(|event| &event["data"]).collect()
    }

    /// Asserts that the last turn completed, and returns its last message.
    #[track_caller]
    pub fn answer(&self) -> String {
        assert!(self.end()["kind"] == "completed", "expected an answer, got {:#}", self.end());
        self.texts().pop().unwrap_or_default()
    }

    /// Asserts that the last turn failed, and returns `CODE: message`.
    #[track_caller]
    pub fn failure(&self) -> String {
        let end = self.end();
        assert!(end["kind"] == "error", "expected a failure, got {end} after {:?}", self.texts());
        format!("{}: {}", string(&end["error"]["code"]), string(&end["error"]["message"]))
    }

    /// Why the last turn ended. Its `kind` is `completed`, `aborted`, `error` or `max-tokens`.
    #[track_caller]
    pub fn end(&self) -> &Value {
        &self.of_type("turn/end").pop().expect("no turn has ended")["reason"]
    }

    /// The text of each assistant message.
    pub fn texts(&self) -> Vec<String> {
        self.assistant_blocks("text").collect()
    }

    /// All the assistant's reasoning, joined.
    pub fn reasoning(&self) -> String {
        self.assistant_blocks("reasoning").collect()
    }

    /// The tool calls.
    pub fn tool_calls(&self) -> Vec<ToolCall> {
        let read = |call: &Value| ToolCall {
            id: string(&call["callId"]).to_owned(),
            name: string(&call["name"]).to_owned(),
            arguments: serde_json::from_str(string(&call["arguments"]))
                .unwrap_or_else(|_| call["arguments"].clone()),
        };
        self.of_type("tool/call").into_iter().map(read).collect()
    }

    /// The tool results.
    pub fn tool_results(&self) -> Vec<ToolResult> {
        let read = |data: &Value| {
            // 0.1.5 wraps a result in a block of a user message.
            let (message, block) = (&data["message"], &data["message"]["content"][0]);
            let result = if block["type"] == "tool-result" { block } else { message };
            ToolResult {
                id: string(&result["toolCallId"]).to_owned(),
                text: join(result, "text"),
                is_error: result["isError"] == true,
            }
        };
        self.of_type("tool/result").into_iter().map(read).collect()
    }

    fn assistant_blocks(&self, kind: &str) -> impl Iterator<Item = String> {
        self.of_type("assistant/message").into_iter().map(move |data| join(&data["message"], kind))
    }
}

fn join(message: &Value, kind: &str) -> String {
    let blocks = items(&message["content"]).iter().filter(|block| block["type"] == kind);
    blocks.map(|block| string(&block["text"])).collect()
}
