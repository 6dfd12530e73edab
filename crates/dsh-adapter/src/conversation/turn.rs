//! A running prompt: what the model streams, the tools that it calls, and how it ends.

use std::time::Instant;

use super::holdings::Reply;
use super::{Conversation, Generation, LINGER, Output, Phase, Turn, clock};
use crate::failure::{Code, Failure};
use crate::google::error_text::{Damage, Fault};
use crate::google::stderr::Retry;
use crate::google::turn::{Ending, Update};
use crate::host::chunk::Finish;
use crate::host::history::{Entry, Part};
use crate::progress::Progress;

impl Turn {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            is_acknowledged: false,
            last_heard: now,
            counts_from: now,
            retry_cause: None,
            gives_up_at: None,
            has_stirred: false,
            follows_answer: false,
            is_response_over: false,
            batch: None,
            answered: 0,
            results: Default::default(),
        }
    }
}

impl Conversation {
    pub(super) fn on_update(&mut self, update: Update) {
        if let Update::Retrying { retry, is_ours } = update {
            return self.on_retry(retry, is_ours);
        }
        if let Phase::Running(turn) = &mut self.phase {
            turn.last_heard = self.now;
            turn.has_stirred = true;
            (turn.retry_cause, turn.gives_up_at) = (None, None);
            // Just after an answer, text may still be the end of what came with the call.
            let may_be_older = turn.follows_answer && self.now < turn.counts_from + clock::DELIVERY;
            let is_news = matches!(update, Update::Text(_) | Update::Thought(_)) && !may_be_older;
            turn.is_acknowledged |= is_news;
            match update {
                Update::Used(_) => turn.is_response_over = true,
                Update::CallAnnounced => turn.is_response_over = false,
                Update::CallEnded if turn.answered > 0 => turn.answered -= 1,
                _ if (is_news || update == Update::CallEnded) && !turn.results.is_empty() => {
                    return self.hand_results_over();
                }
                _ => {}
            }
        }
        if !matches!(update, Update::Alive | Update::CallAnnounced | Update::CallEnded) {
            self.note_model_was_reached();
        }
        match (update, &self.phase) {
            (Update::Used(tokens), _) => {
                self.on_used(tokens);
                self.gather();
            }
            (Update::Spent(sums), _) if self.unsent.is_empty() => self.meter.spent(sums),
            (Update::Compacted, _) => self.on_compacted(),
            (Update::BuiltInRan(tool), _) => self.on_built_in_ran(&tool),
            (Update::Hopeless(failure), Phase::Running(_)) => {
                self.keep_partial_reply();
                self.cancel_now();
                self.fail(failure);
            }
            (update, Phase::Running(_)) if self.unsent.is_empty() => {
                self.stay.has_passed_on |= matches!(update, Update::Text(_));
                self.write(update);
            }
            (update @ (Update::Text(_) | Update::Thought(_)), _)
                if self.stay.awaits_result.is_some_and(|until| self.now < until) =>
            {
                self.afterword.push(update)
            }
            _ => {}
        }
    }

    fn on_retry(&mut self, Retry { wait, cause, .. }: Retry, is_ours: bool) {
        let Phase::Running(turn) = &mut self.phase else { return };
        if cause.code == Code::Quota {
            let doubt = if is_ours { Default::default() } else { clock::BENEFIT_OF_DOUBT };
            turn.gives_up_at.get_or_insert(self.now + doubt);
        } else if turn.gives_up_at.is_some() {
            return;
        }
        turn.retry_cause = Some(cause.clone());
        // A session that is streaming is not the one that waits.
        let is_streaming = turn.has_stirred && self.now < turn.last_heard + clock::DELIVERY;
        if (is_ours || !is_streaming) && turn.gives_up_at != Some(self.now) {
            self.show_progress(Progress::Retrying { cause, wait });
        }
    }

    pub(super) fn note_model_was_reached(&mut self) {
        self.stay.may_lack_news = false;
        // A cancel that is under way may still close the conversation.
        self.stay.may_be_closed &= !matches!(self.phase, Phase::Running(_));
    }

    fn on_used(&mut self, tokens: u64) {
        if self.holdings.is_some() && self.unsent.is_empty() {
            self.meter.used(tokens, self.settings.counts_cache_twice());
            // The size trails the call that was recorded.
            self.record();
        }
    }

    fn on_compacted(&mut self) {
        // A summary from a compacted context is better than none, and nothing can shrink its input.
        let is_side_call =
            self.generation.as_ref().is_some_and(|open| open.request.role.is_side_call());
        let Some(holdings) = self.holdings.as_ref().filter(|_| !is_side_call) else { return };
        let held = holdings.held.clone();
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
        let message = format!(
            "Google's server ran its own tool ({tool}) without asking, although all its tools are \
             switched off. The turn was stopped. Check what the tool did, and that `command` and \
             `serverVersion` name a supported server."
        );
        self.fail_with_damage(Fault {
            failure: Failure::new(Code::NativeTools, message),
            damage: Damage::Everything,
        });
    }

    /// A server that loses its engine starts the prompt over in a new one, text and calls included.
    pub(super) fn on_engine_connected(&mut self) {
        match &self.phase {
            _ if !self.stay.has_passed_on && !self.stay.may_be_unsaved => {}
            Phase::Running(_) => {
                let message = "Google's server lost its engine in the middle of the turn. Send the \
                    message again.";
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
        self.stay.may_be_closed |= matches!(ending, Ending::Failed(_));
        self.stay.awaits_result = None;
        self.shelve_results();
        match (&self.phase, ending) {
            (Phase::Running(_), Ending::Failed(fault)) => self.fail_with_damage(fault),
            (Phase::Running(_), Ending::Answered | Ending::CutShort) if !self.unsent.is_empty() => {
                self.send_next_part()
            }
            (Phase::Running(_), ending) => self.conclude(ending),
            (Phase::Parked(_) | Phase::Stopping { .. }, ending) => {
                self.phase = Phase::Idle;
                if ending == Ending::Refused || self.stay.may_have_moved_on {
                    self.forget_session();
                }
                self.record();
                if let Ending::Failed(fault) = ending {
                    self.repair(fault.damage);
                }
                if self.holdings.is_none() {
                    self.detach();
                }
            }
            _ => {}
        }
    }

    fn conclude(&mut self, ending: Ending) {
        self.unfence();
        let said = self.generation.as_ref().map_or("", |open| open.written.trim());
        let (failure, damage) = match ending {
            Ending::Refused => {
                let message = format!("The model declined to answer. Rephrase the request. {said}");
                // In ACP, a refused prompt is dropped from the session.
                (Failure::new(Code::Refused, message.trim_end()), Damage::Session)
            }
            Ending::Answered if said.is_empty() => {
                let message = "The model ended its turn without a word. Send the message again.";
                // An engine that closed the conversation answers everything with silence.
                let damage =
                    if self.stay.may_be_closed { Damage::Process } else { Damage::Nothing };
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
            Phase::Idle | Phase::Parked(_) | Phase::Configuring { .. } => self.detach(),
            Phase::Detached | Phase::Opening { .. } => {}
        }
    }

    /// Fails the open generation, after a turn that has ended or in a session that is given up.
    fn fail_with_damage(&mut self, Fault { mut failure, damage }: Fault) {
        if let (Damage::Function(place), Some(open)) = (damage, &self.generation) {
            let tool = open.request.setup.tools.refused(place);
            let tool =
                tool.map_or("one of DSH's tools".into(), |name| format!("the tool `{name}`"));
            failure.message = format!("Google refused the schema of {tool}. {}", failure.message);
        }
        if matches!(self.phase, Phase::Running(_)) {
            self.keep_partial_reply();
            self.phase = Phase::Idle;
            self.stay.may_be_closed = true;
            if matches!(damage, Damage::Nothing | Damage::Process) {
                self.record();
            }
        }
        self.note("the last prompt failed");
        self.repair(damage);
        self.fail(failure);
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
        let images = |entry: &Entry| -> Vec<String> {
            let ids = entry.parts().iter().filter_map(|part| match part {
                Part::Image(image) => Some(image.id().to_owned()),
                Part::Text(_) => None,
            });
            ids.filter(|id| !request.refused_images.contains(id)).collect()
        };
        let newest = request.history.entries().iter().rev().map(images).find(|ids| !ids.is_empty());
        let origin = request.origin.clone();
        self.outputs.extend(newest.map(|images| Output::RecordRefusedImages { origin, images }));
    }

    fn keep_partial_reply(&mut self) {
        self.shelve_results();
        if let (Some(generation), Some(holdings)) = (&self.generation, &mut self.holdings) {
            holdings.reply = Some(Reply {
                text: generation.written.clone(),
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
        self.stay.may_be_closed = true;
        self.outputs.push_back(Output::Cancel);
        self.phase =
            Phase::Stopping { cancelled: true, due: self.now + self.settings.cancel_grace };
    }
}

pub(super) fn overflow() -> Failure {
    Failure::new(
        Code::ContextWindowExceeded,
        "The conversation outgrew the context of Google's server. If DSH does not compact it now, \
         run /compact.",
    )
}
