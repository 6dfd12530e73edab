//! All that a bug report needs, as Markdown that is safe to paste.

use agy_runtime::context::Context;
use agy_runtime::{log, platform};
use serde_json::Value;

/// Some twenty turns, and well within what an issue tracker takes.
const LOG_LINES: usize = 200;
/// The other settings' texts can be a path, an address or a project.
const PUBLIC_TEXTS: [&str; 4] = ["auth", "serverVersion", "toolPolicy", "defaultModel"];

/// The versions, the system, the settings, and the end of the log.
///
/// It starts nothing, and holds no prompt, answer, path, address or secret.
pub(super) fn report(context: &Context) -> String {
    let log = log::read(&context.home);
    let latest = |field: &str| {
        let value = log.rsplit_once(field).and_then(|(_, rest)| rest.split_whitespace().next());
        value.unwrap_or("not seen yet")
    };
    let current = context.settings();
    let wrong =
        current.problems.iter().map(|it| format!("`{}` is WRONG", it.setting.unwrap_or("config")));
    let settings: Vec<_> = current.changed.iter().map(setting).chain(wrong).collect();
    let settings = if settings.is_empty() { "the defaults".into() } else { settings.join(", ") };
    let mut lines: Vec<_> = log.lines().rev().take(LOG_LINES).collect();
    lines.reverse();
    format!(
        "- Plugin: {}\n- DSH: {}\n- Google's server: {}\n- Antigravity CLI: {}\n- System: {}\n- Settings: {settings}\n\n\
         ```text\n{}\n```",
        crate::VERSION,
        latest(" dsh_version="),
        latest(" server_version="),
        latest(" cli_version="),
        platform::node_platform(),
        if lines.is_empty() { "Nothing has been logged.".into() } else { lines.join("\n") },
    )
}

fn setting((name, value): (&String, &Value)) -> String {
    match value {
        Value::Bool(_) | Value::Number(_) => format!("`{name}: {value}`"),
        Value::String(text) if PUBLIC_TEXTS.contains(&name.as_str()) => {
            format!("`{name}: {}`", log::word(text))
        }
        _ => format!("`{name}` is set"),
    }
}
