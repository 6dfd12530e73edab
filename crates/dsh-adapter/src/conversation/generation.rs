//! All that DSH is told in answer to the request that it waits on.

use std::time::Instant;

use super::holdings::Reply;
use super::{Conversation, Generation, GenerationId, LINGER, Output};
use crate::failure::{Code, Failure};
use crate::google::turn::Update;
use crate::host::chunk::{Finish, Piece};
use crate::host::history::ToolCall;
use crate::host::request::{Aside, Request, Role};
use crate::progress::Progress;

impl Generation {
    pub(super) fn new(id: GenerationId, request: Box<Request>, now: Instant) -> Self {
        let (written, fenced, last_line) = Default::default();
        Self { id, request, written, step: None, fenced, last_line, last_shown: now }
    }

    /// DSH's auto-review, which names no purpose, fails on JSON in a fence.
    fn may_be_fenced(&self, text: &str) -> bool {
        let opens_one = self.written.trim().is_empty() && text.trim_start().starts_with('`');
        self.request.role == Role::SideCall(Aside::Other) && (opens_one || !self.fenced.is_empty())
    }
}

impl Conversation {
    pub(super) fn emit(&mut self, piece: Piece) {
        let Some(generation) = &mut self.generation else { return };
        if let Piece::Text(text) = &piece {
            generation.written.push_str(text);
        }
        generation.last_shown = self.now;
        self.outputs.push_back(Output::Piece(generation.id, piece));
    }

    pub(super) fn write(&mut self, update: Update) {
        match (update, &mut self.generation) {
            (Update::Text(text), Some(open)) if open.may_be_fenced(&text) => open.fenced += &text,
            (Update::Text(text), _) => self.emit(Piece::Text(text)),
            (Update::Thought(text), _) => self.emit(Piece::Thought(text)),
            _ => {}
        }
    }

    pub(super) fn unfence(&mut self) {
        let Some(generation) = &mut self.generation else { return };
        let text = std::mem::take(&mut generation.fenced);
        let inner = text.trim().trim_matches('`').trim_start_matches(char::is_alphabetic).trim();
        let is_json =
            inner.starts_with('{') && serde_json::from_str::<serde_json::Value>(inner).is_ok();
        if !text.is_empty() {
            self.emit(Piece::Text(if is_json { inner.to_owned() } else { text }));
        }
    }

    /// Shows a line of ours as reasoning, the one live channel that every DSH front end has.
    pub(super) fn show(&mut self, line: String) {
        let Some(Generation { request, last_line, .. }) = &mut self.generation else { return };
        if line != *last_line && !request.role.is_side_call() && !request.is_progress_drawn {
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
        let Some(Generation { id, request, written: text, .. }) = self.generation.take() else {
            return;
        };
        // A blank message is not part of the history.
        let finished = !calls.is_empty() || !text.trim().is_empty();
        let bytes = text.len() + calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let (usage, mut session) = (Some(self.meter.usage(bytes)), None);
        if let Some(holdings) = &mut self.holdings {
            holdings.reply = Some(Reply { text, calls: calls.clone(), finished });
            session = (!request.role.is_side_call()).then(|| holdings.session.clone());
        }
        self.replied_to = Some(id);
        // DSH may exit as soon as it has the finish.
        self.record();
        self.outputs.push_back(Output::Piece(id, Piece::End { finish, calls, usage, session }));
        if request.role.is_side_call() {
            self.discard_session();
        }
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.interrupt(Finish::Error { failure });
    }

    pub(super) fn abort_generation(&mut self) {
        let failure = Failure::new(Code::Aborted, "The turn was stopped.");
        self.interrupt(Finish::Aborted { failure });
    }

    /// Ends the open generation with a message that DSH keeps in part or not at all.
    fn interrupt(&mut self, finish: Finish) {
        let Some(Generation { id, request, .. }) = self.generation.take() else { return };
        self.outputs.push_back(Output::Piece(id, Piece::unfinished(finish)));
        match request.role {
            Role::SideCall(_) => self.discard_session(),
            Role::Conversation { .. } => self.lingers_until = Some(self.now + LINGER),
        }
    }
}
