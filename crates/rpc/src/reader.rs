//! The task that reads frames and sends each where it belongs.

use std::sync::Arc;

use futures_util::StreamExt;
use ndjson_frames::{Frame, FrameDecoder};
use serde_json::value::RawValue;
use tokio::{
    io::AsyncRead,
    sync::{Semaphore, mpsc},
};
use tokio_util::codec::FramedRead;

use crate::{
    Error, ErrorObject, MAX_IN_FLIGHT, Message, Notification, Request,
    incoming::Item,
    outbox::Outbox,
    pending::{Outcome, Pending},
    wire::{self, Envelope, Json, Salvaged},
};

const READ_BUFFER_BYTES: usize = 64 * 1024;
const MALFORMED: &str = "the message is not well-formed JSON-RPC";

pub(crate) struct ReaderTask {
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) pending: Arc<Pending>,
    pub(crate) incoming: mpsc::Sender<Item>,
}

impl ReaderTask {
    pub(crate) async fn run(self, reader: impl AsyncRead) {
        let limit = self.outbox.encoder.limit;
        let decoder = FrameDecoder::new(limit);
        let mut frames = FramedRead::with_capacity(Box::pin(reader), decoder, READ_BUFFER_BYTES);
        let in_flight = Arc::new(Semaphore::new(MAX_IN_FLIGHT));
        while let Some(Ok(frame)) = frames.next().await {
            let message = match frame {
                Frame::Json(Envelope::Call { id, method, params }) => {
                    self.call(id, Notification::new(method, params), &in_flight).await
                }
                // The other side could not read something of ours, and can't say what.
                Frame::Json(Envelope::Response { id, outcome: Err(error) })
                    if id.get() == "null" =>
                {
                    Message::Skipped(format!("error {} came for no request", error.code))
                }
                Frame::Json(Envelope::Response { id, outcome }) => {
                    self.complete(&id, outcome.map_err(Error::Remote)).await;
                    continue;
                }
                Frame::Text(text) => match wire::salvage(&text) {
                    Some(frame) => {
                        self.fail(frame, MALFORMED, Error::InvalidResponse(MALFORMED.into())).await;
                        Message::Skipped(MALFORMED.into())
                    }
                    None => Message::Text(text),
                },
                Frame::Oversized { head, .. } => {
                    let error = Error::TooLarge { limit };
                    let reason = error.to_string();
                    if let Some(frame) = wire::salvage(&head) {
                        self.fail(frame, &reason, error).await;
                    }
                    Message::Skipped(reason)
                }
            };
            // With `Incoming` gone the message is dropped, which answers it if it is a request.
            let _ = self.incoming.send(Item::Message(message)).await;
        }
        self.pending.close().await;
    }

    async fn call(
        &self,
        id: Option<Json>,
        call: Notification,
        in_flight: &Arc<Semaphore>,
    ) -> Message {
        let Some(id) = id else { return Message::Notification(call) };
        match Arc::clone(in_flight).try_acquire_owned() {
            Ok(slot) => Message::Request(Request::new(id, call, Arc::clone(&self.outbox), slot)),
            Err(_) => {
                let reason = Error::TooManyRequests { limit: MAX_IN_FLIGHT }.to_string();
                self.refuse(&id, ErrorObject::internal(&reason)).await;
                Message::Skipped(reason)
            }
        }
    }

    async fn fail(&self, frame: Salvaged, reason: &str, error: Error) {
        match frame {
            Salvaged::Request { id } => {
                self.refuse(&id, ErrorObject::invalid_request(reason)).await
            }
            Salvaged::Response { id } => self.complete(&id, Err(error)).await,
        }
    }

    async fn refuse(&self, id: &RawValue, error: ErrorObject) {
        let _ = self.outbox.send(self.outbox.encoder.response(id, Err::<(), _>(error)), None).await;
    }

    async fn complete(&self, id: &RawValue, outcome: Outcome) {
        if let Ok(id) = id.get().parse() {
            self.pending.complete(id, outcome).await;
        }
    }
}
