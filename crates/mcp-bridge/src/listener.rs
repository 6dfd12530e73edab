//! Where connections come from.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

/// A source of connections for [`Bridge::serve`](crate::Bridge::serve).
///
/// This one hands over in-memory pipes:
///
/// ```
/// use std::{future, io, net::SocketAddr};
///
/// use deferred_mcp::{Connection, Listener};
/// use tokio::{io::DuplexStream, sync::mpsc};
///
/// struct Pipes(mpsc::Receiver<DuplexStream>);
///
/// impl Listener for Pipes {
///     fn address(&self) -> SocketAddr {
///         ([127, 0, 0, 1], 1).into()
///     }
///
///     async fn accept(&mut self) -> io::Result<Box<dyn Connection>> {
///         match self.0.recv().await {
///             Some(pipe) => Ok(Box::new(pipe)),
///             None => future::pending().await,
///         }
///     }
/// }
/// ```
pub trait Listener: Send + 'static {
    /// What endpoints' URLs name, and so what a request's `Host` must be. It is asked once.
    fn address(&self) -> SocketAddr;

    /// Waits for the next connection. It must be cancel-safe.
    ///
    /// # Errors
    /// The bridge tries again after a pause. Meanwhile each endpoint yields
    /// [`Event::CannotAccept`](crate::Event::CannotAccept), unless the error only says that the
    /// call was interrupted, or that one connection was aborted or reset.
    fn accept(&mut self) -> impl Future<Output = io::Result<Box<dyn Connection>>> + Send;
}

/// A client's bytes, both ways. Every such stream implements it.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// Why a [`Listener`] takes no connections. It displays as the listener's own error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct AcceptError {
    kind: io::ErrorKind,
    text: String,
}

impl AcceptError {
    /// The kind of the listener's error.
    pub fn kind(&self) -> io::ErrorKind {
        self.kind
    }

    /// `None` if the error says nothing about the next connection.
    pub(crate) fn lasting(error: &io::Error) -> Option<Self> {
        use io::ErrorKind::{ConnectionAborted, ConnectionReset, Interrupted};
        match error.kind() {
            ConnectionAborted | ConnectionReset | Interrupted => None,
            kind => Some(Self { kind, text: error.to_string() }),
        }
    }
}

/// A free TCP port of `127.0.0.1`.
pub(crate) struct Loopback {
    socket: TcpListener,
    address: SocketAddr,
}

impl Loopback {
    pub(crate) async fn bind() -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self { address: socket.local_addr()?, socket })
    }
}

impl Listener for Loopback {
    fn address(&self) -> SocketAddr {
        self.address
    }

    async fn accept(&mut self) -> io::Result<Box<dyn Connection>> {
        let (stream, _) = self.socket.accept().await?;
        // Without it a reply is only slower.
        let _ = stream.set_nodelay(true);
        Ok(Box::new(stream))
    }
}
