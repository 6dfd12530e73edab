use std::{fmt, io, marker::PhantomData};

use bytes::{Buf, BytesMut};
use serde::de::DeserializeOwned;
use tokio_util::codec::Decoder;

use crate::surrogates;

const BOM: &[u8] = "\u{feff}".as_bytes();
const HEAD_BYTES: usize = 512;
/// A buffer that never held more than this is kept for reuse.
const KEPT_BUFFER_BYTES: usize = 256 * 1024;

/// One line of the stream.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Frame<T> {
    /// A line that parsed as a `T`.
    Json(T),
    /// Any other line, without its ending. Invalid UTF-8 is replaced by U+FFFD.
    Text(String),
    /// A line over the limit. It is reported as soon as it passes the limit; the rest is skipped.
    #[non_exhaustive]
    Oversized {
        /// The start of the line: its first 512 bytes at most.
        head: String,
    },
}

/// Splits bytes into [`Frame`]s, in time linear in the input. It never returns an error.
pub struct FrameDecoder<T> {
    max_frame_bytes: usize,
    /// How much of the buffer is known to hold no newline.
    searched: usize,
    /// Whether the buffer starts inside an oversized line.
    skipping: bool,
    /// The most that the current allocation has held; `BytesMut::capacity` forgets what was
    /// consumed.
    peak: usize,
    item: PhantomData<fn() -> T>,
}

impl<T> FrameDecoder<T> {
    /// A decoder for lines of up to `max_frame_bytes`, not counting the line ending.
    pub fn new(max_frame_bytes: usize) -> Self {
        Self { max_frame_bytes, searched: 0, skipping: false, peak: 0, item: PhantomData }
    }
}

impl<T: DeserializeOwned> Decoder for FrameDecoder<T> {
    type Item = Frame<T>;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame<T>>> {
        self.peak = self.peak.max(buffer.len());
        while let Some(offset) = memchr::memchr(b'\n', &buffer[self.searched..]) {
            let end = self.searched + offset;
            let frame = self.frame(&buffer[..end]);
            buffer.advance(end + 1);
            self.searched = 0;
            self.skipping = false;
            if frame.is_some() {
                return Ok(frame);
            }
        }

        let mut frame = None;
        if self.skipping || without_cr(buffer).len() > self.max_frame_bytes {
            frame = self.frame(buffer);
            buffer.clear();
            self.skipping = true;
        }
        self.searched = buffer.len();
        self.release_spare_memory(buffer);
        Ok(frame)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame<T>>> {
        if buffer.last().is_some_and(|&byte| byte != b'\n') {
            buffer.extend_from_slice(b"\n");
        }
        self.decode(buffer)
    }
}

impl<T: DeserializeOwned> FrameDecoder<T> {
    fn frame(&self, line: &[u8]) -> Option<Frame<T>> {
        if self.skipping {
            return None;
        }
        let line = without_cr(line);
        if line.len() > self.max_frame_bytes {
            let head = without_bom(&line[..HEAD_BYTES.min(self.max_frame_bytes)]);
            return Some(Frame::Oversized { head: String::from_utf8_lossy(head).into_owned() });
        }
        let line = without_bom(line);
        if line.trim_ascii().is_empty() {
            return None;
        }
        let value = str::from_utf8(line)
            .ok()
            .and_then(|json| serde_json::from_str(&surrogates::replace_lone(json)).ok());
        Some(value.map_or_else(|| Frame::Text(String::from_utf8_lossy(line).into()), Frame::Json))
    }

    /// Copies only a small share of what was consumed, which keeps the total cost linear.
    fn release_spare_memory(&mut self, buffer: &mut BytesMut) {
        if self.peak > KEPT_BUFFER_BYTES && buffer.len() < self.peak / 4 {
            let mut smaller = BytesMut::with_capacity(buffer.len() + 64 * 1024);
            smaller.extend_from_slice(buffer);
            *buffer = smaller;
            self.peak = buffer.len();
        }
    }
}

impl<T> fmt::Debug for FrameDecoder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameDecoder")
            .field("max_frame_bytes", &self.max_frame_bytes)
            .finish_non_exhaustive()
    }
}

fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix(BOM).unwrap_or(line)
}
