use std::sync::Arc;
use std::{fmt, io};

use rmcp::model::Implementation;
use tokio_util::task::AbortOnDropHandle;

use crate::connections;
use crate::endpoint::Endpoint;
use crate::limits::Limits;
use crate::listener::{Listener, Loopback};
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
        Ok(Self::serve_with_limits(Loopback::bind().await?, name, version, limits))
    }

    /// Like [`bind`](Self::bind), but serves the connections of `listener`, and opens no socket.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn serve(listener: impl Listener, name: &str, version: &str) -> Self {
        Self::serve_with_limits(listener, name, version, Limits::default())
    }

    /// Like [`serve`](Self::serve), with other limits.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn serve_with_limits(
        listener: impl Listener,
        name: &str,
        version: &str,
        limits: Limits,
    ) -> Self {
        let identity = Implementation::new(name, version);
        let server = Arc::new(Server::new(listener.address(), identity, limits));
        let task = tokio::spawn(connections::accept_all(listener, Arc::clone(&server)));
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
