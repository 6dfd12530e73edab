//! A running prompt: what the model streams, the tools that it calls, and how it ends.

use std::time::{Duration, Instant};

use super::fence::Section;
use super::recovery::Verdict;
use super::synced::Reply;
use super::{
    Conversation, Damage, Ending, Fault, Generation, LINGER, Output, Phase, Turn, Update, clock,
    render,
};
use crate::answer::Finish;
use crate::failure::{Code, Failure};
use crate::history::Entry;
use crate::progress::Progress;
use crate::text;

/// For a part of a message, which the model should answer in one.
const MAX_CALLS_FOR_A_PART: u32 = 3;

impl Turn {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            is_acknowledged: false,
            last_heard: now,
            counts_from: now,
            retry_cause: None,
            has_text: false,
            has_call_started: false,
            model_calls: 0,
            has_stirred: false,
            follows_answer: false,
            is_response_over: false,
            batch: None,
            answered: 0,
            results: Default::default(),
        }
    }

    /// If so, text may still be the end of what came with the call.
    fn follows_answer_closely(&self, now: Instant) -> bool {
        self.follows_answer && now < self.counts_from + clock::DELIVERY
    }
}

impl Conversation {
    pub(super) fn on_update(&mut self, update: Update) {
        match update {
            Update::Retrying { cause, wait, is_ours } => {
                return self.on_retry(cause, wait, is_ours);
            }
            Update::StartedOver => return self.on_started_over(),
            Update::MayHaveCompacted
                if self.meter.held_bytes() < self.capabilities.compacts_at_bytes =>
            {
                return;
            }
            _ => {}
        }
        if let Phase::Running(turn) = &mut self.phase {
            turn.last_heard = self.now;
            turn.has_stirred = true;
            turn.retry_cause = None;
            turn.has_text |=
                matches!(update, Update::Text(_)) && !turn.follows_answer_closely(self.now);
            let is_output = matches!(update, Update::Text(_) | Update::Thought(_))
                && !turn.follows_answer_closely(self.now);
            turn.is_acknowledged |= is_output;
            if is_output || update == Update::CallAnnounced {
                self.meter.response_began();
            }
            match update {
                Update::Used { .. } => {
                    (turn.is_response_over, turn.has_text) = (true, false);
                    turn.model_calls += 1;
                    if turn.model_calls > MAX_CALLS_FOR_A_PART && !self.unsent.is_empty() {
                        return self.stop_turn();
                    }
                }
                Update::CallStarted => turn.has_call_started = true,
                Update::CallAnnounced => turn.is_response_over = false,
                Update::CallEnded if turn.answered > 0 => turn.answered -= 1,
                _ if (is_output || update == Update::CallEnded) && !turn.results.is_empty() => {
                    return self.hand_results_over();
                }
                _ => {}
            }
        }
        if !matches!(
            update,
            Update::Alive | Update::CallAnnounced | Update::CallStarted | Update::CallEnded
        ) {
            self.note_model_was_reached();
        }
        if matches!(update, Update::Used { .. } | Update::CallEnded) {
            self.end_response();
        }
        match (update, &self.phase) {
            (Update::CallStarted, _) => self.gather(),
            (Update::Used { tokens, cached }, _) => {
                self.on_used(tokens, cached);
                self.gather();
            }
            (Update::Spent(sums), _) if self.unsent.is_empty() => self.meter.spent(sums),
            (Update::Compacted | Update::MayHaveCompacted, _) => self.on_compacted(),
            (Update::BuiltInRan(tool), _) => self.on_built_in_ran(&tool),
            (Update::Endless(failure), Phase::Running(_)) => self.give_up(failure),
            (update, Phase::Running(_)) if self.unsent.is_empty() => {
                self.attachment.has_passed_on |= matches!(update, Update::Text(_));
                self.write(update);
            }
            (update @ (Update::Text(_) | Update::Thought(_)), _)
                if self.attachment.awaits_result.is_some_and(|until| self.now < until) =>
            {
                self.trailing_text.push(update)
            }
            _ => {}
        }
    }

    fn on_retry(&mut self, cause: Failure, wait: Duration, is_ours: bool) {
        let Phase::Running(turn) = &mut self.phase else { return };
        if is_ours && matches!(cause.code, Code::Quota | Code::UseRefused) {
            return self.give_up(cause);
        }
        if is_ours && turn.has_text && self.unsent.is_empty() {
            return self.on_started_over();
        }
        turn.retry_cause = Some(cause.clone());
        // A session that is streaming is not the one that waits.
        let is_streaming = turn.has_stirred && self.now < turn.last_heard + clock::DELIVERY;
        if is_ours || !is_streaming && cause.code != Code::Quota {
            self.show_progress(Progress::Retrying { cause, wait });
        }
    }

    /// Text can't be taken back from DSH, but DSH drops all of a generation that it retries.
    fn on_started_over(&mut self) {
        let has_shown_text =
            self.generation.as_ref().is_some_and(|it| !it.draft.shown().is_empty());
        if has_shown_text && matches!(self.phase, Phase::Running(_)) {
            let message = text!(
                "The connection to Google broke in the middle of the answer. Send the message \
                 again.",
                "回答到一半时，与 Google 的连接中断了。请重新发送消息。"
            );
            self.give_up(Failure::new(Code::Transport, message));
        }
    }

    /// Fails a turn that the server would go on with.
    fn give_up(&mut self, failure: Failure) {
        self.keep_partial_reply();
        self.cancel_now();
        self.fail(failure);
    }

    pub(super) fn note_model_was_reached(&mut self) {
        self.attachment.may_lack_delta = false;
        // A cancel that is under way may still close the conversation.
        self.attachment.may_be_closed &= !matches!(self.phase, Phase::Running(_));
    }

    fn on_used(&mut self, tokens: u64, cached: Option<u64>) {
        if self.synced.is_some() && self.unsent.is_empty() {
            // The server does end its responses with a usage, so that is worth waiting for.
            if matches!(self.phase, Phase::Parked(_)) {
                self.late_rounds = self.late_rounds.min(1);
            }
            self.meter.used(tokens, cached, self.capabilities.counts_cache_twice);
            // The size trails the call that was recorded.
            self.record();
        }
    }

    fn on_compacted(&mut self) {
        // A summary from a compacted context is better than none, and nothing can shrink its input.
        let is_side_call =
            self.generation.as_ref().is_some_and(|open| open.request.kind.is_side_call());
        let Some(synced) = self.synced.as_ref().filter(|_| !is_side_call) else { return };
        let held = synced.held.clone();
        self.discard_session();
        match &self.generation {
            Some(open) if open.request.history.starts_with(&held) => self.fail(overflow()),
            Some(_) => {}
            None => {
                self.overflowed = Some(held);
                self.lingers_until = Some(self.now + LINGER);
            }
        }
    }

    fn on_built_in_ran(&mut self, tool: &str) {
        let message = text!(
            "Google's server ran its own tool ({tool}) without asking, although all its tools are \
             switched off. The turn was stopped. Check what the tool did, and that `command` and \
             `serverVersion` name a supported server.",
            "Google 的服务端未经询问就运行了它自己的工具（{tool}），尽管这些工具都已关闭。本轮已停止。请检查该工具做了什么，并确认 `command` 和 `serverVersion` 指向受支持的服务端。"
        );
        self.fail_with_damage(Fault {
            failure: Failure::new(Code::NativeTools, message),
            damage: Damage::Everything,
        });
    }

    /// A server that loses its engine starts the prompt over in a new one, text and calls included.
    pub(super) fn on_engine_connected(&mut self) {
        match &self.phase {
            _ if !self.attachment.has_passed_on && !self.attachment.may_be_unsaved => {}
            Phase::Running(_) => {
                let message = text!(
                    "Google's server lost its engine in the middle of the turn. Send the \
                    message again.",
                    "Google 的服务端在本轮中途失去了引擎。请重新发送消息。"
                );
                self.fail_with_damage(Fault {
                    failure: Failure::new(Code::Transport, message),
                    damage: Damage::Session,
                });
            }
            Phase::Parked(_) | Phase::Stopping { .. } => self.discard_session(),
            _ => {}
        }
    }

    pub(super) fn on_turn_ended(&mut self, ending: Ending) {
        self.attachment.may_be_closed |= matches!(ending, Ending::Failed(_));
        self.attachment.awaits_result = None;
        self.shelve_results();
        match (&self.phase, ending) {
            (Phase::Running(_), Ending::Failed(fault)) => self.fail_with_damage(fault),
            (Phase::Running(_), Ending::Answered | Ending::CutShort) if !self.unsent.is_empty() => {
                self.send_next_part()
            }
            (Phase::Running(_), ending) => self.conclude(ending),
            (Phase::Parked(_) | Phase::Stopping { .. }, ending) => {
                self.phase = Phase::Idle;
                if ending == Ending::Refused {
                    self.forget_session();
                }
                self.record();
                if let Ending::Failed(fault) = ending {
                    self.repair(fault.damage);
                }
                if self.synced.is_none() {
                    self.detach();
                }
            }
            _ => {}
        }
    }

    fn conclude(&mut self, ending: Ending) {
        let Some(open) = &mut self.generation else { return };
        let has_written_a_call = ending == Ending::Answered && open.draft.take_written_call();
        if has_written_a_call && !std::mem::replace(&mut open.was_corrected, true) {
            let has_passed_on = self.attachment.has_passed_on;
            self.meter.prompted(self.meter.held_bytes());
            self.unsent.push(Section::note(render::REALLY_CALL));
            self.send_next_part();
            return self.attachment.has_passed_on = has_passed_on;
        }
        self.write_withheld();
        let is_blank =
            self.generation.as_ref().is_none_or(|open| open.draft.shown().trim().is_empty());
        let (failure, damage) = match ending {
            _ if has_written_a_call => {
                let text = text!(
                    "The model kept writing a tool call as text, so nothing ran. Ask it again, or \
                     pick another model or effort.",
                    "模型反复把工具调用写成文字，因此什么都没有执行。请再试一次，或换一个模型或思考强度。"
                );
                (Failure::new(Code::ModelOutput, text), Damage::Session)
            }
            Ending::Refused => {
                // In ACP, a refused prompt is dropped from the session.
                (Failure::declined(), Damage::Session)
            }
            Ending::Answered if is_blank => {
                let message = text!(
                    "The model ended its turn without a word. Send the message again.",
                    "模型什么都没说就结束了。请重新发送消息。"
                );
                // An engine that closed the conversation answers everything with silence.
                let damage =
                    if self.attachment.may_be_closed { Damage::Process } else { Damage::Nothing };
                (Failure::new(Code::EmptyResponse, message), damage)
            }
            ending => {
                self.phase = Phase::Idle;
                return self.succeed(
                    if ending == Ending::CutShort { Finish::MaxTokens } else { Finish::Stop },
                    Vec::new(),
                );
            }
        };
        self.fail_with_damage(Fault { failure, damage });
    }

    pub(super) fn on_tools_unreachable(&mut self, failure: Failure) {
        // A shortage may pass, and a model that is streaming needs no connection yet.
        if matches!(&self.phase, Phase::Running(turn) if self.now >= turn.last_heard + clock::SHORTAGE)
        {
            self.discard_session();
            self.fail(failure);
        }
    }

    pub(super) fn on_lost(&mut self, failure: Failure) {
        match self.phase {
            // What a dying process had written down is not known.
            Phase::Running(_) => {
                self.discard_session();
                self.fail(failure);
            }
            Phase::Stopping { .. } => self.discard_session(),
            Phase::Idle | Phase::Parked(_) | Phase::Configuring(_) => self.detach(),
            Phase::Detached | Phase::Opening { .. } => {}
        }
    }

    /// Fails the open generation, after a turn that has ended or in a session that is given up.
    fn fail_with_damage(&mut self, mut fault: Fault) {
        if let (Damage::Function(place), Some(open)) = (fault.damage, &self.generation) {
            let tool = open.request.setup.tools.refused(place);
            let named = tool.map(|name| {
                text!(
                    "The schema of the tool `{name}` is at fault.",
                    "问题出在工具 `{name}` 的参数定义。"
                )
            });
            fault.failure.text = named.unwrap_or_default() + fault.failure.text;
        }
        let history = self.generation.as_ref().map(|open| open.request.history.whole());
        let verdict = self.recovery.note_failure(&fault, history.unwrap_or_default());
        let Fault { failure, damage } = fault;
        if matches!(self.phase, Phase::Running(_)) {
            self.keep_partial_reply();
            self.phase = Phase::Idle;
            self.attachment.may_be_closed = true;
            match verdict {
                Verdict::Incurable if matches!(damage, Damage::Nothing | Damage::Process) => {
                    self.record()
                }
                Verdict::Suspect => self.outputs.push_back(Output::ProbeDisk),
                _ => {}
            }
        }
        self.note("the last prompt failed");
        self.repair(damage);
        if verdict == Verdict::Rebuild {
            self.discard_session();
            // DSH would not retry this one, so the new session is tried for the same request.
            let is_unanswered =
                self.generation.as_ref().is_some_and(|it| it.draft.shown().is_empty());
            if failure.code == Code::Api && is_unanswered {
                return;
            }
        }
        self.fail(failure);
    }

    pub(super) fn on_images_unreadable(&mut self, images: Vec<String>) {
        let conversation = self.generation.as_ref().map(|open| open.request.conversation.clone());
        self.outputs.extend(
            conversation.map(|conversation| Output::RecordRefusedImages { conversation, images }),
        );
        self.discard_session();
        self.fail(Failure::new(Code::InvalidRequest, text!(
            "DSH could not read an image of this conversation. Attach it again, or send a message \
             to go on without it.",
            "DSH 无法读取本对话中的一张图片。请重新附上它，或直接发送消息，在没有它的情况下继续。")));
    }

    fn repair(&mut self, damage: Damage) {
        if matches!(damage, Damage::Process | Damage::Everything) {
            self.outputs.push_back(Output::RetireProcess);
        }
        if damage == Damage::Image {
            self.refuse_newest_images();
        }
        match damage {
            Damage::Nothing => {}
            Damage::Process => self.detach(),
            _ => self.discard_session(),
        }
    }

    /// Else the image would fail every later turn of the conversation.
    fn refuse_newest_images(&mut self) {
        let Some(Generation { request, .. }) = &self.generation else { return };
        let entries = request.history.entries();
        let last_message = entries.iter().rposition(|entry| matches!(entry, Entry::Human(_)));
        let sent = |(index, entry): (usize, &Entry)| -> Vec<String> {
            let ids = entry.images().map(|image| image.id().to_owned());
            ids.filter(|id| Some(index) >= last_message || !request.refused_images.contains(id))
                .collect()
        };
        let newest = entries.iter().enumerate().rev().map(sent).find(|ids| !ids.is_empty());
        let conversation = request.conversation.clone();
        self.outputs
            .extend(newest.map(|images| Output::RecordRefusedImages { conversation, images }));
    }

    fn keep_partial_reply(&mut self) {
        self.shelve_results();
        if let (Some(generation), Some(synced)) = (&self.generation, &mut self.synced) {
            synced.reply = Some(Reply {
                text: generation.draft.shown().to_owned(),
                calls: Vec::new(),
                finished: false,
            });
        }
    }

    /// Ends the running or parked prompt, and keeps the session.
    pub(super) fn stop_turn(&mut self) {
        let Phase::Running(turn) = &self.phase else { return self.cancel_now() };
        let is_acknowledged = turn.is_acknowledged;
        self.keep_partial_reply();
        if is_acknowledged {
            self.cancel_now();
        } else {
            self.phase = Phase::Stopping { cancelled: false, due: self.now + clock::DELIVERY };
        }
    }

    pub(super) fn cancel_now(&mut self) {
        self.attachment.may_be_closed = true;
        self.outputs.push_back(Output::Cancel);
        self.phase = Phase::Stopping { cancelled: true, due: self.now + self.limits.cancel_grace };
    }
}

pub(super) fn overflow() -> Failure {
    Failure::new(
        Code::ContextWindowExceeded,
        text!(
            "The conversation outgrew the context of Google's server. If DSH does not compact it now, \
         run /compact.",
            "对话超出了 Google 服务端的上下文容量。如果 DSH 没有自动压缩，请运行 /compact。"
        ),
    )
}
