//! The traffic with Google's server, without secrets, in the form that `cargo xtask replay` plays.

use acp_driver::Direction;
use dsh_turn::scrub::scrub;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::home::Home;
use crate::shared::Shared;

pub(crate) type Tap = Box<dyn FnMut(Direction, &[u8]) + Send>;

/// These look like secrets, but replaying needs them, and they open nothing.
const KEPT_WHOLE: [&str; 3] = ["sessionId", "toolCallId", "data"];
/// The address of an MCP server, and its secrets.
const HIDDEN: [&str; 3] = ["url", "headers", "env"];

#[derive(Clone, Debug)]
pub struct Recording {
    began: Instant,
    dsh_home: String,
    entries: Shared<Vec<Value>>,
}

impl Recording {
    pub fn new(home: &Home) -> Self {
        let dsh_home = home.folder().to_string_lossy().into_owned();
        Self { began: Instant::now(), dsh_home, entries: Shared::default() }
    }

    /// Takes the bytes of one process's standard input and output, in any pieces.
    pub(crate) fn tap(&self, process: u64) -> Tap {
        let (recording, mut partial) = (self.clone(), [Vec::new(), Vec::new()]);
        Box::new(move |direction, bytes| {
            let is_ours = direction == Direction::ToAgent;
            let partial = &mut partial[usize::from(is_ours)];
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                partial.extend_from_slice(piece);
                // A stray line may be a sign-in link.
                if piece.ends_with(b"\n")
                    && let Ok(message @ Value::Object(_)) =
                        serde_json::from_slice(&std::mem::take(partial))
                {
                    recording.add(process, if is_ours { "out" } else { "in" }, message);
                }
            }
        })
    }

    fn add(&self, process: u64, direction: &str, mut message: Value) {
        self.conceal(&mut message);
        let time = self.began.elapsed().as_millis() as u64;
        let entry = json!({"t_ms": time, "dir": direction, "srv": process, "msg": message});
        self.entries.update(|entries| entries.push(entry));
    }

    fn conceal(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = scrub(&text.replace(&self.dsh_home, "$DSH_HOME")),
            Value::Array(items) => items.iter_mut().for_each(|item| self.conceal(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    match name.as_str() {
                        name if HIDDEN.contains(&name) => *field = "[hidden]".into(),
                        name if KEPT_WHOLE.contains(&name) && field.is_string() => {}
                        _ => self.conceal(field),
                    }
                }
            }
            _ => {}
        }
    }

    pub fn lines(&self) -> String {
        self.entries.read(|entries| entries.iter().map(|entry| format!("{entry}\n")).collect())
    }

    /// The first reply, which is to `initialize`.
    pub fn greeting(&self) -> Value {
        let reply = |entry: &Value| entry["msg"].get("result").cloned();
        self.entries.read(|entries| entries.iter().find_map(reply)).unwrap_or_default()
    }

    pub fn updates(&self, kind: &str) -> Vec<Value> {
        self.entries.read(|entries| {
            let updates = entries.iter().map(|entry| &entry["msg"]["params"]["update"]);
            updates.filter(|update| update["sessionUpdate"] == kind).cloned().collect()
        })
    }

    /// Waits for the `stopReason` of the latest prompt.
    pub async fn end_of_prompt(&self) -> Value {
        let reason = |entries: &Vec<Value>| {
            let messages = entries.iter().rev().map(|entry| &entry["msg"]);
            let mut since = messages.take_while(|message| message["method"] != "session/prompt");
            since.find_map(|message| message["result"].get("stopReason").cloned())
        };
        self.entries.until(reason).await
    }
}
