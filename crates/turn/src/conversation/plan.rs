//! From DSH's request to a prompt or an answer on its way to a session.

use super::fence::Section;
use super::images::ImageFilter;
use super::meter::Meter;
use super::synced::{Reply, SyncedHistory};
use super::{
    Conversation, Generation, GenerationId, Opened, Output, Parked, Phase, Step, Turn, Update,
    render,
};
use crate::answer::Piece;
use crate::failure::{Code, Failure};
use crate::history::Entry;
use crate::progress::Progress;
use crate::request::Request;
use crate::text;

impl Conversation {
    pub(super) fn on_request(&mut self, id: GenerationId, request: Box<Request>) {
        if let Some(failure) = self.objection_to(&request) {
            return self.outputs.push_back(Output::Piece(id, Piece::failed(failure)));
        }
        self.lingers_until = None;
        let ends_a_tool_round = matches!(self.phase, Phase::Parked(_));
        if !self.limits.reuse_sessions && !ends_a_tool_round && self.synced.is_some() {
            self.discard_session();
        }
        self.generation = Some(Generation::new(id, request, self.now));
        if let Phase::Opening { progress: Some(progress), .. } = &self.phase {
            self.show_progress(progress.clone());
        }
    }

    fn objection_to(&mut self, request: &Request) -> Option<Failure> {
        if self.generation.is_some() {
            return Some(Failure::new(
                Code::SessionBusy,
                text!(
                    "This conversation is already waiting for an answer. Let it finish, or stop it.",
                    "此对话正在等待回答。请等它结束，或将它停止。"
                ),
            ));
        }
        if self.overflowed.take().is_some_and(|prefix| request.history.starts_with(&prefix)) {
            return Some(super::turn::overflow());
        }
        match request.history.entries().last() {
            None | Some(Entry::System(_)) if request.history.entries().len() <= 1 => {
                Some(Failure::new(
                    Code::InvalidRequest,
                    text!(
                        "The request has no message to answer. Type one.",
                        "请求中没有需要回答的消息。请输入一条。"
                    ),
                ))
            }
            Some(Entry::Assistant { calls, .. }) if !calls.is_empty() => Some(Failure::new(
                Code::ToolResultsMissing,
                text!(
                    "The conversation ends with a tool call that has no result. Send a message to go \
                 on.",
                    "对话以一个没有结果的工具调用结尾。请发送一条消息以继续。"
                ),
            )),
            _ => None,
        }
    }

    pub(super) fn on_abort(&mut self, id: GenerationId) {
        if self.generation.as_ref().is_some_and(|generation| generation.id == id) {
            match self.phase {
                Phase::Running(_) => self.stop_turn(),
                // Anything further along is left to finish, and serves the next turn.
                Phase::Opening { progress: Some(Progress::Queued), .. } => self.detach(),
                _ => {}
            }
            self.abort_generation();
        } else if self.replied_to == Some(id) {
            self.trailing_text.clear();
            self.attachment.awaits_result = None;
            // The stop may have crossed the finish, so DSH may hold less than we sent.
            if let Some(SyncedHistory { reply: Some(Reply { finished, .. }), .. }) =
                &mut self.synced
            {
                *finished = false;
            }
            match self.phase {
                Phase::Parked(_) => self.stop_turn(),
                _ => self.record(),
            }
        }
    }

    pub(super) fn on_closed(&mut self) {
        match self.phase {
            Phase::Detached | Phase::Idle | Phase::Opening { .. } => self.detach(),
            _ => self.discard_session(),
        }
        self.abort_generation();
        self.lingers_until = None;
    }

    pub(super) fn on_progress(&mut self, progress: Progress) {
        let Phase::Opening { progress: latest, .. } = &mut self.phase else { return };
        *latest = Some(progress.clone());
        self.show_progress(progress);
    }

    pub(super) fn on_opened(&mut self, result: Result<Opened, Failure>) {
        if self.attachment.woken_with.is_some() {
            return self.on_woken(result);
        }
        let Phase::Opening { instructions, .. } = &self.phase else { return };
        match result {
            Ok(Opened { session, capabilities }) => {
                let dialect = capabilities.dialect;
                self.capabilities = capabilities;
                let instructions = instructions.clone();
                self.phase = Phase::Idle;
                match &self.synced {
                    Some(synced) if synced.session == session && synced.dialect == dialect => {}
                    // Another version of the server was told about DSH in another way.
                    Some(synced) if synced.session == session => self.discard_session(),
                    _ => {
                        if self.synced.is_some() {
                            self.setback = Some("the server could not resume the session");
                        }
                        self.synced = Some(SyncedHistory::new(session, dialect, instructions));
                        self.unsent = Default::default();
                        self.meter = Default::default();
                        if let Some(generation) = &mut self.generation {
                            generation.step = Some(Step::Rebuild);
                        }
                    }
                }
            }
            Err(failure) => {
                // The session that we tried to resume may be what broke the server.
                match failure.code {
                    Code::Disconnected | Code::Timeout => self.discard_session(),
                    _ => self.detach(),
                }
                self.fail(failure);
            }
        }
    }

    pub(super) fn on_configured(&mut self, result: Result<(), Failure>) {
        let Phase::Configuring(setup) = &self.phase else { return };
        self.attachment.setup = result.is_ok().then(|| setup.clone());
        self.phase = Phase::Idle;
        if let Err(failure) = result {
            if matches!(failure.code, Code::Disconnected | Code::Timeout | Code::SessionFailed) {
                self.outputs.push_back(Output::RetireProcess);
                self.detach();
            }
            self.fail(failure);
        }
    }

    /// Takes the next step that the current phase allows.
    pub(super) fn advance(&mut self) {
        self.check_woken_session();
        let Some(generation) = &self.generation else {
            if self.attachment.retiring && matches!(self.phase, Phase::Idle) {
                self.detach();
            }
            return;
        };
        if !matches!(self.phase, Phase::Detached | Phase::Idle | Phase::Parked(_)) {
            return;
        }
        let setup = generation.request.setup.clone();
        if self.synced.as_ref().is_some_and(|synced| synced.delta(&generation.request).is_none()) {
            self.note("DSH's history has changed");
            self.discard_session();
        }
        let must_leave =
            self.attachment.is_outdated || self.gives_way_at().is_some_and(|at| at <= self.now);
        if matches!(self.phase, Phase::Idle) && must_leave {
            self.detach();
        }
        let selection = self.attachment.setup.as_ref().map(|applied| &applied.selection);
        let may_restart = self.attachment.may_be_closed || selection != Some(&setup.selection);
        if matches!(self.phase, Phase::Idle) && self.attachment.may_be_unsaved && may_restart {
            self.discard_session();
        }
        let applied = self.attachment.setup.as_ref();
        match self.phase {
            Phase::Detached => self.open(),
            // The engine takes up another model, or other eager tools, only between prompts.
            Phase::Parked(_) if applied != Some(&setup) => {
                self.note("the model or the tools were changed");
                self.stop_turn();
            }
            _ if applied != Some(&setup) => {
                self.outputs.push_back(Output::Configure(setup.clone()));
                self.phase = Phase::Configuring(setup);
            }
            Phase::Parked(_) => self.answer_parked_call(),
            _ => self.prompt(),
        }
    }

    fn open(&mut self) {
        let Some(generation) = &mut self.generation else { return };
        let history = &generation.request.history;
        let resume = self.synced.as_ref().map(|synced| synced.session.clone());
        generation.step = Some(Step::Resume);
        // A side call is given its system prompt in a message, so that any ready session serves it.
        let given = history.instructions().filter(|_| !generation.request.kind.is_side_call());
        let (given, instructions) = given.unzip();
        self.phase =
            Phase::Opening { instructions: instructions.unwrap_or_default(), progress: None };
        self.outputs
            .push_back(Output::Open { system_prompt: render::system_prompt(given), resume });
    }

    fn prompt(&mut self) {
        let (Some(generation), Some(synced)) = (&self.generation, &mut self.synced) else {
            return;
        };
        let Some(delta) = synced.delta(&generation.request) else { return };
        let step = match generation.step {
            _ if generation.request.kind.is_side_call() => Step::OneShot,
            Some(step) => step,
            None if !synced.open_calls(delta).is_empty()
                || !self.unsent.is_empty() && delta.is_empty() =>
            {
                Step::HandOver
            }
            None if delta.is_empty() => Step::Retry,
            None => Step::Extend,
        };
        let request = &generation.request;
        if let Some(tokens) = synced.tokens.filter(|_| self.meter.is_fresh()) {
            self.meter = Meter::resumed(tokens, request.weight(synced.held.len));
        }
        self.meter.prompted(request.weight(usize::MAX));
        // Trailing text belongs only to the generation that follows its call's result.
        if !request.history.ends_a_tool_round() {
            self.trailing_text.clear();
        }
        // Parts left over from an interrupted message are reason enough to go on.
        let (mut only_says_go_on, mut filter) =
            (false, ImageFilter::new(request, &self.capabilities));
        if !delta.is_empty() || self.unsent.is_empty() {
            let sections = synced.absorb_as_prompt(delta, &mut filter);
            only_says_go_on = delta.is_empty() && sections.len() == 1;
            sections.into_iter().for_each(|section| self.unsent.push(section));
        }
        let notice = filter.notice();
        let trailing_text = self.trailing_text.iter().filter_map(|update| match update {
            Update::Text(text) if step == Step::Rebuild => Some(&**text),
            _ => None,
        });
        if let Some(said) = Some(String::from_iter(trailing_text)).filter(|said| !said.is_empty()) {
            // Another session wrote it, and DSH will keep it as the start of this one's answer.
            self.unsent.push(Section::text("assistant", said));
        }
        self.attachment.may_lack_delta |= self.attachment.may_be_closed && !only_says_go_on;
        self.outputs.extend([Output::Planned(step, self.setback.take()), Output::Record(None)]);
        self.send_next_part();
        self.emit(Piece::Progress(None));
        self.tell_user(notice);
        self.write_trailing_text();
    }

    fn write_trailing_text(&mut self) {
        self.attachment.awaits_result = None;
        std::mem::take(&mut self.trailing_text).into_iter().for_each(|update| self.write(update));
        self.end_response();
    }

    pub(super) fn send_next_part(&mut self) {
        self.outputs.push_back(Output::Prompt(self.unsent.take(self.limits.max_prompt_bytes)));
        self.attachment.has_passed_on = false;
        self.attachment.permitted.clear();
        self.phase = Phase::Running(Turn::new(self.now));
    }

    fn answer_parked_call(&mut self) {
        let (Some(generation), Some(synced)) = (&self.generation, &mut self.synced) else {
            return;
        };
        let delta = synced.delta(&generation.request);
        let mut filter = ImageFilter::new(&generation.request, &self.capabilities);
        let absorb = |delta| synced.absorb_as_answers(delta, &mut filter, &self.capabilities);
        let Some(results) = delta.and_then(absorb) else {
            self.note("the result is too large, or more came with it");
            return self.stop_turn();
        };
        let notice = filter.notice();
        self.meter.answered(generation.request.weight(usize::MAX));

        let turn = Turn { results, ..Turn::new(self.now) };
        if let Phase::Parked(Parked { calls, .. }) =
            std::mem::replace(&mut self.phase, Phase::Running(turn))
        {
            self.outputs.extend([Output::Planned(Step::Continue, None), Output::Record(None)]);
            calls.into_iter().map_while(|(key, _)| key).for_each(|key| self.answer_next(key));
            self.tell_user(notice);
            self.write_trailing_text();
        }
    }
}
