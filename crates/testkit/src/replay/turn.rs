//! One recorded prompt, and what the server did about it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{items, string};

/// The engine's own tools for MCP, which are announced as an MCP server's are.
const RESOURCE_TOOLS: [&str; 2] = ["list_resources", "read_resource"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Turn {
    /// The recorded session's id.
    pub(super) session: String,
    pub(super) prompt: Value,
    /// The session was resumed for it.
    pub(super) is_resumed: bool,
    pub(super) beats: Vec<Beat>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Beat {
    Update(Value),
    /// The parameters of a permission request.
    Permission(Value),
    Stderr(String),
    /// The engine calls the bridge. No transcript shows this: see [`Turn::derive_calls`].
    Call(Call),
    /// The client cancelled.
    Cancel,
    /// The reply to the prompt.
    End(Value),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Call {
    pub(super) id: String,
    /// As the recording names it.
    pub(super) tool: String,
    pub(super) arguments: Value,
    /// The cancel came before its result.
    pub(super) is_stopped: bool,
}

impl Turn {
    pub(super) fn is_usage_command(&self) -> bool {
        matches!(items(&self.prompt), [block] if string(&block["text"]).trim() == "/usage")
    }

    pub(super) fn ending(&self) -> Option<&Value> {
        self.beats.iter().find_map(|beat| match beat {
            Beat::End(reply) => Some(reply),
            _ => None,
        })
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.beats.iter().filter_map(|beat| match beat {
            Beat::Call(call) => Some(call),
            _ => None,
        })
    }

    /// Adds a call for each MCP tool that ran, and for one that was pending at a cancel: the
    /// sidecar allows a call at once, so its Stop comes while DSH has the call.
    pub(super) fn derive_calls(&mut self) {
        let cancel = self.beats.iter().position(|beat| matches!(beat, Beat::Cancel));
        let before = &self.beats[..cancel.unwrap_or(self.beats.len())];
        let mut calls = Vec::new();
        for announced in before.iter().filter_map(|beat| beat.update("tool_call")) {
            let Some(tool) = mcp_tool(announced) else { continue };
            let id = string(&announced["toolCallId"]);
            let turned = |status| before.iter().position(|beat| beat.status_of(id) == Some(status));
            let is_stopped = turned("completed").or(turned("failed")).is_none();
            let began = turned("in_progress").map(|at| at + 1).or(turned("completed"));
            let Some(at) = began.or(cancel.filter(|_| is_stopped)) else { continue };
            let input = &announced["rawInput"];
            let is_lazy = announced.pointer("/_meta/mcp").is_some();
            let arguments = input.get("arguments").filter(|_| is_lazy).unwrap_or(input);
            let arguments = arguments.as_object().cloned().unwrap_or_default().into();
            calls.push((at, Call { id: id.into(), tool: tool.into(), arguments, is_stopped }));
        }
        calls.sort_by_key(|(at, _)| *at);
        // Calls are made one after another, so none follows one that got no result.
        if let Some(stopped) = calls.iter().position(|(_, call)| call.is_stopped) {
            calls.truncate(stopped + 1);
        }
        for (at, call) in calls.into_iter().rev() {
            self.beats.insert(at, Beat::Call(call));
        }
    }
}

impl Beat {
    pub(super) fn update(&self, kind: &str) -> Option<&Value> {
        match self {
            Self::Update(update) if update["sessionUpdate"] == kind => Some(update),
            _ => None,
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        self.update("agent_message_chunk")?["content"]["text"].as_str()
    }

    pub(super) fn used(&self) -> Option<u64> {
        self.update("usage_update")?["used"].as_u64().filter(|used| *used > 0)
    }

    /// Whether it tells that the call `id` is over.
    pub(super) fn ends_call(&self, id: &str) -> bool {
        matches!(self.status_of(id), Some("completed" | "failed"))
    }

    fn status_of(&self, id: &str) -> Option<&str> {
        let update = self.update("tool_call").or(self.update("tool_call_update"))?;
        update["status"].as_str().filter(|_| update["toolCallId"] == id)
    }
}

impl Call {
    /// A recording made through the plugin has its prefix already.
    pub(super) fn dsh_name(&self) -> &str {
        self.tool.strip_prefix("dsh_").unwrap_or(&self.tool)
    }
}

fn mcp_tool(call: &Value) -> Option<&str> {
    if let Some(tool) = call.pointer("/_meta/mcp/tool") {
        return tool.as_str();
    }
    let title = string(&call["title"]);
    let name = title.strip_prefix("Run ").or(title.strip_prefix("Running "))?.trim_end_matches('?');
    (call["kind"] == "other" && !RESOURCE_TOOLS.contains(&name)).then_some(name)
}
