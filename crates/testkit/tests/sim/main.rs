//! Tests of the simulated server itself, through its executable.

mod bridge;
mod client;
mod faults;
mod mcp;
mod sessions;
mod sign_in;
mod strictness;
mod tools;
