//! The chunks of one assistant message, in the order that DSH expects.

use serde::Serialize;
use serde_json::{Value, json};

use super::history::ToolCall;
use super::request::ReplayState;
use crate::failure::Failure;

#[derive(Clone, Debug, PartialEq, Serialize)]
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

#[derive(Clone, Debug, PartialEq, Serialize)]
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cache_read_tokens: Option<u64>,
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

impl Chunk {
    pub(crate) fn failed(failure: Failure) -> Self {
        Self::Finish { reason: Finish::Error { failure }, replay_state: None }
    }
}

/// Opens and closes blocks as the kind of content changes.
#[derive(Debug, Default)]
pub(crate) struct MessageWriter {
    index: usize,
    open: Option<Block>,
    text: String,
    ready: Vec<Chunk>,
}

impl MessageWriter {
    pub(crate) fn text(&mut self, delta: String) {
        self.text.push_str(&delta);
        match &mut self.open {
            Some(Block::Text { text }) => text.push_str(&delta),
            _ => self.start("text", Block::Text { text: delta.clone() }),
        }
        self.ready.push(Chunk::TextDelta { index: self.index, text: delta });
    }

    pub(crate) fn reasoning(&mut self, delta: String) {
        match &mut self.open {
            Some(Block::Reasoning { text }) => text.push_str(&delta),
            _ => self.start("reasoning", Block::Reasoning { text: delta.clone() }),
        }
        self.ready.push(Chunk::ReasoningDelta { index: self.index, text: delta });
    }

    pub(crate) fn tool_call(&mut self, call: ToolCall) {
        self.start("tool-call", Block::ToolCall(call.clone()));
        let ToolCall { id, name, arguments } = call;
        self.ready.push(Chunk::ToolCallDelta {
            index: self.index,
            id,
            name,
            arguments_delta: arguments,
        });
    }

    /// All the answer's text so far.
    pub(crate) fn written(&self) -> &str {
        &self.text
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Chunk> {
        self.ready.drain(..)
    }

    pub(crate) fn finish(
        mut self,
        reason: Finish,
        usage: Option<Usage>,
        session: Option<String>,
    ) -> Vec<Chunk> {
        self.close();
        self.ready.extend(usage.map(|usage| Chunk::Usage { usage }));
        let replay_state = session.map(|session| json!({"response": ReplayState::new(session)}));
        self.ready.push(Chunk::Finish { reason, replay_state });
        self.ready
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
