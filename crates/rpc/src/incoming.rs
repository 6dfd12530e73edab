use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::{ErrorObject, Peer, error::describe, outbox::Outbox, wire::Json};

/// What the other side sends, in order. Once this is dropped, its requests get an error.
#[derive(Debug)]
pub struct Incoming {
    items: mpsc::Receiver<Item>,
    _keeps_connection_open: Peer,
}

pub(crate) enum Item {
    Message(Message),
    /// Delivers the response to a [`Peer::request_in_order`].
    Response(Box<dyn FnOnce() + Send>),
}

impl Incoming {
    pub(crate) fn new(items: mpsc::Receiver<Item>, peer: Peer) -> Self {
        Self { items, _keeps_connection_open: peer }
    }

    /// The next message, or `None` once input has ended or failed. Cancel-safe.
    pub async fn next(&mut self) -> Option<Message> {
        loop {
            match self.items.recv().await? {
                Item::Message(message) => return Some(message),
                Item::Response(deliver) => deliver(),
            }
        }
    }
}

/// Something that the other side sent unasked.
#[derive(Debug)]
#[non_exhaustive]
pub enum Message {
    /// A call that wants an answer.
    Request(Request),
    /// A call that wants none.
    Notification(Notification),
    /// A line that isn't JSON-RPC, such as a stray log line.
    Text(String),
    /// A message was malformed or past a limit. This is the reason, and quotes none of it.
    Skipped(String),
}

/// A call that wants no answer.
pub struct Notification {
    method: String,
    params: Option<Json>,
}

impl Notification {
    pub(crate) fn new(method: String, params: Option<Json>) -> Self {
        Self { method, params }
    }

    /// The method's name.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// Parses the params straight from their JSON text; `T` may borrow from it.
    pub fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ErrorObject> {
        serde_json::from_str(self.raw_params()).map_err(|error| {
            let reason = describe(&error);
            ErrorObject::invalid_params(format!("Invalid params for {}: {reason}", self.method))
        })
    }

    /// The params as JSON text: `null` if there are none.
    pub fn raw_params(&self) -> &str {
        self.params.as_ref().map_or("null", |params| params.get())
    }
}

/// A call that gets exactly one answer: dropping it unanswered sends an error.
pub struct Request {
    id: Json,
    call: Notification,
    outbox: Arc<Outbox>,
    /// This request's place among those in flight; `None` once it is answered.
    slot: Option<OwnedSemaphorePermit>,
}

impl Request {
    pub(crate) fn new(
        id: Json,
        call: Notification,
        outbox: Arc<Outbox>,
        slot: OwnedSemaphorePermit,
    ) -> Self {
        Self { id, call, outbox, slot: Some(slot) }
    }

    /// The method's name.
    pub fn method(&self) -> &str {
        self.call.method()
    }

    /// Parses the params straight from their JSON text; `T` may borrow from it.
    pub fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ErrorObject> {
        self.call.params()
    }

    /// The params as JSON text: `null` if there are none.
    pub fn raw_params(&self) -> &str {
        self.call.raw_params()
    }

    /// Queues the answer, waiting for room. On a closed connection it does nothing.
    ///
    /// An answer over the frame limit is replaced by an error that names the limit.
    pub async fn respond(mut self, outcome: Result<impl Serialize, ErrorObject>) {
        let frame = self.outbox.encoder.response(&self.id, outcome);
        let _ = self.outbox.send(frame, None).await;
        self.slot = None;
    }

    /// Like [`respond`](Self::respond) with no wait, for destructors and loops that must not stall.
    ///
    /// The request counts as in flight until the answer is written.
    pub fn respond_now(mut self, outcome: Result<impl Serialize, ErrorObject>) {
        self.answer(outcome);
    }

    fn answer(&mut self, outcome: Result<impl Serialize, ErrorObject>) {
        if let Some(slot) = self.slot.take() {
            self.outbox.send_now(self.outbox.encoder.response(&self.id, outcome), slot);
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.answer(Err::<(), _>(ErrorObject::internal("the request was dropped unanswered")));
    }
}

// Params may be huge or private, so `Debug` leaves them out.
impl fmt::Debug for Notification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notification").field("method", &self.method).finish_non_exhaustive()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("id", &self.id.get())
            .field("method", &self.method())
            .finish_non_exhaustive()
    }
}
