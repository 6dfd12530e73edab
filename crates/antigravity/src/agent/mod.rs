//! Google's own agent, in either of its programs. All that differs between the two stands here
//! and in [`cli`](crate::cli).

mod call;
mod reader;
pub mod request;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::reader::AgentReader;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    /// The standalone ACP server, which we download.
    Server,
    /// `agy acp`, of the user's own Antigravity CLI.
    Cli,
}

impl Program {
    /// The `_meta` of `session/new` and `session/resume`.
    pub fn session_meta(self) -> Option<Map<String, Value>> {
        // With this tool on, the server writes a skill into the project at once.
        let options = json!({"disabledTools": ["run_workflow"]});
        let meta = ["agy", "antigravity"].map(|key| (key.to_owned(), options.clone()));
        (self == Self::Server).then(|| meta.into_iter().collect())
    }

    /// Whether a session frees its memory when it is closed. If so, one process serves all.
    pub fn closes_sessions(self) -> bool {
        self == Self::Cli
    }

    /// Whether it answers the resume of a session that it has lost with an empty one.
    pub fn resumes_unknown_sessions(self) -> bool {
        self == Self::Cli
    }
}
