//! A pipe ends only when its last writer does, and a daemon that left the tree may never.

use std::{pin::pin, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream},
    time::{Instant, timeout},
};

const CHUNK_BYTES: usize = 64 * 1024;
/// The most that a pipe can be made to hold, and so that a dead tree can have left in it.
const MAX_LEFTOVER_BYTES: u64 = 1 << 20;
/// The total wait for those leftovers. Time spent on a slow consumer doesn't count.
const LEFTOVER_WAIT: Duration = Duration::from_secs(1);

/// Drains `pipe` into a stream that ends soon after `gone`, having passed on all written before.
pub(super) fn until(
    pipe: impl AsyncRead + Unpin + Send + 'static,
    gone: impl Future<Output: Send> + Send + 'static,
) -> DuplexStream {
    let (sink, stream) = tokio::io::duplex(CHUNK_BYTES);
    tokio::spawn(pump(pipe, sink, gone));
    stream
}

async fn pump(mut pipe: impl AsyncRead + Unpin, mut sink: DuplexStream, gone: impl Future) {
    let mut gone = pin!(gone);
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        let read = tokio::select! {
            // A daemon that never stops writing must not hide that the tree has gone.
            biased;
            _ = &mut gone => break,
            read = pipe.read(&mut chunk) => read,
        };
        let Ok(count @ 1..) = read else { return };
        // With no consumer left the pipe is still drained, so that the agent can't block on it.
        let _ = sink.write_all(&chunk[..count]).await;
    }

    let mut pipe = pipe.take(MAX_LEFTOVER_BYTES);
    let mut wait = LEFTOVER_WAIT;
    loop {
        let start = Instant::now();
        let Ok(Ok(count @ 1..)) = timeout(wait, pipe.read(&mut chunk)).await else { return };
        wait = wait.saturating_sub(start.elapsed());
        let _ = sink.write_all(&chunk[..count]).await;
    }
}
