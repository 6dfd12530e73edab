//! What must hold for any input. `cargo xtask fuzz` searches for one that breaks it.

use bytes::BytesMut;
use serde_json::Value;
use tokio_util::codec::Decoder;

use crate::{Frame, FrameDecoder};

/// Any split reads alike, within the limit, and no JSON that serde_json accepts is changed or lost.
///
/// The first byte sets the limit, and the second the size of the reads.
pub fn frames(input: &[u8]) {
    let [limit, read_bytes, stream @ ..] = input else { return };
    let limit = 4 * usize::from(*limit);
    let whole = decode(limit, [stream]);
    assert_eq!(decode(limit, stream.chunks(1 + usize::from(*read_bytes))), whole);

    let mut frames = whole.iter();
    for line in stream.split(|byte| *byte == b'\n').filter(|line| line.len() <= limit) {
        if let Ok(value) = serde_json::from_slice(line) {
            let expected = Frame::Json(value);
            assert!(frames.any(|frame| *frame == expected), "{expected:?} is not in {whole:?}");
        }
    }
}

fn decode<'a>(limit: usize, reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Frame<Value>> {
    let (mut decoder, mut buffer, mut frames) = (FrameDecoder::new(limit), BytesMut::new(), vec![]);
    for read in reads {
        buffer.extend_from_slice(read);
        while let Some(frame) = decoder.decode(&mut buffer).unwrap() {
            frames.push(frame);
        }
        assert!(buffer.len() <= limit + "\r".len(), "buffered {} bytes", buffer.len());
    }
    frames.extend(std::iter::from_fn(|| decoder.decode_eof(&mut buffer).unwrap()));
    frames
}

#[test]
fn the_fuzzers_first_inputs_pass() {
    let corpus = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fuzz/corpus/frames");
    for file in std::fs::read_dir(corpus).unwrap() {
        frames(&std::fs::read(file.unwrap().path()).unwrap());
    }
}
