//! One endpoint's tools, sessions and parked calls. Nothing here waits or does I/O.
//!
//! Events are queued under the same lock that settles a call, so a call is either answered or
//! abandoned, never both, and the owner sees events in the order in which they happened.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rmcp::model::RequestId;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use crate::guard::random_hex;
use crate::refusal::Refusal;
use crate::{Abandoned, Call, CallId, Content, Event, Limits, Tool, ToolResult};

/// The part of an endpoint that its owner and its connections share.
pub(crate) struct Shared {
    pub(crate) authorization: String,
    state: Mutex<State>,
}

impl Shared {
    pub(crate) fn new(limits: Limits) -> (Arc<Self>, mpsc::Receiver<Event>) {
        // Room for every session's `Connected`, and every call's `Call` and `Abandoned`.
        let room = limits.max_pending_calls.saturating_mul(2).saturating_add(limits.max_sessions);
        let (events, receiver) = mpsc::channel(room.clamp(1, Semaphore::MAX_PERMITS));
        let state = Mutex::new(State {
            limits,
            closed: false,
            events,
            tools: Vec::new(),
            sessions: HashMap::new(),
            parked: BTreeMap::new(),
            up_to_date: watch::Sender::new(true),
        });
        let authorization = format!("Bearer {}", random_hex::<32>());
        (Arc::new(Self { authorization, state }), receiver)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct State {
    limits: Limits,
    closed: bool,
    events: mpsc::Sender<Event>,
    tools: Vec<Tool>,
    sessions: HashMap<String, Session>,
    parked: BTreeMap<CallId, Parked>,
    /// Whether every connected client holds the current tool list.
    up_to_date: watch::Sender<bool>,
}

#[derive(Default)]
struct Session {
    list: List,
    /// Wakes the client's notification stream; `None` until it first opens one.
    stream: Option<mpsc::Sender<()>>,
}

/// The tool list that a client holds.
#[derive(Clone, Copy, Default, PartialEq)]
enum List {
    #[default]
    None,
    Current,
    Stale,
}

struct Parked {
    session: String,
    request: RequestId,
    answer: oneshot::Sender<ToolResult>,
    /// Reserved on arrival, so that a full queue can never lose the news.
    abandoned: mpsc::OwnedPermit<Event>,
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
            self.sessions.retain(|id, session| session.is_connected() || is_calling(id));
        }
        if self.sessions.len() >= self.limits.max_sessions {
            return Err(Refusal::TooManySessions(self.limits.max_sessions));
        }
        self.reserve_event()?.send(Event::Connected);
        let id = random_hex::<16>();
        self.sessions.insert(id.clone(), Session::default());
        Ok(id)
    }

    pub(crate) fn check_session(&mut self, id: &str) -> Result<(), Refusal> {
        self.session(id).map(drop)
    }

    pub(crate) fn end_session(&mut self, id: &str) -> Result<(), Refusal> {
        self.sessions.remove(id).ok_or(Refusal::UnknownSession)?;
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

    /// If the list changed, returns a watch on whether every connected client has caught up.
    pub(crate) fn set_tools(&mut self, tools: Vec<Tool>) -> Option<watch::Receiver<bool>> {
        if tools == self.tools {
            return None;
        }
        self.tools = tools;
        for session in self.sessions.values_mut().filter(|session| session.list != List::None) {
            session.list = List::Stale;
            session.notify_if_stale();
        }
        self.review_lists();
        Some(self.up_to_date.subscribe())
    }

    pub(crate) fn review_lists(&self) {
        let behind = |session: &Session| session.list == List::Stale && session.is_connected();
        self.up_to_date.send_replace(!self.sessions.values().any(behind));
    }

    /// Queues a call for the owner. The [`Call`] is made only once nothing can fail, because
    /// dropping one takes the lock that the caller holds.
    pub(crate) fn park(
        &mut self,
        session: &str,
        request: RequestId,
        make_call: impl FnOnce(CallId) -> Call,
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
        arrived.send(Event::Call(make_call(id)));
        Ok(Parking { id, answer })
    }

    pub(crate) fn answer(&mut self, id: CallId, result: ToolResult) -> Result<(), Abandoned> {
        self.parked.remove(&id).ok_or(Abandoned)?.answer.send(result).map_err(|_| Abandoned)
    }

    pub(crate) fn abandon(&mut self, id: CallId) {
        if let Some(call) = self.parked.remove(&id) {
            call.abandoned.send(Event::Abandoned(id));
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
            call.abandoned.send(Event::Abandoned(id));
        }
    }

    fn session(&mut self, id: &str) -> Result<&mut Session, Refusal> {
        self.sessions.get_mut(id).ok_or(Refusal::UnknownSession)
    }

    fn reserve_event(&self) -> Result<mpsc::OwnedPermit<Event>, Refusal> {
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
