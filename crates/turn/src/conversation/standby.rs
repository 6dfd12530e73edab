//! A conversation in which no prompt runs for DSH. A request may be waiting for the session.

use super::attachment::Attachment;
use super::context::Context;
use super::generation::{self, Generation};
use super::link::{Link, Phase};
use super::opening::Outcome;
use super::recovery::Verdict;
use super::{
    Damage, Ending, Fault, GenerationId, Input, Output, State, Step, Update, failures, images, plan,
};
use crate::answer::{Finish, Piece};
use crate::failure::{Code, Failure};
use crate::request::Request;

#[derive(Debug)]
#[must_use]
pub(super) struct Standby {
    link: Link,
    waiting: Option<Generation>,
}

impl Standby {
    pub(super) fn new(link: Link, waiting: Option<Generation>) -> Self {
        Self { link, waiting }
    }

    pub(super) fn link(&self) -> &Link {
        &self.link
    }

    pub(super) fn attachment(&mut self) -> Option<&mut Attachment> {
        match &mut self.link {
            Link::Attached(attachment, _) => Some(attachment),
            Link::Detached(_) | Link::Opening(_) => None,
        }
    }

    pub(super) fn handle(self, input: Input, cx: &mut Context) -> Self {
        let Self { link, mut waiting } = self;
        match (input, link) {
            (Input::Request(id, request), link) => {
                Self { link, waiting }.on_request(id, request, cx)
            }
            (Input::Abort(id), link) => Self { link, waiting }.on_abort(id, cx),
            (Input::Closed, link) => Self { link, waiting }.close(cx),
            (Input::Progress(progress), Link::Opening(mut opening)) => {
                opening.note_progress(progress);
                Self { link: Link::Opening(opening), waiting }.show_progress(cx)
            }
            (Input::Opened(result), Link::Opening(opening)) => match opening.finish(result, cx) {
                (link, Outcome::Failed(failure)) => Self { link, waiting }.fail(failure, cx),
                (link, Outcome::NewSession) => {
                    waiting.iter_mut().for_each(|it| it.set_step(Step::Rebuild));
                    Self { link, waiting }
                }
                (link, Outcome::Unaffected) => Self { link, waiting },
            },
            (Input::Configured(result), Link::Attached(mut it, Phase::Configuring(setup))) => {
                it.note_setup(result.is_ok().then_some(setup));
                let idle = Self { link: Link::Attached(it, Phase::Idle), waiting };
                match result {
                    Ok(()) => idle,
                    Err(failure) => idle.on_setup_failed(failure, cx),
                }
            }
            (
                Input::TurnEnded(ending),
                Link::Attached(it, Phase::Parked(_) | Phase::Stopping(_)),
            ) => Self::on_turn_ended(ending, it, waiting, cx),
            (Input::ImagesUnreadable(images), link) => {
                Self { link, waiting }.on_images_unreadable(images, cx)
            }
            (Input::Update(update), link) => Self { link, waiting }.on_update(update, cx),
            (input, link) => Self { link: link.handle(input, cx), waiting },
        }
    }

    pub(super) fn restart_clock(&mut self, cx: &Context) {
        if let Link::Attached(_, Phase::Stopping(stopping)) = &mut self.link {
            stopping.restart_clock(cx);
        }
    }

    pub(super) fn meet_deadline(self, cx: &mut Context) -> Self {
        Self { link: self.link.meet_deadline(cx), ..self }
    }

    /// Takes the next step that the link allows.
    pub(super) fn advance(self, cx: &mut Context) -> State {
        match self {
            Self { link, waiting: Some(generation) } => plan::advance(link, generation, cx),
            Self { link: Link::Attached(ref it, Phase::Idle | Phase::Woken { .. }), .. }
                if it.is_retiring() =>
            {
                self.detach(cx).into()
            }
            standby => standby.into(),
        }
    }

    pub(super) fn fail(self, failure: Failure, cx: &mut Context) -> Self {
        self.interrupt(Finish::Error { failure }, cx)
    }

    pub(super) fn abort(self, cx: &mut Context) -> Self {
        self.interrupt(Finish::Aborted { failure: Failure::stopped() }, cx)
    }

    /// Gives up what a failed prompt has damaged, and fails the request.
    pub(super) fn recover(self, fault: Fault, verdict: Verdict, cx: &mut Context) -> Self {
        let Fault { failure, damage } = fault;
        cx.outbox.note_setback("the last prompt failed");
        let repaired = self.repair(damage, cx);
        if verdict != Verdict::Rebuild {
            return repaired.fail(failure, cx);
        }
        // DSH would not retry this code, so the new session is tried for the same request.
        let is_unanswered = repaired.waiting.as_ref().is_some_and(|it| it.shown().is_empty());
        let discarded = repaired.discard(cx);
        match failure.code {
            Code::Api if is_unanswered => discarded,
            _ => discarded.fail(failure, cx),
        }
    }

    /// The server has replaced a part of the history with a summary, so DSH must compact its own.
    pub(super) fn on_compacted(self, cx: &mut Context) -> Self {
        // A summary from a compacted context is better than none, and nothing can shrink its input.
        let is_side_call = self.waiting.as_ref().is_some_and(Generation::is_side_call);
        let held = self.link.session().filter(|_| !is_side_call).map(|it| it.held().clone());
        match (held, &self.waiting) {
            (None, _) => self,
            (Some(held), Some(waiting)) if waiting.request().history.starts_with(&held) => {
                self.discard(cx).fail(failures::overflow(), cx)
            }
            (Some(_), Some(_)) => self.discard(cx),
            (Some(held), None) => {
                cx.carryover.note_overflow(held, cx.now);
                self.discard(cx)
            }
        }
    }

    fn on_request(mut self, id: GenerationId, request: Box<Request>, cx: &mut Context) -> Self {
        let generation = if self.waiting.is_some() {
            Err(failures::busy())
        } else if cx.carryover.take_overflow(&request.history) {
            Err(failures::overflow())
        } else {
            Generation::new(id, request, cx.now)
        };
        match generation {
            Ok(generation) => self.waiting = Some(generation),
            Err(failure) => {
                generation::refuse(id, failure, cx);
                return self;
            }
        }
        cx.carryover.expect_no_retry();
        let ends_a_tool_round = matches!(self.link, Link::Attached(_, Phase::Parked(_)));
        if !cx.limits.reuse_sessions && !ends_a_tool_round && self.link.session().is_some() {
            return self.discard(cx);
        }
        self.show_progress(cx)
    }

    fn show_progress(mut self, cx: &mut Context) -> Self {
        if let (Link::Opening(opening), Some(waiting)) = (&self.link, &mut self.waiting)
            && let Some(progress) = opening.progress()
        {
            waiting.show_progress(progress.clone(), cx);
        }
        self
    }

    fn on_abort(self, id: GenerationId, cx: &mut Context) -> Self {
        if self.waiting.as_ref().is_some_and(|waiting| waiting.id() == id) {
            // An opening that has its seat is left to finish, and serves the next turn.
            let is_queued = matches!(&self.link, Link::Opening(opening) if opening.is_queued());
            if is_queued { self.detach(cx).abort(cx) } else { self.abort(cx) }
        } else if cx.carryover.was_last_answered(id) {
            cx.carryover.take_trailing();
            Self { link: self.link.on_answer_stopped(cx), ..self }
        } else {
            self
        }
    }

    fn close(self, cx: &mut Context) -> Self {
        let left = match self.link {
            Link::Attached(_, Phase::Configuring(_) | Phase::Parked(_) | Phase::Stopping(_)) => {
                self.discard(cx)
            }
            _ => self.detach(cx),
        };
        let closed = left.abort(cx);
        cx.carryover.expect_no_retry();
        closed
    }

    fn on_setup_failed(self, failure: Failure, cx: &mut Context) -> Self {
        match failure.code {
            Code::Disconnected | Code::Timeout | Code::SessionFailed => {
                self.repair(Damage::Process, cx).fail(failure, cx)
            }
            _ => self.fail(failure, cx),
        }
    }

    /// The end of a prompt that was parked or stopping, which no request waits for.
    fn on_turn_ended(
        ending: Ending,
        mut attachment: Attachment,
        waiting: Option<Generation>,
        cx: &mut Context,
    ) -> Self {
        let damage = match ending {
            Ending::Answered | Ending::CutShort => Damage::Nothing,
            // In ACP, a refused prompt is dropped from the session.
            Ending::Refused => {
                attachment.discard(cx);
                return Self { link: Link::Detached(None), waiting };
            }
            Ending::Failed(fault) => {
                attachment.note_interruption();
                fault.damage
            }
        };
        attachment.record(cx);
        Self { link: Link::Attached(attachment, Phase::Idle), waiting }.repair(damage, cx)
    }

    fn on_images_unreadable(self, images: Vec<String>, cx: &mut Context) -> Self {
        self.record_refused_images(images, cx);
        self.discard(cx).fail(failures::image_unreadable(), cx)
    }

    fn on_update(mut self, update: Update, cx: &mut Context) -> Self {
        if let Some(waiting) = self.waiting.as_mut().filter(|_| update.ends_a_response()) {
            waiting.end_response();
        }
        match update {
            Update::Compacted | Update::MayHaveCompacted => self.on_compacted(cx),
            Update::BuiltInRan(tool) => {
                self.recover(failures::built_in_ran(&tool), Verdict::Incurable, cx)
            }
            update => Self { link: self.link.handle(Input::Update(update), cx), ..self },
        }
    }

    fn repair(self, damage: Damage, cx: &mut Context) -> Self {
        if matches!(damage, Damage::Process | Damage::Everything) {
            cx.outbox.push(Output::RetireProcess);
        }
        // Without a record, the image would fail every later turn of the conversation.
        let waiting = self.waiting.as_ref().filter(|_| damage == Damage::Image);
        if let Some(images) = waiting.and_then(|it| images::newest_sent(it.request())) {
            self.record_refused_images(images, cx);
        }
        match damage {
            Damage::Nothing => self,
            Damage::Process => self.detach(cx),
            _ => self.discard(cx),
        }
    }

    fn record_refused_images(&self, images: Vec<String>, cx: &mut Context) {
        if let Some(waiting) = &self.waiting {
            let conversation = waiting.request().conversation.clone();
            cx.outbox.push(Output::RecordRefusedImages { conversation, images });
        }
    }

    /// Ends the waiting request with a message that DSH keeps in part or not at all.
    fn interrupt(mut self, finish: Finish, cx: &mut Context) -> Self {
        if let Some(generation) = self.waiting.take() {
            let is_side_call = generation.is_side_call();
            generation.end(Piece::unfinished(finish), cx);
            if is_side_call {
                return self.discard(cx);
            }
            cx.carryover.expect_retry(cx.now);
        }
        self
    }

    fn detach(self, cx: &mut Context) -> Self {
        Self { link: self.link.detach(cx), ..self }
    }

    fn discard(self, cx: &mut Context) -> Self {
        Self { link: self.link.discard(cx), ..self }
    }
}
