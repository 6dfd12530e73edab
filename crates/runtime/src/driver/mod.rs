//! A task for each conversation, which lives until nothing would be lost without it.

mod stream;
mod task;

use std::collections::BTreeMap;
use std::sync::Arc;

use dsh_turn::conversation::GenerationId;
use dsh_turn::request::{Kind, Request};
use dsh_turn::tools::ToolSet;
use tokio::sync::mpsc;
use tracing::Instrument;

pub use self::stream::Stream;
use self::task::{Command, Driver};
use crate::context::Context;
use crate::log;
use crate::sessions::Sessions;
use crate::shared::Shared;

#[derive(Clone, Debug)]
pub struct Drivers {
    context: Arc<Context>,
    sessions: Sessions,
    inboxes: Shared<BTreeMap<Key, mpsc::UnboundedSender<Command>>>,
    /// Conversations mostly have the same tools, and then share one copy.
    last_tools: Shared<Arc<ToolSet>>,
}

/// A conversation, and for one of its side calls the generation.
type Key = (String, Option<GenerationId>);

impl Drivers {
    pub fn new(context: Arc<Context>, sessions: Sessions) -> Self {
        Self { context, sessions, inboxes: Shared::default(), last_tools: Shared::default() }
    }

    pub fn generate(&self, id: GenerationId, mut request: Request) -> Stream {
        if !request.kind.is_side_call() {
            let tools = &mut request.setup.tools;
            self.last_tools.update(|last| {
                if last == tools { *tools = last.clone() } else { *last = tools.clone() }
            });
        }
        let key = (request.conversation.clone(), request.kind.is_side_call().then_some(id));
        let (pieces, stream) = Stream::for_provider(&self.context);
        self.send(key, request.kind, Command::Generate(id, Box::new(request), pieces));
        stream
    }

    /// Resumes `session`, if that is still the conversation's.
    pub fn wake(&self, id: String, session: String, system_prompt: String) {
        self.send((id, None), Kind::Conversation, Command::Wake { session, system_prompt });
    }

    /// A stop can come long after the finish; each conversation knows its own generations.
    pub fn abort(&self, id: GenerationId) {
        self.inboxes.read(|all| all.values().for_each(|it| drop(it.send(Command::Abort(id)))));
    }

    pub fn close(&self, conversation: String) {
        let key = (conversation, None);
        self.inboxes.read(|inboxes| inboxes.get(&key).map(|inbox| inbox.send(Command::Close)));
    }

    fn send(&self, key: Key, kind: Kind, command: Command) {
        self.inboxes.update(|inboxes| {
            // Those that are spent, or have panicked.
            inboxes.retain(|_, inbox| !inbox.is_closed());
            let _ =
                inboxes.entry(key).or_insert_with_key(|(id, _)| self.spawn(kind, id)).send(command);
        });
    }

    fn spawn(&self, kind: Kind, conversation: &str) -> mpsc::UnboundedSender<Command> {
        let id = log::tag(conversation);
        let span = match kind.is_side_call() {
            false => tracing::info_span!("conversation", %id),
            true => tracing::info_span!("side_call", of = %id),
        };
        let Self { context, sessions, inboxes, .. } = self.clone();
        let (inbox, mut commands) = mpsc::unbounded_channel();
        let mut driver = Driver::new(context, sessions, kind, conversation.to_owned());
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
