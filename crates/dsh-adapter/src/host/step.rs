//! DSH's request for a step in agent mode. The shim leaves out all that no person typed.

use std::path::PathBuf;

use agy_runtime::agents::Step;
use dsh_turn::agent::{Cause, Message};
use dsh_turn::history::Image;
use dsh_turn::request::Selection;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WireStep {
    pub(crate) session_id: String,
    pub(crate) cause: Cause,
    typed: Vec<Typed>,
    cwd: PathBuf,
    model: String,
    reasoning_effort: Option<String>,
    #[serde(default)]
    has_history: bool,
    #[serde(default)]
    pub(crate) is_chinese: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Typed {
    text: String,
    /// DSH's references to them.
    images: Vec<Value>,
    files: Vec<PathBuf>,
}

impl WireStep {
    pub(crate) fn normalise(self) -> (String, Step) {
        let message = |Typed { text, images, files }| Message {
            text,
            images: images.into_iter().map(Image).collect(),
            files,
        };
        let step = Step {
            cause: self.cause,
            messages: self.typed.into_iter().map(message).collect(),
            folder: self.cwd,
            selection: Selection { model: self.model, effort: self.reasoning_effort },
            has_history: self.has_history,
        };
        (self.session_id, step)
    }
}
