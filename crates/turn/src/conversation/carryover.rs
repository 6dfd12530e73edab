//! What one generation leaves for the next.

use std::time::{Duration, Instant};

use super::GenerationId;
use super::generation::Chunk;
use crate::history::{History, Prefix};

/// Longer than DSH's longest pause between retries.
const RETRY_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Carryover {
    /// The last generation that succeeded. DSH aborts it when the user stops its tool calls.
    answered: Option<GenerationId>,
    /// What the model streamed after its calls had gone to DSH.
    trailing: Vec<Chunk>,
    /// Until then the conversation is kept, since DSH's retry may not name the session.
    retry_due: Option<Instant>,
    /// The server compacted this history while no generation was open to say so.
    overflowed: Option<Prefix>,
}

impl Carryover {
    pub(super) fn note_answered(&mut self, id: GenerationId) {
        self.answered = Some(id);
    }

    pub(super) fn was_last_answered(&self, id: GenerationId) -> bool {
        self.answered == Some(id)
    }

    pub(super) fn keep_trailing(&mut self, chunk: Chunk) {
        self.trailing.push(chunk);
    }

    pub(super) fn take_trailing(&mut self) -> Vec<Chunk> {
        std::mem::take(&mut self.trailing)
    }

    pub(super) fn expect_retry(&mut self, now: Instant) {
        self.retry_due = Some(now + RETRY_WAIT);
    }

    pub(super) fn expect_no_retry(&mut self) {
        self.retry_due = None;
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.retry_due
    }

    pub(super) fn expire(&mut self, now: Instant) {
        self.retry_due.take_if(|due| *due <= now);
    }

    pub(super) fn note_overflow(&mut self, held: Prefix, now: Instant) {
        self.overflowed = Some(held);
        self.expect_retry(now);
    }

    /// Whether `history` is the one that overflowed. Only the next request is told so.
    pub(super) fn take_overflow(&mut self, history: &History) -> bool {
        self.overflowed.take().is_some_and(|prefix| history.starts_with(&prefix))
    }
}
