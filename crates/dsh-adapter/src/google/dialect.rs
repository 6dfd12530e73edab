//! The two shapes of the server, and the limits that it enforces in silence.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::tool_names::MCP_SERVER;

/// The images of one prompt, which in base64 must fit one frame.
pub(crate) const MAX_IMAGE_BYTES: u64 = 32_000_000;
/// At 180 s the engine tells the model that the call timed out, and goes on without it.
pub(crate) const MAX_PARKING: Duration = Duration::from_secs(165);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dialect {
    /// 1.4.0 and later: takes a system prompt, and declares MCP tools to the model.
    Eager,
    /// 1.3.0: both must be written into a prompt.
    Lazy,
}

impl Dialect {
    pub(crate) fn announced_by(initialize: &Value) -> Self {
        match initialize.pointer("/agentCapabilities/_meta/antigravity/systemPrompt/append") {
            None | Some(Value::Null | Value::Bool(false)) => Self::Lazy,
            Some(_) => Self::Eager,
        }
    }

    pub(crate) fn takes_system_prompt(self) -> bool {
        self == Self::Eager
    }

    pub(crate) fn declares_tools(self) -> bool {
        self == Self::Eager
    }

    /// The name by which the model calls a tool that our MCP server publishes.
    pub(crate) fn callable(self, published: &str) -> String {
        match self {
            Self::Eager => format!("mcp_{MCP_SERVER}_{published}"),
            Self::Lazy => published.to_owned(),
        }
    }

    pub(crate) fn reports_quota(self) -> bool {
        self == Self::Eager
    }

    /// Past 4,096 bytes a result goes to a file that the model can't read. Raised, it is cut at 48
    /// KiB.
    pub(crate) fn max_result_bytes(self) -> usize {
        match self {
            Self::Eager => 45_000,
            Self::Lazy => 4_000,
        }
    }

    /// The `_meta` of `session/new` and `session/resume`.
    pub(crate) fn session_meta(
        self,
        system_prompt: &str,
        built_ins: &[&str],
    ) -> Map<String, Value> {
        // No version announces which key it reads the tool filter from.
        let mut options = json!({"enabledTools": built_ins});
        let mut meta = Map::from_iter([("agy".to_owned(), options.clone())]);
        if self == Self::Eager {
            if !system_prompt.is_empty() {
                options["systemPrompt"] = json!({"append": system_prompt});
            }
            options["eagerMcpServers"] = json!([MCP_SERVER]);
            options["mcpMaxOutputBytes"] = json!(1 << 20);
        }
        meta.insert("antigravity".to_owned(), options);
        meta
    }
}

/// The account's plan, from the reply that opened a session.
pub(crate) fn plan(session: &Value) -> Option<&str> {
    session.pointer("/_meta/antigravity/tier/name")?.as_str()
}

#[test]
fn the_built_in_tools_are_off_in_both_shapes() {
    let new = json!({"agentCapabilities":
        {"_meta": {"antigravity": {"systemPrompt": {"append": true}}}}});
    let meta = Dialect::announced_by(&new).session_meta("p", &[]);
    assert_eq!(meta["antigravity"]["systemPrompt"]["append"], "p");
    assert_eq!(["agy", "antigravity"].map(|key| &meta[key]["enabledTools"]), [&json!([]); 2]);
    assert_eq!(
        Value::Object(
            Dialect::announced_by(&json!({"agentCapabilities": {}})).session_meta("p", &[])
        ),
        json!({"agy": {"enabledTools": []}, "antigravity": {"enabledTools": []}})
    );
}
