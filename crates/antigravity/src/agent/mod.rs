//! Google's own agent, in either of its programs. All that differs between the two stands here
//! and in [`cli`](crate::cli).

pub mod aside;
mod call;
mod decoder;
pub mod edit;
pub mod failure;
pub mod folders;
pub mod history;
pub mod project;
pub mod request;
#[cfg(test)]
mod tests;

use dsh_turn::agent::Abilities;
use dsh_turn::{Text, text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::decoder::{Decoded, Decoder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    /// The standalone ACP server, which we download.
    Server,
    /// `agy acp`, of the user's own Antigravity CLI.
    Cli,
}

/// The server's tools that stay off. With `run_workflow` on, it writes a skill into the project at
/// once. `schedule` would have the model called after the turn, with no request and no report.
const DISABLED_TOOLS: [&str; 2] = ["run_workflow", "schedule"];

impl Program {
    pub const ALL: [Self; 2] = [Self::Server, Self::Cli];

    /// The one that it is not.
    pub fn other(self) -> Self {
        match self {
            Self::Server => Self::Cli,
            Self::Cli => Self::Server,
        }
    }

    /// What begins the names of the files that we keep about it.
    pub fn file_prefix(self) -> &'static str {
        match self {
            Self::Server => "",
            Self::Cli => "cli-",
        }
    }

    /// To stand in the middle of a sentence.
    pub fn name(self) -> Text {
        match self {
            Self::Server => text!("Google's server", "Google 的服务端"),
            Self::Cli => text!("your Antigravity CLI", "你的 Antigravity CLI"),
        }
    }

    /// Whether the user installs it and signs it in, so that it is apart from our account, our
    /// download and Google's home in DSH's.
    pub fn is_self_managed(self) -> bool {
        self == Self::Cli
    }

    /// Whether a session frees its memory when it is closed. If so, one process serves all.
    pub fn closes_sessions(self) -> bool {
        self == Self::Cli
    }

    /// Whether it asks the person before it runs a project's hooks and servers.
    pub fn asks_for_trust(self) -> bool {
        self == Self::Server
    }

    /// Whether it puts its questions as ACP's forms, if the client takes those.
    pub fn asks_by_forms(self) -> bool {
        self == Self::Cli
    }

    pub fn abilities(self) -> Abilities {
        let is_cli = self == Self::Cli;
        Abilities {
            takes_second_prompt: is_cli,
            calls_outlast_prompt: is_cli,
            asks_before_reading: is_cli,
            marks_subagents: is_cli,
            dies_of_a_late_reply: !is_cli,
            closes_sessions: self.closes_sessions(),
            sign_out: match self {
                Self::Server => text!(
                    "To sign out, run `/antigravity logout`.",
                    "要退出登录，请运行 `/antigravity logout`。"
                ),
                Self::Cli => text!(
                    "To sign out, run `/logout` in your Antigravity CLI.",
                    "要退出登录，请在你的 Antigravity CLI 中运行 `/logout`。"
                ),
            },
        }
    }

    /// The `_meta` of `session/new` and `session/resume`.
    pub fn session_meta(self) -> Option<Map<String, Value>> {
        let options = json!({"disabledTools": DISABLED_TOOLS});
        let meta = ["agy", "antigravity"].map(|key| (key.to_owned(), options.clone()));
        (self == Self::Server).then(|| meta.into_iter().collect())
    }
}
