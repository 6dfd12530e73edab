//! One of DSH's conversations, and the request that it makes.

use dsh_turn::history::{Entry, Part};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub(super) struct Chat {
    /// Each message, with its replay state.
    pub(super) messages: Vec<(Entry, Value)>,
    pub(super) model: &'static str,
    pub(super) tools: &'static [&'static str],
    pub(super) directory: String,
    pub(super) is_subagent: bool,
    /// The turns that began after the last mishap.
    pub(super) calm_turns: usize,
    pub(super) is_in_turn: bool,
    pub(super) is_done: bool,
}

impl Chat {
    pub(super) fn new(messages: Vec<Entry>) -> Self {
        Self {
            messages: messages.into_iter().map(|entry| (entry, Value::Null)).collect(),
            model: "first",
            tools: &["bash"],
            directory: "/first".into(),
            is_subagent: false,
            calm_turns: 0,
            is_in_turn: false,
            is_done: false,
        }
    }

    pub(super) fn request(&self, id: usize) -> Value {
        json!({
            "sessionId": id.to_string(),
            "model": self.model,
            "messages": Vec::from_iter(self.messages.iter().map(message)),
            "tools": Vec::from_iter(self.tools.iter().map(|name| json!({"name": name}))),
            "cwd": self.directory,
            "origin": self.is_subagent.then_some("subagent"),
        })
    }
}

fn message((entry, replay_state): &(Entry, Value)) -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let content = Vec::from_iter(entry.parts().iter().map(|part| match part {
        Part::Text(words) => text(words),
        Part::Image(image) => json!({"type": "image", "attachment": image.0}),
    }));
    match entry {
        Entry::System(words) => json!({"role": "system", "content": [text(words)]}),
        Entry::Amendment(words) => {
            json!({"role": "system", "source": {"sections": []}, "content": [text(words)]})
        }
        Entry::Human(_) => json!({"role": "user", "content": content}),
        Entry::Context { source, .. } => {
            json!({"role": "user", "source": {"kind": source}, "content": content})
        }
        Entry::ToolResult { call_id, status, .. } => {
            json!({"role": "tool", "toolCallId": call_id, "isError": status.is_error(), "content": content})
        }
        Entry::Assistant { text: words, calls } => {
            let calls = calls.iter().map(|call| {
                json!({"type": "tool-call", "id": call.id, "name": call.name, "arguments": call.arguments})
            });
            let content = Vec::from_iter([text(words)].into_iter().chain(calls));
            json!({"role": "assistant", "source": {"replayState": replay_state}, "content": content})
        }
    }
}
