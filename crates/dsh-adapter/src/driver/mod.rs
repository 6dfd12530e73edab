//! A task for each conversation, which lives until nothing would be lost without it.

pub(crate) mod stream;
mod task;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tracing::Instrument;

use self::stream::Stream;
use self::task::{Command, Driver};
use crate::context::Context;
use crate::conversation::GenerationId;
use crate::host::request::{Request, Role};
use crate::log;
use crate::pool::Pool;
use crate::session::spare::Spare;
use crate::shared::Shared;

#[derive(Clone, Debug)]
pub(crate) struct Drivers {
    context: Arc<Context>,
    pool: Pool,
    spare: Spare,
    inboxes: Shared<BTreeMap<Key, mpsc::UnboundedSender<Command>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Conversation(String),
    SideCall(GenerationId),
}

impl Drivers {
    pub(crate) fn new(context: Arc<Context>, pool: Pool, spare: Spare) -> Self {
        Self { context, pool, spare, inboxes: Shared::default() }
    }

    pub(crate) fn generate(&self, id: GenerationId, request: Request) -> Stream {
        let key = match &request.role {
            Role::Conversation { id, .. } => Key::Conversation(id.clone()),
            Role::SideCall => Key::SideCall(id),
        };
        let (pieces, stream) = Stream::new(self.context.clone());
        self.inboxes.update(|inboxes| {
            // Those that are spent, or have panicked.
            inboxes.retain(|_, inbox| !inbox.is_closed());
            let inbox = inboxes.entry(key).or_insert_with(|| self.spawn(&request));
            let _ = inbox.send(Command::Generate(id, Box::new(request), pieces));
        });
        stream
    }

    /// A stop can come long after the finish; each conversation knows its own generations.
    pub(crate) fn abort(&self, id: GenerationId) {
        self.inboxes.read(|all| all.values().for_each(|it| drop(it.send(Command::Abort(id)))));
    }

    pub(crate) fn close(&self, conversation: String) {
        let key = Key::Conversation(conversation);
        self.inboxes.read(|inboxes| inboxes.get(&key).map(|inbox| inbox.send(Command::Close)));
    }

    fn spawn(&self, request: &Request) -> mpsc::UnboundedSender<Command> {
        let id = log::tag(&request.origin);
        let span = match request.role {
            Role::Conversation { .. } => tracing::info_span!("conversation", %id),
            Role::SideCall => tracing::info_span!("side_call", of = %id),
        };
        let Self { context, pool, spare, inboxes } = self.clone();
        let (inbox, mut commands) = mpsc::unbounded_channel();
        let mut driver = Driver::new(context, pool, spare, request.role.clone());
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
