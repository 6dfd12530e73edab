//! What a conversation has in every state.

use std::collections::VecDeque;
use std::time::Instant;

use super::calls::BatchPause;
use super::carryover::Carryover;
use super::recovery::Recovery;
use super::{Limits, Output, Step, Tags};

/// Each part guards its own state, so the fields are open to every transition.
#[derive(Debug)]
pub(super) struct Context {
    pub(super) now: Instant,
    pub(super) limits: Limits,
    pub(super) tags: Tags,
    pub(super) outbox: Outbox,
    pub(super) carryover: Carryover,
    pub(super) recovery: Recovery,
    pub(super) batch_pause: BatchPause,
}

impl Context {
    pub(super) fn new(limits: Limits, tags: Tags, now: Instant) -> Self {
        Self {
            now,
            limits,
            tags,
            outbox: Outbox::default(),
            carryover: Carryover::default(),
            recovery: Recovery::default(),
            batch_pause: BatchPause::default(),
        }
    }
}

/// The outputs that have not been polled yet.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    outputs: VecDeque<Output>,
    /// The first thing since the last prompt that cost the call, the process or the session.
    setback: Option<&'static str>,
}

impl Outbox {
    pub(super) fn push(&mut self, output: Output) {
        self.outputs.push_back(output);
    }

    pub(super) fn pop(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// Keeps a reason why the next prompt takes a slower step, unless one is kept already.
    pub(super) fn note_setback(&mut self, setback: &'static str) {
        self.setback.get_or_insert(setback);
    }

    /// Keeps a reason that explains more than any earlier one.
    pub(super) fn replace_setback(&mut self, setback: &'static str) {
        self.setback = Some(setback);
    }

    /// Says by which step a request goes to the session. The record is void until that has ended.
    pub(super) fn announce(&mut self, step: Step) {
        let setback = self.setback.take_if(|_| step != Step::Continue);
        self.outputs.extend([Output::Planned(step, setback), Output::Record(None)]);
    }
}
