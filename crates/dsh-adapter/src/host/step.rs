//! DSH's request for a step in agent mode. Only what a person typed is taken from it.

use std::path::PathBuf;

use agy_runtime::agents::Step;
use dsh_turn::agent::{Cause, Message, Source};
use dsh_turn::history::Image;
use dsh_turn::request::Selection;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WireStep {
    session_id: String,
    /// The step's number in its turn. A side call has none, and neither has a retry.
    number: Option<u32>,
    /// Those that are new in this step, whoever made them.
    #[serde(default)]
    messages: Vec<WireMessage>,
    cwd: PathBuf,
    parent_session: Option<String>,
    model: String,
    reasoning_effort: Option<String>,
    #[serde(default)]
    has_history: bool,
    #[serde(default)]
    pub(crate) is_chinese: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireMessage {
    id: String,
    source: Source,
    text: String,
    /// The text before DSH put titles in place of the conversations that it mentions.
    typed: String,
    /// DSH's references to them.
    images: Vec<Value>,
    files: Vec<PathBuf>,
}

impl WireStep {
    pub(crate) fn normalise(self) -> (String, Step) {
        let cause =
            Cause::of(self.number, &Vec::from_iter(self.messages.iter().map(|it| &it.source)));
        let message = |WireMessage { id, text, typed, images, files, .. }| Message {
            has_mention: typed != text && typed.contains("dsh-session:"),
            id,
            text,
            images: images.into_iter().map(Image).collect(),
            files,
        };
        let step = Step {
            cause,
            messages: self
                .messages
                .into_iter()
                .filter(|it| it.source.is_typed())
                .map(message)
                .collect(),
            folder: self.cwd,
            selection: Selection { model: self.model, effort: self.reasoning_effort },
            has_history: self.has_history,
            parent: self.parent_session,
        };
        (self.session_id, step)
    }
}
