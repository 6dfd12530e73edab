//! A two-way JSON-RPC 2.0 peer over newline-delimited JSON, on any tokio reader and writer.
//!
//! [`connect`] returns both halves of a connection: a cloneable [`Peer`] that sends requests and
//! notifications, and the [`Incoming`] queue of what the other side sends.
//!
//! ```
//! use duplex_rpc::{Message, Options, connect};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), duplex_rpc::Error> {
//! let (near, far) = tokio::io::duplex(4096);
//! let (reader, writer) = tokio::io::split(far);
//! let (_server, mut incoming) = connect(reader, writer, Options::default());
//! tokio::spawn(async move {
//!     while let Some(message) = incoming.next().await {
//!         if let Message::Request(request) = message {
//!             let sum = request.params::<[i32; 2]>().map(|[a, b]| a + b);
//!             request.respond(sum).await;
//!         }
//!     }
//! });
//!
//! let (reader, writer) = tokio::io::split(near);
//! let (client, _incoming) = connect(reader, writer, Options::default());
//! assert_eq!(client.request::<i32>("add", &[2, 3]).await?, 5);
//! # Ok(()) }
//! ```
//!
//! # Ordering
//!
//! - Messages are written in the order in which their calls were first polled, and are flushed at
//!   once. Only [`Request::respond_now`] passes calls that are waiting for room.
//! - [`Incoming::next`] yields messages in the order in which they were read.
//! - [`Peer::request`] resolves as soon as its response is read, perhaps while earlier messages
//!   still wait in [`Incoming`]. [`Peer::request_in_order`] keeps the response in its place.
//! - Reading pauses while [`Incoming`] is full. So the loop that drains it must not await a
//!   request: the response could be stuck behind messages that only that loop can remove.
//!
//! # Limits
//!
//! | what | limit | past it |
//! |---|---|---|
//! | a frame, either way | 64 MiB ([`Options`]) | refused; the connection goes on |
//! | messages queued, each way | 64 | the sender waits |
//! | requests in flight, each way | 1024 | refused |
//! | nesting of params and results | 128 | they fail to parse |
//!
//! If the first 512 bytes of an oversized frame hold its id, a request gets an error and a response
//! fails its call; a malformed frame is treated alike. Unknown and duplicate responses are
//! ignored. Batches are not supported, and arrive as [`Message::Text`].
//!
//! # Shutdown
//!
//! The two directions end apart. When input ends, pending requests fail with [`Error::Closed`] and
//! [`Incoming`] ends after its last message, but notifications and responses can still be sent.
//! [`Peer::close`] ends output, but responses can still arrive. Dropping every handle ends both,
//! after what is queued has been written.

mod error;
mod incoming;
mod outbox;
mod peer;
mod pending;
mod reader;
mod wire;

pub use error::{Error, ErrorObject};
pub use incoming::{Incoming, Message, Notification, Request};
pub use peer::{Options, Peer, connect};

const MAX_QUEUED: usize = 64;
const MAX_IN_FLIGHT: usize = 1024;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
