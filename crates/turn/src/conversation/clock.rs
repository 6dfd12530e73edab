//! The conversation's deadlines.

use std::time::{Duration, Instant};

use super::{Conversation, Output, Phase};
use crate::failure::{Code, Failure};
use crate::text;

/// A cancel that overtakes a prompt or a result could keep it from the session, so it waits this
/// long.
pub(super) const DELIVERY: Duration = Duration::from_secs(1);
/// The server has no heartbeat, so we show one.
const SIGN_OF_LIFE: Duration = Duration::from_secs(30);
/// How long a silent turn waits for our listener to take connections again.
pub(super) const SHORTAGE: Duration = Duration::from_secs(5);
/// How long tool rounds may hold a process that others wait for.
const GIVING_WAY: Duration = Duration::from_secs(10);
/// A wake-up later than this means that the machine was asleep, and the server with it.
const OVERSLEPT: Duration = Duration::from_secs(20);

impl Conversation {
    /// When `Input::Tick` is next due.
    pub fn deadline(&self) -> Option<Instant> {
        [self.phase_deadline(), self.batch_deadline(), self.sign_of_life_due(), self.lingers_until]
            .into_iter()
            .flatten()
            .min()
    }

    fn phase_deadline(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Running(turn) => Some(turn.last_heard + self.limits.silence_timeout),
            Phase::Parked(parked) => {
                self.gives_way_at().into_iter().chain([parked.since + self.parking()]).min()
            }
            Phase::Stopping { due, .. } => Some(*due),
            _ => None,
        }
    }

    /// How long a call stays parked.
    pub(super) fn parking(&self) -> Duration {
        self.limits.tool_timeout.min(self.capabilities.max_parking)
    }

    /// From then on, the conversation moves to another process at its next tool call.
    pub(super) fn gives_way_at(&self) -> Option<Instant> {
        Some(self.attachment.needed_since? + GIVING_WAY)
    }

    fn sign_of_life_due(&self) -> Option<Instant> {
        let Phase::Running(turn) = &self.phase else { return None };
        // It comes before the failure, however short the user's limit.
        let period =
            (self.limits.silence_timeout / 2).clamp(Duration::from_millis(1), SIGN_OF_LIFE);
        Some(self.generation.as_ref()?.last_shown.max(turn.counts_from) + period)
    }

    pub(super) fn set_time(&mut self, now: Instant) {
        if self.deadline().is_some_and(|due| now > due + OVERSLEPT) {
            let grace = self.limits.cancel_grace;
            match &mut self.phase {
                Phase::Running(turn) => (turn.last_heard, turn.counts_from) = (now, now),
                Phase::Stopping { cancelled: true, due } => *due = now + grace,
                Phase::Stopping { cancelled: false, due } => *due = now + DELIVERY,
                _ => {}
            }
        }
        self.now = now;
    }

    pub(super) fn check_deadlines(&mut self) {
        self.lingers_until = self.lingers_until.filter(|until| *until > self.now);
        if self.batch_deadline().is_some_and(|due| due <= self.now) {
            match &self.phase {
                Phase::Running(turn) if turn.batch.is_some() => self.gather(),
                _ => self.hand_results_over(),
            }
        }
        if self.phase_deadline().is_some_and(|due| due <= self.now) {
            match self.phase {
                Phase::Running(_) => self.on_silence(),
                Phase::Stopping { cancelled: true, .. } => {
                    self.outputs.push_back(Output::RetireProcess);
                    self.discard_session();
                }
                Phase::Parked(_) => {
                    self.note("the tool ran for too long");
                    self.cancel_now();
                }
                _ => self.cancel_now(),
            }
        }
        if self.sign_of_life_due().is_some_and(|due| due <= self.now) {
            self.show_sign_of_life();
        }
    }

    fn show_sign_of_life(&mut self) {
        let (Phase::Running(turn), Some(generation)) = (&self.phase, &mut self.generation) else {
            return;
        };
        let seconds = (self.now - turn.last_heard).as_secs();
        generation.last_shown = self.now;
        // A line of ours would cut the answer's block in two.
        if generation.draft.shown().is_empty() && turn.retry_cause.is_none() {
            self.show(format!("No word from Google for {seconds} s. The model may be thinking…"));
        }
    }

    fn on_silence(&mut self) {
        let Phase::Running(turn) = &mut self.phase else { return };
        let seconds = self.limits.silence_timeout.as_secs_f32();
        // A conversation that the engine has closed can meet every prompt with silence.
        let is_closed =
            self.attachment.may_be_closed && !turn.has_stirred && turn.retry_cause.is_none();
        let text = text!(
            "Google's server said nothing for {seconds} s. Send the message again; `timeoutMs` sets \
     this limit.",
            "Google 的服务端 {seconds} 秒没有任何回应。请重新发送消息；这个时限由 `timeoutMs` 设置。"
        );
        let said = turn.retry_cause.take().and_then(|cause| cause.said);
        let failure = Failure { said, ..Failure::new(Code::Timeout, text) };
        if is_closed {
            self.discard_session()
        } else {
            self.stop_turn()
        }
        self.fail(failure);
    }
}
