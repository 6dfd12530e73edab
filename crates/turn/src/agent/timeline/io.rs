//! What goes into a timeline, and what comes out.

use crate::Text;
use crate::agent::{Action, Answer, Cause, Message, Outcome, Verdict};
use crate::answer::{Finish, Piece};
use crate::conversation::GenerationId;
use crate::conversation::gauge::PromptUsage;
use crate::failure::Failure;

/// The program's id of an action.
pub type CallId = String;

/// What the agent tells, whichever program it runs in.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Text(String),
    Thought(String),
    Began(CallId, Action),
    Ended(CallId, Action, Outcome),
    /// No action that is still open will report any more.
    AllEnded,
    PromptEnded(Finish, Option<PromptUsage>),
}

#[derive(Debug)]
pub enum Input {
    /// DSH asks for the next step, with what the person has typed since the last.
    Step(GenerationId, Cause, Vec<Message>),
    /// DSH runs the card with this id.
    Card(String),
    Answer(String, Answer),
    /// The person has pressed Stop, or DSH's turn has ended in another way.
    Stop,
    /// DSH has disposed of the conversation.
    Close,
    Event(Event),
    /// The agent waits for an [`Output::Reply`].
    Request(CallId, Action, Verdict),
    /// The turn must fail, though the agent would go on.
    GiveUp(Failure),
    Tick,
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Piece(GenerationId, Piece),
    Card(String, CardEvent),
    /// An [`Event::PromptEnded`] must follow, whatever becomes of it.
    Prompt(Message),
    Reply(CallId, Answer),
    Cancel,
    /// There is something to show, and DSH has no turn open.
    OpenTurn,
    Notice(Text),
}

#[derive(Debug, PartialEq)]
pub enum CardEvent {
    /// `unsent` is what the person typed for a question that takes only its options.
    Ask {
        action: Action,
        unsent: Option<String>,
    },
    Close(Action, Outcome),
}
