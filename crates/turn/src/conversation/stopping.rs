//! A prompt that is no longer wanted, until the server has ended it.

use std::time::Instant;

use super::Output;
use super::attachment::Attachment;
use super::contact::DELIVERY;
use super::context::Context;

#[derive(Debug)]
pub(super) struct Stopping {
    cancel: Cancel,
    due: Instant,
    passed_on: PassedOn,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cancel {
    /// It is sent when it is due, so that it cannot overtake a prompt or a result.
    Delayed,
    /// The prompt must have ended when it is due.
    Sent,
}

/// What DSH has had from a prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PassedOn {
    Nothing,
    Something,
    /// Calls that DSH is running. What the model streams `until` then belongs to their response.
    Calls {
        until: Instant,
    },
}

impl Stopping {
    pub(super) fn now(passed_on: PassedOn, attachment: &mut Attachment, cx: &mut Context) -> Self {
        attachment.note_interruption();
        cx.outbox.push(Output::Cancel);
        Self { cancel: Cancel::Sent, due: cx.now + cx.limits.cancel_grace, passed_on }
    }

    pub(super) fn after_delivery(passed_on: PassedOn, now: Instant) -> Self {
        Self { cancel: Cancel::Delayed, due: now + DELIVERY, passed_on }
    }

    pub(super) fn deadline(&self) -> Instant {
        self.due
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel == Cancel::Sent
    }

    pub(super) fn passed_on(&self) -> PassedOn {
        self.passed_on
    }

    /// The user has stopped the calls that DSH was running.
    pub(super) fn note_calls_stopped(&mut self) {
        if let PassedOn::Calls { .. } = self.passed_on {
            self.passed_on = PassedOn::Something;
        }
    }

    pub(super) fn restart_clock(&mut self, cx: &Context) {
        self.due = cx.now + if self.is_cancelled() { cx.limits.cancel_grace } else { DELIVERY };
    }
}
