//! Printing, sleeping and giving up.

use std::io::{self, Write};
use std::time::Duration;

use crate::sim::Stream;

/// Blocks the whole server while the pipe is full. A closed pipe is no reason to stop: whether the
/// server outlives its client is the script's choice.
pub(super) fn print(stream: Stream, line: &str) {
    let line = format!("{line}\n");
    let _ = match stream {
        Stream::Stdout => io::stdout().write_all(line.as_bytes()),
        Stream::Stderr => io::stderr().write_all(line.as_bytes()),
    };
}

/// Ends the process when its own files fail it: a test must not go on with half a simulator.
pub(super) fn must<T>(result: Result<T, impl Into<anyhow::Error>>) -> T {
    result.unwrap_or_else(|error| {
        print(Stream::Stderr, &format!("sim-server: {:#}", error.into()));
        std::process::exit(70)
    })
}

/// Sleeps. Zero costs nothing, where a timer would round up to its next tick.
pub(super) async fn pause(ms: u64) {
    if ms > 0 {
        tokio::time::sleep(Duration::from_millis(ms)).await;
    }
}
