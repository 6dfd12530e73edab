//! One record for each of the agent's calls, with its request and its outcome.

use std::collections::BTreeMap;
use std::time::Instant;

use super::CallId;
use super::shell::Hold;
use crate::agent::{Access, Action, Call, Outcome, Place, Verdict};

#[derive(Debug, Default)]
pub(super) struct Calls(BTreeMap<CallId, Record>);

#[derive(Debug)]
pub(super) struct Record {
    pub(super) call: Call,
    pub(super) status: Status,
    pub(super) is_granted: bool,
    /// Whether a card has said that it is still running, and so owes the person its end.
    pub(super) owes_its_end: bool,
    /// DSH's access mode when the program last spoke of it.
    pub(super) access: Access,
    /// The number of the prompt in which it began.
    pub(super) prompt: u64,
    pub(super) since: Instant,
    pub(super) hold: Hold,
}

#[derive(Debug, PartialEq)]
pub(super) enum Status {
    Announced,
    Asking(Verdict),
    Running,
    /// The call has returned, and the subagent or the timer that it started goes on.
    Detached,
    /// Its card has yet to show this.
    Ended(Outcome),
    /// Its card is closed. The record stays, since the program may still report that it ran.
    Shown,
}

impl Record {
    pub(super) fn new(call: Call, prompt: u64, now: Instant) -> Self {
        Self {
            call,
            status: Status::Announced,
            is_granted: false,
            owes_its_end: false,
            access: Access::Unknown,
            prompt,
            since: now,
            hold: Hold::None,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !matches!(self.status, Status::Ended(_) | Status::Shown)
    }

    pub(super) fn is_asking(&self) -> bool {
        matches!(self.status, Status::Asking(_))
    }

    /// Whether it is a request of the agent's that is open, and not a question of ours.
    pub(super) fn is_request(&self) -> bool {
        self.is_asking() && !matches!(self.call.action, Action::Confirm(_))
    }

    /// Whether a cancel would cut something short. Some servers end a read only with the prompt.
    pub(super) fn is_running(&self) -> bool {
        let is_read = matches!(self.call.action, Action::Read { .. });
        match self.status {
            Status::Running | Status::Detached => !is_read,
            Status::Announced => self.call.action.is_command(),
            _ => false,
        }
    }

    /// Whether it runs, and may do so for minutes.
    pub(super) fn is_long_work(&self) -> bool {
        self.is_running() && (self.call.action.is_command() || self.status == Status::Detached)
    }

    /// Whether the program had to ask before running this.
    pub(super) fn lacks_a_grant(&self) -> bool {
        let Call { action, .. } = &self.call;
        let needs_one =
            action.is_command() || action.changes_files() && self.call.place() != Place::Artifact;
        needs_one && !self.is_granted && self.access != Access::Full
    }

    /// Whether the person would miss its card, though the turn has gone on or was stopped.
    pub(super) fn deserves_a_late_card(&self) -> bool {
        let action = &self.call.action;
        let is_read = matches!(action, Action::Read { .. });
        if action.is_question() || is_read && self.call.place() != Place::Credentials {
            return false;
        }
        match &self.status {
            Status::Ended(Outcome::StillRunning) => false,
            // It was announced and never asked, so it may have been running.
            Status::Ended(Outcome::Stopped) if action.is_command() => true,
            Status::Ended(outcome) => {
                outcome.has_run() || self.is_granted || self.owes_its_end || self.call.ran_unasked
            }
            _ => self.is_running(),
        }
    }
}

impl Calls {
    pub(super) fn get(&self, id: &str) -> Option<&Record> {
        self.0.get(id)
    }

    pub(super) fn get_mut(&mut self, id: &str) -> Option<&mut Record> {
        self.0.get_mut(id)
    }

    pub(super) fn get_or_insert(&mut self, id: &CallId, new: Record) -> &mut Record {
        self.0.entry(id.clone()).or_insert(new)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&CallId, &Record)> {
        self.0.iter()
    }

    pub(super) fn any(&self, is_wanted: impl Fn(&Record) -> bool) -> bool {
        self.0.values().any(is_wanted)
    }

    /// The oldest comes first.
    pub(super) fn ids(&self, is_wanted: impl Fn(&Record) -> bool) -> Vec<CallId> {
        let mut wanted = Vec::from_iter(self.0.iter().filter(|(_, record)| is_wanted(record)));
        wanted.sort_by_key(|(_, record)| record.since);
        wanted.into_iter().map(|(id, _)| id.clone()).collect()
    }

    /// The call has no more cards to come, unless the program's last word on it is still out.
    pub(super) fn retire(&mut self, id: &str) {
        let Some(record) = self.0.get_mut(id) else { return };
        match record.status {
            Status::Ended(Outcome::Stopped | Outcome::Unknown | Outcome::StillRunning) => {
                record.status = Status::Shown
            }
            Status::Ended(_) => drop(self.0.remove(id)),
            _ => {}
        }
    }

    pub(super) fn forget(&mut self, is_forgotten: impl Fn(&Record) -> bool) {
        self.0.retain(|_, record| !is_forgotten(record));
    }
}
