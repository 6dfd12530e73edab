//! The conversation's vocabulary: what happens to it, and what it asks for.

use super::synced::{Answer, SyncedHistory};
use super::{Capabilities, Ending, Limits, Update};
use crate::answer::Piece;
use crate::failure::Failure;
use crate::history::{Part, ToolCall};
use crate::progress::Progress;
use crate::request::{Request, Setup};

/// Names one of DSH's requests.
pub type GenerationId = u64;
/// Names one MCP request.
pub type CallKey = u64;

#[derive(Debug)]
pub enum Input {
    /// The stored record of the session that the coming request's replay state names.
    Recalled(SyncedHistory),
    Request(GenerationId, Box<Request>),
    /// The user stopped this generation, or the tool run that it asked for.
    Abort(GenerationId),
    /// The user is typing, so a request is coming.
    Wake {
        system_prompt: String,
    },
    /// DSH has disposed of the conversation.
    Closed,

    Progress(Progress),
    Opened(Result<Opened, Failure>),
    Configured(Result<(), Failure>),
    /// The process wants its idle sessions to leave.
    Retiring,
    /// The user has changed the account or the way to Google, so no new prompt may go there.
    Outdated,
    Limits(Limits),
    /// DSH could not read these images of the last `Output::Prompt` or `Answer`, which was not sent.
    ImagesUnreadable(Vec<String>),
    /// Other turns wait for the process to end.
    MemoryWanted,
    /// The process is gone.
    Lost(Failure),
    /// The server can make no new request to our tools. This input repeats while that lasts.
    ToolsUnreachable(Failure),
    /// The last `Output::Record` or `ProbeDisk` failed. It must directly follow that output.
    RecordFailed,

    Update(Update),
    TurnEnded(Ending),
    /// The server may make this call. Here and in `Call`, it bears the name that the model used.
    Permitted(ToolCall),
    Call {
        key: CallKey,
        call: ToolCall,
    },
    /// The server stopped waiting for this call.
    CallAbandoned(CallKey),
    /// The last `Output::Answer` found nobody waiting. It must directly follow that output.
    AnswerLost,
    /// An engine made its MCP handshake.
    EngineConnected,

    /// The time that `Conversation::deadline` named has come.
    Tick,
}

impl Input {
    /// The reason to log if the next request takes a slower step.
    pub(super) fn setback(&self) -> Option<&'static str> {
        Some(match self {
            Self::Recalled(_) => "a stored record matches",
            Self::Abort(_) => "the user stopped the turn",
            Self::Retiring | Self::MemoryWanted | Self::Outdated => "the process retires",
            Self::RecordFailed => "the disk was full",
            Self::Lost(_) => "the process died",
            Self::Opened(Err(_)) | Self::Configured(Err(_)) => "the set-up failed",
            Self::Update(Update::Compacted) => "the engine compacted",
            Self::CallAbandoned(_) | Self::AnswerLost => "the server gave the call up",
            _ => return None,
        })
    }
}

#[derive(Debug)]
pub struct Opened {
    pub session: String,
    pub capabilities: Capabilities,
    /// Whether this very process has had it open before. Only a new one revives a closed conversation.
    pub is_reopened: bool,
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Piece(GenerationId, Piece),
    /// Resume the session `resume` or, failing that, open a new one.
    Open {
        system_prompt: String,
        resume: Option<String>,
    },
    Configure(Setup),
    Prompt(Vec<Part>),
    Cancel,
    Answer(CallKey, Answer),
    Refuse(CallKey, String),
    /// Store what the session holds now, or, with `None`, that this is not known.
    Record(Option<SyncedHistory>),
    /// Check that the disk has room. Usually a failed `Record` shows a full one.
    ProbeDisk,
    /// Store that Google refused these images, for the later requests of `conversation`.
    RecordRefusedImages {
        conversation: String,
        images: Vec<String>,
    },
    /// Leave the session, or stop opening one, and pass on none of its later events.
    Detach,
    /// Keep the session's process from serving anyone new.
    RetireProcess,
    /// For the status and the log, with what ruled out a quicker step.
    Planned(Step, Option<&'static str>),
}

/// How a request reaches the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A result answers the parked call.
    Continue,
    /// A result goes as a prompt.
    HandOver,
    Extend,
    Retry,
    Resume,
    Rebuild,
    OneShot,
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Continue => "continue",
            Self::HandOver => "hand over",
            Self::Extend => "extend",
            Self::Retry => "retry",
            Self::Resume => "resume",
            Self::Rebuild => "new session",
            Self::OneShot => "one-shot",
        }
    }
}
