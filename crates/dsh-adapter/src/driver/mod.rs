//! A task for each conversation, which lives until nothing would be lost without it.

mod task;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tracing::Instrument;

use self::task::{Command, Driver};
use crate::context::Context;
use crate::conversation::GenerationId;
use crate::host::chunk::Piece;
use crate::host::request::{Request, Role};
use crate::host::tools::ToolSet;
use crate::log;
use crate::session::spares::Spares;
use crate::shared::Shared;

const PIECES_IN_FLIGHT: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Drivers {
    context: Arc<Context>,
    spares: Spares,
    inboxes: Shared<BTreeMap<Key, mpsc::UnboundedSender<Command>>>,
    /// Conversations mostly have the same tools, and then share one copy.
    last_tools: Shared<Arc<ToolSet>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Conversation(String),
    SideCall(GenerationId),
}

/// The reading end of a generation. It ends, whatever becomes of its task.
pub(crate) struct Stream(mpsc::Receiver<Piece>, Arc<Context>);

impl Stream {
    pub(crate) async fn next(&mut self) -> Piece {
        self.0.recv().await.unwrap_or_else(|| Piece::failed(self.1.vanished()))
    }
}

impl Drivers {
    pub(crate) fn new(context: Arc<Context>, spares: Spares) -> Self {
        Self { context, spares, inboxes: Shared::default(), last_tools: Shared::default() }
    }

    pub(crate) fn generate(&self, id: GenerationId, mut request: Request) -> Stream {
        if !request.role.is_side_call() {
            let tools = &mut request.setup.tools;
            self.last_tools.update(|last| {
                if last == tools { *tools = last.clone() } else { *last = tools.clone() }
            });
        }
        let key = match &request.role {
            Role::Conversation { id, .. } => Key::Conversation(id.clone()),
            Role::SideCall(_) => Key::SideCall(id),
        };
        let (pieces, stream) = mpsc::channel(PIECES_IN_FLIGHT);
        let (role, origin) = (request.role.clone(), request.origin.clone());
        self.send(key, role, &origin, Command::Generate(id, Box::new(request), pieces));
        Stream(stream, self.context.clone())
    }

    /// Resumes `session`, if that is still the conversation's.
    pub(crate) fn wake(&self, id: String, session: String, system_prompt: String) {
        let role = Role::Conversation { id: id.clone(), is_subagent: false };
        self.send(
            Key::Conversation(id.clone()),
            role,
            &id,
            Command::Wake { session, system_prompt },
        );
    }

    /// A stop can come long after the finish; each conversation knows its own generations.
    pub(crate) fn abort(&self, id: GenerationId) {
        self.inboxes.read(|all| all.values().for_each(|it| drop(it.send(Command::Abort(id)))));
    }

    pub(crate) fn close(&self, conversation: String) {
        let key = Key::Conversation(conversation);
        self.inboxes.read(|inboxes| inboxes.get(&key).map(|inbox| inbox.send(Command::Close)));
    }

    fn send(&self, key: Key, role: Role, origin: &str, command: Command) {
        self.inboxes.update(|inboxes| {
            // Those that are spent, or have panicked.
            inboxes.retain(|_, inbox| !inbox.is_closed());
            let _ = inboxes.entry(key).or_insert_with(|| self.spawn(role, origin)).send(command);
        });
    }

    fn spawn(&self, role: Role, origin: &str) -> mpsc::UnboundedSender<Command> {
        let id = log::tag(origin);
        let span = match role {
            Role::Conversation { .. } => tracing::info_span!("conversation", %id),
            Role::SideCall(_) => tracing::info_span!("side_call", of = %id),
        };
        let Self { context, spares, inboxes, .. } = self.clone();
        let (inbox, mut commands) = mpsc::unbounded_channel();
        let mut driver = Driver::new(context, spares, role);
        let run = async move {
            while !commands.is_closed() {
                driver.step(&mut commands).await;
                // Under the lock, so that no request slips in between the look and the closing.
                if driver.is_spent() {
                    inboxes.read(|_| commands.is_empty().then(|| commands.close()));
                }
            }
        };
        tokio::spawn(self.context.shutdown.clone().run_until_cancelled_owned(run).instrument(span));
        inbox
    }
}
