//! Makes Google Antigravity, through Google's official ACP server, a model provider of DeepSeek
//! Harness (DSH).
//!
//! DSH treats a provider as a stateless function of the whole history. Google's server is a
//! stateful agent that is slow to set up. This crate makes the second look like the first, and pays
//! for the set-up once.
//!
//! - [`serve`] is the sidecar: it answers the JavaScript shim that DSH loads.
//! - [`Package`] packs that shim with the binary into the plugin's tarball.
//! - [`Adapter`] does the same work without DSH: it installs, signs in, diagnoses and asks. It is
//!   made from [`Settings`] and a [`Home`], reports [`Progress`], and fails with a [`Failure`].
//! - [`Log`] keeps what happened, for a bug report.
//!
//! ```no_run
//! use dsh_adapter::{Adapter, Failure, Home};
//!
//! # async fn example() -> Result<(), Failure> {
//! let adapter = Adapter::new(Default::default(), Home::from_env()?);
//! let show_progress = |step| eprintln!("{step}");
//! let outcome = adapter.ask(None, "Hello!", show_progress, |text| print!("{text}")).await;
//! adapter.shut_down().await;
//! # outcome
//! # }
//! ```

mod adapter;
mod host;
mod package;
#[cfg(test)]
mod retries;
mod sidecar;
#[cfg(test)]
mod simulation;

pub use adapter::{
    Adapter, Check, Cleaned, Command, Event, Findings, KEY_FIELD, Model, Outcome, Saved, Status,
    Usage, Verdict,
};
pub use agy_runtime::home::Home;
pub use agy_runtime::log::Log;
pub use agy_runtime::server::cli::Cli;
pub use agy_runtime::settings::{AuthMethod, OF_THE_HOME, Question, Settings, personal_use_notice};
pub use agy_runtime::system::Executable;
use agy_runtime::{NAME, VERSION};
pub use dsh_turn::failure::{Code, Failure};
pub use dsh_turn::progress::Progress;
pub use dsh_turn::{Text, command_line};
pub use package::Package;
pub use sidecar::serve;
