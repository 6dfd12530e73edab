//! What has been heard from the server since the last prompt or result went out, and when.

use std::time::{Duration, Instant};

use super::Limits;
use crate::failure::Failure;

/// A prompt or a result is taken to have reached the session after this long.
pub(super) const DELIVERY: Duration = Duration::from_secs(1);
/// The server has no heartbeat, so we show one.
const SIGN_OF_LIFE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Contact {
    sent: Sent,
    /// When that was sent, or when the computer last woke up.
    since: Instant,
    heard: Heard,
    last_heard: Instant,
    /// Why the engine last retried, until the server is heard again.
    retry_cause: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sent {
    Prompt,
    Result,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Heard {
    Nothing,
    /// An update that does not show whether the model has what was sent.
    Server,
    /// Text or a thought in answer to what was sent.
    Model,
}

impl Contact {
    pub(super) fn new(sent: Sent, now: Instant) -> Self {
        Self { sent, since: now, heard: Heard::Nothing, last_heard: now, retry_cause: None }
    }

    pub(super) fn since(&self) -> Instant {
        self.since
    }

    pub(super) fn heard(&self) -> Heard {
        self.heard
    }

    pub(super) fn last_heard(&self) -> Instant {
        self.last_heard
    }

    /// Takes note of an update, and returns whom it shows to be there.
    pub(super) fn note_update(&mut self, is_streamed: bool, now: Instant) -> Heard {
        // Text that comes just after a result may still be the end of what came with the call.
        let may_be_old = self.sent == Sent::Result && now < self.since + DELIVERY;
        let heard = if is_streamed && !may_be_old { Heard::Model } else { Heard::Server };
        (self.heard, self.last_heard, self.retry_cause) = (self.heard.max(heard), now, None);
        heard
    }

    pub(super) fn note_call(&mut self, now: Instant) {
        self.last_heard = now;
    }

    pub(super) fn note_retry(&mut self, cause: Failure) {
        self.retry_cause = Some(cause);
    }

    pub(super) fn retry_cause(&self) -> Option<&Failure> {
        self.retry_cause.as_ref()
    }

    pub(super) fn is_streaming(&self, now: Instant) -> bool {
        self.heard > Heard::Nothing && now < self.last_heard + DELIVERY
    }

    pub(super) fn restart_clock(&mut self, now: Instant) {
        (self.since, self.last_heard) = (now, now);
    }

    pub(super) fn times_out_at(&self, limits: &Limits) -> Instant {
        self.last_heard + limits.silence_timeout
    }

    /// When a user who last saw something at `last_shown` should see that the turn is alive.
    pub(super) fn sign_of_life_due(&self, last_shown: Instant, limits: &Limits) -> Instant {
        // It comes before the timeout, however short the user has set that.
        let period = (limits.silence_timeout / 2).clamp(Duration::from_millis(1), SIGN_OF_LIFE);
        last_shown.max(self.since) + period
    }
}
