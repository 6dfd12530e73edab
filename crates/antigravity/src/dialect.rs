//! The two shapes of the server, and the limits that it enforces in silence.

use std::time::Duration;

use dsh_turn::conversation::{Capabilities, Dialect, Tags};
use dsh_turn::tool_names::MCP_SERVER;
use serde_json::{Map, Value, json};

/// The engine sets prompts and its own messages apart by these.
pub const TAGS: Tags = Tags {
    prompt: "USER_REQUEST",
    others: &[
        "SYSTEM_MESSAGE",
        "EPHEMERAL_MESSAGE",
        "ADDITIONAL_METADATA",
        "USER_SETTINGS_CHANGE",
        "CONTEXT_SUMMARY",
    ],
};

/// The engine has the model fill these in for every tool, and strips them from each call.
pub const ENGINES_ARGUMENTS: &[&str] = &["toolAction", "toolSummary"];

/// Servers from 1.4.0 on are eager, and only they report the quota.
pub fn announced_by(initialize: &Value) -> Dialect {
    match announces(initialize, "/_meta/antigravity/systemPrompt/append") {
        true => Dialect::Eager,
        false => Dialect::Lazy,
    }
}

/// `capability` is a JSON pointer into `agentCapabilities`.
pub fn announces(initialize: &Value, capability: &str) -> bool {
    let value = initialize["agentCapabilities"].pointer(capability);
    !matches!(value, None | Some(Value::Null | Value::Bool(false)))
}

pub fn capabilities(initialize: &Value, uses_a_browser: bool) -> Capabilities {
    let dialect = announced_by(initialize);
    Capabilities {
        dialect,
        takes_images: announces(initialize, "/promptCapabilities/image"),
        // Past 4,096 bytes a result goes to a file that the model can't read. With that limit
        // raised, it is cut at 48 KiB.
        max_result_bytes: if dialect == Dialect::Eager { 45_000 } else { 4_000 },
        // At 180 s the engine tells the model that the call timed out, and goes on without it.
        max_parking: Duration::from_secs(165),
        compacts_at_bytes: 700_000,
        counts_cache_twice: uses_a_browser,
    }
}

/// The `_meta` of `session/new` and `session/resume`.
pub fn session_meta(
    dialect: Dialect,
    system_prompt: &str,
    built_ins: &[&str],
) -> Map<String, Value> {
    // No version announces which key it reads the tool filter from.
    let mut options = json!({"enabledTools": built_ins});
    let mut meta = Map::from_iter([("agy".to_owned(), options.clone())]);
    if dialect == Dialect::Eager {
        if !system_prompt.is_empty() {
            options["systemPrompt"] = json!({"append": system_prompt});
        }
        options["eagerMcpServers"] = json!([MCP_SERVER]);
        options["mcpMaxOutputBytes"] = json!(1 << 20);
    }
    meta.insert("antigravity".to_owned(), options);
    meta
}

/// The account's plan, from the reply that opened a session.
pub fn plan(session: &Value) -> Option<&str> {
    session.pointer("/_meta/antigravity/tier/name")?.as_str()
}

#[test]
fn the_built_in_tools_are_off_in_both_shapes() {
    let new = json!({"agentCapabilities":
        {"_meta": {"antigravity": {"systemPrompt": {"append": true}}}}});
    let meta = session_meta(announced_by(&new), "p", &[]);
    assert_eq!(meta["antigravity"]["systemPrompt"]["append"], "p");
    assert_eq!(["agy", "antigravity"].map(|key| &meta[key]["enabledTools"]), [&json!([]); 2]);
    assert_eq!(
        Value::Object(session_meta(announced_by(&json!({"agentCapabilities": {}})), "p", &[])),
        json!({"agy": {"enabledTools": []}, "antigravity": {"enabledTools": []}})
    );
}
