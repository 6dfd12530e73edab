use std::collections::HashSet;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::call::Call;
use crate::call_id::CallId;
use crate::guard::PATH_PREFIX;
use crate::random::random_hex;
use crate::server::Server;
use crate::state::{ClientEvent, Shared};
use crate::tool::Tool;

/// One MCP server on a [`Bridge`](crate::Bridge), with its own URL, bearer token, tools and
/// sessions.
///
/// Dropping it expires the token, fails its pending calls and ends its sessions.
pub struct Endpoint {
    server: Arc<Server>,
    _accepting: Arc<AbortOnDropHandle<()>>,
    url: String,
    shared: Arc<Shared>,
    events: mpsc::Receiver<ClientEvent>,
}

impl Endpoint {
    pub(crate) fn open(server: Arc<Server>, accepting: Arc<AbortOnDropHandle<()>>) -> Self {
        let path = format!("{PATH_PREFIX}{}", random_hex::<8>());
        let url = format!("http://{}{path}", server.address);
        let (shared, events) = Shared::new(path, server.limits);
        server.endpoints().push(Arc::clone(&shared));
        Self { server, _accepting: accepting, url, shared, events }
    }

    /// Where clients connect. It holds no secret.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The whole value of the `Authorization` header that clients must send. It is a secret.
    pub fn authorization(&self) -> &str {
        &self.shared.authorization
    }

    /// Replaces the tool list, and tells clients that hold another one to list again.
    ///
    /// The change takes effect whether or not the returned future is awaited.
    ///
    /// # Errors
    /// There are too many tools, or two share a name. The old list then stays.
    pub fn set_tools(&self, tools: Vec<Tool>) -> Result<Relisted, Error> {
        let limit = self.server.limits.max_tools;
        if tools.len() > limit {
            return Err(Error::TooManyTools { count: tools.len(), limit });
        }
        let mut names = HashSet::new();
        if let Some(Tool(twin)) = tools.iter().find(|Tool(tool)| !names.insert(&tool.name)) {
            return Err(Error::DuplicateTool { name: twin.name.to_string() });
        }
        let up_to_date = self.shared.lock().set_tools(tools);
        Ok(Relisted(Box::pin(async move {
            if let Some(up_to_date) = up_to_date {
                // An error means that the endpoint is gone, and its clients with it.
                let _ = up_to_date.await;
            }
        })))
    }

    /// Waits for the next event, in order of arrival. It is cancel-safe.
    ///
    /// The queue is bounded: while events pile up unread, clients are refused.
    pub async fn next_event(&mut self) -> Event {
        let mut accept_errors = self.server.accept_errors.subscribe();
        let accept_error = async {
            loop {
                // Those that were missed say no more than the next.
                if let Ok(error) = accept_errors.recv().await {
                    break error;
                }
            }
        };
        let event = tokio::select! {
            // Clients can't starve the error: while it lasts, no new ones come.
            biased;
            event = self.events.recv() => event.expect("the endpoint's own state holds a sender"),
            reason = accept_error => return Event::CannotAccept { reason },
        };
        match event {
            ClientEvent::Connected => Event::Connected,
            ClientEvent::Called { id, name, arguments } => {
                Event::Call(Call { id, name, arguments, endpoint: Arc::downgrade(&self.shared) })
            }
            ClientEvent::Abandoned(id) => Event::Abandoned(id),
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.server.endpoints().retain(|other| !Arc::ptr_eq(other, &self.shared));
        self.shared.lock().close();
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("url", &self.url).finish_non_exhaustive()
    }
}

/// Something that a client of an [`Endpoint`] did, or that keeps clients from it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// A client's `initialize` succeeded. A client that restarts causes another.
    Connected,
    /// A client called a tool, and waits for the answer.
    Call(Call),
    /// A client gave up an unanswered call: it cancelled it, closed its connection or ended its
    /// session. This comes at most once, after the call's own event.
    Abandoned(CallId),
    /// The bridge can take no new connection, as when the process has no file descriptor left, so
    /// clients' new requests hang. Parked calls can still be answered.
    ///
    /// The bridge tries again every 100 ms, and each try that fails is told to the owners who are
    /// waiting for an event just then.
    #[non_exhaustive]
    CannotAccept {
        /// The system's words for it.
        reason: String,
    },
}

/// Resolves once no connected client holds an outdated tool list.
///
/// It is ready at once if the list did not change or nobody has listed. A client counts as
/// connected unless it has ended its session, or has opened its notification stream and closed it.
/// Nothing forces a client to list again, so await this with a timeout.
pub struct Relisted(Pin<Box<dyn Future<Output = ()> + Send + Sync>>);

impl Future for Relisted {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Debug for Relisted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relisted").finish_non_exhaustive()
    }
}

/// Why a tool list can't be published.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The list is longer than [`Limits::max_tools`](crate::Limits::max_tools).
    #[error("{count} tools are more than the limit of {limit} (max_tools); publish fewer")]
    #[non_exhaustive]
    TooManyTools {
        /// The length of the list.
        count: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// Two tools share a name.
    #[error("two tools are named {name:?}; rename one")]
    #[non_exhaustive]
    DuplicateTool {
        /// The shared name.
        name: String,
    },
}
