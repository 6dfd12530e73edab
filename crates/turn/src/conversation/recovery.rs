//! When a session that keeps failing is given up for a new one.

use super::{Damage, Fault};
use crate::failure::Code;
use crate::history::Prefix;

#[derive(Debug, Default)]
pub(super) struct Recovery {
    has_failed: bool,
    /// The history that last got a new session. If it fails there too, another would not help.
    rebuilt_for: Option<Prefix>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    /// A new session would meet the same.
    Incurable,
    /// The session gets another try, but is not worth resuming later.
    Suspect,
    /// The session has failed twice in a row, so a new one replaces it.
    Rebuild,
}

impl Recovery {
    pub(super) fn note_success(&mut self) {
        self.has_failed = false;
    }

    pub(super) fn note_failure(&mut self, fault: &Fault, history: Prefix) -> Verdict {
        let may_be_cured = matches!(
            (fault.failure.code, fault.damage),
            (Code::Api | Code::Server, Damage::Process)
                | (Code::EmptyResponse | Code::ModelOutput, Damage::Nothing | Damage::Process)
        );
        if !may_be_cured {
            Verdict::Incurable
        } else if std::mem::replace(&mut self.has_failed, true)
            && self.rebuilt_for.as_ref() != Some(&history)
        {
            self.rebuilt_for = Some(history);
            Verdict::Rebuild
        } else {
            Verdict::Suspect
        }
    }
}
