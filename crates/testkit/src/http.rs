//! The tests' HTTP/1.1 client: one request to a connection, with no proxy, redirect or retry.

use std::net::Ipv4Addr;
use std::pin::Pin;
use std::{fmt, thread};

use anyhow::{Context, Result, ensure};
use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::header::HOST;
pub use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use crate::wait::patience;

/// Fetches a URL on `127.0.0.1`, and blocks until the whole response is there, whatever its status.
pub fn get(url: &str) -> Result<Response<Bytes>> {
    let url = Url::parse(url)?;
    ensure!(url.host_str() == Some("127.0.0.1"), "{url} is not on loopback");
    let port = url.port().context("the URL names no port")?;
    let target = &url[Position::BeforePath..Position::AfterQuery];
    let request = Request::get(target).header(HOST, url.authority()).body(String::new())?;
    let fetch = async {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        Sent::on(stream, request).await?.whole().await
    };
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { timeout(patience(), fetch).await? })
    };
    // The caller's thread may be inside a runtime already.
    thread::scope(|scope| scope.spawn(run).join().expect("the client does not panic"))
}

/// A request on its way. Dropping it closes the connection.
pub struct Sent {
    response: Pin<Box<dyn Future<Output = hyper::Result<Response<Incoming>>> + Send>>,
    connection: AbortOnDropHandle<hyper::Result<()>>,
}

impl Sent {
    /// Sends `request` over a socket or a pipe. No header is added but the body's length.
    pub async fn on(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        request: Request<String>,
    ) -> Result<Sent> {
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        let response = Box::pin(sender.send_request(request));
        Ok(Sent { response, connection: AbortOnDropHandle::new(tokio::spawn(connection)) })
    }

    /// Waits for the response's headers.
    pub async fn streamed(self) -> Result<Response<Body>> {
        let response = self.response.await?;
        Ok(response.map(|incoming| Body { incoming, _connection: self.connection }))
    }

    /// Waits for the response's end.
    pub async fn whole(self) -> Result<Response<Bytes>> {
        let (head, body) = self.streamed().await?.into_parts();
        Ok(Response::from_parts(head, body.rest().await?))
    }
}

impl fmt::Debug for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sent").finish_non_exhaustive()
    }
}

/// A response's body as it arrives. Dropping it closes the connection.
#[derive(Debug)]
pub struct Body {
    incoming: Incoming,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

impl Body {
    /// The next bytes, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let frame = self.incoming.frame().await.transpose()?;
        Ok(frame.and_then(|frame| frame.into_data().ok()))
    }

    /// All that is left. It fails if the body is cut short.
    pub async fn rest(self) -> Result<Bytes> {
        Ok(self.incoming.collect().await?.to_bytes())
    }
}
