use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::{fmt, io};

use futures_util::{Stream, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::connections;
use crate::endpoint::Endpoint;
use crate::limits::Limits;
use crate::server::Server;

/// One listener, shared by any number of [`Endpoint`]s.
///
/// Clones share the listener. It stops when the last clone and the last endpoint are dropped.
#[derive(Clone)]
pub struct Bridge {
    server: Arc<Server>,
    accepting: Arc<AbortOnDropHandle<()>>,
}

impl Bridge {
    /// Listens on a free port of `127.0.0.1` with the default [`Limits`]. Clients are told `name`
    /// and `version` in the handshake.
    ///
    /// # Errors
    /// The system refused to open a loopback socket.
    pub async fn bind(name: &str, version: &str) -> io::Result<Self> {
        Self::bind_with_limits(name, version, Limits::default()).await
    }

    /// Like [`bind`](Self::bind), with other limits.
    ///
    /// # Errors
    /// The system refused to open a loopback socket.
    pub async fn bind_with_limits(name: &str, version: &str, limits: Limits) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let server = Server::new(socket.local_addr()?, name, version, limits);
        let incoming = stream::poll_fn(move |context| socket.poll_accept(context).map(Some));
        let incoming = incoming.map_ok(|(connection, _)| connection);
        // Without it a reply is only slower.
        Ok(Self::start(
            server,
            incoming.inspect_ok(|connection| drop(connection.set_nodelay(true))),
        ))
    }

    /// Like [`bind`](Self::bind), but opens no socket: it serves `incoming`, such as in-memory
    /// pipes, as if they had come to `address`.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn serve<C: AsyncRead + AsyncWrite + Send + Unpin + 'static>(
        incoming: impl Stream<Item = io::Result<C>> + Send + 'static,
        address: SocketAddr,
        name: &str,
        version: &str,
    ) -> Self {
        Self::start(Server::new(address, name, version, Limits::default()), incoming)
    }

    fn start<C: AsyncRead + AsyncWrite + Send + Unpin + 'static>(
        server: Arc<Server>,
        incoming: impl Stream<Item = io::Result<C>> + Send + 'static,
    ) -> Self {
        let task = tokio::spawn(connections::accept_all(incoming, Arc::clone(&server)));
        Self { server, accepting: Arc::new(AbortOnDropHandle::new(task)) }
    }

    /// Opens an endpoint with a fresh bearer token and no tools.
    ///
    /// # Panics
    /// If the system has no source of randomness.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint::open(Arc::clone(&self.server), Arc::clone(&self.accepting))
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bridge").field("address", &self.server.address).finish_non_exhaustive()
    }
}
