//! Bytes in, frames out.

mod cases;
mod properties;

use bytes::BytesMut;
use ndjson_frames::{Frame, FrameDecoder};
use serde_json::Value;
use tokio_util::codec::Decoder;

/// Feeds `reads` and then the end of input, as `FramedRead` does.
fn decode<'a>(limit: usize, reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Frame<Value>> {
    let mut decoder = FrameDecoder::new(limit);
    let mut buffer = BytesMut::new();
    let mut frames = Vec::new();
    for read in reads {
        buffer.extend_from_slice(read);
        frames.extend(std::iter::from_fn(|| decoder.decode(&mut buffer).unwrap()));
        assert!(buffer.len() <= limit + "\r".len(), "buffered {} bytes", buffer.len());
    }
    frames.extend(std::iter::from_fn(|| decoder.decode_eof(&mut buffer).unwrap()));
    frames
}
