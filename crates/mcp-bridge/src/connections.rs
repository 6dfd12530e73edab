//! Accepts connections, and serves one request on each.

use std::convert::Infallible;
use std::io::ErrorKind::{ConnectionAborted, ConnectionReset, Interrupted};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::refusal::Refusal;
use crate::server::Server;
use crate::{reply, routes};

/// Connections past the limit that are told why, at one time. Any more are just closed.
const MAX_REFUSALS: usize = 64;
const LINGER: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Runs until it is aborted, which ends every connection too.
pub(crate) async fn accept_all<C: AsyncRead + AsyncWrite + Send + Unpin + 'static>(
    incoming: impl Stream<Item = io::Result<C>>,
    server: Arc<Server>,
) {
    let mut incoming = std::pin::pin!(incoming.fuse());
    let limit = server.limits.max_connections;
    let (mut served, mut refused) = (JoinSet::new(), JoinSet::new());
    loop {
        tokio::select! {
            // Finished connections make room before a new one is counted. They are few, so
            // they can't starve the listener.
            biased;
            Some(_) = served.join_next() => {}
            Some(_) = refused.join_next() => {}
            Some(accepted) = incoming.next() => match accepted {
                Ok(stream) if served.len() < limit => {
                    served.spawn(serve(stream, Arc::clone(&server)));
                }
                Ok(stream) if refused.len() < MAX_REFUSALS => {
                    refused.spawn(close(stream, Some(Refusal::TooManyConnections(limit))));
                }
                Ok(_) => {}
                // Most likely a lack of file descriptors, which passes as connections end.
                Err(error) => {
                    if !matches!(error.kind(), ConnectionAborted | ConnectionReset | Interrupted) {
                        let _ = server.accept_errors.send(error.to_string());
                    }
                    sleep(ACCEPT_PAUSE).await;
                }
            },
            else => return,
        }
    }
}

async fn serve(mut stream: impl AsyncRead + AsyncWrite + Unpin, server: Arc<Server>) {
    let header_timeout = server.limits.header_timeout;
    let service = service_fn(|request| async {
        Ok::<_, Infallible>(routes::respond(&server, request).await)
    });
    let outcome = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(header_timeout)
        // Timing out an idle connection would race with a call sent on it, which no client retries.
        .keep_alive(false)
        .serve_connection(TokioIo::new(&mut stream), service)
        .await;
    let timed_out = outcome.is_err_and(|error| error.is_timeout());
    close(stream, timed_out.then_some(Refusal::SlowHeaders(header_timeout))).await;
}

/// Closing with input unread resets the connection, and the client would lose our last words. So
/// what it still sends is discarded for a moment.
async fn close(mut stream: impl AsyncRead + AsyncWrite + Unpin, refusal: Option<Refusal>) {
    let farewell = async {
        if let Some(refusal) = refusal {
            stream.write_all(reply::raw_refusal(&refusal).as_bytes()).await?;
        }
        stream.shutdown().await?;
        io::copy(&mut stream, &mut io::sink()).await
    };
    let _ = timeout(LINGER, farewell).await;
}
