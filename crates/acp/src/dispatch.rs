//! The task that sends each of the agent's messages where it belongs.

use duplex_rpc::{Incoming, Message, Notification, Peer, Request};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Elicitation, ErrorObject, Event, PermissionRequest, Stream, Update, mailbox::Mailboxes,
    output::OutputSink, session::send_cancel,
};

/// What a parsed update costs beyond its text.
const UPDATE_OVERHEAD_BYTES: usize = 1024;
/// Charged high, so that one unread session can't use up the connection's requests in flight.
const PERMISSION_OVERHEAD_BYTES: usize = 1 << 20;

pub(crate) struct Dispatcher {
    pub(crate) peer: Peer,
    pub(crate) mailboxes: Mailboxes,
    pub(crate) output: Option<OutputSink>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpdateParams {
    session_id: String,
    update: Value,
}

impl Dispatcher {
    pub(crate) async fn run(self, mut incoming: Incoming) {
        while let Some(message) = incoming.next().await {
            match message {
                Message::Request(request) => self.request(request),
                Message::Notification(notification) => {
                    if let Err(error) = self.notification(&notification) {
                        self.report_skipped(&error.message).await;
                    }
                }
                Message::Text(text) => self.print(&text).await,
                Message::Skipped(reason) => self.report_skipped(&reason).await,
                _ => {}
            }
        }
        self.mailboxes.close_all();
    }

    fn request(&self, request: Request) {
        let params = match request.method() {
            "session/request_permission" | "elicitation/create" => request.params::<Value>(),
            method => Err(ErrorObject::method_not_found(method)),
        };
        match params {
            Ok(params) => {
                let id = params["sessionId"].as_str().unwrap_or_default().to_owned();
                let bytes = request.raw_params().len() + PERMISSION_OVERHEAD_BYTES;
                let event = match request.method() {
                    "elicitation/create" => Event::Elicitation(Elicitation::new(params, request)),
                    _ => Event::Permission(PermissionRequest::new(params, request)),
                };
                self.deliver(id, event, bytes);
            }
            Err(error) => request.respond_now(Err::<(), _>(error)),
        }
    }

    fn notification(&self, notification: &Notification) -> Result<(), ErrorObject> {
        if notification.method() == "session/update" {
            let UpdateParams { session_id, update } = notification.params()?;
            let bytes = notification.raw_params().len() + UPDATE_OVERHEAD_BYTES;
            self.deliver(session_id, Event::Update(Update { raw: update }), bytes);
        }
        Ok(())
    }

    fn deliver(&self, session_id: String, event: Event, bytes: usize) {
        if self.mailboxes.deliver(&session_id, event, bytes).is_err() {
            let peer = self.peer.clone();
            tokio::spawn(async move { send_cancel(&peer, &session_id).await });
        }
    }

    async fn report_skipped(&self, reason: &str) {
        self.print(&format!("[skipped a message: {reason}]")).await;
    }

    async fn print(&self, text: &str) {
        if let Some(output) = &self.output {
            output.push(Stream::Stdout, text).await;
        }
    }
}
