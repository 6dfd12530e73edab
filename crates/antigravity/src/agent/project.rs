//! The files by which a project has the CLI run code: hooks, MCP servers and plugins.

use std::path::Path;

use dsh_turn::{Text, text};
use serde_json::Value;

/// What the CLI loads from each of a project's configuration folders.
pub const ENTRIES: [&str; 5] =
    ["hooks.json", "hooks", "mcp_config.json", "plugins.json", "plugins"];

/// A line for each thing that `file` makes the CLI run. `file` is relative to the project.
pub fn describe(file: &Path, content: &[u8]) -> Vec<Text> {
    let names = Vec::from_iter(file.iter().map(|name| name.to_string_lossy().to_lowercase()));
    let plugin =
        names.iter().position(|name| name == "plugins").and_then(|at| file.iter().nth(at + 1));
    let mut lines = Vec::from_iter(plugin.map(|it| text!("Plugin: {}", "插件：{}", it.display())));
    let json = serde_json::from_slice::<Value>(crate::without_bom(content));
    let (found, path) = (lines.len(), file.display());
    match (names.last().map(String::as_str), &json) {
        (Some("hooks.json"), Ok(json)) => {
            lines.extend(commands(json).into_iter().map(|it| text!("Hook: {it}", "Hook：{it}")));
        }
        (Some("mcp_config.json"), Ok(json)) => {
            for (name, server) in json["mcpServers"].as_object().into_iter().flatten() {
                lines.push(text!(
                    "MCP server {name}: {}",
                    "MCP 服务器 {name}：{}",
                    address(server)
                ));
            }
        }
        (Some("hooks.json" | "mcp_config.json" | "plugins.json"), _) => {}
        _ => return lines,
    }
    // The CLI may make more of a file than we can, so only an empty one passes unmentioned.
    let is_empty = content.trim_ascii().is_empty() || json.is_ok_and(|json| !has_values(&json));
    if lines.len() == found && !is_empty {
        lines.push(text!("Whatever {path} names", "{path} 中指定的内容"));
    }
    lines
}

fn children(json: &Value) -> Vec<&Value> {
    match json {
        Value::Object(fields) => fields.values().collect(),
        Value::Array(items) => items.iter().collect(),
        _ => Vec::new(),
    }
}

fn has_values(json: &Value) -> bool {
    json.is_string() || children(json).into_iter().any(has_values)
}

fn commands(json: &Value) -> Vec<&str> {
    json["command"]
        .as_str()
        .into_iter()
        .chain(children(json).into_iter().flat_map(commands))
        .collect()
}

/// Its command line, or its URL.
fn address(server: &Value) -> String {
    let named = ["command", "serverUrl", "url"].map(|name| &server[name]);
    let words = named.into_iter().chain(children(&server["args"])).filter_map(Value::as_str);
    Vec::from_iter(words).join(" ")
}
