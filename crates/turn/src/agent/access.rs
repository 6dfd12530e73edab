//! What DSH's access mode makes of a request.

use std::sync::Arc;

use serde::Deserialize;

use super::{Action, Call, Diff};

/// The files in these folders run or instruct something later, so an edit there always asks.
pub const CONFIGURATION_FOLDERS: [&str; 6] =
    [".agents", ".agent", "_agents", "_agent", ".gemini", ".git"];

/// DSH's access mode, by the name of its preset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    ReadOnly,
    WorkspaceWrite,
    #[serde(rename = "danger-full-access")]
    Full,
    /// Auto review is one too, since its reviewer would be a model call that no person made.
    #[default]
    #[serde(other)]
    Unknown,
}

/// Where a file lies, with links resolved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    Project,
    /// A plan or a list in the folder that Google's program keeps for this conversation.
    Artifact,
    /// A file that the person attached to a message.
    Attachment,
    /// A file that holds a sign-in or a key.
    Credentials,
    /// Outside the project, in what configures the agent or git, or not known.
    #[default]
    Elsewhere,
}

/// What the disk says about the file of a read or an edit, before that runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileFacts {
    pub place: Place,
    /// The real path, if a link makes it another than the call's.
    pub leads_to: Option<String>,
    /// Whether the file has other names, under which it would change too.
    pub is_hard_linked: bool,
    /// Whether it is anything but UTF-8 with no BOM, which is all that the agent can write.
    pub has_other_encoding: bool,
    /// Its text, which is empty for a new file. `None` if it could not be read.
    pub before: Option<Arc<str>>,
    /// The change that an edit would make to that text.
    pub preview: Option<Diff>,
    /// The text that a read finds, or that an artifact has after its edit.
    pub content: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Deny(Denial),
    Ask,
}

/// Why a request is refused without asking the person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    ReadOnly,
    Credentials,
    /// The request does not say what would really run.
    Unreliable,
}

impl Access {
    pub fn verdict(self, call: &Call) -> Verdict {
        let is_edit = matches!(call.action, Action::Edit(_));
        let is_read = matches!(call.action, Action::Read { .. });
        let is_plain = |file: &FileFacts| {
            file.before.is_some() && !file.is_hard_linked && !file.has_other_encoding
        };
        let is_plain_edit = is_edit && call.file.as_ref().is_some_and(is_plain);
        match (self, call.place()) {
            _ if call.action.is_question() => Verdict::Ask,
            (_, Place::Credentials) => Verdict::Deny(Denial::Credentials),
            (Self::Full, _) => Verdict::Allow,
            _ if matches!(call.action, Action::Unreliable { .. }) => {
                Verdict::Deny(Denial::Unreliable)
            }
            _ if call.clearance.needs_no_question() => Verdict::Allow,
            (_, Place::Artifact) if is_plain_edit || is_read => Verdict::Allow,
            (_, Place::Attachment) if is_read => Verdict::Allow,
            (Self::ReadOnly, _) if call.action.changes_files() => Verdict::Deny(Denial::ReadOnly),
            (Self::WorkspaceWrite, Place::Project) if is_plain_edit => Verdict::Allow,
            _ => Verdict::Ask,
        }
    }
}
