//! The tool calls of a prompt.
//!
//! The engine makes the calls of one response one at a time, but asks permission for all of them
//! while the first waits. So DSH gets them together as a batch, and each later call is answered
//! from the results that DSH has already sent.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::contact::Contact;
use super::context::Context;
use super::fence::Section;
use super::stopping::PassedOn;
use super::synced::KeptResult;
use super::{CallKey, Output};
use crate::history::ToolCall;

/// What the model reads when its call is refused.
pub(super) const NOT_NOW: &str =
    "Not run: DSH is not taking tool calls at this moment. Wait for the next message.";
/// DSH runs at most ten side by side, and each result is kept until the engine asks for it.
const MAX_CALLS: usize = 32;
/// An engine that has not made its next call by then has skipped it.
const NEXT_CALL: Duration = Duration::from_secs(10);

/// The calls of a running prompt. Here and below, each bears DSH's name and arguments.
#[derive(Debug, Default)]
pub(super) struct Calls {
    /// Those that the engine may make, and that are in no batch yet.
    permitted: VecDeque<ToolCall>,
    stage: Stage,
}

#[derive(Debug, Default)]
enum Stage {
    #[default]
    NoCall,
    /// The engine has made a call, and the rest of its response may follow.
    Gathering { batch: Batch, takes_more: bool },
    /// DSH has run calls that the engine has not made yet.
    Answering {
        next: KeptResult,
        later: VecDeque<KeptResult>,
        /// How many calls we have answered that the engine has not reported as ended.
        unreported: usize,
    },
}

#[derive(Debug)]
struct Batch {
    /// Each with the MCP request that waits for its result, once that has come.
    calls: Vec<(Option<CallKey>, ToolCall)>,
    /// When the first request came.
    since: Instant,
}

/// What became of an MCP request.
pub(super) enum Placement {
    /// It waits in the batch.
    Waiting,
    /// It is none of the batch's calls.
    Unexpected,
    /// It got the result that was kept for it.
    Answered,
    /// The engine has skipped the call whose result is next.
    Skipped,
    /// No other call is under way.
    First,
}

impl Calls {
    /// `call` is `None` for a tool that DSH does not have.
    pub(super) fn permit(&mut self, call: Option<ToolCall>) {
        self.permitted.extend(call);
    }

    /// Matches an MCP request with the calls that are under way.
    pub(super) fn place(
        &mut self,
        key: CallKey,
        call: Option<&ToolCall>,
        cx: &mut Context,
    ) -> Placement {
        match &mut self.stage {
            Stage::NoCall => Placement::First,
            Stage::Gathering { batch, .. } => match call.is_some_and(|it| batch.claim(key, it)) {
                true => Placement::Waiting,
                false => Placement::Unexpected,
            },
            Stage::Answering { next, .. } if call.is_some_and(|it| is_same(it, &next.call)) => {
                self.answer_next(key, cx);
                Placement::Answered
            }
            Stage::Answering { .. } => Placement::Skipped,
        }
    }

    pub(super) fn begin_batch(&mut self, key: CallKey, call: ToolCall, now: Instant) {
        // The later permissions are trusted to show their calls only if this call matches its own.
        let own = self.permitted.iter().position(|asked| is_same(asked, &call));
        self.permitted.drain(..own.map_or(self.permitted.len(), |at| at + 1));
        let batch = Batch { calls: vec![(Some(key), call)], since: now };
        self.stage = Stage::Gathering { batch, takes_more: own.is_some() };
    }

    /// Adds the permitted calls to the batch, and parks it if it is full or `is_complete`.
    pub(super) fn gather(&mut self, is_complete: bool, parking_time: Duration) -> Option<Parked> {
        match std::mem::take(&mut self.stage) {
            Stage::Gathering { mut batch, takes_more } => {
                let room = if takes_more { MAX_CALLS - batch.calls.len() } else { 0 };
                let joining = self.permitted.drain(..room.min(self.permitted.len()));
                batch.calls.extend(joining.map(|call| (None, call)));
                if room == 0 || is_complete {
                    let permitted = std::mem::take(&mut self.permitted);
                    return Some(Parked { until: batch.since + parking_time, batch, permitted });
                }
                self.stage = Stage::Gathering { batch, takes_more };
            }
            stage => self.stage = stage,
        }
        None
    }

    /// DSH has seen none of an open batch, and the others come as calls of their own.
    pub(super) fn abandon(&mut self, key: CallKey) {
        if matches!(&self.stage, Stage::Gathering { batch, .. } if batch.holds(key)) {
            self.stage = Stage::NoCall;
        }
    }

    pub(super) fn keeps_results(&self) -> bool {
        matches!(self.stage, Stage::Answering { .. })
    }

    /// The engine reports a call as ended. Returns whether that call's result is still kept.
    pub(super) fn note_end_of_a_skipped_call(&mut self) -> bool {
        match &mut self.stage {
            Stage::Answering { unreported: 0, .. } => true,
            Stage::Answering { unreported, .. } => {
                *unreported -= 1;
                false
            }
            Stage::NoCall | Stage::Gathering { .. } => false,
        }
    }

    /// Gives up the calls under way. Returns the results that are kept, as parts of a prompt.
    pub(super) fn take_results(&mut self) -> Vec<Section> {
        match std::mem::take(&mut self.stage) {
            Stage::Answering { next, later, .. } => {
                [next].into_iter().chain(later).flat_map(|result| result.as_prompt).collect()
            }
            Stage::NoCall | Stage::Gathering { .. } => Vec::new(),
        }
    }

    /// Until when the rest of a batch, or the engine's next call, is waited for.
    pub(super) fn deadline(&self, contact: &Contact, pause: BatchPause) -> Option<Instant> {
        match self.stage {
            Stage::NoCall => None,
            Stage::Gathering { .. } => Some(contact.last_heard() + pause.length()),
            Stage::Answering { .. } => Some(contact.since() + NEXT_CALL),
        }
    }

    fn answer_next(&mut self, key: CallKey, cx: &mut Context) {
        if let Stage::Answering { next, later, unreported } = std::mem::take(&mut self.stage) {
            cx.outbox.push(Output::Answer(key, next.answer));
            self.stage = Stage::answering(later, unreported + 1);
        }
    }
}

impl Stage {
    fn answering(mut results: VecDeque<KeptResult>, unreported: usize) -> Self {
        match results.pop_front() {
            Some(next) => Self::Answering { next, later: results, unreported },
            None => Self::NoCall,
        }
    }
}

impl Batch {
    /// Gives `key` to the batch's call that it is for. A server may make several calls at once.
    fn claim(&mut self, key: CallKey, call: &ToolCall) -> bool {
        let own = self.calls.iter_mut().find(|(key, it)| key.is_none() && is_same(it, call));
        own.map(|(place, _)| *place = Some(key)).is_some()
    }

    fn holds(&self, key: CallKey) -> bool {
        self.calls.iter().any(|(held, _)| *held == Some(key))
    }
}

/// A batch that DSH is running, while its prompt waits.
#[derive(Debug)]
pub(super) struct Parked {
    batch: Batch,
    permitted: VecDeque<ToolCall>,
    /// The engine waits for the first result at least until then.
    until: Instant,
}

impl Parked {
    pub(super) fn calls(&self) -> Vec<ToolCall> {
        self.batch.calls.iter().map(|(_, call)| call.clone()).collect()
    }

    pub(super) fn since(&self) -> Instant {
        self.batch.since
    }

    pub(super) fn passed_on(&self) -> PassedOn {
        PassedOn::Calls { until: self.until }
    }

    pub(super) fn permit(&mut self, call: Option<ToolCall>) {
        self.permitted.extend(call);
    }

    pub(super) fn claim(&mut self, key: CallKey, call: &ToolCall) -> bool {
        self.batch.claim(key, call)
    }

    pub(super) fn holds(&self, key: CallKey) -> bool {
        self.batch.holds(key)
    }

    /// Answers the requests that have come, in order, and keeps the other results.
    pub(super) fn answer(self, results: VecDeque<KeptResult>, cx: &mut Context) -> Calls {
        let mut calls = Calls { permitted: self.permitted, stage: Stage::answering(results, 0) };
        for key in self.batch.calls.into_iter().map_while(|(key, _)| key) {
            calls.answer_next(key, cx);
        }
        calls
    }
}

/// How long a batch waits for more. Only the usage marks a response's last call, so without it we
/// wait for a pause, which is shorter after each round in which the usage did not come.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BatchPause {
    rounds_without_usage: usize,
}

impl BatchPause {
    /// The engine asks for its calls 10 ms apart.
    const LENGTHS: [Duration; 3] =
        [Duration::from_secs(1), Duration::from_millis(250), Duration::from_millis(40)];

    pub(super) fn note_round(&mut self, had_usage: bool) {
        self.rounds_without_usage = if had_usage { 0 } else { self.rounds_without_usage + 1 };
    }

    /// The usage came after the batch had gone, so it is worth a longer wait than the shortest.
    pub(super) fn note_late_usage(&mut self) {
        self.rounds_without_usage = self.rounds_without_usage.min(1);
    }

    fn length(self) -> Duration {
        Self::LENGTHS[self.rounds_without_usage.min(Self::LENGTHS.len() - 1)]
    }
}

/// The order of the arguments' keys can differ between a permission request and its call.
fn is_same(one: &ToolCall, other: &ToolCall) -> bool {
    let arguments = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    one.name == other.name && arguments(one) == arguments(other)
}
