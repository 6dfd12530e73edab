//! The outgoing queue and the task that writes it.

use std::{io, sync::Arc};

use tokio::{
    io::{AsyncWrite, AsyncWriteExt, BufWriter},
    sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc, watch},
};

use crate::{Error, MAX_QUEUED, pending::Pending, wire::Encoder};

#[derive(Debug)]
pub(crate) struct Outbox {
    pub(crate) encoder: Encoder,
    /// Bounded all the same: every frame holds a permit until it is written.
    queue: mpsc::UnboundedSender<Frame>,
    room: Arc<Semaphore>,
    /// Permits are granted in order, but their tasks may wake in any; this keeps them in line.
    turnstile: Mutex<()>,
    /// The writer task holds the only receiver.
    closing: watch::Sender<()>,
}

#[derive(Debug)]
struct Frame {
    bytes: Vec<u8>,
    /// The request to fail if this can't be written.
    request: Option<u64>,
    _permit: OwnedSemaphorePermit,
}

impl Outbox {
    pub(crate) fn start(
        writer: impl AsyncWrite + Send + 'static,
        encoder: Encoder,
        pending: Arc<Pending>,
    ) -> Self {
        let (queue, frames) = mpsc::unbounded_channel();
        let (closing, close_requests) = watch::channel(());
        let room = Arc::new(Semaphore::new(MAX_QUEUED));
        let task = WriterTask { frames, close_requests, room: Arc::clone(&room), pending };
        tokio::spawn(task.run(writer));
        Self { encoder, queue, room, turnstile: Mutex::new(()), closing }
    }

    /// Waits for room, then queues the frame. If the future is dropped, nothing is queued.
    pub(crate) async fn send(&self, bytes: Vec<u8>, request: Option<u64>) -> Result<(), Error> {
        let _turn = self.turnstile.lock().await;
        let permit = Arc::clone(&self.room).acquire_owned().await.map_err(|_| Error::Closed)?;
        self.queue.send(Frame { bytes, request, _permit: permit }).map_err(|_| Error::Closed)
    }

    /// Queues a frame that is counted against another limit.
    pub(crate) fn send_now(&self, bytes: Vec<u8>, permit: OwnedSemaphorePermit) {
        let _ = self.queue.send(Frame { bytes, request: None, _permit: permit });
    }

    pub(crate) async fn close(&self) {
        {
            let _turn = self.turnstile.lock().await;
            self.room.close();
            self.closing.send_replace(());
        }
        self.closing.closed().await;
    }
}

struct WriterTask {
    frames: mpsc::UnboundedReceiver<Frame>,
    close_requests: watch::Receiver<()>,
    room: Arc<Semaphore>,
    pending: Arc<Pending>,
}

impl WriterTask {
    async fn run(mut self, writer: impl AsyncWrite) {
        let mut unwritten = Vec::new();
        // Callers learn of a write error as `Error::Closed`.
        let _ = self.write_until_closed(writer, &mut unwritten).await;
        self.room.close();
        self.frames.close();
        drop(self.close_requests);
        // Requests that were written stay pending: their responses may be on the way.
        while self.frames.recv_many(&mut unwritten, MAX_QUEUED).await > 0 {}
        for id in unwritten.into_iter().filter_map(|frame| frame.request) {
            self.pending.complete(id, Err(Error::Closed)).await;
        }
    }

    async fn write_until_closed(
        &mut self,
        writer: impl AsyncWrite,
        batch: &mut Vec<Frame>,
    ) -> io::Result<()> {
        let mut writer = std::pin::pin!(BufWriter::new(writer));
        loop {
            tokio::select! {
                // A stream of replies must not put off the close. What is queued is still written.
                biased;
                Ok(()) = self.close_requests.changed() => self.frames.close(),
                count = self.frames.recv_many(batch, MAX_QUEUED) => if count == 0 {
                    return writer.shutdown().await;
                },
            }
            for frame in batch.iter() {
                writer.write_all(&frame.bytes).await?;
            }
            writer.flush().await?;
            batch.clear();
        }
    }
}
