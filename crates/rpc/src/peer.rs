use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, oneshot},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Error, Incoming, MAX_QUEUED,
    error::describe,
    outbox::Outbox,
    pending::{Outcome, Pending, Registration, Waiter},
    reader::ReaderTask,
    wire::Encoder,
};

/// Starts a connection, with one task that reads and one that writes.
///
/// # Panics
///
/// Outside a tokio runtime. A current-thread runtime is enough.
pub fn connect(
    reader: impl AsyncRead + Send + 'static,
    writer: impl AsyncWrite + Send + 'static,
    options: Options,
) -> (Peer, Incoming) {
    let (incoming, items) = mpsc::channel(MAX_QUEUED);
    let pending = Arc::new(Pending::new(incoming.downgrade()));
    let encoder = Encoder { limit: options.max_frame_bytes };
    let outbox = Arc::new(Outbox::start(writer, encoder, Arc::clone(&pending)));
    let task = ReaderTask { outbox: Arc::clone(&outbox), pending: Arc::clone(&pending), incoming };
    let reader = AbortOnDropHandle::new(tokio::spawn(task.run(reader)));
    let peer = Peer(Arc::new(Connection { _reader: reader, outbox, pending }));
    (peer.clone(), Incoming::new(items, peer))
}

/// Settings for [`connect`].
#[derive(Debug, Clone)]
pub struct Options {
    max_frame_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_frame_bytes: 64 << 20 }
    }
}

impl Options {
    /// Sets the size of the largest message, in either direction. The default is 64 MiB.
    #[must_use]
    pub fn max_frame_bytes(mut self, limit: usize) -> Self {
        self.max_frame_bytes = limit;
        self
    }
}

/// The sending half of a connection. Clones share it.
#[derive(Debug, Clone)]
pub struct Peer(Arc<Connection>);

#[derive(Debug)]
struct Connection {
    _reader: AbortOnDropHandle<()>,
    outbox: Arc<Outbox>,
    pending: Arc<Pending>,
}

impl Peer {
    /// Calls a method and waits for its result. Pass `&()` for no params.
    ///
    /// Dropping the future forgets the request, and a late response is ignored.
    pub async fn request<R: DeserializeOwned>(
        &self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<R, Error> {
        let (sender, response) = oneshot::channel();
        let _registration = self.send_request(method, params, Waiter::Direct(sender)).await?;
        parse(response.await.unwrap_or(Err(Error::Closed)))
    }

    /// Calls a method whose response must keep its place among incoming messages.
    ///
    /// Returns once the request is queued. After `Ok`, `on_response` runs once, inside
    /// [`Incoming::next`]: after every earlier message has been returned and before any later one.
    /// If input ends first, it gets [`Error::Closed`] before `next` returns `None`. If
    /// [`Incoming`] is dropped, it never runs.
    pub async fn request_in_order<R: DeserializeOwned>(
        &self,
        method: &str,
        params: &impl Serialize,
        on_response: impl FnOnce(Result<R, Error>) + Send + 'static,
    ) -> Result<(), Error> {
        let waiter = Waiter::InOrder(Box::new(|outcome| on_response(parse(outcome))));
        self.send_request(method, params, waiter).await.map(Registration::keep)
    }

    /// Queues a notification, waiting for room. If the future is dropped, nothing is sent.
    pub async fn notify(&self, method: &str, params: &impl Serialize) -> Result<(), Error> {
        let outbox = &self.0.outbox;
        outbox.send(outbox.encoder.call(None, method, params)?, None).await
    }

    /// Writes what is queued, then shuts the writer down and drops it. Later sends fail.
    ///
    /// This waits for as long as the other side takes to read.
    pub async fn close(&self) {
        self.0.outbox.close().await;
    }

    async fn send_request(
        &self,
        method: &str,
        params: &impl Serialize,
        waiter: Waiter,
    ) -> Result<Registration<'_>, Error> {
        let Connection { outbox, pending, .. } = &*self.0;
        let registration = pending.register(waiter)?;
        let id = Some(registration.id);
        outbox.send(outbox.encoder.call(id, method, params)?, id).await?;
        Ok(registration)
    }
}

fn parse<R: DeserializeOwned>(outcome: Outcome) -> Result<R, Error> {
    serde_json::from_str(outcome?.get()).map_err(|error| Error::InvalidResponse(describe(&error)))
}
