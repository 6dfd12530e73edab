//! One assistant message: the pieces that we make of it, and the chunks that DSH expects.

use serde::Serialize;
use serde_json::Value;

use super::history::ToolCall;
use super::request::ReplayState;
use crate::Text;
use crate::failure::Failure;
use crate::progress::Progress;

#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Thought(String),
    /// `None` when the set-up is over, and the model has the request.
    Progress(Option<Progress>),
    /// Something that the user should know, and the model need not.
    Notice(Text),
    /// The last. `session` is the one that now holds the message.
    End {
        finish: Finish,
        calls: Vec<ToolCall>,
        usage: Option<Usage>,
        session: Option<String>,
    },
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(crate) enum Chunk {
    BlockStart {
        index: usize,
        block_type: &'static str,
    },
    TextDelta {
        index: usize,
        text: String,
    },
    ReasoningDelta {
        index: usize,
        text: String,
    },
    ToolCallDelta {
        index: usize,
        id: String,
        name: String,
        arguments_delta: String,
    },
    BlockEnd {
        index: usize,
        block: Block,
    },
    Usage {
        usage: Usage,
    },
    Finish {
        reason: Finish,
        #[serde(skip_serializing_if = "Option::is_none")]
        replay_state: Option<Value>,
    },
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub(crate) enum Block {
    Text { text: String },
    Reasoning { text: String },
    ToolCall(ToolCall),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Finish {
    Stop,
    ToolCalls,
    MaxTokens,
    Aborted { failure: Failure },
    Error { failure: Failure },
}

/// DSH reads the sum of the input, the cached input and the output as pressure to compact.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Usage {
    pub(crate) input_tokens: u64,
    pub(crate) cache_read_tokens: u64,
    pub(crate) output_tokens: u64,
    /// A part of the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reasoning_tokens: Option<u64>,
}

impl Finish {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::ToolCalls => "tool-calls",
            Self::MaxTokens => "max-tokens",
            Self::Aborted { failure } | Self::Error { failure } => failure.code.as_str(),
        }
    }
}

impl Piece {
    pub(crate) fn unfinished(finish: Finish) -> Self {
        Self::End { finish, calls: Vec::new(), usage: None, session: None }
    }

    pub(crate) fn failed(failure: Failure) -> Self {
        Self::unfinished(Finish::Error { failure })
    }
}

/// Opens and closes blocks as the kind of content changes, so that none is open at the finish.
#[derive(Debug, Default)]
pub(crate) struct MessageWriter {
    index: usize,
    open: Option<Block>,
    ready: Vec<Chunk>,
}

impl MessageWriter {
    pub(crate) fn write(&mut self, piece: Piece) -> Vec<Chunk> {
        match piece {
            Piece::Text(delta) => {
                match &mut self.open {
                    Some(Block::Text { text }) => text.push_str(&delta),
                    _ => self.start("text", Block::Text { text: delta.clone() }),
                }
                self.ready.push(Chunk::TextDelta { index: self.index, text: delta });
            }
            Piece::Thought(delta) => {
                match &mut self.open {
                    Some(Block::Reasoning { text }) => text.push_str(&delta),
                    _ => self.start("reasoning", Block::Reasoning { text: delta.clone() }),
                }
                self.ready.push(Chunk::ReasoningDelta { index: self.index, text: delta });
            }
            Piece::Progress(_) | Piece::Notice(_) => {}
            Piece::End { finish, calls, usage, session } => {
                calls.into_iter().for_each(|call| self.tool_call(call));
                self.close();
                self.ready.extend(usage.map(|usage| Chunk::Usage { usage }));
                let replay_state = session.map(ReplayState::naming);
                self.ready.push(Chunk::Finish { reason: finish, replay_state });
            }
        }
        std::mem::take(&mut self.ready)
    }

    fn tool_call(&mut self, call: ToolCall) {
        self.start("tool-call", Block::ToolCall(call.clone()));
        let ToolCall { id, name, arguments: arguments_delta } = call;
        self.ready.push(Chunk::ToolCallDelta { index: self.index, id, name, arguments_delta });
    }

    fn start(&mut self, block_type: &'static str, block: Block) {
        self.close();
        self.ready.push(Chunk::BlockStart { index: self.index, block_type });
        self.open = Some(block);
    }

    fn close(&mut self) {
        if let Some(block) = self.open.take() {
            self.ready.push(Chunk::BlockEnd { index: self.index, block });
            self.index += 1;
        }
    }
}
