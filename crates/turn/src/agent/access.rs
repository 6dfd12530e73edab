//! What DSH's access mode makes of a request.

use serde::Deserialize;

use super::Action;

/// What is in these runs or instructs something later, so an edit there is no ordinary edit.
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
    /// Auto review too, whose reviewer would be a model call that no person made.
    #[default]
    #[serde(other)]
    Unknown,
}

/// Where an edit would land, with links resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Project,
    /// Outside the project, in what configures the agent or git, or not known.
    Elsewhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Deny,
    Ask,
}

impl Access {
    pub fn verdict(self, action: &Action, place: Place) -> Verdict {
        match self {
            _ if matches!(action, Action::Questions(_)) => Verdict::Ask,
            Self::Full => Verdict::Allow,
            Self::ReadOnly if action.changes_files() => Verdict::Deny,
            Self::WorkspaceWrite if action.changes_files() && place == Place::Project => {
                Verdict::Allow
            }
            _ => Verdict::Ask,
        }
    }
}
