use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use rmcp::model::Implementation;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::state::Shared;
use crate::{Endpoint, Limits, listener};

/// One loopback listener, shared by any number of [`Endpoint`]s.
///
/// Clones share the listener. It stops when the last clone and the last endpoint are dropped.
#[derive(Clone)]
pub struct Bridge {
    pub(crate) server: Arc<Server>,
    _listener: Arc<AbortOnDropHandle<()>>,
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
        let server = Arc::new(Server {
            address: socket.local_addr()?,
            identity: Implementation::new(name, version),
            limits,
            endpoints: Mutex::default(),
        });
        let task = tokio::spawn(listener::run(socket, Arc::clone(&server)));
        Ok(Self { server, _listener: Arc::new(AbortOnDropHandle::new(task)) })
    }

    /// Opens an endpoint with a fresh bearer token and no tools.
    ///
    /// # Panics
    /// If the system has no source of randomness.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint::open(self.clone())
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bridge").field("address", &self.server.address).finish_non_exhaustive()
    }
}

/// What every connection needs to know.
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) identity: Implementation,
    pub(crate) limits: Limits,
    endpoints: Mutex<HashMap<String, Arc<Shared>>>,
}

impl Server {
    /// The open endpoints, by URL path.
    pub(crate) fn endpoints(&self) -> MutexGuard<'_, HashMap<String, Arc<Shared>>> {
        self.endpoints.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
