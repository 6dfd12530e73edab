use std::sync::Arc;

use duplex_rpc::{Options, Peer};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::oneshot,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Error, Event, ProtocolVersion, Session, TurnEnd, Update,
    dispatch::Dispatcher,
    mailbox::Mailboxes,
    output::OutputSink,
    schema::{
        AuthenticateRequest, InitializeRequest, InitializeResponse, ListSessionsRequest,
        ListSessionsResponse, LoadSessionRequest, LogoutRequest, NewSessionRequest,
        NewSessionResponse, ResumeSessionRequest, ResumeSessionResponse,
    },
};

/// A connection to an agent. Clones share it, and it stays open while a clone or a session lives.
///
/// A message may be up to 64 MiB. Requests other than permissions and elicitations get "method
/// not found". For a session that isn't open, updates are dropped and requests are cancelled.
#[derive(Debug, Clone)]
pub struct Client(Arc<Connection>);

#[derive(Debug)]
struct Connection {
    _dispatcher: AbortOnDropHandle<()>,
    peer: Peer,
    mailboxes: Mailboxes,
}

/// An agent's reply, both as the schema knows it and as it was sent.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply<T> {
    /// The fields that the schema knows.
    pub typed: T,
    /// Every field.
    pub raw: Value,
}

impl Client {
    /// Speaks to an agent over any transport. Lines that aren't JSON-RPC are ignored.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn connect(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
    ) -> Self {
        Self::start(reader, writer, None)
    }

    /// Opens the protocol. Fails unless the agent answers with version 1.
    pub async fn initialize(
        &self,
        request: InitializeRequest,
    ) -> Result<Reply<InitializeResponse>, Error> {
        let reply: Reply<InitializeResponse> = self.call("initialize", &request).await?;
        match reply.typed.protocol_version {
            ProtocolVersion::V1 => Ok(reply),
            other => Err(Error::UnsupportedVersion(other.as_u16())),
        }
    }

    /// Signs in, by one of the methods that [`initialize`](Self::initialize) listed.
    pub async fn authenticate(&self, request: AuthenticateRequest) -> Result<(), Error> {
        self.call::<Value>("authenticate", &request).await.map(drop)
    }

    /// Signs out.
    pub async fn logout(&self) -> Result<(), Error> {
        self.call::<Value>("logout", &LogoutRequest::new()).await.map(drop)
    }

    /// Starts a session, which gets every update that follows the reply.
    pub async fn new_session(
        &self,
        request: NewSessionRequest,
    ) -> Result<(Session, Reply<NewSessionResponse>), Error> {
        const METHOD: &str = "session/new";
        let (sender, opened) = oneshot::channel();
        let mailboxes = self.0.mailboxes.clone();
        // Only the reply tells the id, so the mailbox must open before the next message is routed.
        let open = move |result| {
            let opened = Reply::<NewSessionResponse>::parse(METHOD, result)
                .and_then(|reply| Ok((mailboxes.open(reply.typed.session_id.to_string())?, reply)));
            let _ = sender.send(opened);
        };
        self.peer().request_in_order(METHOD, &request, open).await.map_err(Error::from_rpc)?;
        let (mailbox, reply) = opened.await.unwrap_or(Err(Error::Closed))?;
        Ok((Session::new(self.clone(), mailbox), reply))
    }

    /// Reopens an earlier session without replaying it. Updates that precede the reply are kept.
    pub async fn resume_session(
        &self,
        request: ResumeSessionRequest,
    ) -> Result<(Session, Reply<ResumeSessionResponse>), Error> {
        let mailbox = self.0.mailboxes.open(request.session_id.to_string())?;
        let reply = self.call("session/resume", &request).await?;
        Ok((Session::new(self.clone(), mailbox), reply))
    }

    /// Reopens an earlier session, and returns the updates by which the agent replays it.
    pub async fn load_session(
        &self,
        request: LoadSessionRequest,
    ) -> Result<(Session, Vec<Update>), Error> {
        let mut mailbox = self.0.mailboxes.open(request.session_id.to_string())?;
        // The reply goes through the mailbox, so that it can't overtake the last updates.
        let post = mailbox.return_address()?;
        let end = move |result: Result<Value, _>| {
            let end = result.map(|raw| TurnEnd { stop_reason: String::new(), raw });
            post(Event::TurnEnded(end.map_err(Error::from_rpc)));
        };
        self.peer()
            .request_in_order("session/load", &request, end)
            .await
            .map_err(Error::from_rpc)?;
        let mut updates = Vec::new();
        loop {
            match mailbox.next().await? {
                Event::Update(update) => updates.push(update),
                Event::TurnEnded(end) => {
                    return end.map(|_| (Session::new(self.clone(), mailbox), updates));
                }
                _ => {}
            }
        }
    }

    /// One page of the sessions that the agent has stored.
    pub async fn list_sessions(
        &self,
        request: ListSessionsRequest,
    ) -> Result<Reply<ListSessionsResponse>, Error> {
        self.call("session/list", &request).await
    }

    pub(crate) fn start(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
        output: Option<OutputSink>,
    ) -> Self {
        let (peer, incoming) = duplex_rpc::connect(reader, writer, Options::default());
        let mailboxes = Mailboxes::default();
        let dispatcher = Dispatcher { peer: peer.clone(), mailboxes: mailboxes.clone(), output };
        let dispatcher = AbortOnDropHandle::new(tokio::spawn(dispatcher.run(incoming)));
        Self(Arc::new(Connection { _dispatcher: dispatcher, peer, mailboxes }))
    }

    pub(crate) fn peer(&self) -> &Peer {
        &self.0.peer
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<Reply<T>, Error> {
        Reply::parse(method, self.peer().request(method, params).await)
    }
}

impl<T: DeserializeOwned> Reply<T> {
    fn parse(method: &str, result: Result<Value, duplex_rpc::Error>) -> Result<Self, Error> {
        let raw = result.map_err(Error::from_rpc)?;
        // Some agents answer `null` where every field is optional.
        let empty = Value::Object(Default::default());
        match T::deserialize(if raw.is_null() { &empty } else { &raw }) {
            Ok(typed) => Ok(Self { typed, raw }),
            Err(error) => {
                Err(Error::Protocol(format!("the reply to {method} is invalid: {error}")))
            }
        }
    }
}
