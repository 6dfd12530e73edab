//! A prompt that runs for DSH's open request: what the model streams and calls, and how it ends.

use std::time::{Duration, Instant};

use super::attachment::Attachment;
use super::calls::{Calls, NOT_NOW, Placement};
use super::contact::{Contact, Heard, Sent};
use super::context::Context;
use super::generation::{self, Chunk, Generation, WrittenCall};
use super::link::{Link, Phase};
use super::recovery::Verdict;
use super::response::Response;
use super::standby::Standby;
use super::stopping::{PassedOn, Stopping};
use super::{CallKey, Damage, Ending, Fault, Input, Output, State, Update, failures};
use crate::answer::{Finish, Piece};
use crate::failure::{Code, Failure};
use crate::history::ToolCall;
use crate::progress::Progress;

/// How long a silent turn waits for our listener to take connections again.
const LISTENER_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
#[must_use]
pub(super) struct Running {
    generation: Generation,
    attachment: Attachment,
    contact: Contact,
    response: Response,
    calls: Calls,
    /// DSH has had text or a call from this prompt, which a new engine would repeat.
    has_passed_on: bool,
}

impl Running {
    /// A prompt has just gone out.
    pub(super) fn prompted(generation: Generation, attachment: Attachment, now: Instant) -> Self {
        let (contact, response) = (Contact::new(Sent::Prompt, now), Response::default());
        let calls = Calls::default();
        Self { generation, attachment, contact, response, calls, has_passed_on: false }
    }

    /// A result has just gone to its call.
    pub(super) fn answered(
        generation: Generation,
        attachment: Attachment,
        calls: Calls,
        now: Instant,
    ) -> Self {
        let (contact, response) = (Contact::new(Sent::Result, now), Response::default());
        Self { generation, attachment, contact, response, calls, has_passed_on: true }
    }

    pub(super) fn attachment(&mut self) -> &mut Attachment {
        &mut self.attachment
    }

    pub(super) fn handle(mut self, input: Input, cx: &mut Context) -> State {
        let is_silent = cx.now >= self.contact.last_heard() + LISTENER_WAIT;
        let may_repeat_or_forget = self.has_passed_on || self.attachment.may_be_unsaved();
        match input {
            Input::Request(id, _) => generation::refuse(id, failures::busy(), cx),
            Input::RecordFailed => self.attachment.note_record_failed(),
            Input::CallAbandoned(key) => self.calls.abandon(key),
            Input::Update(update) => return self.on_update(update, cx),
            Input::Call { key, call } => return self.on_call(key, call, cx),
            Input::Permitted(call) => {
                self.calls.permit(self.attachment.restore(call, cx.tags));
                return self.gather(cx);
            }
            Input::TurnEnded(ending) => return self.on_turn_ended(ending, cx),
            Input::Abort(id) if id == self.generation.id() => {
                return self.stop(cx).abort(cx).into();
            }
            // A server that loses its engine starts the prompt over in a new one.
            Input::EngineConnected if may_repeat_or_forget => {
                return self.fail(failures::engine_lost(), cx);
            }
            // What a dying process had saved is not known.
            Input::Lost(failure) => return self.discard(cx).fail(failure, cx).into(),
            // The shortage may pass, and a model that is streaming needs no connection yet.
            Input::ToolsUnreachable(failure) if is_silent => {
                return self.discard(cx).fail(failure, cx).into();
            }
            Input::Closed | Input::AnswerLost | Input::ImagesUnreadable(_) => {
                return self.discard(cx).handle(input, cx).into();
            }
            _ => {}
        }
        self.into()
    }

    pub(super) fn deadline(&self, cx: &Context) -> Instant {
        let soonest = self.contact.times_out_at(&cx.limits).min(self.sign_of_life_due(cx));
        self.calls.deadline(&self.contact, cx.batch_pause).map_or(soonest, |it| it.min(soonest))
    }

    pub(super) fn restart_clock(&mut self, now: Instant) {
        self.contact.restart_clock(now);
    }

    pub(super) fn meet_deadlines(mut self, cx: &mut Context) -> State {
        if self.are_calls_due(cx) {
            return if self.calls.keeps_results() { self.hand_over(cx) } else { self.gather(cx) };
        }
        if self.contact.times_out_at(&cx.limits) <= cx.now {
            return self.time_out(cx);
        }
        if self.sign_of_life_due(cx) <= cx.now {
            let seconds = (cx.now - self.contact.last_heard()).as_secs();
            let line = format!("No word from Google for {seconds} s. The model may be thinking…");
            let is_explained = self.contact.retry_cause().is_some();
            self.generation.show_sign_of_life((!is_explained).then_some(line), cx);
        }
        self.into()
    }

    fn are_calls_due(&self, cx: &Context) -> bool {
        self.calls.deadline(&self.contact, cx.batch_pause).is_some_and(|due| due <= cx.now)
    }

    fn sign_of_life_due(&self, cx: &Context) -> Instant {
        self.contact.sign_of_life_due(self.generation.last_shown(), &cx.limits)
    }

    /// Whether the prompt is one part of a long message, and more parts follow.
    fn is_a_part(&self) -> bool {
        self.attachment.session().has_unsent()
    }

    fn on_update(mut self, update: Update, cx: &mut Context) -> State {
        let update = match update {
            Update::Retrying { cause, wait, is_ours } => {
                return self.on_retry(cause, wait, is_ours, cx);
            }
            Update::StartedOver => return self.on_started_over(cx),
            update => update,
        };
        let is_streamed = matches!(update, Update::Text(_) | Update::Thought(_));
        let heard = self.contact.note_update(is_streamed, cx.now);
        self.response.note(&update, heard);
        if heard == Heard::Model || update == Update::CallAnnounced {
            self.attachment.session_mut().note_response_began();
        }
        if self.is_a_part() && self.response.is_too_long_for_a_part() {
            return self.stop(cx).into();
        }
        if heard == Heard::Model && self.calls.keeps_results()
            || update == Update::CallEnded && self.calls.note_end_of_a_skipped_call()
        {
            return self.hand_over(cx);
        }
        if update.is_from_the_model() {
            self.attachment.note_model_heard();
        }
        if update.ends_a_response() {
            self.generation.end_response();
        }
        self.act_on(update, cx)
    }

    fn act_on(mut self, update: Update, cx: &mut Context) -> State {
        match update {
            Update::Text(text) if !self.is_a_part() => {
                self.has_passed_on = true;
                self.generation.write(Chunk::Text(text), cx);
            }
            Update::Thought(it) if !self.is_a_part() => {
                self.generation.write(Chunk::Thought(it), cx)
            }
            Update::Spent(sums) => self.attachment.session_mut().note_sums(sums),
            Update::Used { tokens, cached } => {
                let capabilities = self.attachment.capabilities();
                self.attachment.session_mut().note_usage(tokens, cached, &capabilities);
                return self.gather(cx);
            }
            Update::CallStarted => return self.gather(cx),
            Update::Compacted | Update::MayHaveCompacted if !self.generation.is_side_call() => {
                return self.into_idle().on_compacted(cx).into();
            }
            Update::BuiltInRan(tool) => return self.fail(failures::built_in_ran(&tool), cx),
            Update::Endless(failure) => return self.give_up(failure, cx),
            _ => {}
        }
        self.into()
    }

    fn on_retry(
        mut self,
        cause: Failure,
        wait: Duration,
        is_ours: bool,
        cx: &mut Context,
    ) -> State {
        if is_ours && matches!(cause.code, Code::Quota | Code::UseRefused) {
            return self.give_up(cause, cx);
        }
        if is_ours && self.response.has_text() && !self.is_a_part() {
            return self.on_started_over(cx);
        }
        self.contact.note_retry(cause.clone());
        // A session that is streaming is not the one that waits.
        if is_ours || !self.contact.is_streaming(cx.now) && cause.code != Code::Quota {
            self.generation.show_progress(Progress::Retrying { cause, wait }, cx);
        }
        self.into()
    }

    /// Text can't be taken back from DSH, but DSH drops all of a generation that it retries.
    fn on_started_over(self, cx: &mut Context) -> State {
        match self.generation.shown() {
            "" => self.into(),
            _ => self.give_up(failures::stream_broke(), cx),
        }
    }

    fn on_call(mut self, key: CallKey, call: ToolCall, cx: &mut Context) -> State {
        let (name, call) = (call.name.clone(), self.attachment.restore(call, cx.tags));
        // Calls travel apart from updates, so one can trail the end of a cancelled prompt. The
        // server announces each call, so this prompt's own never comes before its first update.
        let is_stale = self.attachment.may_be_closed() && self.contact.heard() == Heard::Nothing;
        let refusal = match (self.calls.place(key, call.as_ref(), cx), call) {
            (Placement::Waiting, _) => return self.into(),
            (Placement::Answered, _) => {
                return Self::answered(self.generation, self.attachment, self.calls, cx.now).into();
            }
            (Placement::Skipped, _) => return self.hand_over(cx),
            // The model would repeat a refused call without end. The next part follows the stop.
            (Placement::First, _) if self.is_a_part() => return self.stop(cx).into(),
            (Placement::First, Some(call)) if !is_stale => {
                self.calls.begin_batch(key, call, cx.now);
                self.attachment.note_model_heard();
                self.contact.note_call(cx.now);
                return self.gather(cx);
            }
            (Placement::First, None) if !is_stale => {
                let names = self.attachment.tool_names().join(", ");
                format!("Unknown tool `{name}`. The tools are: {names}.")
            }
            (Placement::First | Placement::Unexpected, _) => NOT_NOW.to_owned(),
        };
        cx.outbox.push(Output::Refuse(key, refusal));
        self.into()
    }

    /// Ends the generation with the batch of calls, once no more will join it.
    fn gather(mut self, cx: &mut Context) -> State {
        let is_complete = self.response.is_complete() || self.are_calls_due(cx);
        match self.calls.gather(is_complete, self.attachment.parking_time(&cx.limits)) {
            Some(parked) => {
                cx.batch_pause.note_round(self.response.is_complete());
                self.succeed(Finish::ToolCalls, parked.calls(), Phase::Parked(parked), cx)
            }
            None => self.into(),
        }
    }

    /// The engine has gone on without calls that DSH has run, so their results go as a prompt.
    fn hand_over(self, cx: &mut Context) -> State {
        cx.outbox.note_setback("the engine skipped a call");
        self.stop(cx).into()
    }

    fn on_turn_ended(mut self, ending: Ending, cx: &mut Context) -> State {
        self.attachment.session_mut().queue(self.calls.take_results());
        let written_call = match ending {
            Ending::Failed(fault) => return self.fail(fault, cx),
            Ending::Answered | Ending::CutShort if self.is_a_part() => {
                return self.send_next_prompt(cx).into();
            }
            Ending::Answered => self.generation.take_written_call(),
            Ending::CutShort | Ending::Refused => None,
        };
        if written_call == Some(WrittenCall::First) {
            let has_passed_on = self.has_passed_on;
            self.attachment.session_mut().queue_correction();
            return Self { has_passed_on, ..self.send_next_prompt(cx) }.into();
        }
        self.generation.flush(cx);
        let fault = match ending {
            _ if written_call.is_some() => failures::calls_written_as_text(),
            // In ACP, a refused prompt is dropped from the session.
            Ending::Refused => Fault { failure: Failure::declined(), damage: Damage::Session },
            Ending::CutShort => {
                return self.succeed(Finish::MaxTokens, Vec::new(), Phase::Idle, cx);
            }
            _ if !self.generation.shown().trim().is_empty() => {
                return self.succeed(Finish::Stop, Vec::new(), Phase::Idle, cx);
            }
            // An engine that has closed the conversation ends every prompt without a word.
            _ if self.attachment.may_be_closed() => failures::empty_response(Damage::Process),
            _ => failures::empty_response(Damage::Nothing),
        };
        self.fail(fault, cx)
    }

    fn send_next_prompt(mut self, cx: &mut Context) -> Self {
        let prompt = self.attachment.session_mut().next_prompt(cx.limits.max_prompt_bytes);
        cx.outbox.push(Output::Prompt(prompt));
        Self::prompted(self.generation, self.attachment, cx.now)
    }

    /// Ends the generation with a whole message.
    fn succeed(self, finish: Finish, calls: Vec<ToolCall>, then: Phase, cx: &mut Context) -> State {
        let Self { mut generation, mut attachment, .. } = self;
        generation.flush(cx);
        cx.recovery.note_success();
        cx.carryover.note_answered(generation.id());
        let usage = attachment.session_mut().note_reply(generation.shown(), &calls);
        // The record goes first, since DSH may exit as soon as it has the finish.
        attachment.record(cx);
        let is_side_call = generation.is_side_call();
        let session = (!is_side_call).then(|| attachment.session().id().to_owned());
        generation.end(Piece::End { finish, calls, usage, session }, cx);
        let link = Link::Attached(attachment, then);
        Standby::new(if is_side_call { link.discard(cx) } else { link }, None).into()
    }

    /// Fails the generation, after a prompt that has ended or in a session that is given up.
    fn fail(mut self, fault: Fault, cx: &mut Context) -> State {
        let request = self.generation.request();
        let fault = failures::naming_the_tool(fault, &request.setup.tools);
        let verdict = cx.recovery.note_failure(&fault, request.history.whole());
        self.keep_partial_reply();
        self.attachment.note_interruption();
        match (verdict, fault.damage) {
            (Verdict::Incurable, Damage::Nothing | Damage::Process) => self.attachment.record(cx),
            (Verdict::Suspect, _) => cx.outbox.push(Output::ProbeDisk),
            _ => {}
        }
        self.into_idle().recover(fault, verdict, cx).into()
    }

    fn time_out(self, cx: &mut Context) -> State {
        let failure = failures::silence(cx.limits.silence_timeout, self.contact.retry_cause());
        // An engine that has closed the conversation can meet every prompt with silence.
        let is_closed = self.attachment.may_be_closed()
            && self.contact.heard() == Heard::Nothing
            && self.contact.retry_cause().is_none();
        let left = if is_closed { self.discard(cx) } else { self.stop(cx) };
        left.fail(failure, cx).into()
    }

    /// Fails a prompt that the server would go on with.
    fn give_up(mut self, failure: Failure, cx: &mut Context) -> State {
        self.keep_partial_reply();
        let passed_on = self.passed_on();
        let link = Link::cancel(self.attachment, passed_on, cx);
        Standby::new(link, Some(self.generation)).fail(failure, cx).into()
    }

    /// Ends the prompt, and keeps the session. The request goes on waiting.
    fn stop(mut self, cx: &mut Context) -> Standby {
        self.keep_partial_reply();
        let stopping = match self.contact.heard() {
            Heard::Model => Stopping::now(self.passed_on(), &mut self.attachment, cx),
            Heard::Nothing | Heard::Server => Stopping::after_delivery(self.passed_on(), cx.now),
        };
        let link = Link::Attached(self.attachment, Phase::Stopping(stopping));
        Standby::new(link, Some(self.generation))
    }

    /// Leaves the session for good. The request goes on waiting.
    fn discard(self, cx: &mut Context) -> Standby {
        self.attachment.discard(cx);
        Standby::new(Link::Detached(None), Some(self.generation))
    }

    fn into_idle(self) -> Standby {
        Standby::new(Link::Attached(self.attachment, Phase::Idle), Some(self.generation))
    }

    /// Notes what DSH has of the answer, and queues the results that the engine has not taken.
    fn keep_partial_reply(&mut self) {
        let session = self.attachment.session_mut();
        session.queue(self.calls.take_results());
        session.note_partial_reply(self.generation.shown());
    }

    fn passed_on(&self) -> PassedOn {
        if self.has_passed_on { PassedOn::Something } else { PassedOn::Nothing }
    }
}
