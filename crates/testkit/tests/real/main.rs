//! The kit's own tests on the real components.

mod client;
mod drivers;
mod front;
