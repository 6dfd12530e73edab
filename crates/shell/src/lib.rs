//! A stand-in for `bash` and `zsh` that asks a supervisor how to run each command line.
//!
//! ```text
//! caller ── bash -c LINE ──▶ front ══▶ keeper ──▶ the command
//!                                        ║ Request, Report ▼  ▲ Order
//!                                    supervisor
//! ```
//!
//! The supervisor creates an `Installation`, and starts the caller with its variables. The shell that
//! the caller then finds is the supervisor's own executable, whose `main` begins with
//! [`run_if_invoked_as_shell`].
//!
//! That process, the front, only copies input and output. The keeper runs the command, in a process
//! session of its own, so the supervisor decides what becomes of a command whose caller has killed
//! the front. The command never outlives the keeper's connection.
//!
//! # The exchange
//!
//! Each command has one connection, with one JSON value to a line.
//!
//! 1. The keeper sends a [`Request`], and waits for [`Order::Run`].
//! 2. It sends [`Report`]s until [`Report::Exited`].
//! 3. The caller waits until [`Order::Finish`], so the supervisor can first look at what the command
//!    did. `Finish` with no `Run` is a refusal.
//! 4. The keeper closes the connection once no process of the command is left.

#[cfg(unix)]
mod unix;
mod wire;

use std::process::ExitCode;

#[cfg(unix)]
pub use unix::installation::{Installation, Markers};
pub use wire::{Order, Plan, Report, Request};

/// The shells that this crate stands in for.
pub const SHELLS: [&str; 2] = ["bash", "zsh"];

/// The exit code of a command that was not run, as in a real shell.
pub const NOT_RUN: u8 = 126;

/// Does a shell's work if this process was started under a shell's name, and returns its exit code.
///
/// Call it first in `main`: every command waits for what comes before it.
pub fn run_if_invoked_as_shell() -> Option<ExitCode> {
    #[cfg(unix)]
    return unix::run_if_invoked_as_shell();
    #[cfg(not(unix))]
    None
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
