use duplex_rpc::Request;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    Error,
    schema::{
        RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
        SelectedPermissionOutcome, SessionUpdate,
    },
};

/// Something that happened in a session.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// Progress: text, a tool call, usage. Updates may also come between turns.
    Update(Update),
    /// The agent waits for permission to run a tool.
    Permission(PermissionRequest),
    /// The agent waits for a form to be filled in. Only a client that announces the capability
    /// is sent one.
    Elicitation(Elicitation),
    /// The prompt was answered, or failed. This comes once per prompt, after the turn's updates.
    TurnEnded(Result<TurnEnd, Error>),
    /// No more events will come. Every later read gives this again.
    Closed,
}

/// A `session/update` notification.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Update {
    /// The notification's `update` object.
    pub raw: Value,
}

impl Update {
    /// The update as the schema knows it; `None` if it is of an unknown kind or shape.
    pub fn typed(&self) -> Option<SessionUpdate> {
        SessionUpdate::deserialize(&self.raw).ok()
    }
}

/// The reply to a prompt.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TurnEnd {
    /// Such as `end_turn` or `cancelled`. Reasons that the schema doesn't know pass through.
    pub stop_reason: String,
    /// The whole reply.
    pub raw: Value,
}

impl TurnEnd {
    pub(crate) fn parse(raw: Value) -> Result<Self, Error> {
        match raw["stopReason"].as_str() {
            Some(reason) => Ok(Self { stop_reason: reason.to_owned(), raw }),
            None => Err(Error::Protocol("the reply to session/prompt has no stopReason".into())),
        }
    }
}

/// A `session/request_permission` request. Dropping it answers `cancelled`.
#[derive(Debug)]
pub struct PermissionRequest {
    raw: Value,
    /// `None` once answered.
    request: Option<Box<Request>>,
}

impl PermissionRequest {
    pub(crate) fn new(raw: Value, request: Request) -> Self {
        Self { raw, request: Some(Box::new(request)) }
    }

    /// The request's params.
    pub fn raw(&self) -> &Value {
        &self.raw
    }

    /// The params as the schema knows them; `None` if they are of an unknown shape.
    pub fn typed(&self) -> Option<RequestPermissionRequest> {
        RequestPermissionRequest::deserialize(&self.raw).ok()
    }

    /// Answers with one of the options that the agent offered.
    pub fn select(mut self, option_id: &str) {
        let selected = SelectedPermissionOutcome::new(option_id.to_owned());
        self.answer(RequestPermissionOutcome::Selected(selected));
    }

    /// Answers `cancelled`.
    pub fn cancel(mut self) {
        self.answer(RequestPermissionOutcome::Cancelled);
    }

    fn answer(&mut self, outcome: RequestPermissionOutcome) {
        if let Some(request) = self.request.take() {
            request.respond_now(Ok(RequestPermissionResponse::new(outcome)));
        }
    }
}

impl Drop for PermissionRequest {
    fn drop(&mut self) {
        self.answer(RequestPermissionOutcome::Cancelled);
    }
}

/// An `elicitation/create` request. Dropping it answers `cancel`.
#[derive(Debug)]
pub struct Elicitation {
    raw: Value,
    /// `None` once answered.
    request: Option<Box<Request>>,
}

impl Elicitation {
    pub(crate) fn new(raw: Value, request: Request) -> Self {
        Self { raw, request: Some(Box::new(request)) }
    }

    /// The request's params.
    pub fn raw(&self) -> &Value {
        &self.raw
    }

    /// Answers with the values of the form's fields.
    pub fn accept(mut self, content: Map<String, Value>) {
        self.answer(json!({"action": "accept", "content": content}));
    }

    fn answer(&mut self, response: Value) {
        if let Some(request) = self.request.take() {
            request.respond_now(Ok(response));
        }
    }
}

impl Drop for Elicitation {
    fn drop(&mut self) {
        self.answer(json!({"action": "cancel"}));
    }
}
