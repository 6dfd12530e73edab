//! Telling calls of our tools from the server's own, which an eager call resembles.

use dsh_turn::tool_names::{MCP_SERVER, PREFIX};
use serde_json::Value;

const BUILT_IN_KINDS: &[&str] = &["read", "edit", "delete", "move", "search", "execute", "fetch"];
const BUILT_IN_NAMES: &[&str] = &[
    "ask_question",
    "create_file",
    "define_subagent",
    "edit_file",
    "find_by_name",
    "find_file",
    "generate_image",
    "grep_search",
    "invoke_subagent",
    "list_dir",
    "list_directory",
    "manage_subagents",
    "manage_task",
    "read_url_content",
    "replace_file_content",
    "run_command",
    "run_workflow",
    "schedule",
    "search_directory",
    "search_web",
    "send_message",
    "start_subagent",
    "view_file",
    "write_to_file",
];

/// The option to select, or `None` to cancel the request, which also denies it.
pub fn choose<'a>(
    call: &Value,
    options: &'a Value,
    is_published: impl Fn(&str) -> bool,
) -> Option<&'a str> {
    // Questions and workspace trust come this way too, and every option is then an answer.
    if call["toolCallId"].as_str().is_some_and(|id| id.starts_with("interaction_")) {
        return None;
    }
    let option = |kind| option(options, kind);
    option("reject_once").or(option("reject_always"))?;
    // The bridge tells the model that a name is unknown, where a denial would blame the user.
    let names_the_bridge = call.pointer("/_meta/mcp").is_some();
    let is_ours = bridge_tool(call).is_some_and(|name| names_the_bridge || is_published(name));
    option(if is_ours || asks_for_our_resources(call) { "allow_once" } else { "reject_once" })
}

pub fn option<'a>(options: &'a Value, kind: &str) -> Option<&'a str> {
    options.as_array()?.iter().find(|option| option["kind"] == kind)?["optionId"].as_str()
}

/// The tool and the arguments of a call for our MCP server.
pub fn bridge_call(call: &Value) -> Option<(&str, &Value)> {
    let is_lazy = call.pointer("/_meta/mcp").is_some();
    let arguments = call.pointer(if is_lazy { "/rawInput/arguments" } else { "/rawInput" })?;
    Some((bridge_tool(call)?, arguments)).filter(|_| arguments.is_object())
}

/// The model tries these when it is unsure. Allowed, they tell it that the bridge has none.
fn asks_for_our_resources(call: &Value) -> bool {
    matches!(titled_tool(call), Some("list_resources" | "read_resource"))
        && call["rawInput"]["ServerName"] == MCP_SERVER
}

/// The name of the tool, if the call could be one for our MCP server.
fn bridge_tool(call: &Value) -> Option<&str> {
    if let Some(mcp) = call.pointer("/_meta/mcp") {
        return mcp["tool"].as_str().filter(|_| mcp["server"] == MCP_SERVER);
    }
    let name = titled_tool(call)?;
    let name = name.strip_prefix("mcp_").unwrap_or(name);
    let name =
        name.strip_prefix(MCP_SERVER).and_then(|name| name.strip_prefix('_')).unwrap_or(name);
    matches!(call["kind"].as_str(), None | Some("other")).then_some(name)
}

pub(crate) fn titled_tool(call: &Value) -> Option<&str> {
    let title = call["title"].as_str()?;
    let asked = title.strip_prefix("Run ").and_then(|title| title.strip_suffix('?'));
    Some(asked.or_else(|| title.strip_prefix("Running ")).unwrap_or(title))
}

/// What to call a tool call that is certainly the server's own. Its title may hold the user's data.
pub fn built_in(call: &Value) -> Option<&'static str> {
    if call.pointer("/_meta/mcp/server").is_some_and(|server| server == MCP_SERVER) {
        return None;
    }
    let name = titled_tool(call);
    if name.is_some_and(|name| name.starts_with(PREFIX)) {
        return None;
    }
    let named = BUILT_IN_NAMES.iter().find(|known| Some(**known) == name);
    named.or_else(|| BUILT_IN_KINDS.iter().find(|kind| call["kind"] == **kind)).copied()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chosen(call: Value) -> Option<String> {
        let options = json!([{"optionId": "always", "kind": "allow_always"},
            {"optionId": "allow", "kind": "allow_once"},
            {"optionId": "deny", "kind": "reject_once"}]);
        choose(&call, &options, |name| name == "dsh_bash").map(str::to_owned)
    }

    #[test]
    fn only_a_call_to_the_bridge_is_allowed_and_only_once() {
        let lazy =
            |server: &str, tool: &str| json!({"_meta": {"mcp": {"server": server, "tool": tool}}});
        let resources = |tool: &str, server: &str| json!({"title": format!("Run {tool}?"), "rawInput": {"ServerName": server}});
        for (call, expected) in [
            (json!({"title": "Run dsh_bash?", "kind": "other"}), Some("allow")),
            (lazy("dsh-bridge", "dsh_bash"), Some("allow")),
            (lazy("dsh-bridge", "dsh_nope"), Some("allow")),
            (json!({"title": "Run dsh_nope?", "kind": "other"}), Some("deny")),
            (lazy("elsewhere", "dsh_bash"), Some("deny")),
            (json!({"title": "Run run_command?", "kind": "execute"}), Some("deny")),
            (json!({"title": "dsh_bash", "kind": "execute"}), Some("deny")),
            (resources("list_resources", "dsh-bridge"), Some("allow")),
            (resources("read_resource", "elsewhere"), Some("deny")),
            (json!({"title": "Run dsh_bash?", "toolCallId": "interaction_0a1b2c3d"}), None),
        ] {
            assert_eq!(chosen(call.clone()).as_deref(), expected, "{call}");
        }
    }
}
