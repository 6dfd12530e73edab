//! One process of Google's server: finding, installing and launching it, signing in, and its end.

mod command;
pub(crate) mod connection;
pub(crate) mod install;
pub(crate) mod locate;
pub(crate) mod machine;
pub(crate) mod process;
pub(crate) mod proxy;
mod scratch;
pub(crate) mod sign_in;
