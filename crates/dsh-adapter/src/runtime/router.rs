//! The task that gives each conversation a task of its own, and forgets those that are spent.

use std::collections::HashMap;

use tokio::sync::mpsc;
use tracing::Instrument;

pub(crate) use super::driver::Services;
use super::driver::{Command, Driver};
use crate::conversation::GenerationId;
use crate::host::chunk::Chunk;
use crate::host::request::{Request, Role};
use crate::log;

const CHUNKS_IN_FLIGHT: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Router(mpsc::UnboundedSender<Message>);

#[derive(Debug)]
enum Message {
    Generate(GenerationId, Box<Request>, mpsc::Sender<Chunk>),
    Abort(GenerationId),
    Close(String),
    Spent(Key, u64),
    Stop,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Conversation(String),
    SideCall(GenerationId),
}

struct Route {
    commands: mpsc::UnboundedSender<Command>,
    sent: u64,
}

impl Router {
    pub(crate) fn start(services: Services) -> Self {
        let (sender, messages) = mpsc::unbounded_channel();
        tokio::spawn(run(services, sender.downgrade(), messages));
        Self(sender)
    }

    /// The chunks end without a finish only if the router has stopped.
    pub(crate) fn generate(&self, id: GenerationId, request: Request) -> mpsc::Receiver<Chunk> {
        let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let _ = self.0.send(Message::Generate(id, Box::new(request), sender));
        chunks
    }

    pub(crate) fn abort(&self, id: GenerationId) {
        let _ = self.0.send(Message::Abort(id));
    }

    pub(crate) fn close(&self, conversation: String) {
        let _ = self.0.send(Message::Close(conversation));
    }

    pub(crate) fn stop(&self) {
        let _ = self.0.send(Message::Stop);
    }
}

impl Route {
    fn send(&mut self, command: Command) {
        self.sent += 1;
        let _ = self.commands.send(command);
    }
}

async fn run(
    services: Services,
    router: mpsc::WeakUnboundedSender<Message>,
    mut messages: mpsc::UnboundedReceiver<Message>,
) {
    let mut routes = HashMap::<Key, Route>::new();
    while let Some(message) = messages.recv().await {
        match message {
            Message::Generate(id, request, chunks) => {
                let key = match &request.role {
                    Role::Conversation { id, .. } => Key::Conversation(id.clone()),
                    Role::SideCall => Key::SideCall(id),
                };
                // A task that panicked must not swallow the rest of its conversation.
                routes.retain(|_, route| !route.commands.is_closed());
                let route = routes.entry(key.clone()).or_insert_with(|| {
                    let (commands, inbox) = mpsc::unbounded_channel();
                    let router = router.clone();
                    let id = log::tag(&request.origin);
                    let span = match key {
                        Key::Conversation(_) => tracing::info_span!("conversation", %id),
                        Key::SideCall(_) => tracing::info_span!("side_call", of = %id),
                    };
                    let on_spent = move |seen| {
                        if let Some(router) = router.upgrade() {
                            let _ = router.send(Message::Spent(key.clone(), seen));
                        }
                    };
                    tokio::spawn(
                        Driver::new(services.clone(), request.role.clone(), inbox)
                            .run(on_spent)
                            .instrument(span),
                    );
                    Route { commands, sent: 0 }
                });
                route.send(Command::Generate(id, request, chunks));
            }
            // A stop can come long after the finish; each conversation knows its own generations.
            Message::Abort(id) => {
                routes.values_mut().for_each(|route| route.send(Command::Abort(id)))
            }
            Message::Close(id) => {
                if let Some(route) = routes.get_mut(&Key::Conversation(id)) {
                    route.send(Command::Close);
                }
            }
            // With a command still on its way, the conversation is not spent after all.
            Message::Spent(key, seen)
                if routes.get(&key).is_some_and(|route| route.sent == seen) =>
            {
                routes.remove(&key);
            }
            Message::Spent(..) => {}
            Message::Stop => return,
        }
    }
}
