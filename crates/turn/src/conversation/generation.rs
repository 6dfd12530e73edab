//! All that DSH is told in answer to the request that it waits on.

use std::time::Instant;

use super::draft::Draft;
use super::synced::Reply;
use super::{Conversation, Generation, GenerationId, LINGER, Output, Update};
use crate::Text;
use crate::answer::{Finish, Piece};
use crate::failure::Failure;
use crate::history::ToolCall;
use crate::progress::Progress;
use crate::request::Request;

impl Generation {
    pub(super) fn new(id: GenerationId, request: Box<Request>, now: Instant) -> Self {
        let (draft, last_line) = (Draft::for_request(&request), String::new());
        Self { id, request, draft, step: None, was_corrected: false, last_line, last_shown: now }
    }
}

impl Conversation {
    pub(super) fn emit(&mut self, piece: Piece) {
        let Some(generation) = &mut self.generation else { return };
        if !matches!(&piece, Piece::Text(text) if text.is_empty()) {
            generation.last_shown = self.now;
            self.outputs.push_back(Output::Piece(generation.id, piece));
        }
    }

    pub(super) fn write(&mut self, update: Update) {
        let piece = match (update, &mut self.generation) {
            (Update::Text(text), Some(open)) => Piece::Text(open.draft.add(&text)),
            (Update::Thought(text), _) => Piece::Thought(text),
            _ => return,
        };
        self.emit(piece);
    }

    pub(super) fn end_response(&mut self) {
        self.generation.iter_mut().for_each(|open| open.draft.end_response());
    }

    pub(super) fn write_withheld(&mut self) {
        let rest = self.generation.as_mut().map(|open| open.draft.finish());
        self.emit(Piece::Text(rest.unwrap_or_default()));
    }

    pub(super) fn tell_user(&mut self, notice: Option<Text>) {
        let Some(notice) = notice else { return };
        self.show(notice.en.clone());
        self.emit(Piece::Notice(notice));
    }

    /// Shows a line of ours as reasoning, the one live channel that every DSH front end has.
    pub(super) fn show(&mut self, line: String) {
        let Some(Generation { request, last_line, .. }) = &mut self.generation else { return };
        if line != *last_line && !request.kind.is_side_call() && !request.is_progress_drawn {
            last_line.clone_from(&line);
            self.emit(Piece::Thought(line + "\n"));
        }
    }

    /// The line goes first, since the shim takes whatever follows a step for the end of that step.
    pub(super) fn show_progress(&mut self, progress: Progress) {
        // Opening is worth a line only as the end of a longer story.
        let has_story = self.generation.as_ref().is_some_and(|open| !open.last_line.is_empty());
        if progress != Progress::Opening || has_story {
            self.show(progress.to_string());
        }
        self.emit(Piece::Progress(Some(progress)));
    }

    /// Ends the open generation with a whole message.
    pub(super) fn succeed(&mut self, finish: Finish, calls: Vec<ToolCall>) {
        self.write_withheld();
        let Some(Generation { id, request, draft, .. }) = self.generation.take() else { return };
        let text = draft.shown().to_owned();
        self.recovery.note_success();
        // A blank message is not part of the history.
        let finished = !calls.is_empty() || !text.trim().is_empty();
        let bytes = text.len() + calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let (usage, mut session) = (Some(self.meter.end_step(bytes)), None);
        if let Some(synced) = &mut self.synced {
            synced.reply = Some(Reply { text, calls: calls.clone(), finished });
            session = (!request.kind.is_side_call()).then(|| synced.session.clone());
        }
        self.replied_to = Some(id);
        // DSH may exit as soon as it has the finish.
        self.record();
        self.outputs.push_back(Output::Piece(id, Piece::End { finish, calls, usage, session }));
        if request.kind.is_side_call() {
            self.discard_session();
        }
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.interrupt(Finish::Error { failure });
    }

    pub(super) fn abort_generation(&mut self) {
        self.interrupt(Finish::Aborted { failure: Failure::stopped() });
    }

    /// Ends the open generation with a message that DSH keeps in part or not at all.
    fn interrupt(&mut self, finish: Finish) {
        let Some(Generation { id, request, .. }) = self.generation.take() else { return };
        self.outputs.push_back(Output::Piece(id, Piece::unfinished(finish)));
        if request.kind.is_side_call() {
            self.discard_session();
        } else {
            self.lingers_until = Some(self.now + LINGER);
        }
    }
}
