//! One endpoint's tools, sessions and parked calls. Nothing here does I/O.
//!
//! Events are queued under the same lock that settles a call, so a call is either answered or
//! abandoned, never both, and the owner sees events in the order in which they happened.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rmcp::model::RequestId;
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::call_id::CallId;
use crate::limits::Limits;
use crate::random::random_hex;
use crate::refusal::Refusal;
use crate::tool::{Content, Tool, ToolResult};

/// What is queued for an endpoint's owner.
pub(crate) enum ClientEvent {
    Connected,
    Called { id: CallId, name: String, arguments: Map<String, Value> },
    Abandoned(CallId),
}

/// The part of an endpoint that its owner and its connections share.
pub(crate) struct Shared {
    pub(crate) path: String,
    pub(crate) authorization: String,
    state: Mutex<State>,
}

impl Shared {
    pub(crate) fn new(path: String, limits: Limits) -> (Arc<Self>, mpsc::Receiver<ClientEvent>) {
        // Room for every session's `Connected`, and every call's `Call` and `Abandoned`.
        let room = limits.max_pending_calls.saturating_mul(2).saturating_add(limits.max_sessions);
        let (events, receiver) = mpsc::channel(room.clamp(1, Semaphore::MAX_PERMITS));
        let state = Mutex::new(State {
            limits,
            closed: false,
            events,
            tools: Vec::new(),
            sessions: Vec::new(),
            parked: BTreeMap::new(),
            awaiting_lists: Vec::new(),
        });
        let authorization = format!("Bearer {}", random_hex::<32>());
        (Arc::new(Self { path, authorization, state }), receiver)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct State {
    limits: Limits,
    closed: bool,
    events: mpsc::Sender<ClientEvent>,
    tools: Vec<Tool>,
    /// Oldest first.
    sessions: Vec<Session>,
    parked: BTreeMap<CallId, Parked>,
    /// Told once every connected client holds the current tool list. A `watch` would wake them in
    /// a random order.
    awaiting_lists: Vec<oneshot::Sender<()>>,
}

struct Session {
    id: String,
    list: List,
    /// Wakes the client's notification stream; `None` until it first opens one.
    stream: Option<mpsc::Sender<()>>,
}

/// The tool list that a client holds.
#[derive(Clone, Copy, PartialEq)]
enum List {
    None,
    Current,
    Stale,
}

struct Parked {
    session: String,
    request: RequestId,
    answer: oneshot::Sender<ToolResult>,
    /// Reserved on arrival, so that a full queue can never lose the news.
    abandoned: mpsc::OwnedPermit<ClientEvent>,
}

/// The connection's end of a parked call.
pub(crate) struct Parking {
    pub(crate) id: CallId,
    /// Closes with no value if the call is abandoned.
    pub(crate) answer: oneshot::Receiver<ToolResult>,
}

impl State {
    pub(crate) fn open_session(&mut self) -> Result<String, Refusal> {
        if self.closed {
            return Err(Refusal::Unauthorized);
        }
        if self.sessions.len() >= self.limits.max_sessions {
            let is_calling = |id: &String| self.parked.values().any(|call| call.session == *id);
            self.sessions.retain(|session| session.is_connected() || is_calling(&session.id));
        }
        if self.sessions.len() >= self.limits.max_sessions {
            return Err(Refusal::TooManySessions(self.limits.max_sessions));
        }
        self.reserve_event()?.send(ClientEvent::Connected);
        let id = random_hex::<16>();
        self.sessions.push(Session { id: id.clone(), list: List::None, stream: None });
        Ok(id)
    }

    pub(crate) fn check_session(&mut self, id: &str) -> Result<(), Refusal> {
        self.session(id).map(drop)
    }

    pub(crate) fn end_session(&mut self, id: &str) -> Result<(), Refusal> {
        self.check_session(id)?;
        self.sessions.retain(|session| session.id != id);
        self.abandon_where(|call| call.session == id);
        self.review_lists();
        Ok(())
    }

    /// Opens a session's notification stream, ending any earlier one. Each item means "list again".
    pub(crate) fn open_stream(&mut self, id: &str) -> Result<mpsc::Receiver<()>, Refusal> {
        let (sender, receiver) = mpsc::channel(1);
        let session = self.session(id)?;
        session.stream = Some(sender);
        session.notify_if_stale();
        self.review_lists();
        Ok(receiver)
    }

    pub(crate) fn list_tools(&mut self, session: &str) -> Result<Vec<Tool>, Refusal> {
        self.session(session)?.list = List::Current;
        self.review_lists();
        Ok(self.tools.clone())
    }

    /// If the list changed, returns what resolves once every connected client has caught up.
    pub(crate) fn set_tools(&mut self, tools: Vec<Tool>) -> Option<oneshot::Receiver<()>> {
        if tools == self.tools {
            return None;
        }
        self.tools = tools;
        for session in self.sessions.iter_mut().filter(|session| session.list != List::None) {
            session.list = List::Stale;
            session.notify_if_stale();
        }
        let (sender, up_to_date) = oneshot::channel();
        self.awaiting_lists.retain(|waiter| !waiter.is_closed());
        self.awaiting_lists.push(sender);
        self.review_lists();
        Some(up_to_date)
    }

    pub(crate) fn review_lists(&mut self) {
        let behind = |session: &Session| session.list == List::Stale && session.is_connected();
        if !self.sessions.iter().any(behind) {
            self.awaiting_lists.drain(..).for_each(|waiter| _ = waiter.send(()));
        }
    }

    /// Queues a call for the owner.
    pub(crate) fn park(
        &mut self,
        session: &str,
        request: RequestId,
        name: String,
        arguments: Map<String, Value>,
    ) -> Result<Parking, Refusal> {
        self.check_session(session)?;
        if self.parked.len() >= self.limits.max_pending_calls {
            return Err(Refusal::TooManyCalls(self.limits.max_pending_calls));
        }
        let (arrived, abandoned) = (self.reserve_event()?, self.reserve_event()?);
        let (sender, answer) = oneshot::channel();
        let id = CallId::next();
        let session = session.to_owned();
        self.parked.insert(id, Parked { session, request, answer: sender, abandoned });
        arrived.send(ClientEvent::Called { id, name, arguments });
        Ok(Parking { id, answer })
    }

    /// Whether a client still waited for it.
    pub(crate) fn answer(&mut self, id: CallId, result: ToolResult) -> bool {
        self.parked.remove(&id).is_some_and(|call| call.answer.send(result).is_ok())
    }

    pub(crate) fn abandon(&mut self, id: CallId) {
        if let Some(call) = self.parked.remove(&id) {
            call.abandoned.send(ClientEvent::Abandoned(id));
        }
    }

    /// An unknown id is no error: clients also cancel calls that they had queued and never sent.
    pub(crate) fn cancel(&mut self, session: &str, request: &RequestId) {
        self.abandon_where(|call| call.session == session && call.request == *request);
    }

    pub(crate) fn close(&mut self) {
        self.closed = true;
        self.sessions.clear();
        self.review_lists();
        while let Some((_, call)) = self.parked.pop_first() {
            let notice = Content::text("The server closed before it answered this call.");
            let _ = call.answer.send(ToolResult::error(vec![notice]));
        }
    }

    fn abandon_where(&mut self, matches: impl Fn(&Parked) -> bool) {
        for (id, call) in self.parked.extract_if(.., |_, call| matches(call)) {
            call.abandoned.send(ClientEvent::Abandoned(id));
        }
    }

    fn session(&mut self, id: &str) -> Result<&mut Session, Refusal> {
        self.sessions.iter_mut().find(|session| session.id == id).ok_or(Refusal::UnknownSession)
    }

    fn reserve_event(&self) -> Result<mpsc::OwnedPermit<ClientEvent>, Refusal> {
        let room = self.events.max_capacity();
        self.events.clone().try_reserve_owned().map_err(|_| Refusal::TooManyEvents(room))
    }
}

impl Session {
    /// Clients seldom end their sessions, so a closed stream is the only sign that one has died.
    fn is_connected(&self) -> bool {
        self.stream.as_ref().is_none_or(|stream| !stream.is_closed())
    }

    fn notify_if_stale(&self) {
        if let (List::Stale, Some(stream)) = (self.list, &self.stream) {
            // A full channel already holds the news, and a closed one gets it when it reopens.
            let _ = stream.try_send(());
        }
    }
}
