//! What goes into a thread, and what comes out.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::agent::{
    Access, Action, Answer, Call, Cause, Clearance, Doubt, FileFacts, Message, Outcome,
};
use crate::answer::{Finish, Piece};
use crate::conversation::GenerationId;
use crate::conversation::gauge::PromptUsage;
use crate::failure::Failure;

/// The program's id of a call.
pub type CallId = String;
/// DSH's id of the tool call that shows one.
pub type CardId = String;

#[derive(Debug)]
pub enum Input {
    /// DSH asks for the next step, with what the person has typed since the last.
    Step(GenerationId, Cause, Vec<Message>),
    /// DSH runs a card.
    Card(CardId),
    Answer(CardId, Answer),
    /// The person has steered with this message, which DSH hands over with its next step.
    Steered(String),
    /// The person has taken such a message back.
    Withdrawn(String),
    /// The person has pressed Stop, or DSH's turn has failed.
    Stop,
    /// DSH's turn has ended in the ordinary way.
    TurnCompleted,
    /// The person has stopped work that goes on outside a turn.
    StopWork,
    /// DSH has disposed of the conversation, or is exiting.
    Close,

    /// A session is open.
    Attached(Abilities),
    /// The answer to [`Output::Prepare`].
    Prepared(Result<(), Obstacle>),
    /// [`Output::Send`] could not be carried out.
    NotSent(Failure),
    Event(Event),
    /// One of the agent's calls has changed.
    Call(CallId, Patch, Box<Facts>),
    /// Our shell tells of the command of this call.
    Shell(CallId, ShellNews),
    /// The sandbox has not held, so all of the agent's work must end.
    Alarm(Failure),
    /// The session should go on in another process, once nothing runs in it.
    MustLeave,
    /// Its process is about to be ended.
    Ending(Failure),
    /// Its process has gone.
    Lost(Failure),
    /// The turn must fail, though the program would keep trying.
    GiveUp(Failure),
    /// Something that the person should know, and the agent need not.
    Remark(Text),
    Tick,
}

/// What the agent tells, other than its calls.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Text(String),
    Thought(String),
    /// A chunk that is this failure unless the model turns out to have written it.
    Warning(String, Failure),
    /// One call of the model is complete.
    ResponseEnded,
    PromptEnded(Finish, Option<PromptUsage>),
    /// Any other sign of life.
    Alive,
}

/// One call as the program now describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub action: Action,
    pub is_subagents: bool,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// It may run now, or ask first.
    Announced,
    /// It waits for an [`Output::Reply`].
    Asking,
    Ended(Outcome),
}

#[derive(Debug)]
pub enum ShellNews {
    Started,
    /// The answer to [`Output::Release`], unless the command has ended first.
    Released,
    Ended(Outcome),
}

/// What DSH and the disk said when a patch came.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub access: Access,
    pub file: Option<FileFacts>,
    pub clearance: Clearance,
}

/// What a program can do, as far as a thread needs to know.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Abilities {
    /// Whether a prompt may be sent while another is open.
    pub takes_second_prompt: bool,
    /// Whether a call can still report after its prompt has ended.
    pub calls_outlast_prompt: bool,
    /// Whether a read outside the project asks first, and so can be refused.
    pub asks_before_reading: bool,
    /// Whether it marks the calls of subagents as theirs.
    pub marks_subagents: bool,
    /// Whether its engine closes the conversation when a request is answered after a cancel.
    pub dies_of_a_late_reply: bool,
    /// Whether closing an idle session frees memory.
    pub closes_sessions: bool,
    /// How the person signs it out.
    pub sign_out: Text,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long the model may say nothing.
    pub silence: Duration,
    /// How long a cancel may take.
    pub cancel_grace: Duration,
    /// How long a session that can be closed is kept unused.
    pub idle: Duration,
}

#[derive(Debug)]
pub enum Obstacle {
    Failed(Failure),
    Doubt(Doubt),
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Piece(GenerationId, Piece),
    Card(CardId, CardEvent),
    /// There is something to show, and DSH has no turn open.
    OpenTurn,

    Prepare(Preparation),
    AbandonPreparation,
    /// Send the prepared message. Unless [`Input::NotSent`] follows, its prompt must end.
    Send,
    Reply(CallId, Answer),
    Cancel,
    /// Have our shell return to the program, while this call's command runs on.
    Release(CallId),
    /// End every command in our shell.
    StopCommands,
    /// The session's process is of no more use to anyone.
    RetireProcess,
    /// Let go of the session.
    Leave,
}

/// The order to get a session ready for a message.
#[derive(Debug, PartialEq)]
pub struct Preparation {
    pub message: Message,
    /// The doubts to which the person has said yes.
    pub accepted: Vec<Doubt>,
    /// Whether the session may be opened again, which would end anything that runs in it.
    pub may_reopen: bool,
}

#[derive(Debug, PartialEq)]
pub enum CardEvent {
    /// `unsent` is what the person typed for a question that takes only its options.
    Ask { call: Box<Call>, unsent: Option<String> },
    /// The call is absent if the card is none of this thread's.
    Close(Option<Box<Call>>, Outcome),
}

/// What the person would have to be told, if DSH ended now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LooseEnds {
    /// The first words of each message that the agent has not got.
    pub unsent: Vec<String>,
    /// The names of the commands, subagents and timers whose end has not been shown.
    pub work: Vec<Text>,
    /// An engine that ends while a command runs waits for that command for ever, so from then on it
    /// ends no prompt by itself.
    pub holds_prompts_open: bool,
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}
