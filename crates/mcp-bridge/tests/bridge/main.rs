//! The bridge as its clients and its owner see it, over loopback connections and in-memory pipes.

mod calls;
mod client;
mod guards;
mod handshake;
mod limits;
mod listeners;
#[cfg(target_os = "linux")]
mod memory;
mod official_client;
mod raw;
mod tool_lists;
