//! Tests of the simulated server itself, through its executable.

mod client;
mod faults;
mod mcp;
mod sessions;
mod sign_in;
mod strictness;
mod tools;
