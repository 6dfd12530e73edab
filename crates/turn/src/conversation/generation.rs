//! The request that DSH waits on, and all that DSH is told in answer to it.

use std::time::Instant;

use super::context::Context;
use super::draft::Draft;
use super::{GenerationId, Output, Step, failures};
use crate::Text;
use crate::answer::Piece;
use crate::failure::Failure;
use crate::history::Entry;
use crate::progress::Progress;
use crate::request::Request;

#[derive(Debug)]
pub(super) struct Generation {
    id: GenerationId,
    request: Box<Request>,
    draft: Draft,
    /// Set when the request has had to wait for a session, which decides its step.
    step: Option<Step>,
    /// Whether the model has already written a tool call as text in this answer.
    has_written_a_call: bool,
    /// The last line of ours that was shown as reasoning.
    last_line: Option<String>,
    last_shown: Instant,
}

/// A piece of what the model streams.
#[derive(Debug)]
pub(super) enum Chunk {
    Text(String),
    Thought(String),
}

/// The model wrote a tool call as text, where it should have made one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WrittenCall {
    First,
    Repeated,
}

impl Generation {
    /// Fails for a request that gives the model nothing to answer.
    pub(super) fn new(
        id: GenerationId,
        request: Box<Request>,
        now: Instant,
    ) -> Result<Self, Failure> {
        match request.history.entries() {
            [] | [Entry::System(_)] => Err(failures::no_message()),
            [.., Entry::Assistant { calls, .. }] if !calls.is_empty() => {
                Err(failures::results_missing())
            }
            _ => Ok(Self {
                id,
                draft: Draft::for_request(&request),
                request,
                step: None,
                has_written_a_call: false,
                last_line: None,
                last_shown: now,
            }),
        }
    }

    pub(super) fn id(&self) -> GenerationId {
        self.id
    }

    pub(super) fn request(&self) -> &Request {
        &self.request
    }

    pub(super) fn is_side_call(&self) -> bool {
        self.request.kind.is_side_call()
    }

    /// The text that DSH has had so far.
    pub(super) fn shown(&self) -> &str {
        self.draft.shown()
    }

    pub(super) fn last_shown(&self) -> Instant {
        self.last_shown
    }

    /// The request's step, unless that depends on what the session holds.
    pub(super) fn step(&self) -> Option<Step> {
        if self.is_side_call() { Some(Step::OneShot) } else { self.step }
    }

    pub(super) fn set_step(&mut self, step: Step) {
        self.step = Some(step);
    }

    pub(super) fn write(&mut self, chunk: Chunk, cx: &mut Context) {
        let piece = match chunk {
            Chunk::Text(text) => Piece::Text(self.draft.add(&text)),
            Chunk::Thought(text) => Piece::Thought(text),
        };
        self.emit(piece, cx);
    }

    pub(super) fn end_response(&mut self) {
        self.draft.end_response();
    }

    /// Drops a tool call that the answer ends with as text.
    pub(super) fn take_written_call(&mut self) -> Option<WrittenCall> {
        self.draft.take_written_call().then(|| {
            let is_repeated = std::mem::replace(&mut self.has_written_a_call, true);
            if is_repeated { WrittenCall::Repeated } else { WrittenCall::First }
        })
    }

    /// Shows the text that was withheld, now that the answer has ended.
    pub(super) fn flush(&mut self, cx: &mut Context) {
        let rest = self.draft.finish();
        self.emit(Piece::Text(rest), cx);
    }

    /// The line goes first, since the shim takes whatever follows a step for the end of that step.
    pub(super) fn show_progress(&mut self, progress: Progress, cx: &mut Context) {
        // Opening a session is quick, so it gets a line only after the lines of slower steps.
        if progress != Progress::Opening || self.last_line.is_some() {
            self.show_line(progress.to_string(), cx);
        }
        self.emit(Piece::Progress(Some(progress)), cx);
    }

    pub(super) fn end_progress(&mut self, cx: &mut Context) {
        self.emit(Piece::Progress(None), cx);
    }

    /// Tells the user which images were left out, and begins the answer with the `trailing` text.
    pub(super) fn begin(&mut self, notice: Option<Text>, trailing: Vec<Chunk>, cx: &mut Context) {
        if let Some(notice) = notice {
            self.show_line(notice.en.clone(), cx);
            self.emit(Piece::Notice(notice), cx);
        }
        trailing.into_iter().for_each(|chunk| self.write(chunk, cx));
        self.end_response();
    }

    /// `line` is `None` when the user can already see why the answer is slow.
    pub(super) fn show_sign_of_life(&mut self, line: Option<String>, cx: &mut Context) {
        self.last_shown = cx.now;
        // A line of ours would cut the answer's block in two.
        if let Some(line) = line.filter(|_| self.shown().is_empty()) {
            self.show_line(line, cx);
        }
    }

    /// Sends the last piece.
    pub(super) fn end(self, end: Piece, cx: &mut Context) {
        cx.outbox.push(Output::Piece(self.id, end));
    }

    /// Shows a line of ours as reasoning, the one live channel that every DSH front end has.
    fn show_line(&mut self, line: String, cx: &mut Context) {
        let is_new = self.last_line.as_ref() != Some(&line);
        if is_new && !self.is_side_call() && !self.request.is_progress_drawn {
            self.emit(Piece::Thought(format!("{line}\n")), cx);
            self.last_line = Some(line);
        }
    }

    fn emit(&mut self, piece: Piece, cx: &mut Context) {
        if !matches!(&piece, Piece::Text(text) if text.is_empty()) {
            self.last_shown = cx.now;
            cx.outbox.push(Output::Piece(self.id, piece));
        }
    }
}

/// Fails a request for which no generation is opened.
pub(super) fn refuse(id: GenerationId, failure: Failure, cx: &mut Context) {
    cx.outbox.push(Output::Piece(id, Piece::failed(failure)));
}
