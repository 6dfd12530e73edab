//! The commands that run in our shell, which a cancel need not end.
//!
//! To release one is to have our shell return to the program while the command runs on. The program
//! then takes it for ended and tells the model nothing more of it, so that is done only when a cancel
//! is due.

use std::time::Duration;

use super::calls::{Record, Status};
use super::feed::Entry;
use super::outbox::Sending;
use super::session::Model;
use super::{CallId, Output, ShellNews, Thread};
use crate::agent::Outcome;

/// How long a command may hold a message up. One that ends by then gives the model its true result.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long the program has to take in that a released command has returned.
const TIME_TO_RETURN: Duration = Duration::from_secs(2);

/// How our shell holds a call's command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Hold {
    #[default]
    None,
    Attached,
    /// The shell has been told to release it, and it may yet end first.
    Releasing,
    Released,
}

impl Record {
    /// What the program or a cancel says of a released command is not its end.
    pub(super) fn true_outcome(&self, outcome: Outcome) -> Outcome {
        match (self.hold, outcome) {
            (Hold::Released, _) | (Hold::Releasing, Outcome::Stopped) => Outcome::StillRunning,
            (_, outcome) => outcome,
        }
    }
}

impl Thread {
    pub(super) fn on_shell(&mut self, id: CallId, news: ShellNews) {
        let hold = match news {
            ShellNews::Started => Hold::Attached,
            ShellNews::Released => Hold::Released,
            ShellNews::Ended(outcome) => return self.on_command_ended(&id, outcome),
        };
        if let Some(record) = self.calls.get_mut(&id) {
            record.hold = hold;
        }
    }

    /// A command that was not released is ended by the program's own report.
    fn on_command_ended(&mut self, id: &CallId, outcome: Outcome) {
        let Some(call) = self.background.remove(id) else { return };
        if let Some(record) =
            self.calls.get_mut(id).filter(|it| it.hold == Hold::Releasing && it.is_open())
        {
            return record.hold = Hold::Attached;
        }
        let id = format!("end of {id}");
        let record = Record {
            status: Status::Ended(outcome),
            is_granted: true,
            ..Record::new(call, self.session.prompt_number, self.now)
        };
        self.calls.get_or_insert(&id, record);
        self.feed.push_card(&id);
    }

    pub(super) fn release_commands(&mut self, is_wanted: impl Fn(&Record) -> bool) {
        let is_held = |record: &Record| record.hold == Hold::Attached && record.is_running();
        for id in self.calls.ids(|record| is_held(record) && is_wanted(record)) {
            let record = self.calls.get_mut(&id).expect("it was listed");
            (record.hold, record.since) = (Hold::Releasing, self.now);
            self.background.insert(id.clone(), record.call.clone());
            self.outputs.push_back(Output::Release(id));
        }
    }

    /// Gets our commands out of the way of a message. Returns whether that must still wait for them.
    pub(super) fn is_releasing_commands(&mut self) -> bool {
        let (now, is_model_waiting) = (self.now, self.session.model != Model::Idle);
        self.release_commands(|record| !is_model_waiting || record.since + PATIENCE <= now);
        let waits =
            self.calls.all().filter(|(_, it)| it.is_running()).filter_map(|(_, it)| {
                match it.hold {
                    Hold::None => None,
                    Hold::Attached => Some(it.since + PATIENCE),
                    Hold::Releasing | Hold::Released => Some(it.since + TIME_TO_RETURN),
                }
            });
        let Some(until) = waits.filter(|until| *until > now).min() else { return false };
        self.outbox.progress = Sending::WaitingForAction(until);
        true
    }

    pub(super) fn end_background_commands(&mut self) {
        self.outputs.push_back(Output::StopCommands);
        for call in std::mem::take(&mut self.background).into_values() {
            if let Some(name) = call.action.name_as_work() {
                self.feed.push(Entry::Interrupted(name));
            }
        }
    }
}
