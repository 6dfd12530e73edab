//! One process of Google's server: finding, installing and launching it, signing in, and its end.

mod command;
pub(crate) mod connection;
pub mod install;
pub mod locate;
pub mod machine;
pub mod process;
pub mod proxy;
mod scratch;
pub mod sign_in;

/// Whom a process serves, which decides its program and its environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Conversations,
    SideCalls,
    /// Google's own agent, whose commands inherit the environment.
    Agents,
    /// The same, on the user's Antigravity CLI.
    Cli,
}
