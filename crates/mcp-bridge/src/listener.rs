//! Accepts connections, and serves one request on each.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{self, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::bridge::Server;
use crate::refusal::Refusal;
use crate::routes;

/// Connections past the limit that are told why, at one time. Any more are just closed.
const MAX_REFUSALS: usize = 64;
const LINGER: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Runs until it is aborted, which ends every connection too.
pub(crate) async fn run(listener: TcpListener, server: Arc<Server>) {
    let limit = server.limits.max_connections;
    let (mut served, mut refused) = (JoinSet::new(), JoinSet::new());
    loop {
        tokio::select! {
            // Finished connections make room before a new one is counted.
            biased;
            Some(_) = served.join_next() => {}
            Some(_) = refused.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) if served.len() < limit => {
                    served.spawn(serve(stream, Arc::clone(&server)));
                }
                Ok((stream, _)) if refused.len() < MAX_REFUSALS => {
                    refused.spawn(close(stream, Some(Refusal::TooManyConnections(limit))));
                }
                Ok(_) => {}
                // Out of file descriptors, most likely, which passes as connections end.
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
        }
    }
}

async fn serve(mut stream: TcpStream, server: Arc<Server>) {
    // Without it a reply is only slower.
    let _ = stream.set_nodelay(true);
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
async fn close(mut stream: TcpStream, refusal: Option<Refusal>) {
    let farewell = async {
        if let Some(refusal) = refusal {
            stream.write_all(refusal.raw_response().as_bytes()).await?;
        }
        stream.shutdown().await?;
        io::copy(&mut stream, &mut io::sink()).await
    };
    let _ = timeout(LINGER, farewell).await;
}
