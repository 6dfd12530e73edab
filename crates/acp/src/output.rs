//! What the agent prints beside the protocol.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    sync::{
        Notify,
        broadcast::{self, error::RecvError},
    },
    time::timeout,
};

const MAX_LINE_BYTES: usize = 8 * 1024;
const MAX_LINES: usize = 1024;
/// How long a full queue may go unread before its oldest lines are given up.
const PATIENCE: Duration = Duration::from_secs(2);

/// The agent's stderr, and the lines of its stdout that aren't JSON-RPC.
///
/// A reader that keeps reading loses no line. If about a thousand lines wait and none is read for
/// two seconds, the oldest give way, so that the agent isn't blocked; drop this if you won't read
/// it. Lost lines and skipped protocol messages are each noted by a line in square brackets.
#[derive(Debug)]
pub struct Output {
    lines: broadcast::Receiver<OutputLine>,
    reader: Arc<ReaderState>,
}

/// One line, without its ending.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutputLine {
    /// Where it was printed.
    pub stream: Stream,
    /// At most 8 KiB; a line that was cut ends in `…`. Invalid UTF-8 is replaced by U+FFFD.
    pub text: String,
}

/// One of a process's output streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

#[derive(Debug, Default)]
struct ReaderState {
    absent: AtomicBool,
    changed: Notify,
}

impl Output {
    pub(crate) fn new() -> (OutputSink, Self) {
        let (sender, lines) = broadcast::channel(MAX_LINES);
        let reader = Arc::<ReaderState>::default();
        (OutputSink { lines: sender, reader: Arc::clone(&reader) }, Self { lines, reader })
    }

    /// The next line, or `None` once the process has ended and all was read. Cancel-safe.
    pub async fn next(&mut self) -> Option<OutputLine> {
        let line = match self.lines.recv().await {
            Ok(line) => line,
            Err(RecvError::Lagged(count)) => OutputLine {
                stream: Stream::Stderr,
                text: format!("[{count} unread lines were dropped]"),
            },
            Err(RecvError::Closed) => return None,
        };
        self.reader.absent.store(false, Ordering::Relaxed);
        self.reader.changed.notify_waiters();
        Some(line)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.reader.absent.store(true, Ordering::Relaxed);
        self.reader.changed.notify_waiters();
    }
}

/// The writing end of an [`Output`], which ends when every clone is dropped.
#[derive(Debug, Clone)]
pub(crate) struct OutputSink {
    lines: broadcast::Sender<OutputLine>,
    reader: Arc<ReaderState>,
}

impl OutputSink {
    pub(crate) async fn push(&self, stream: Stream, text: &str) {
        loop {
            let changed = self.reader.changed.notified();
            // One place is left spare, since both streams may pass this check at once.
            if self.lines.len() < MAX_LINES - 1 || self.reader.absent.load(Ordering::Relaxed) {
                break;
            }
            if timeout(PATIENCE, changed).await.is_err() {
                self.reader.absent.store(true, Ordering::Relaxed);
            }
        }
        let _ = self.lines.send(OutputLine { stream, text: cut(text) });
    }

    pub(crate) async fn drain_stderr(self, stderr: impl AsyncRead + Unpin) {
        let mut stderr = BufReader::new(stderr);
        let mut piece = Vec::new();
        let mut at_line_start = true;
        let piece_bytes = (MAX_LINE_BYTES + "\r\n".len()) as u64;
        while let Ok(1..) = (&mut stderr).take(piece_bytes).read_until(b'\n', &mut piece).await {
            if at_line_start {
                let text = String::from_utf8_lossy(&piece);
                self.push(Stream::Stderr, text.lines().next().unwrap_or_default()).await;
            }
            at_line_start = piece.ends_with(b"\n");
            piece.clear();
        }
    }
}

fn cut(text: &str) -> String {
    if text.len() <= MAX_LINE_BYTES {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(MAX_LINE_BYTES - '…'.len_utf8())])
}
