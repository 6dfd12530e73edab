//! What the agent does, what the person says to it, and what comes of it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Clearance, Confirmation, Denial, Diff, FileFacts, Place, Todo};
use crate::{Text, text};

/// All that a card or an approval shows of one action.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub action: Action,
    pub actor: Actor,
    pub file: Option<FileFacts>,
    pub clearance: Clearance,
    /// Whether the program ran it with no request, though DSH's access mode would have had a say.
    pub ran_unasked: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Read {
        path: String,
    },
    /// A picture that another action has made.
    Image {
        path: String,
    },
    Edit(Edit),
    Command {
        line: String,
        folder: Option<String>,
        /// The agent's own words for it.
        summary: Option<String>,
    },
    Search {
        query: String,
    },
    /// A tool of an MCP server. The CLI joins both names in one, which may not come apart.
    Mcp {
        server: Option<String>,
        tool: String,
        input: Value,
    },
    Subagents(Vec<Subagent>),
    /// The whole list of what it has to do.
    Todos(Vec<Todo>),
    /// It has the model called later, with `task`.
    Timer {
        task: String,
        /// Whether it repeats until it is stopped.
        is_standing: bool,
        input: Value,
    },
    /// The agent's questions, or its request to trust a workspace.
    Questions(Vec<Question>),
    /// A question of ours.
    Confirm(Confirmation),
    /// A request that bears the arguments of another call.
    Unreliable {
        is_command: bool,
    },
    /// Any other tool, and an edit whose one file and text are not known.
    Other {
        name: String,
        input: Value,
        changes_files: bool,
    },
}

/// Whose call it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Actor {
    #[default]
    Agent,
    /// With its role, if only one subagent is at work.
    Subagent(Option<String>),
    /// A subagent is at work, and the program does not say whose call this is.
    Either,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub path: String,
    pub change: Change,
    /// Whether the agent wants the person's word on this file, as it does for a plan.
    pub asks_for_review: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Write(String),
    Append(String),
    Replace(Vec<Replacement>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
    /// Where to look first, counted from 1.
    pub lines: Option<RangeInclusive<usize>>,
    pub replaces_all: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subagent {
    pub role: String,
    pub task: String,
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
    /// The person said no.
    Refused,
    Denied(Denial),
    Unanswered,
    /// The turn was stopped or steered while the request was open.
    NeverRan,
    /// It was cancelled, or its program ended, while it ran.
    Stopped,
    /// The program never said how it ended.
    Unknown,
    /// The card had to make way. The action goes on, and another card has its end.
    StillRunning,
    /// The card had to make way. Another card has the request.
    Postponed,
}

impl Call {
    pub fn of(action: Action) -> Self {
        Self {
            action,
            actor: Actor::Agent,
            file: None,
            clearance: Clearance::default(),
            ran_unasked: false,
        }
    }

    pub fn place(&self) -> Place {
        self.file.as_ref().map_or(Place::Elsewhere, |file| file.place)
    }
}

impl Action {
    pub fn changes_files(&self) -> bool {
        matches!(
            self,
            Self::Edit(_)
                | Self::Other { changes_files: true, .. }
                | Self::Unreliable { is_command: false }
        )
    }

    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command { .. } | Self::Unreliable { is_command: true })
    }

    pub fn is_question(&self) -> bool {
        matches!(self, Self::Questions(_) | Self::Confirm(_))
    }

    /// Whether the call only starts the work, and the program never reports that work's end.
    pub fn starts_work(&self) -> bool {
        matches!(self, Self::Subagents(_) | Self::Timer { .. })
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Read { path } | Self::Edit(Edit { path, .. }) => Some(path),
            _ => None,
        }
    }

    /// What to call it in a sentence, if it is work that can go on beside the model.
    pub fn name_as_work(&self) -> Option<Text> {
        Some(match self {
            Self::Command { line, .. } => text!("the command “{}”", "命令“{}”", excerpt(line)),
            Self::Unreliable { is_command: true } => {
                text!("a subagent's command", "子智能体的命令")
            }
            Self::Timer { task, .. } => text!("the timer “{}”", "定时器“{}”", excerpt(task)),
            Self::Subagents(all) => {
                let roles = Vec::from_iter(all.iter().map(|it| it.role.as_str())).join(", ");
                text!("the subagent “{}”", "子智能体“{}”", excerpt(&roles))
            }
            _ => return None,
        })
    }
}

impl Edit {
    /// The change as the call words it, for when the file's text is not known.
    pub fn as_asked(&self) -> Diff {
        match &self.change {
            Change::Write(text) | Change::Append(text) => Diff::between("", text),
            Change::Replace(all) => all.iter().map(|it| Diff::between(&it.old, &it.new)).collect(),
        }
    }
}

impl Outcome {
    /// Whether the program says that it carried the action out.
    pub fn has_run(&self) -> bool {
        use Outcome::{Changed, Done, Exited, Found, Image};
        matches!(self, Done(_) | Changed(_) | Exited { .. } | Found { .. } | Image { .. })
    }
}

/// The start of `text` on one line, by which the person can tell what is meant.
pub(super) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 60;
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut characters = words.flat_map(str::chars);
    let start: String = characters.by_ref().take(LENGTH).collect();
    if characters.next().is_some() { start + "…" } else { start }
}
