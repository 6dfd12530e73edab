//! Where a conversation's session is while no prompt runs for DSH.

use std::time::Instant;

use super::attachment::Attachment;
use super::calls::{NOT_NOW, Parked};
use super::context::Context;
use super::generation::Chunk;
use super::opening::Opening;
use super::session::Session;
use super::stopping::{PassedOn, Stopping};
use super::{CallKey, Input, Output, Update};
use crate::history::ToolCall;
use crate::request::Setup;

#[derive(Debug)]
#[must_use]
pub(super) enum Link {
    /// It is in no process. A session that is known can be resumed.
    Detached(Option<Box<Session>>),
    Opening(Opening),
    Attached(Attachment, Phase),
}

#[derive(Debug)]
pub(super) enum Phase {
    Idle,
    /// Idle, and resumed with this system prompt before any request named one.
    Woken {
        system_prompt: String,
    },
    Configuring(Setup),
    Parked(Parked),
    Stopping(Stopping),
}

impl Link {
    /// Takes the inputs that mean the same whether or not a request waits.
    pub(super) fn handle(self, input: Input, cx: &mut Context) -> Self {
        use Phase::{Configuring, Parked, Stopping};
        match (input, self) {
            (Input::Recalled(synced), Self::Detached(None)) => {
                Self::Detached(Some(Session::new(synced, cx.tags)))
            }
            (Input::Wake { system_prompt }, Self::Detached(Some(session))) => {
                Self::Opening(Opening::to_wake(session, system_prompt, cx))
            }
            (Input::Outdated, Self::Opening(mut opening)) => {
                opening.note_outdated();
                Self::Opening(opening)
            }
            (Input::Update(update), Self::Attached(mut attachment, phase)) => {
                phase.on_update(update, &mut attachment, cx);
                Self::Attached(attachment, phase)
            }
            (Input::Permitted(call), Self::Attached(attachment, Parked(mut parked))) => {
                parked.permit(attachment.restore(call, cx.tags));
                Self::Attached(attachment, Parked(parked))
            }
            (Input::Call { key, call }, link) => link.on_call(key, call, cx),
            // The model goes on without the result, or the engine was lost.
            (Input::CallAbandoned(key), Self::Attached(attachment, Parked(parked)))
                if parked.holds(key) =>
            {
                cx.outbox.push(Output::Record(None));
                Self::cancel(attachment, PassedOn::Something, cx)
            }
            // The server went on without the result, and what it did since is not known.
            (Input::AnswerLost, link) => link.discard(cx),
            (Input::EngineConnected, link) if link.is_spoiled_by_a_new_engine() => link.discard(cx),
            // What a dying process had saved of its prompt is not known.
            (Input::Lost(_), link @ Self::Attached(_, Stopping(_))) => link.discard(cx),
            (Input::Lost(_), link @ Self::Attached(..)) => link.detach(cx),
            // A new engine is on its way already, and would lack what the last could not save.
            (
                Input::RecordFailed,
                link @ (Self::Detached(_) | Self::Opening(_) | Self::Attached(_, Configuring(_))),
            ) => link.discard(cx),
            (Input::RecordFailed, Self::Attached(mut attachment, phase)) => {
                attachment.note_record_failed();
                Self::Attached(attachment, phase)
            }
            (_, link) => link,
        }
    }

    pub(super) fn session(&self) -> Option<&Session> {
        match self {
            Self::Detached(session) => session.as_deref(),
            Self::Opening(opening) => opening.session(),
            Self::Attached(attachment, _) => Some(attachment.session()),
        }
    }

    /// Leaves the process. The session can be resumed, if what it holds is known.
    pub(super) fn detach(self, cx: &mut Context) -> Self {
        Self::Detached(match self {
            Self::Detached(session) => session,
            Self::Opening(opening) => opening.detach(cx),
            Self::Attached(attachment, _) => attachment.detach(cx),
        })
    }

    /// Leaves the session for good.
    pub(super) fn discard(self, cx: &mut Context) -> Self {
        if self.session().is_some() {
            cx.outbox.push(Output::Record(None));
        }
        if !matches!(self, Self::Detached(_)) {
            cx.outbox.push(Output::Detach);
        }
        Self::Detached(None)
    }

    /// Cancels the session's prompt at once.
    pub(super) fn cancel(
        mut attachment: Attachment,
        passed_on: PassedOn,
        cx: &mut Context,
    ) -> Self {
        let stopping = Stopping::now(passed_on, &mut attachment, cx);
        Self::Attached(attachment, Phase::Stopping(stopping))
    }

    /// The user has stopped the last answer after its finish, or the calls that it asked for.
    pub(super) fn on_answer_stopped(mut self, cx: &mut Context) -> Self {
        let session = match &mut self {
            Self::Detached(session) => session.as_deref_mut(),
            Self::Opening(opening) => opening.session_mut(),
            Self::Attached(attachment, _) => Some(attachment.session_mut()),
        };
        if let Some(session) = session {
            session.note_reply_stopped();
        }
        match self {
            Self::Attached(attachment, Phase::Parked(_)) => {
                return Self::cancel(attachment, PassedOn::Something, cx);
            }
            Self::Attached(_, Phase::Stopping(ref mut stopping)) => stopping.note_calls_stopped(),
            Self::Attached(ref mut attachment, Phase::Idle | Phase::Woken { .. }) => {
                attachment.record(cx);
            }
            _ => {}
        }
        self
    }

    pub(super) fn deadline(&self, cx: &Context) -> Option<Instant> {
        match self {
            Self::Attached(attachment, Phase::Parked(parked)) => {
                let limit = parked.since() + attachment.parking_time(&cx.limits);
                Some(attachment.gives_way_at().map_or(limit, |at| at.min(limit)))
            }
            Self::Attached(_, Phase::Stopping(stopping)) => Some(stopping.deadline()),
            _ => None,
        }
    }

    pub(super) fn meet_deadline(self, cx: &mut Context) -> Self {
        let is_due = self.deadline(cx).is_some_and(|due| due <= cx.now);
        match self {
            Self::Attached(attachment, Phase::Parked(parked)) if is_due => {
                cx.outbox.note_setback("the tool ran for too long");
                Self::cancel(attachment, parked.passed_on(), cx)
            }
            // The server has ignored the cancel.
            Self::Attached(_, Phase::Stopping(ref it)) if is_due && it.is_cancelled() => {
                cx.outbox.push(Output::RetireProcess);
                self.discard(cx)
            }
            Self::Attached(attachment, Phase::Stopping(stopping)) if is_due => {
                Self::cancel(attachment, stopping.passed_on(), cx)
            }
            link => link,
        }
    }

    fn on_call(mut self, key: CallKey, call: ToolCall, cx: &mut Context) -> Self {
        let may_wait = match &mut self {
            Self::Attached(attachment, Phase::Parked(parked)) => {
                attachment.restore(call, cx.tags).is_some_and(|call| parked.claim(key, &call))
            }
            // Its result may be among those that wait to be sent, and a cancel is coming.
            Self::Attached(attachment, Phase::Stopping(_)) => attachment.session().has_unsent(),
            _ => false,
        };
        if !may_wait {
            cx.outbox.push(Output::Refuse(key, NOT_NOW.to_owned()));
        }
        self
    }

    /// A server that loses its engine starts the prompt over in a new one, text and calls included.
    fn is_spoiled_by_a_new_engine(&self) -> bool {
        matches!(self, Self::Attached(attachment, phase) if phase.passed_on().is_some_and(|it| {
            it != PassedOn::Nothing || attachment.may_be_unsaved()
        }))
    }
}

impl Phase {
    /// `None` if the session has no prompt.
    fn passed_on(&self) -> Option<PassedOn> {
        match self {
            Self::Parked(parked) => Some(parked.passed_on()),
            Self::Stopping(stopping) => Some(stopping.passed_on()),
            Self::Idle | Self::Woken { .. } | Self::Configuring(_) => None,
        }
    }

    /// Updates go on after a generation has ended, since calls can overtake them.
    fn on_update(&self, update: Update, attachment: &mut Attachment, cx: &mut Context) {
        if update.is_from_the_model() {
            attachment.note_model_heard_late();
        }
        let is_trailing =
            matches!(self.passed_on(), Some(PassedOn::Calls { until }) if cx.now < until);
        match update {
            Update::Used { tokens, cached } if !attachment.session().has_unsent() => {
                let capabilities = attachment.capabilities();
                attachment.session_mut().note_usage(tokens, cached, &capabilities);
                if let Self::Parked(_) = self {
                    cx.batch_pause.note_late_usage();
                }
                // The record was written before the size was known.
                if !matches!(self, Self::Configuring(_) | Self::Stopping(_)) {
                    attachment.record(cx);
                }
            }
            Update::Spent(sums) => attachment.session_mut().note_sums(sums),
            Update::Text(text) if is_trailing => cx.carryover.keep_trailing(Chunk::Text(text)),
            Update::Thought(it) if is_trailing => cx.carryover.keep_trailing(Chunk::Thought(it)),
            _ => {}
        }
    }
}
