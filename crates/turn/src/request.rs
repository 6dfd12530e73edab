//! A request for one assistant message.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::history::{Entry, History};
use crate::tools::ToolSet;

/// Stands for the `defaultModel` setting or, without it, the server's own choice.
pub const DEFAULT_MODEL: &str = "server-default";

#[derive(Clone, Debug)]
pub struct Request {
    pub kind: Kind,
    /// The conversation that asks, for a side call too. Empty for a side call that names none.
    pub conversation: String,
    pub history: History,
    pub setup: Setup,
    /// DSH's working directory.
    pub directory: Option<String>,
    /// The ACP session that the newest replay state names.
    pub replay: Option<String>,
    /// The ids of the images to leave out. DSH does not know them: the driver fills them in.
    pub refused_images: HashSet<String>,
    /// A web page draws the progress, which then stays out of the reasoning and the history.
    pub is_progress_drawn: bool,
}

/// What a session is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Conversation,
    Subagent,
    /// A conversation with Google's own agent.
    Agent,
    Title,
    Compaction,
    /// DSH's auto-review, and any other single answer.
    Review,
    Search,
    /// One of the user's commands, which calls no model.
    Command,
}

impl Kind {
    /// Whether its session is given up after one answer.
    pub fn is_side_call(self) -> bool {
        self >= Self::Title
    }
}

/// What must be applied to a session before it answers.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub selection: Selection,
    pub tools: Arc<ToolSet>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub model: String,
    pub effort: Option<String>,
}

impl Request {
    /// About what the tools and the first `entries` of the history take in a session, in bytes.
    pub fn weight(&self, entries: usize) -> u64 {
        let entries = self.history.entries().iter().take(entries);
        (self.setup.tools.bytes() + entries.map(Entry::weight).sum::<usize>()) as u64
    }
}
