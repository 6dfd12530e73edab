//! What the agent does, what the person says to it, and what comes of it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Read {
        path: String,
    },
    /// A picture that another action has made.
    Image {
        path: String,
    },
    Edit(Diff),
    Command {
        line: String,
        folder: Option<String>,
    },
    Search {
        query: String,
    },
    /// The agent's questions, or its request to trust a workspace.
    Questions(Vec<Question>),
    /// Words of ours, which stay in the conversation as a card.
    Notice(Text),
    /// Any other tool, and an edit whose one file and text are not known.
    Other {
        name: String,
        input: Value,
        changes_files: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub path: String,
    /// `None` if the file is written whole.
    pub old_text: Option<String>,
    pub new_text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub id: String,
    pub text: String,
    pub options: Vec<String>,
    pub takes_several: bool,
    /// Whether the program can pass on an answer in the person's own words.
    pub takes_text: bool,
}

/// The reply to one request of the agent's.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// For this one call.
    Granted,
    Refused,
    Chosen(Vec<Choice>),
    /// It was dismissed, or there is nobody to ask.
    Unanswered,
}

/// The answer to one [`Question`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Choice {
    pub id: String,
    #[serde(default)]
    pub selected: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// With what the program says of it, which may be nothing.
    Done(String),
    Changed(Diff),
    Exited {
        code: i64,
        output: String,
    },
    /// Each source is a title and an address.
    Found {
        text: String,
        sources: Vec<(String, String)>,
    },
    Image {
        base64: String,
        media_type: String,
    },
    Failed(String),
    Answered(Vec<Choice>),
    /// By the person.
    Refused,
    /// By the access mode.
    Denied,
    Unanswered,
    /// The agent has gone on to something else. Another card will have the outcome.
    StillRunning,
    /// The program never said how it ended.
    Unknown,
}

impl Action {
    pub fn changes_files(&self) -> bool {
        matches!(self, Self::Edit(_) | Self::Other { changes_files: true, .. })
    }
}

impl Outcome {
    /// Whether the program says that it carried the action out.
    pub fn has_run(&self) -> bool {
        use Outcome::{Changed, Done, Exited, Found, Image};
        matches!(self, Done(_) | Changed(_) | Exited { .. } | Found { .. } | Image { .. })
    }
}
