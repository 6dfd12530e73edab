//! Lets the caller give an install up, though a blocking read can't be interrupted.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::Error;
use crate::checksum::CHUNK_BYTES;

/// How often a wait looks whether it should end.
pub(crate) const POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Stop(pub(crate) Arc<dyn Fn() -> bool + Send + Sync>);

impl Stop {
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.0() { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Runs `work` on a thread, which is left to its own deadline if we stop.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, outcome) = mpsc::channel();
        thread::spawn(move || sender.send(work()));
        self.receive(&outcome)
    }

    /// Reads `source` on a thread.
    pub(crate) fn reader(&self, mut source: impl Read + Send + 'static) -> impl Read + 'static {
        let (sender, chunks) = mpsc::sync_channel(1);
        thread::spawn(move || {
            loop {
                let mut chunk = vec![0; CHUNK_BYTES];
                let read = source.read(&mut chunk).map(|count| chunk[..count].to_vec());
                if sender.send(read).is_err() {
                    return;
                }
            }
        });
        Reader { stop: self.clone(), chunks, chunk: io::Cursor::default() }
    }

    fn receive<T>(&self, receiver: &Receiver<T>) -> Result<T, Error> {
        loop {
            self.check()?;
            match receiver.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return outcome.map_err(|_| Error::Stopped),
            }
        }
    }
}

struct Reader {
    stop: Stop,
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: io::Cursor<Vec<u8>>,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            self.chunk =
                io::Cursor::new(self.stop.receive(&self.chunks).map_err(io::Error::other)??);
        }
        self.chunk.read(buffer)
    }
}
