//! Newline-delimited JSON frames over bytes, for streams that can't be trusted to be tidy.
//!
//! [`FrameDecoder`] is a tokio-util [`Decoder`](tokio_util::codec::Decoder) that turns each line
//! into a [`Frame`]: a value of your type, text that isn't one, or notice of a line over the size
//! limit. No content ends the stream, and the frames are the same however the reads are split.
//!
//! CRLF, a byte order mark, blank lines and a last line with no newline all read like clean input.
//! An escaped lone surrogate, which JavaScript writes and a Rust string can't hold, becomes U+FFFD.
//!
//! ```
//! use bytes::BytesMut;
//! use ndjson_frames::{Frame, FrameDecoder};
//! use tokio_util::codec::Decoder;
//!
//! let mut decoder = FrameDecoder::<Vec<u32>>::new(1024);
//! let mut buffer = BytesMut::from("starting up\r\n[1,");
//! assert_eq!(decoder.decode(&mut buffer)?, Some(Frame::Text("starting up".into())));
//! assert_eq!(decoder.decode(&mut buffer)?, None);
//!
//! buffer.extend_from_slice(b"2]\n");
//! assert_eq!(decoder.decode(&mut buffer)?, Some(Frame::Json(vec![1, 2])));
//! # Ok::<(), std::io::Error>(())
//! ```

mod decoder;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod surrogates;

pub use decoder::{Frame, FrameDecoder};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
