//! A task for each conversation with Google's own agent.

mod asides;
mod files;
mod mcp;
mod menu;
mod record;
mod session;
mod setup;
mod task;
mod terminal;
mod trust;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use agy_programs::agent::{Program, failure};
use dsh_turn::agent::{CardEvent, CardId, Cause, Input, Message};
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::Failure;
use dsh_turn::request::{DEFAULT_MODEL, Kind, Selection};
use dsh_turn::{Text, text};
use tokio::sync::mpsc;
use tracing::Instrument;

pub use self::mcp::set_rows as set_mcp_rows;
pub use self::menu::MenuEntry;
use self::record::Record;
use self::session::{AgentSession, Project};
use self::setup::Setup;
use self::task::{Command, Task};
pub use self::terminal::TerminalConversation;
use crate::commands::Supervisor;
use crate::context::Context;
use crate::driver::Stream;
use crate::log;
pub use crate::mcp_rows::McpRow;
use crate::progress::Reporter;
use crate::sessions::{Demand, Sessions, not_signed_in};
use crate::shared::Shared;

#[derive(Clone, Debug)]
pub struct Agents {
    context: Arc<Context>,
    sessions: Sessions,
    supervisor: Supervisor,
    inboxes: Shared<BTreeMap<String, mpsc::UnboundedSender<Command>>>,
    /// Each conversation's `/` menu, as DSH was last given it.
    menus: Shared<BTreeMap<String, Vec<MenuEntry>>>,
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
    /// The conversation that this one branched from.
    pub parent: Option<String>,
}

impl Agents {
    pub fn new(context: Arc<Context>, sessions: Sessions) -> Self {
        let supervisor = Supervisor::new(context.clone());
        Self { context, sessions, supervisor, inboxes: Shared::default(), menus: Shared::default() }
    }

    /// The program that began the conversation, if one has.
    pub async fn program_of(&self, conversation: &str) -> Option<Program> {
        self.record(conversation).load().await.ok()??.program()
    }

    /// What the page says above the conversation's composer, for as long as it is so.
    pub async fn notes(&self, conversation: &str, is_branch: bool) -> Vec<Text> {
        let Ok(record) = self.record(conversation).load().await else { return Vec::new() };
        let has_gap = record.as_ref().map_or(is_branch, |record| record.has_gap);
        let gap = has_gap.then(|| {
            text!(
                "The agent does not know the earliest messages above: this conversation is a \
                 branch, or has started over. Tell it what it needs to know.",
                "智能体不知道上面最早的那些消息：这个对话是一个分支，或者已重新开始。请把它需要知道的内容告诉它。"
            )
        });
        // A task shows its own loose ends in the conversation.
        let has_task =
            self.inboxes.read(|all| all.get(conversation).is_some_and(|it| !it.is_closed()));
        let ends = record.filter(|_| !has_task).unwrap_or_default().loose_ends;
        gap.into_iter().chain(ends.lines()).chain(mcp::notes(&self.context)).collect()
    }

    /// Opens a session and closes it again, which stores the program's models.
    pub async fn learn_models(&self, program: Program) -> Result<(), Failure> {
        let demand = Demand { kind: Kind::Command, ..Demand::of_agent(program) };
        let project = Project { folder: self.context.home.workspace(), ..Project::default() };
        let opened =
            AgentSession::open(&self.sessions, demand, project, None, &Reporter::default()).await;
        opened.map(drop).map_err(|error| {
            failure::before_sending(program, error.into_failure(|| not_signed_in(&self.context)))
        })
    }

    pub fn step(&self, conversation: String, id: GenerationId, mut step: Step) -> Stream {
        step.messages.iter_mut().for_each(|message| self.attach_skill(&conversation, message));
        let (pieces, stream) = Stream::for_agent(&self.context);
        self.start(conversation, Command::Step(id, step, pieces));
        stream
    }

    /// Runs a card. Without a [`CardEvent::Close`], its conversation has gone.
    pub fn card(&self, conversation: &str, card: CardId) -> mpsc::UnboundedReceiver<CardEvent> {
        let (events, receiver) = mpsc::unbounded_channel();
        self.tell(conversation, Command::Card(card, events));
        receiver
    }

    /// Passes on what the person or DSH has done, if the conversation has a task.
    pub fn notify(&self, conversation: &str, input: Input) {
        self.tell(conversation, Command::Input(input));
    }

    /// The person has pressed the Stop of a command's job.
    pub fn stop_job(&self, job: u64) {
        self.supervisor.stop(job);
    }

    /// The person types, so the session is opened if that needs neither a download nor a sign-in.
    pub fn wake(&self, conversation: String, folder: PathBuf) {
        self.start(conversation, Command::Wake(folder));
    }

    /// Stops the turn of whichever conversation has that as its latest step.
    pub fn abort(&self, id: GenerationId) {
        self.inboxes.read(|all| all.values().for_each(|it| drop(it.send(Command::Abort(id)))));
    }

    fn record(&self, conversation: &str) -> Record {
        Record::new(self.context.clone(), conversation.to_owned())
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
        let Self { context, sessions, supervisor, inboxes, .. } = self.clone();
        let shell = supervisor.commands_of(conversation.to_owned());
        let (inbox, mut commands) = mpsc::unbounded_channel();
        let setup = Setup {
            context,
            sessions,
            conversation: conversation.to_owned(),
            parent: None,
            record: self.record(conversation),
            project: Project::default(),
            selection: Selection { model: DEFAULT_MODEL.into(), effort: None },
        };
        // It outlives the shutdown for a moment, to cancel the agent's work before the process ends.
        let run = async move {
            let mut task = Task::new(setup, shell).await;
            while !commands.is_closed() {
                task.step(&mut commands).await;
                // Under the lock, so that no request slips in between the look and the closing.
                if task.is_spent() {
                    inboxes.read(|_| commands.is_empty().then(|| commands.close()));
                }
            }
        };
        tokio::spawn(run.instrument(span));
        inbox
    }
}
