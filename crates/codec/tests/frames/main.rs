//! Bytes in, frames out.

mod cases;
mod properties;

use bytes::BytesMut;
use ndjson_frames::{Frame, FrameDecoder};
use serde_json::Value;
use tokio_util::codec::Decoder;

/// A [`Frame`] that a test can construct.
#[derive(Clone, Debug, PartialEq)]
enum Line {
    Json(Value),
    Text(String),
    Oversized { head: String },
}

impl From<Frame<Value>> for Line {
    fn from(frame: Frame<Value>) -> Self {
        match frame {
            Frame::Json(value) => Self::Json(value),
            Frame::Text(text) => Self::Text(text),
            Frame::Oversized { head, .. } => Self::Oversized { head },
        }
    }
}

/// Feeds `reads` and then the end of input, as `FramedRead` does.
fn decode<'a>(limit: usize, reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Line> {
    let mut decoder = FrameDecoder::new(limit);
    let mut buffer = BytesMut::new();
    let mut frames = Vec::new();
    for read in reads {
        buffer.extend_from_slice(read);
        frames.extend(std::iter::from_fn(|| decoder.decode(&mut buffer).unwrap()));
        assert!(buffer.len() <= limit + "\r".len(), "buffered {} bytes", buffer.len());
    }
    frames.extend(std::iter::from_fn(|| decoder.decode_eof(&mut buffer).unwrap()));
    frames.into_iter().map(Line::from).collect()
}
