//! The server's half of JSON-RPC over stdio.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{self, BufRead, Write};

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::Reply;

#[derive(Default)]
pub(super) struct Wire {
    next_id: Cell<u64>,
    pending: RefCell<HashMap<u64, Pending>>,
}

/// A request of ours that the client has yet to answer.
pub(super) struct Pending {
    pub(super) method: String,
    pub(super) response: oneshot::Sender<Value>,
}

impl Wire {
    /// Returns the whole response message.
    pub(super) async fn request(&self, method: &str, params: Value) -> Value {
        let id = self.next_id.replace(self.next_id.get() + 1);
        let (response, answered) = oneshot::channel();
        self.pending.borrow_mut().insert(id, Pending { method: method.into(), response });
        send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        answered.await.unwrap_or_default()
    }

    pub(super) fn take_pending(&self, id: &Value) -> Option<Pending> {
        self.pending.borrow_mut().remove(&id.as_u64()?)
    }
}

pub(super) fn respond(id: &Value, reply: &Reply) {
    send(&match reply {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    });
}

pub(super) fn update(session: &str, update: &Value) {
    let params = format!(r#"{{"sessionId":"{session}","update":{update}}}"#);
    print_stdout(&format!(r#"{{"jsonrpc":"2.0","method":"session/update","params":{params}}}"#));
}

pub(super) fn chunk(session: &str, kind: &str, text: &str) {
    update(session, &json!({"content": {"text": text, "type": "text"}, "sessionUpdate": kind}));
}

fn send(message: &Value) {
    print_stdout(&message.to_string());
}

/// Blocks the whole server while the pipe is full. A closed pipe is no reason to stop: whether the
/// server outlives its client is the script's choice.
pub(super) fn print_stdout(line: &str) {
    let _ = io::stdout().write_all(format!("{line}\n").as_bytes());
}

/// As [`print_stdout`].
pub(super) fn print_stderr(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub(super) fn stdin_lines() -> mpsc::UnboundedReceiver<Vec<u8>> {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lock().split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}
