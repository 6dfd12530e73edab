//! A conversation without DSH: it keeps the history, and makes DSH's requests.

use dsh_turn::answer::{Finish, Piece};
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::Failure;
use dsh_turn::history::ToolCall;
use dsh_turn::progress::Progress;
use dsh_turn::request::DEFAULT_MODEL;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Adapter;
use crate::host::chunk::Block;
use crate::host::request::{ReplayState, WireRequest};

/// Dropping it ends the conversation, and any turn that it is in.
pub(super) struct Chat<'a> {
    adapter: &'a Adapter,
    id: String,
    /// As DSH would send it.
    pub(super) request: Value,
}

#[derive(Default)]
pub(super) struct Answer {
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    /// Names the server's session.
    pub(super) replay_state: Option<Value>,
}

/// What the caller makes of a piece of the answer.
#[derive(PartialEq)]
pub(super) enum Reading {
    GoOn,
    Stop,
}

impl Adapter {
    /// Streams the answer to one prompt, without tools. It downloads and signs in as needed.
    ///
    /// Dropping the future stops the turn.
    pub async fn ask(
        &self,
        model: Option<&str>,
        prompt: &str,
        on_progress: impl FnMut(Progress),
        mut on_text: impl FnMut(&str),
    ) -> Result<(), Failure> {
        self.reload().await;
        let mut chat = Chat::new(self, model);
        chat.say(prompt);
        let on_text = |text: &str| {
            on_text(text);
            Reading::GoOn
        };
        chat.answer(on_progress, on_text).await.map(drop)
    }
}

impl<'a> Chat<'a> {
    pub(super) fn new(adapter: &'a Adapter, model: Option<&str>) -> Self {
        let id = fastrand::u64(..).to_string();
        let model = model.unwrap_or(DEFAULT_MODEL);
        Self { adapter, request: json!({"model": model, "sessionId": id, "messages": []}), id }
    }

    pub(super) fn add(&mut self, message: Value) {
        self.request["messages"].as_array_mut().expect("a list").push(message);
    }

    pub(super) fn say(&mut self, words: &str) {
        self.add(json!({"role": "user", "content": [text(words)]}));
    }

    /// Runs one generation, and keeps what DSH would.
    pub(super) async fn answer(
        &mut self,
        mut on_progress: impl FnMut(Progress),
        mut on_text: impl FnMut(&str) -> Reading,
    ) -> Result<Answer, Failure> {
        let request = WireRequest::deserialize(&self.request).expect("we wrote it");
        let id: GenerationId = fastrand::u64(..);
        let mut stream = self.adapter.generate(id, request)?;
        let mut said = String::new();
        let (calls, replay_state) = loop {
            match stream.next().await {
                Piece::Text(text) => {
                    said.push_str(&text);
                    if on_text(&text) == Reading::Stop {
                        self.adapter.drivers.abort(id);
                    }
                }
                Piece::Thought(_) | Piece::Notice(_) | Piece::Card(..) | Piece::Remark(_) => {}
                Piece::Progress(step) => step.into_iter().for_each(&mut on_progress),
                Piece::End { finish: Finish::Error { failure }, .. } => return Err(failure),
                Piece::End { calls, session, .. } => {
                    break (calls, session.map(ReplayState::naming));
                }
            }
        };
        let blocks = calls.iter().map(|call| json!(Block::ToolCall(call.clone())));
        let content = Vec::from_iter([text(&said)].into_iter().chain(blocks));
        let source = json!({"kind": "model", "replayState": replay_state});
        self.add(json!({"role": "assistant", "source": source, "content": content}));
        Ok(Answer { text: said, calls, replay_state })
    }
}

impl Drop for Chat<'_> {
    fn drop(&mut self) {
        self.adapter.drivers.close(std::mem::take(&mut self.id));
    }
}

pub(super) fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
