//! The stand-ins and drivers that the workspace's tests use. `README.md` is the guide.
//!
//! - [`deepseek`] is an endpoint for DSH's own provider, to compare the plugin with.
//! - [`dsh`] drives real DSH, with the packed plugin installed.
//! - [`engine`] is Google's real engine behind an ACP front, with a scripted model.
//! - [`http`] is the one HTTP client.
//! - [`replay`] plays recordings of the real server through the real binary.
//! - [`sidecar`] drives the real binary as DSH would, without DSH.
//! - [`sim`] is a simulated server: quick, strict, and able to misbehave.

mod assertions;
pub mod deepseek;
pub mod dsh;
pub mod engine;
mod files;
pub mod greeting;
pub mod http;
mod json;
mod loopback;
mod platform;
pub mod replay;
mod shape;
pub mod sidecar;
pub mod sim;
pub mod site;
pub mod tools;
pub mod tour;
mod wait;

pub use assertions::assert_says;
pub use shape::Shape;
pub use wait::{patience, wait_for};

/// What the server says of a used-up quota. A sentence about the reset may follow.
pub const QUOTA: &str =
    "Usage Limit Reached\n\nYou have reached your current quota for this period.";

/// A valid image to attach or read: a red square of 16 pixels.
pub const PNG: &[u8] = include_bytes!("square.png");
