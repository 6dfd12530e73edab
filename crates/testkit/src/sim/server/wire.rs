//! The server's half of JSON-RPC over stdio.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Reply;
use crate::Shape;
use crate::sim::{Stream, Surroundings};

pub(super) struct Wire {
    outside: Rc<dyn Surroundings>,
    shape: Shape,
    next_id: Cell<u64>,
    pending: RefCell<BTreeMap<u64, Pending>>,
}

/// A request of ours that the client has yet to answer.
pub(super) struct Pending {
    pub(super) method: String,
    pub(super) response: oneshot::Sender<Value>,
}

impl Wire {
    pub(super) fn new(outside: Rc<dyn Surroundings>, shape: Shape) -> Self {
        Self { outside, shape, next_id: Cell::default(), pending: RefCell::default() }
    }

    /// Returns the whole response message.
    pub(super) async fn request(&self, method: &str, params: Value) -> Value {
        let id = self.next_id.replace(self.next_id.get() + 1);
        let (response, answered) = oneshot::channel();
        self.pending.borrow_mut().insert(id, Pending { method: method.into(), response });
        let id = if self.shape == Shape::Cli { json!(id.to_string()) } else { json!(id) };
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        answered.await.unwrap_or_default()
    }

    pub(super) fn take_pending(&self, id: &Value) -> Option<Pending> {
        let id = if self.shape == Shape::Cli { id.as_str()?.parse().ok() } else { id.as_u64() };
        self.pending.borrow_mut().remove(&id?)
    }

    pub(super) fn respond(&self, id: &Value, reply: &Reply) {
        self.send(&match reply {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    pub(super) fn update(&self, session: &str, update: &Value) {
        let params = format!(r#"{{"sessionId":"{session}","update":{update}}}"#);
        self.outside.print(
            Stream::Stdout,
            &format!(r#"{{"jsonrpc":"2.0","method":"session/update","params":{params}}}"#),
        );
    }

    pub(super) fn chunk(&self, session: &str, kind: &str, text: &str) {
        self.update(
            session,
            &json!({"content": {"text": text, "type": "text"}, "sessionUpdate": kind}),
        );
    }

    fn send(&self, message: &Value) {
        self.outside.print(Stream::Stdout, &message.to_string());
    }
}
