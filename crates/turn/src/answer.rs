//! One assistant message, in the pieces in which it streams.

use serde::Serialize;

use crate::Text;
use crate::agent::Call;
use crate::failure::Failure;
use crate::history::ToolCall;
use crate::progress::Progress;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Thought(String),
    /// `None` when the set-up is over, and the model has the request.
    Progress(Option<Progress>),
    /// Something that the user should know, and the model need not.
    Notice(Text),
    /// One of the agent's actions, with the id of its card.
    Card(String, Box<Call>),
    /// Words of ours, which stay in the conversation between the agent's.
    Remark(Text),
    /// The last. `session` is the one that now holds the message.
    End {
        finish: Finish,
        calls: Vec<ToolCall>,
        usage: Option<Usage>,
        session: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Finish {
    Stop,
    ToolCalls,
    MaxTokens,
    Aborted { failure: Failure },
    Error { failure: Failure },
}

/// DSH reads the sum of the input, the cached input and the output as pressure to compact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub(crate) output_tokens: u64,
    /// A part of the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reasoning_tokens: Option<u64>,
}

impl Finish {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::ToolCalls => "tool-calls",
            Self::MaxTokens => "max-tokens",
            Self::Aborted { failure } | Self::Error { failure } => failure.code.as_str(),
        }
    }
}

impl Piece {
    pub fn unfinished(finish: Finish) -> Self {
        Self::End { finish, calls: Vec::new(), usage: None, session: None }
    }

    pub fn failed(failure: Failure) -> Self {
        Self::unfinished(Finish::Error { failure })
    }
}
