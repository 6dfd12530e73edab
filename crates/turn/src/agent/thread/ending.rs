//! How work, turns and sessions end: by a Stop, a cancel, a silence, or the end of the process.

use std::time::Duration;

use super::calls::{Record, Status};
use super::feed::Entry;
use super::session::{Awaited, Model, Phase};
use super::{CallId, Output, Thread};
use crate::agent::{Action, Answer, Outcome};
use crate::failure::{Code, Failure, NextStep};
use crate::text;

/// A call follows its response's text within milliseconds.
const PAUSE: Duration = Duration::from_millis(500);
/// The usage that marks a response's end can come before its text, or only with the next response.
/// But a long call also follows its text only after many seconds.
const UNMARKED_PAUSE: Duration = Duration::from_secs(20);
/// With no known work to hold the prompt open, the model may be using a tool that is not reported.
const LONG_PAUSE: Duration = Duration::from_secs(10);
const LAST_REPORTS: Duration = Duration::from_millis(200);
/// Nothing says whether the model is called at all, so a turn that shows nothing is not kept longer.
const UNPROMPTED_RESPONSE: Duration = Duration::from_secs(120);
/// The calls of one response ask within this long of each other.
const NEXT_REQUEST: Duration = Duration::from_millis(50);
/// The longest that a cancel waits for the last of them.
const CANCEL_DELAY: Duration = Duration::from_secs(1);
/// How long the engine takes to store that a command was cancelled.
const TIME_TO_STORE: Duration = Duration::from_secs(2);

impl Thread {
    /// What ran and was not shown stays in the feed, since a Stop must hide no change.
    pub(super) fn on_stop(&mut self) {
        if !self.view.is_in_turn() {
            return;
        }
        let skipped = self.with_view(|view, scene| view.stop(scene));
        skipped.iter().for_each(|id| self.feed.push_card(id));
        self.mark_messages_unsent();
        // With the model at rest, the turn waits for nothing, and earlier work is not its own.
        if !self.session.is_model_idle() || self.calls.any(Record::is_request) {
            let prompt = self.session.prompt_number;
            self.release_commands(|record| record.prompt < prompt);
            self.cancel(None);
        }
        let Self { feed, calls, .. } = self;
        let mut dropped = Vec::new();
        feed.retain(|entry| match entry {
            Entry::Card(id) if calls.get(id).is_some_and(Record::deserves_a_late_card) => true,
            Entry::Card(id) => {
                dropped.push(id.clone());
                false
            }
            Entry::Text(_) | Entry::Thought(_) => false,
            Entry::Remark(_) | Entry::Unsent(_) | Entry::Interrupted(_) => true,
            // The person must still hear why the agent was stopped before they stopped it.
            Entry::Finish(finish) => finish.name() == Code::AccessExceeded.as_str(),
        });
        dropped.iter().for_each(|id| self.show_end(id));
    }

    pub(super) fn on_close(&mut self) {
        self.on_stop();
        (self.session.is_closed, self.session.must_leave) = (true, true);
        self.end_background_commands();
        self.cancel(None);
    }

    pub(super) fn on_must_leave(&mut self) {
        self.abandon_preparation();
        self.session.must_leave = true;
    }

    pub(super) fn on_ending(&mut self, failure: Failure) {
        self.on_must_leave();
        self.cancel(Some(failure));
    }

    /// Ends all that the agent is doing, and then the turn, if there is a `failure`.
    pub(super) fn cancel(&mut self, failure: Option<Failure>) {
        if let Phase::Cancelling { failure: first, .. } = &mut self.session.phase {
            let is_urgent = |it: &Failure| it.code == Code::AccessExceeded;
            *first = first.take().or(failure.filter(is_urgent));
            return;
        }
        if !self.is_agent_at_work()
            && failure.as_ref().is_none_or(|it| it.code != Code::AccessExceeded)
        {
            return;
        }
        if self.has_command_to_lose() {
            self.session.safe_to_leave_at = Some(self.now + TIME_TO_STORE);
        }
        let (prompts, sends_by) = (self.session.open_prompts(), Some(self.now + CANCEL_DELAY));
        self.session.phase = Phase::Cancelling { prompts, sends_by, failure };
        (self.session.model, self.session.warning) = (Model::Idle, None);
        let requests = self.calls.ids(Record::is_request);
        if !requests.is_empty() {
            self.expect_next_request();
        }
        self.send_cancel_if_due();
        requests.iter().for_each(|id| self.settle_call(id, Outcome::NeverRan));
    }

    /// The server's engine dies if a request is answered after a cancel. So the rest of a response's
    /// calls are refused first, and the cancel follows.
    pub(super) fn expect_next_request(&mut self) {
        if self.session.can(|it| it.dies_of_a_late_reply) {
            self.session.safe_to_cancel_at = Some(self.now + NEXT_REQUEST);
        }
    }

    pub(super) fn send_cancel_if_due(&mut self) {
        let is_due = self.session.cancel_due().is_none_or(|at| at <= self.now);
        if let Phase::Cancelling { sends_by, .. } = &mut self.session.phase
            && sends_by.take_if(|_| is_due).is_some()
        {
            self.outputs.push_back(Output::Cancel);
        }
    }

    pub(super) fn refuse_request_in_cancel(&mut self, id: &CallId) {
        self.settle_call(id, Outcome::NeverRan);
        if self.session.can(|it| it.dies_of_a_late_reply) && self.session.cancel_due().is_none() {
            // The next prompt would end with no answer, so the session goes on in another process.
            self.outputs.push_back(Output::RetireProcess);
            self.session.must_leave = true;
        }
    }

    /// Fails the turn. Work that runs beside the model is the person's to end, so it goes on.
    pub(super) fn give_up(&mut self, failure: Failure) {
        if self.work().next().is_none() {
            return self.cancel(Some(failure));
        }
        if !self.session.is_model_idle() {
            self.session.model = Model::Idle;
            self.fail_turn(failure);
        }
    }

    pub(super) fn end_cancel_if_settled(&mut self) {
        let awaits_reports = self.session.can(|it| it.calls_outlast_prompt)
            && self.calls.any(|record| record.is_open() && record.status != Status::Detached);
        if matches!(self.session.phase, Phase::Cancelling { prompts: 0, .. }) && !awaits_reports {
            self.end_cancel();
        }
    }

    fn end_cancel(&mut self) {
        self.settle_all_calls();
        if let Phase::Cancelling { failure: Some(failure), .. } =
            std::mem::replace(&mut self.session.phase, Phase::Idle)
        {
            self.fail_turn(failure);
        }
    }

    /// The one transition by which a session ends. It settles every open call, and `failure` ends
    /// the turn if the agent was at work.
    pub(super) fn end_session(&mut self, failure: Option<Failure>) {
        if !self.session.is_attached() {
            return;
        }
        let failure = match &mut self.session.phase {
            Phase::Cancelling { failure: first, .. } => first.take(),
            _ => failure.filter(|_| self.is_agent_at_work()),
        };
        self.session.holds_prompts_open |= self.has_command_to_lose();
        self.settle_all_calls();
        self.abandon_preparation();
        self.session.detach();
        self.outputs.push_back(Output::Leave);
        if let Some(failure) = failure {
            self.fail_turn(failure);
        }
    }

    fn settle_all_calls(&mut self) {
        let is_the_agents =
            |it: &Record| it.is_open() && !matches!(it.call.action, Action::Confirm(_));
        self.calls.ids(is_the_agents).iter().for_each(|id| self.settle_call(id, Outcome::Stopped));
    }

    /// Ends an open call on our side. One that has not been granted never ran.
    pub(super) fn settle_call(&mut self, id: &CallId, outcome: Outcome) {
        self.settle_request(id, Answer::Unanswered, Outcome::NeverRan);
        if let Some(record) = self.calls.get_mut(id).filter(|record| record.is_open()) {
            let is_read = matches!(record.call.action, Action::Read { .. });
            let outcome = if is_read { Outcome::Done(String::new()) } else { outcome };
            record.status = Status::Ended(record.true_outcome(outcome));
        }
        self.show_end(id);
    }

    pub(super) fn is_safe_to_leave(&self) -> bool {
        self.session.safe_to_leave_at.is_none_or(|at| at <= self.now)
    }

    pub(super) fn leave_if_due(&mut self) {
        if self.session.must_leave && !self.is_agent_at_work() && self.is_safe_to_leave() {
            self.end_session(None);
        }
    }

    pub(super) fn watch_the_session(&mut self) {
        let awaited = self.awaited();
        self.session.watch(awaited, self.now);
    }

    fn awaited(&self) -> Option<(Awaited, Duration)> {
        let (session, limits) = (&self.session, self.limits);
        let has_work = self.work().next().is_some();
        // Work from an earlier prompt is no reason for the model to be silent.
        let is_model_waiting = self.calls.any(|record| {
            record.is_asking() || record.is_long_work() && record.prompt == session.prompt_number
        });
        let is_asking = self.calls.any(Record::is_asking);
        let is_held = has_work || session.holds_prompts_open;
        Some(match (&session.phase, session.model) {
            (Phase::Cancelling { prompts: 0, .. }, _) => (Awaited::LastReports, LAST_REPORTS),
            (Phase::Cancelling { .. }, _) => (Awaited::CancelReply, limits.cancel_grace),
            _ if session.warning.is_some() => (Awaited::MoreAfterWarning, PAUSE),
            (Phase::Prompted { .. }, Model::Spoken) if !is_held => {
                (Awaited::MoreAfterText, LONG_PAUSE)
            }
            (_, Model::Spoken) => (Awaited::MoreAfterText, PAUSE),
            (Phase::Prompted { .. }, Model::Working { has_text: true })
                if is_held && !is_asking =>
            {
                (Awaited::MoreAfterText, UNMARKED_PAUSE)
            }
            (Phase::Prompted { .. }, Model::Working { .. }) if is_model_waiting => return None,
            (Phase::Prompted { .. }, Model::Working { .. }) => (Awaited::Response, limits.silence),
            (Phase::Idle, Model::Working { .. }) if is_asking => return None,
            (Phase::Idle, Model::Working { .. }) => {
                (Awaited::UnpromptedResponse, UNPROMPTED_RESPONSE)
            }
            (_, Model::Idle) if has_work => return None,
            (Phase::Prompted { .. }, Model::Idle) => (Awaited::PromptEnd, limits.silence),
            (Phase::Idle, Model::Idle)
                if session.can(|it| it.closes_sessions) && !self.is_busy() =>
            {
                (Awaited::Use, limits.idle)
            }
            (Phase::Idle, Model::Idle) => return None,
        })
    }

    pub(super) fn on_tick(&mut self) {
        match self.session.take_lapsed(self.now) {
            None => {}
            Some(Awaited::CancelReply) => {
                // Only the end of its process stops a program that ignores a cancel.
                self.outputs.push_back(Output::RetireProcess);
                self.end_session(None);
            }
            Some(Awaited::LastReports) => self.end_cancel(),
            Some(Awaited::MoreAfterWarning) => {
                self.session.model = Model::Idle;
                if let Some((_, failure)) = self.session.warning.take() {
                    self.fail_turn(failure);
                }
            }
            Some(Awaited::MoreAfterText | Awaited::UnpromptedResponse) => {
                self.session.model = Model::Idle;
            }
            Some(Awaited::Response) => self.on_silence(),
            Some(Awaited::PromptEnd) => self.cancel(None),
            Some(Awaited::Use) => self.session.must_leave = true,
        }
    }

    fn on_silence(&mut self) {
        let seconds = self.limits.silence.as_secs_f32();
        let message = text!(
            "Google's agent said nothing for {seconds} s, which is the limit that `timeoutMs` sets.",
            "Google 的智能体 {seconds} 秒没有任何回应，达到了 `timeoutMs` 设置的时限。"
        );
        // A conversation that the engine has closed meets every prompt with silence.
        self.outputs.push_back(Output::RetireProcess);
        (self.session.must_leave, self.session.is_mute) = (true, true);
        self.give_up(Failure::new(Code::Timeout, message).advising(NextStep::GoOn));
    }
}
