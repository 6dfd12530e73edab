use duplex_rpc::Peer;

use crate::{
    Client, Error, Event, Reply, TurnEnd,
    mailbox::Mailbox,
    schema::{
        CancelNotification, CloseSessionRequest, ContentBlock, PromptRequest, SessionConfigValueId,
        SessionId, SetSessionConfigOptionRequest, SetSessionConfigOptionResponse,
    },
};

/// One conversation with the agent.
///
/// Unread events stall nothing else, and may add up to 64 MiB: an update counts as its size plus
/// 1 KiB, a permission request as its size plus 1 MiB. Past that the session is cancelled and cut
/// off. The events that fit are still delivered, then a running turn ends with
/// [`Error::Overflow`], then comes [`Event::Closed`].
///
/// Dropping a session tells the agent nothing: [`cancel`](Self::cancel) a running turn first.
#[derive(Debug)]
pub struct Session {
    handle: SessionHandle,
    mailbox: Mailbox,
    /// How many [`Event::TurnEnded`] are owed.
    open_turns: u32,
}

impl Session {
    pub(crate) fn new(client: Client, mailbox: Mailbox) -> Self {
        let id = SessionId::new(mailbox.id());
        Self { handle: SessionHandle { client, id }, mailbox, open_turns: 0 }
    }

    /// The id that the agent gave this session.
    pub fn id(&self) -> &str {
        self.mailbox.id()
    }

    /// A handle for calls that are made while this session's events are being read.
    pub fn handle(&self) -> SessionHandle {
        self.handle.clone()
    }

    /// Starts a turn, and returns once the prompt is queued. If the future is dropped, or fails,
    /// nothing was sent.
    ///
    /// The turn lasts until its [`Event::TurnEnded`] is read; until then this is [`Error::Busy`].
    pub async fn prompt(&mut self, prompt: Vec<ContentBlock>) -> Result<(), Error> {
        if self.open_turns > 0 {
            return Err(Error::Busy);
        }
        self.interject(prompt).await
    }

    /// Like [`prompt`](Self::prompt), but also while a turn is open. ACP leaves that undefined, so
    /// use it only with an agent that is known to take it. Each prompt has its own
    /// [`Event::TurnEnded`].
    pub async fn interject(&mut self, prompt: Vec<ContentBlock>) -> Result<(), Error> {
        let post = self.mailbox.return_address()?;
        let end_turn = move |result: Result<_, _>| {
            post(Event::TurnEnded(result.map_err(Error::from_rpc).and_then(TurnEnd::parse)));
        };
        let request = PromptRequest::new(self.handle.id.clone(), prompt);
        let peer = self.handle.client.peer();
        peer.request_in_order("session/prompt", &request, end_turn)
            .await
            .map_err(Error::from_rpc)?;
        self.open_turns += 1;
        Ok(())
    }

    /// Asks the agent to stop the turn. Keep reading events until the turn ends, and drop or
    /// cancel its permission requests, as ACP requires.
    pub async fn cancel(&self) {
        send_cancel(self.handle.client.peer(), self.id()).await;
    }

    /// The next event, in the order in which the agent sent them. Cancel-safe.
    ///
    /// If the connection ends during a turn, the turn ends with [`Error::Closed`] first.
    pub async fn next_event(&mut self) -> Event {
        let event = match self.mailbox.next().await {
            Ok(event) => event,
            Err(reason) if self.open_turns > 0 => Event::TurnEnded(Err(reason)),
            Err(_) => Event::Closed,
        };
        if matches!(event, Event::TurnEnded(_)) {
            self.open_turns -= 1;
        }
        event
    }
}

/// Configures a [`Session`] from any task.
#[derive(Debug, Clone)]
pub struct SessionHandle {
    client: Client,
    id: SessionId,
}

impl SessionHandle {
    /// Selects a value for one of the session's options, such as its model.
    pub async fn set_config_option(
        &self,
        id: &str,
        value: &str,
    ) -> Result<Reply<SetSessionConfigOptionResponse>, Error> {
        let value = SessionConfigValueId::new(value);
        let request = SetSessionConfigOptionRequest::new(self.id.clone(), id.to_owned(), value);
        self.client.call("session/set_config_option", &request).await
    }

    /// Has the agent stop the session's work and free its memory. It can be resumed later.
    pub async fn close(&self) -> Result<(), Error> {
        let request = CloseSessionRequest::new(self.id.clone());
        self.client.call::<serde_json::Value>("session/close", &request).await.map(drop)
    }
}

pub(crate) async fn send_cancel(peer: &Peer, session_id: &str) {
    // On a closed connection there is nothing left to cancel.
    let _ = peer.notify("session/cancel", &CancelNotification::new(session_id.to_owned())).await;
}
