//! A task for each conversation with Google's own agent.

mod place;
mod setup;
mod task;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use agy_programs::agent::Program;
use dsh_turn::agent::{Answer, CardEvent, Cause, Message};
use dsh_turn::conversation::GenerationId;
use dsh_turn::request::Selection;
use tokio::sync::mpsc;
use tracing::Instrument;

use self::task::{Command, Task};
use crate::context::Context;
use crate::driver::Stream;
use crate::log;
use crate::sessions::Sessions;
use crate::shared::Shared;
use crate::store::agent_record::AgentRecord;

#[derive(Clone, Debug)]
pub struct Agents {
    context: Arc<Context>,
    sessions: Sessions,
    inboxes: Shared<BTreeMap<String, mpsc::UnboundedSender<Command>>>,
}

/// DSH's request for the agent's next step.
#[derive(Debug)]
pub struct Step {
    pub cause: Cause,
    /// What the person has typed since the last step.
    pub messages: Vec<Message>,
    pub folder: PathBuf,
    pub selection: Selection,
    /// Whether the conversation shows answers from before this turn.
    pub has_history: bool,
}

impl Agents {
    pub fn new(context: Arc<Context>, sessions: Sessions) -> Self {
        Self { context, sessions, inboxes: Shared::default() }
    }

    /// The program that began the conversation, if one has.
    pub async fn program_of(&self, conversation: &str) -> Option<Program> {
        let conversation = conversation.to_owned();
        let record = self.context.unblock(move |context| AgentRecord::of(context, &conversation));
        Some(record.await.ok()??.program)
    }

    pub fn step(&self, conversation: String, id: GenerationId, step: Step) -> Stream {
        let (pieces, stream) = Stream::open(&self.context);
        self.start(conversation, Command::Step(id, step, pieces));
        stream
    }

    /// Runs a card. Without a [`CardEvent::Close`], its conversation has gone.
    pub fn card(&self, conversation: &str, card: String) -> mpsc::UnboundedReceiver<CardEvent> {
        let (events, receiver) = mpsc::unbounded_channel();
        self.tell(conversation, Command::Card(card, events));
        receiver
    }

    pub fn answer(&self, conversation: &str, card: String, answer: Answer) {
        self.tell(conversation, Command::Answer(card, answer));
    }

    /// The person types, so the session is opened if that needs neither a download nor a sign-in.
    pub fn wake(&self, conversation: String, folder: PathBuf) {
        self.start(conversation, Command::Wake(folder));
    }

    /// Stops the agent, unless its turn is over.
    pub fn stop(&self, conversation: &str) {
        self.tell(conversation, Command::Stop);
    }

    /// The same, for whichever conversation's latest step that is.
    pub fn abort(&self, id: GenerationId) {
        self.inboxes.read(|all| all.values().for_each(|it| drop(it.send(Command::Abort(id)))));
    }

    pub fn close(&self, conversation: &str) {
        self.tell(conversation, Command::Close);
    }

    fn tell(&self, conversation: &str, command: Command) {
        self.inboxes.read(|all| all.get(conversation).map(|inbox| inbox.send(command).is_ok()));
    }

    fn start(&self, conversation: String, command: Command) {
        self.inboxes.update(|inboxes| {
            inboxes.retain(|_, inbox| !inbox.is_closed());
            let _ =
                inboxes.entry(conversation).or_insert_with_key(|id| self.spawn(id)).send(command);
        });
    }

    fn spawn(&self, conversation: &str) -> mpsc::UnboundedSender<Command> {
        let span = tracing::info_span!("agent", id = %log::tag(conversation));
        let Self { context, sessions, inboxes } = self.clone();
        let (inbox, mut commands) = mpsc::unbounded_channel();
        let mut task = Task::new(context, sessions, conversation.to_owned());
        let run = async move {
            while !commands.is_closed() {
                task.step(&mut commands).await;
                // Under the lock, so that no request slips in between the look and the closing.
                if task.is_spent() {
                    inboxes.read(|_| commands.is_empty().then(|| commands.close()));
                }
            }
        };
        tokio::spawn(self.context.shutdown.clone().run_until_cancelled_owned(run).instrument(span));
        inbox
    }
}
