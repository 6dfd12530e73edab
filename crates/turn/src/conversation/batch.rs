//! The calls of one response. The engine makes them one at a time, but asks permission for all while
//! the first waits. So DSH gets them together, and the later ones are answered from its results.

use std::time::Duration;

use serde_json::Value;

use super::{Batch, CallKey, Conversation, Output, Parked, Phase, Turn, tags};
use crate::answer::Finish;
use crate::history::ToolCall;

/// Nothing marks a response's last call but its usage. Without that we wait for a pause, which is
/// shorter after each round in which it did not come. The engine asks for its calls 10 ms apart.
const PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_millis(250), Duration::from_millis(40)];
/// DSH runs at most ten side by side, and each is kept until the engine asks for it.
const MAX_CALLS: usize = 32;
/// An engine that has not made its next call by then has skipped it.
const NEXT_CALL: Duration = Duration::from_secs(10);

impl Conversation {
    /// `call` bears the name that the model used.
    pub(super) fn on_permitted(&mut self, call: ToolCall) {
        if let (Phase::Running(_) | Phase::Parked(_), Some(call)) =
            (&self.phase, self.in_dshs_terms(call))
        {
            self.attachment.permitted.push_back(call);
        }
        self.gather();
    }

    pub(super) fn on_call(&mut self, key: CallKey, call: ToolCall) {
        let (name, known) = (call.name.clone(), self.in_dshs_terms(call));
        let is_it = |other: &ToolCall| known.as_ref().is_some_and(|call| is_same(call, other));
        // Calls travel apart from updates, so one can trail the end of a cancelled prompt. The
        // server announces each call, so this prompt's own never comes before its first update.
        let is_stale = |turn: &Turn| self.attachment.may_be_closed && !turn.has_stirred;
        let reason = match &mut self.phase {
            Phase::Running(Turn { batch: Some(Batch { calls, .. }), .. })
            | Phase::Parked(Parked { calls, .. }) => {
                // A server may not wait for one call before it makes the next.
                match calls.iter_mut().find(|(held, call)| held.is_none() && is_it(call)) {
                    Some((held, _)) => return *held = Some(key),
                    None => NOT_NOW.to_owned(),
                }
            }
            Phase::Running(Turn { results, .. }) if !results.is_empty() => {
                return match results.front().filter(|result| is_it(&result.call)) {
                    Some(_) => self.answer_next(key),
                    None => self.hand_results_over(),
                };
            }
            // Refused, it would be made again and again. The next part of the message follows.
            Phase::Running(_) if !self.unsent.is_empty() => return self.stop_turn(),
            // Its result may be among those that wait to be sent, and a cancel is coming.
            Phase::Stopping { .. } if !self.unsent.is_empty() => return,
            Phase::Running(turn) if !is_stale(turn) => match known {
                Some(call) => return self.begin_batch(key, call),
                None => {
                    let tools =
                        self.attachment.setup.iter().flat_map(|setup| setup.tools.published());
                    let names: Vec<_> = tools.map(|tool| tool.name.as_str()).collect();
                    format!("Unknown tool `{name}`. The tools are: {}.", names.join(", "))
                }
            },
            _ => NOT_NOW.to_owned(),
        };
        self.outputs.push_back(Output::Refuse(key, reason));
    }

    fn in_dshs_terms(&self, call: ToolCall) -> Option<ToolCall> {
        let mut arguments = serde_json::from_str(&call.arguments).ok()?;
        tags::unescape(&mut arguments);
        let name =
            self.attachment.setup.as_ref()?.tools.restore(&call.name, &mut arguments)?.to_owned();
        Some(ToolCall { name, arguments: arguments.to_string(), ..call })
    }

    fn begin_batch(&mut self, key: CallKey, call: ToolCall) {
        // Only a request that matched its call shows that the later ones can be taken at their word.
        let permitted = &mut self.attachment.permitted;
        let own = permitted.iter().position(|asked| is_same(asked, &call));
        permitted.drain(..own.map_or(permitted.len(), |at| at + 1));
        self.note_model_was_reached();
        let Phase::Running(turn) = &mut self.phase else { return };
        let (calls, takes_more) = (vec![(Some(key), call)], own.is_some());
        turn.batch = Some(Batch { calls, takes_more, since: self.now });
        turn.last_heard = self.now;
        self.gather();
    }

    /// Adds what has been permitted, and ends the generation once the response is over.
    pub(super) fn gather(&mut self) {
        let due = self.batch_deadline();
        let Phase::Running(turn) = &mut self.phase else { return };
        let Some(batch) = &mut turn.batch else { return };
        let room = if batch.takes_more { MAX_CALLS - batch.calls.len() } else { 0 };
        let joining = self.attachment.permitted.drain(..room.min(self.attachment.permitted.len()));
        batch.calls.extend(joining.map(|call| (None, call)));
        // The call travels apart from the updates, and can overtake its own text and usage.
        let is_over = turn.is_response_over && turn.has_call_started;
        if room > 0 && !is_over && due > Some(self.now) {
            return;
        }
        self.late_rounds = if is_over { 0 } else { self.late_rounds + 1 };
        let (calls, since) = (std::mem::take(&mut batch.calls), batch.since);
        let shown = calls.iter().map(|(_, call)| call.clone()).collect();
        self.phase = Phase::Parked(Parked { calls, since });
        self.attachment.has_passed_on = true;
        self.attachment.awaits_result = Some(since + self.parking());
        self.succeed(Finish::ToolCalls, shown);
    }

    pub(super) fn batch_deadline(&self) -> Option<std::time::Instant> {
        match &self.phase {
            Phase::Running(Turn { batch: Some(_), last_heard, .. }) => {
                Some(*last_heard + PAUSES[self.late_rounds.min(PAUSES.len() - 1)])
            }
            Phase::Running(turn) if !turn.results.is_empty() => Some(turn.counts_from + NEXT_CALL),
            _ => None,
        }
    }

    /// Gives the oldest result that is kept to the call `key`.
    pub(super) fn answer_next(&mut self, key: CallKey) {
        let Phase::Running(turn) = &mut self.phase else { return };
        let Some(result) = turn.results.pop_front() else { return };
        let (results, answered) = (std::mem::take(&mut turn.results), turn.answered + 1);
        *turn = Turn { follows_answer: true, results, answered, ..Turn::new(self.now) };
        self.outputs.push_back(Output::Answer(key, result.answer));
    }

    /// The engine has gone on without calls that DSH has run, so their results go as a prompt.
    pub(super) fn hand_results_over(&mut self) {
        self.note("the engine skipped a call");
        self.stop_turn();
    }

    /// Keeps the results that the engine has not taken for the next prompt.
    pub(super) fn shelve_results(&mut self) {
        if let Phase::Running(turn) = &mut self.phase {
            let sections = turn.results.drain(..).flat_map(|result| result.as_prompt);
            sections.for_each(|section| self.unsent.push(section));
        }
    }

    pub(super) fn on_call_abandoned(&mut self, abandoned: CallKey) {
        let holds_it =
            |calls: &[(Option<CallKey>, _)]| calls.iter().any(|it| it.0 == Some(abandoned));
        match &mut self.phase {
            Phase::Parked(parked) if holds_it(&parked.calls) => {
                // The model goes on without the result, or the engine was lost.
                self.attachment.awaits_result = None;
                self.outputs.push_back(Output::Record(None));
                self.stop_turn();
            }
            // DSH has seen none of them, and the others come as calls of their own.
            Phase::Running(turn) => drop(turn.batch.take_if(|batch| holds_it(&batch.calls))),
            _ => {}
        }
    }
}

const NOT_NOW: &str =
    "Not run: DSH is not taking tool calls at this moment. Wait for the next message.";

/// The order of the arguments' keys can differ between a permission request and its call.
fn is_same(one: &ToolCall, other: &ToolCall) -> bool {
    let arguments = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    one.name == other.name && arguments(one) == arguments(other)
}
