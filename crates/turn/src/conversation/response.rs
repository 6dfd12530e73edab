//! How far the model has come with its response to the last prompt or result.

use super::Update;
use super::contact::Heard;

/// The model should answer a part of a long message in one call.
const MAX_CALLS_FOR_A_PART: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Response {
    /// The model call that is under way has streamed text.
    has_text: bool,
    /// A tool call has started, so the text before it has come.
    has_started_a_call: bool,
    /// The usage has come, and no tool call has been announced since.
    ends_in_usage: bool,
    model_calls: u32,
}

impl Response {
    pub(super) fn note(&mut self, update: &Update, heard: Heard) {
        match update {
            Update::Text(_) if heard == Heard::Model => self.has_text = true,
            Update::Used { .. } => {
                (self.has_text, self.ends_in_usage) = (false, true);
                self.model_calls += 1;
            }
            Update::CallAnnounced => self.ends_in_usage = false,
            Update::CallStarted => self.has_started_a_call = true,
            _ => {}
        }
    }

    pub(super) fn has_text(&self) -> bool {
        self.has_text
    }

    /// Whether all its text and calls have come. A call travels apart from the updates, and can
    /// overtake both its text and its usage.
    pub(super) fn is_complete(&self) -> bool {
        self.ends_in_usage && self.has_started_a_call
    }

    pub(super) fn is_too_long_for_a_part(&self) -> bool {
        self.model_calls > MAX_CALLS_FOR_A_PART
    }
}
