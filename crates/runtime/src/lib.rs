//! Runs Google's programs for DSH: processes, sessions, a task for each conversation, and the home
//! with its settings and stored files.
//!
//! The modules depend on each other in one direction. From the top:
//!
//! 1. [`agents`], [`driver`] and [`searches`] hold conversations.
//! 2. [`sessions`] leases sessions to them, and [`commands`] runs the agent's commands.
//! 3. [`server`] finds, starts and signs in the processes.
//! 4. [`store`] reads and writes the home's files, and [`account`] tells whom they are about.
//! 5. [`context`] is what all of those share, with [`home_state`].
//! 6. [`system`] is the seam to the machine, and the rest are plain values and helpers.

#![expect(
    missing_docs,
    reason = "its items serve the plugin, and have a comment where the name falls short"
)]

pub mod account;
pub mod agents;
pub mod commands;
pub mod context;
pub mod driver;
pub mod env;
pub mod home;
pub mod home_state;
pub mod host;
mod images;
pub mod log;
mod mcp_rows;
pub mod platform;
pub mod progress;
pub mod recording;
pub mod searches;
pub mod server;
pub mod sessions;
pub mod settings;
pub mod shared;
pub mod store;
pub mod system;
pub mod time;
pub mod window;

pub const NAME: &str = "dsh-antigravity-acp";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
