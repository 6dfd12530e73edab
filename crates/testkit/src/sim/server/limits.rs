//! What the engine makes of a prompt or a tool result before the model reads it.

use serde::Deserialize;
use serde_json::Value;

use super::session::Session;
use super::{Server, items, string};
use crate::sim::{Entry, Ignored, Image, ToolResult, Violation};

/// The engine cuts at 192,000 bytes after it has put its opening tag in front.
const MESSAGE_BYTES: usize = 192_000 - "<USER_REQUEST>\n".len();
const INLINE_RESULT_BYTES: usize = 49_100;
pub(super) const DEFAULT_SPILL_BYTES: usize = 4096;

pub(super) fn user_message(server: &Server, blocks: &[Value]) -> Entry {
    let mut text: String = texts(blocks).collect();
    if text.contains("</USER_REQUEST>") {
        server.violation(Violation::WrapperClosed, "a prompt holds </USER_REQUEST>");
    }
    if text.len() > MESSAGE_BYTES {
        server.violation(Violation::MessageCut, format!("a prompt of {} bytes", text.len()));
        text.truncate(text.floor_char_boundary(MESSAGE_BYTES));
    }
    let is_blind = server.script().ignores == Some(Ignored::Images);
    Entry::User { text, images: if is_blind { Vec::new() } else { images(blocks) } }
}

/// Reads the result of a `tools/call`.
pub(super) fn tool_result(
    session: &Session,
    tool: &str,
    step: usize,
    result: &Value,
) -> ToolResult {
    let blocks = items(&result["content"]);
    let text = texts(blocks).collect::<Vec<_>>().join("\n");
    let read = if result["isError"] == true {
        failure(tool, &cut(&session.server, text))
    } else if text.len() > session.spill_bytes {
        notice(tool, &spill(session, step, &text))
    } else if text.is_empty() {
        notice(tool, "tool call completed")
    } else {
        notice(tool, &cut(&session.server, text))
    };
    ToolResult { images: images(blocks), ..read }
}

pub(super) fn notice(tool: &str, text: &str) -> ToolResult {
    ToolResult { tool: tool.into(), text: text.into(), is_error: false, images: Vec::new() }
}

pub(super) fn failure(tool: &str, why: &str) -> ToolResult {
    let text = format!("Encountered error in step execution: {why}");
    ToolResult { is_error: true, ..notice(tool, &text) }
}

fn spill(session: &Session, step: usize, text: &str) -> String {
    let detail = format!("a result of {} bytes was saved to a file", text.len());
    session.server.violation(Violation::ResultLost, detail);
    let folder = session.artifacts().join(format!(".system_generated/steps/{step}"));
    let file = folder.join("output.txt");
    let _ = session.server.outside.write(&file, text.as_bytes());
    format!("The output was large and was saved to: file://{}", file.display())
}

fn cut(server: &Server, text: String) -> String {
    if text.len() <= INLINE_RESULT_BYTES {
        return text;
    }
    server.violation(Violation::ResultLost, format!("a result of {} bytes was cut", text.len()));
    let (head, tail) = text.split_at(text.floor_char_boundary(INLINE_RESULT_BYTES));
    format!("{head}\n<truncated {} bytes>", tail.len())
}

fn texts(blocks: &[Value]) -> impl Iterator<Item = &str> {
    blocks.iter().filter(|block| block["type"] == "text").map(|block| string(&block["text"]))
}

fn images(blocks: &[Value]) -> Vec<Image> {
    blocks.iter().filter(|block| block["type"] == "image").flat_map(Image::deserialize).collect()
}
