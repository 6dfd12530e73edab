//! The person's messages, until each is sent or marked as not sent.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use super::CallId;
use crate::agent::{Doubt, Message};

#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// The ids of steered messages that DSH has yet to hand over.
    expected: BTreeSet<String>,
    waiting: VecDeque<Message>,
    /// How far the first of them has come.
    pub(super) progress: Sending,
    /// The doubts about it to which the person has said yes.
    pub(super) accepted: Vec<Doubt>,
    last_sent: Option<Message>,
    /// DSH's Continue button sends this one.
    last_unsent: Option<Message>,
    questions: u64,
}

#[derive(Debug, Default, PartialEq)]
pub(super) enum Sending {
    #[default]
    Waiting,
    /// It waits until then for an action that is under way to end.
    WaitingForAction(Instant),
    /// It waits until then for the prompt to end, as it does after a refusal.
    AfterRefusal(Instant),
    /// The person has chosen to let running work end first.
    WaitingForWork,
    /// This call puts the doubt to the person.
    Asking(CallId, Doubt),
    Preparing,
}

impl Outbox {
    pub(super) fn expect(&mut self, id: String) {
        self.expected.insert(id);
    }

    pub(super) fn stop_expecting(&mut self, id: &str) {
        self.expected.remove(id);
    }

    pub(super) fn stop_expecting_any(&mut self) {
        self.expected.clear();
    }

    pub(super) fn is_expecting(&self) -> bool {
        !self.expected.is_empty()
    }

    pub(super) fn add(&mut self, message: Message) {
        self.stop_expecting(&message.id);
        self.waiting.push_back(message);
        self.last_unsent = None;
        // Another message may mean that the person no longer wants to wait.
        if self.is_waiting_for_work() {
            self.progress = Sending::Waiting;
        }
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = &Message> {
        self.waiting.iter()
    }

    pub(super) fn has_messages(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn is_waiting_for_work(&self) -> bool {
        self.progress == Sending::WaitingForWork
    }

    pub(super) fn next_question_number(&mut self) -> u64 {
        self.questions += 1;
        self.questions
    }

    pub(super) fn note_sent(&mut self) {
        self.last_sent = self.waiting.pop_front();
        (self.progress, self.accepted) = Default::default();
    }

    pub(super) fn undo_sending(&mut self) {
        if let Some(message) = self.last_sent.take() {
            self.waiting.push_front(message);
        }
    }

    /// Returns the messages, which will not be sent.
    pub(super) fn give_up(&mut self) -> VecDeque<Message> {
        self.last_unsent = self.waiting.back().cloned().or(self.last_unsent.take());
        (self.progress, self.accepted) = Default::default();
        std::mem::take(&mut self.waiting)
    }

    pub(super) fn has_last_unsent(&self) -> bool {
        self.last_unsent.is_some()
    }

    pub(super) fn take_last_unsent(&mut self) -> Option<Message> {
        self.last_unsent.take()
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.progress {
            Sending::WaitingForAction(until) | Sending::AfterRefusal(until) => Some(until),
            _ => None,
        }
    }
}
