//! An authenticated loopback MCP server whose tool calls its owner answers later.
//!
//! Most MCP servers run a handler for each call. This one *parks* the call and hands it over as a
//! value, so that the answer can come from another task, another program or a person, at any time.
//!
//! - A [`Bridge`] is one listener on `127.0.0.1`, held to its [`Limits`].
//! - An [`Endpoint`] is one MCP server on that listener, with its own URL, bearer token and
//!   [`Tool`]s. Give each client its own, and drop it to shut that client out.
//! - [`Endpoint::next_event`] yields each [`Call`], and tells when a client gives one up.
//!   [`Call::respond`] answers with a [`ToolResult`].
//!
//! ```no_run
//! use deferred_mcp::{Bridge, Content, Event, Tool, ToolResult};
//!
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let bridge = Bridge::bind("greeter", "1.0.0").await?;
//! let mut endpoint = bridge.endpoint();
//! let schema = serde_json::from_str(r#"{"type": "object"}"#)?;
//! endpoint.set_tools(vec![Tool::new("greet", "Says hello", schema)])?.await;
//!
//! // Give the client `endpoint.url()` and `endpoint.authorization()`, then:
//! loop {
//!     if let Event::Call(call) = endpoint.next_event().await {
//!         call.respond(ToolResult::success(vec![Content::text("Hello")]))?;
//!     }
//! }
//! # }
//! ```
//!
//! The transport is Streamable HTTP with sessions, for the protocol versions 2025-06-18 and
//! 2025-11-25. `server/discover` is answered as an unknown method, which makes newer
//! clients fall back to `initialize`. No timer limits a parked call or an idle session. Any Tokio
//! runtime will do, a current-thread one included.

mod bridge;
mod call;
mod call_id;
mod connections;
mod endpoint;
mod guard;
mod limits;
mod message;
mod notifications;
mod random;
mod refusal;
mod reply;
mod routes;
mod server;
mod state;
mod tool;

pub use bridge::Bridge;
pub use call::{Abandoned, Call};
pub use call_id::CallId;
pub use endpoint::{Endpoint, Error, Event, Relisted};
pub use limits::Limits;
pub use tool::{Content, Tool, ToolResult};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
