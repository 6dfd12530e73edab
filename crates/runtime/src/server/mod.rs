//! One process of Google's server: finding, installing and launching it, signing in, and its end.

pub mod cli;
mod command;
pub(crate) mod connection;
pub mod install;
mod install_failure;
pub mod locate;
pub mod machine;
pub mod process;
pub mod proxy;
mod scratch;
#[cfg(unix)]
mod shell;
pub mod sign_in;

pub use crate::system::Class;
