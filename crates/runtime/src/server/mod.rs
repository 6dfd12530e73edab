//! One process of Google's server: finding, installing and launching it, signing in, and its end.

pub mod cli;
mod command;
pub(crate) mod connection;
pub mod install;
pub mod locate;
pub mod machine;
pub mod process;
pub mod proxy;
mod scratch;
pub mod sign_in;

use agy_programs::agent::Program;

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

impl Class {
    pub(crate) fn of_agent(program: Program) -> Self {
        if program == Program::Cli { Self::Cli } else { Self::Agents }
    }

    pub fn program(self) -> Program {
        if self == Self::Cli { Program::Cli } else { Program::Server }
    }

    pub(crate) fn runs_the_agent(self) -> bool {
        matches!(self, Self::Agents | Self::Cli)
    }
}
