use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rmcp::model::Implementation;
use tokio::sync::broadcast;

use crate::limits::Limits;
use crate::state::Shared;

/// What every connection needs to know.
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) identity: Implementation,
    pub(crate) limits: Limits,
    pub(crate) accept_errors: broadcast::Sender<String>,
    endpoints: Mutex<Vec<Arc<Shared>>>,
}

impl Server {
    pub(crate) fn new(address: SocketAddr, name: &str, version: &str, limits: Limits) -> Arc<Self> {
        let (identity, accept_errors) =
            (Implementation::new(name, version), broadcast::Sender::new(1));
        Arc::new(Self { address, identity, limits, accept_errors, endpoints: Mutex::default() })
    }

    /// The open endpoints, oldest first.
    pub(crate) fn endpoints(&self) -> MutexGuard<'_, Vec<Arc<Shared>>> {
        self.endpoints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn endpoint_at(&self, path: &str) -> Option<Arc<Shared>> {
        self.endpoints().iter().find(|endpoint| endpoint.path == path).cloned()
    }
}
