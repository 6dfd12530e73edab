//! A typed [Agent Client Protocol](https://agentclientprotocol.com) v1 client that owns the
//! agent's process tree.
//!
//! [`AgentProcess::spawn`] starts an agent and gives a [`Client`] for it, along with the
//! [`Output`] that it prints beside the protocol. The client opens [`Session`]s. A session takes
//! prompts and yields [`Event`]s in the order in which the agent sent them.
//!
//! ```no_run
//! use std::{process::Command, time::Duration};
//!
//! use acp_driver::{AgentProcess, Event, ProtocolVersion, schema};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (process, client, _output) = AgentProcess::spawn(Command::new("my-agent"))?;
//! client.initialize(schema::InitializeRequest::new(ProtocolVersion::V1)).await?;
//! let request = schema::NewSessionRequest::new(std::env::current_dir()?);
//! let (mut session, _) = client.new_session(request).await?;
//!
//! session.prompt(vec!["Hello".into()]).await?;
//! loop {
//!     match session.next_event().await {
//!         Event::Update(update) => println!("{:?}", update.typed()),
//!         Event::Permission(request) => request.cancel(),
//!         Event::TurnEnded(end) => break println!("{}", end?.stop_reason),
//!         Event::Closed => break,
//!         _ => {}
//!     }
//! }
//! process.shutdown(Duration::from_secs(3)).await;
//! # Ok(()) }
//! ```
//!
//! The official types drop fields that they don't know, so replies and events keep their raw JSON
//! too. The client serves permissions and elicitations only: announce no file system or terminal
//! capability. No call has a deadline of its own; wrap it in [`tokio::time::timeout`].

mod client;
mod dispatch;
mod error;
mod event;
mod mailbox;
mod output;
mod process;
mod session;

pub use agent_client_protocol_schema::{ProtocolVersion, v1 as schema};
pub use client::{Client, Reply};
pub use duplex_rpc::ErrorObject;
pub use error::Error;
pub use event::{Elicitation, Event, PermissionRequest, TurnEnd, Update};
pub use output::{Output, OutputLine, Stream};
pub use process::{AgentProcess, Direction, Exit};
pub use session::{Session, SessionHandle};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
