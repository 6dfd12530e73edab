//! An answer as the chunks that DSH expects.

use dsh_turn::answer::{Finish, Piece, Usage};
use dsh_turn::history::ToolCall;
use serde::Serialize;
use serde_json::Value;

use super::links::Links;
use super::mask::Mask;
use super::request::ReplayState;
use super::{card, markdown};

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

/// Opens and closes blocks as the kind of content changes, so that none is open at the finish.
#[derive(Debug, Default)]
pub(crate) struct MessageWriter {
    index: usize,
    open: Option<Block>,
    ready: Vec<Chunk>,
    is_for_agent: bool,
    is_chinese: bool,
    mask: Mask,
    links: Links,
}

impl MessageWriter {
    pub(crate) fn for_agent(is_chinese: bool, mask: Mask) -> Self {
        Self { is_for_agent: true, is_chinese, mask, ..Self::default() }
    }

    pub(crate) fn write(&mut self, piece: Piece) -> Vec<Chunk> {
        self.mask.stream(piece).into_iter().for_each(|piece| self.add_with_links(piece));
        std::mem::take(&mut self.ready)
    }

    fn add_with_links(&mut self, piece: Piece) {
        let (text, next) = match piece {
            Piece::Text(text) if self.is_for_agent => (self.links.push(&text), None),
            Piece::Progress(_) => return,
            // DSH opens a link only in the conversation, so those of a question go before it.
            Piece::Card(_, ref call) => {
                (self.links.finish() + &card::links_in_question(call), Some(piece))
            }
            other => (self.links.finish(), Some(other)),
        };
        let text = Some(text).filter(|text| !text.is_empty()).map(Piece::Text);
        text.into_iter().chain(next).for_each(|piece| self.add(piece));
    }

    fn add(&mut self, piece: Piece) {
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
            Piece::Card(id, call) => {
                let (name, arguments) = card::call(&call, self.is_chinese);
                let arguments = self.mask.json(arguments).to_string();
                self.tool_call(ToolCall { id, name: name.to_owned(), arguments });
            }
            Piece::Remark(words) => {
                let gap = if matches!(self.open, Some(Block::Text { .. })) { "\n\n" } else { "" };
                let words = markdown::literal(words.in_language(self.is_chinese));
                self.add(Piece::Text(format!("{gap}> **Antigravity:** {words}\n\n")));
            }
            Piece::Progress(_) | Piece::Notice(_) => {}
            Piece::End { finish, calls, usage, session } => {
                calls.into_iter().for_each(|call| self.tool_call(call));
                self.close();
                self.ready.extend(usage.map(|usage| Chunk::Usage { usage }));
                let replay_state = session
                    .map(ReplayState::naming)
                    .or_else(|| self.is_for_agent.then(ReplayState::of_agent));
                self.ready.push(Chunk::Finish { reason: finish, replay_state });
            }
        }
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
