//! The bridge as its clients and its owner see it, over real loopback connections.

mod calls;
mod client;
mod guards;
mod handshake;
mod limits;
#[cfg(target_os = "linux")]
mod memory;
mod official_client;
mod tool_lists;
