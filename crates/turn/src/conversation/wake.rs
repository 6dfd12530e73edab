//! Resumes the session while the user types. Whatever goes wrong is left to the request to meet.

use super::{Conversation, Opened, Output, Phase, render};
use crate::failure::Failure;
use crate::progress::Progress;

impl Conversation {
    pub(super) fn on_wake(&mut self, system_prompt: String) {
        let (Phase::Detached, None, Some(synced)) = (&self.phase, &self.generation, &self.synced)
        else {
            return;
        };
        let resume = Some(synced.session.clone());
        self.phase = Phase::Opening { instructions: Default::default(), progress: None };
        self.attachment.woken_with = Some(system_prompt.clone());
        self.outputs.push_back(Output::Open { system_prompt, resume });
    }

    pub(super) fn on_woken(&mut self, result: Result<Opened, Failure>) {
        let is_resumed = |Opened { session, capabilities }: &Opened| {
            self.synced
                .as_ref()
                .is_some_and(|it| it.session == *session && it.dialect == capabilities.dialect)
        };
        match result {
            Ok(opened) if is_resumed(&opened) => {
                (self.phase, self.capabilities) = (Phase::Idle, opened.capabilities);
            }
            Ok(_) => self.discard_session(),
            Err(_) => self.detach(),
        }
    }

    /// The request starts over if the guess at its system prompt was wrong, or no seat was free.
    pub(super) fn check_woken_session(&mut self) {
        let (Some(guess), Some(generation)) = (&self.attachment.woken_with, &self.generation)
        else {
            return;
        };
        let is_queued =
            matches!(self.phase, Phase::Opening { progress: Some(Progress::Queued), .. });
        let given = generation.request.history.instructions().map(|(text, _)| text);
        if is_queued || *guess != render::system_prompt(given) {
            self.detach();
        } else if matches!(self.phase, Phase::Idle) {
            self.attachment.woken_with = None;
        }
    }
}
