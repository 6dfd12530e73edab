//! Downloads, verifies and unpacks Google's Antigravity ACP server.
//!
//! - An [`Archive`] says what to install: a pinned version for a [`Target`], from Google, a mirror
//!   or a local file.
//! - An [`Installer`] owns a cache folder. [`Installer::install`] streams the archive there, holds
//!   it to its size and SHA-256, and publishes both programs with one rename.
//! - An [`Installation`] has the programs' paths. This crate never runs them.
//! - An [`Error`] shows the cause, and [`Error::hint`] gives the next step.
//!
//! ```no_run
//! use agy_installer::{Archive, DEFAULT_VERSION, Installer, Target};
//!
//! let archive = Archive::pinned(DEFAULT_VERSION, Target::current()?)?;
//! let installation = Installer::new("cache").install(&archive, |step| eprintln!("{step:?}"))?;
//! println!("{}", installation.server.display());
//! # Ok::<(), agy_installer::Error>(())
//! ```
//!
//! Everything blocks. Processes that share a cache share one download, and one that is killed
//! leaves either no installation or a whole one; the next carries on from the bytes it had.

mod archive;
mod cache;
mod checksum;
mod download;
mod error;
mod http;
mod installer;
mod pins;
mod platform;
mod reach;
mod receipt;
mod source;
mod stop;
mod target;
mod unpack;

pub use archive::Archive;
pub use cache::Cleaned;
pub use error::Error;
pub use installer::{Installation, Installer, Progress};
pub use pins::{DEFAULT_VERSION, versions};
pub use reach::Reach;
pub use target::Target;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
