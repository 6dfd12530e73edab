//! The phase of the session's prompt, and whether the model has more to say.

use std::time::{Duration, Instant};

use super::clock::Countdown;
use super::{Abilities, CallId};
use crate::failure::Failure;

#[derive(Debug)]
pub(super) struct Session {
    /// `None` while no session is open.
    abilities: Option<Abilities>,
    pub(super) phase: Phase,
    pub(super) model: Model,
    /// It runs while nothing is heard, and its limit depends on what is awaited.
    watch: Option<(Awaited, Countdown)>,
    /// How many prompts have been sent.
    pub(super) prompt_number: u64,
    /// The call that the model made last, if it has said nothing since.
    pub(super) latest_call: Option<CallId>,
    /// A refusal came last, which makes the CLI end its prompt without waiting for any work.
    pub(super) was_refused: bool,
    /// A chunk that is a failure unless more follows.
    pub(super) warning: Option<(String, Failure)>,
    /// The model did not answer the last prompt, so it would hear no other in this process.
    pub(super) is_mute: bool,
    pub(super) must_leave: bool,
    /// DSH has disposed of the conversation.
    pub(super) is_closed: bool,
    pub(super) holds_prompts_open: bool,
    /// An engine that has just stopped a command needs until then to store that.
    pub(super) safe_to_leave_at: Option<Instant>,
    /// Until then, the next call of the same response may be about to ask.
    pub(super) safe_to_cancel_at: Option<Instant>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Phase {
    /// No prompt is open.
    Idle,
    Prompted {
        /// A steering prompt overlaps the one before it for a moment.
        prompts: u32,
        /// Until the agent has answered, it may not hold the message, and a cancel could lose it.
        has_answered: bool,
    },
    Cancelling {
        prompts: u32,
        /// Until the cancel has been sent, the latest time for that.
        sends_by: Option<Instant>,
        /// The failure in which the turn ends, once the open calls are settled.
        failure: Option<Failure>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Model {
    Idle,
    /// A response is due or under way.
    Working {
        has_text: bool,
    },
    /// A response has ended in text, and no call has followed so far.
    Spoken,
}

/// What a silence would put an end to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Awaited {
    /// The reply to a cancelled prompt.
    CancelReply,
    /// The last reports of cancelled calls, which can trail that reply.
    LastReports,
    /// More text after a warning, which would show that it was no failure.
    MoreAfterWarning,
    /// A call after the response's text.
    MoreAfterText,
    /// The model's response to a prompt.
    Response,
    /// Its response to the end of a command, with no prompt open.
    UnpromptedResponse,
    /// The end of a prompt that nothing known holds open.
    PromptEnd,
    /// The next message.
    Use,
}

impl Session {
    pub(super) fn new(holds_prompts_open: bool) -> Self {
        Self {
            abilities: None,
            phase: Phase::Idle,
            model: Model::Idle,
            watch: None,
            prompt_number: 0,
            latest_call: None,
            was_refused: false,
            warning: None,
            is_mute: false,
            must_leave: false,
            is_closed: false,
            holds_prompts_open,
            safe_to_leave_at: None,
            safe_to_cancel_at: None,
        }
    }

    pub(super) fn attach(&mut self, abilities: Abilities) {
        (self.abilities, self.must_leave) = (Some(abilities), self.is_closed);
    }

    pub(super) fn detach(&mut self) {
        let (prompt_number, is_closed) = (self.prompt_number, self.is_closed);
        *self = Self { prompt_number, is_closed, ..Self::new(self.holds_prompts_open) };
    }

    pub(super) fn is_attached(&self) -> bool {
        self.abilities.is_some()
    }

    pub(super) fn can(&self, ability: impl Fn(&Abilities) -> bool) -> bool {
        self.abilities.as_ref().is_some_and(ability)
    }

    pub(super) fn abilities(&self) -> Abilities {
        self.abilities.clone().unwrap_or_default()
    }

    pub(super) fn open_prompts(&self) -> u32 {
        match self.phase {
            Phase::Idle => 0,
            Phase::Prompted { prompts, .. } | Phase::Cancelling { prompts, .. } => prompts,
        }
    }

    pub(super) fn is_cancelling(&self) -> bool {
        matches!(self.phase, Phase::Cancelling { .. })
    }

    /// When a cancel that has not been sent is due.
    pub(super) fn cancel_due(&self) -> Option<Instant> {
        let Phase::Cancelling { sends_by: Some(latest), .. } = self.phase else { return None };
        Some(self.safe_to_cancel_at?.min(latest))
    }

    pub(super) fn is_model_idle(&self) -> bool {
        self.model == Model::Idle && self.warning.is_none()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.phase == Phase::Idle && self.is_model_idle()
    }

    pub(super) fn begin_prompt(&mut self) {
        self.phase = Phase::Prompted { prompts: self.open_prompts() + 1, has_answered: false };
        (self.model, self.watch) = (Model::Working { has_text: false }, None);
        (self.prompt_number, self.is_mute) = (self.prompt_number + 1, false);
    }

    /// The model has produced something.
    pub(super) fn note_output(&mut self, has_text: bool) {
        (self.model, self.latest_call) = (Model::Working { has_text }, None);
        (self.is_mute, self.was_refused) = (false, false);
        if let Phase::Prompted { has_answered, .. } = &mut self.phase {
            *has_answered = true;
        }
    }

    /// A cancel's deadline stands, whatever else is heard.
    pub(super) fn note_life(&mut self) {
        self.watch.take_if(|(awaited, _)| *awaited != Awaited::CancelReply);
    }

    /// Keeps the countdown running if the same is still awaited.
    pub(super) fn watch(&mut self, wanted: Option<(Awaited, Duration)>, now: Instant) {
        if self.watch.map(|it| it.0) != wanted.map(|it| it.0) {
            self.watch = wanted.map(|(awaited, limit)| (awaited, Countdown::new(limit, now)));
        }
    }

    pub(super) fn take_lapsed(&mut self, now: Instant) -> Option<Awaited> {
        self.watch.take_if(|(_, countdown)| countdown.has_run_out(now)).map(|it| it.0)
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.watch.map(|(_, countdown)| countdown.next_tick())
    }
}
