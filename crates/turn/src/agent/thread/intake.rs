//! Takes in what the agent says, does and asks, and what the person answers.

use super::calls::{Record, Status};
use super::feed::Boundary;
use super::feed::{Entry, MAX_BYTES, MAX_ENTRIES};
use super::session::{Model, Phase};
use super::{CallId, CardEvent, Event, Facts, Output, Patch, Stage, Thread};
use crate::agent::{Access, Action, Actor, Answer, Call, Outcome, Place, Verdict};
use crate::answer::Finish;
use crate::failure::{Code, Failure, NextStep};
use crate::text;

impl Thread {
    pub(super) fn on_event(&mut self, event: Event) {
        self.session.note_life();
        match event {
            Event::PromptEnded(finish, sums) => {
                if let Some(sums) = sums {
                    self.view.add_usage(sums);
                }
                self.on_prompt_ended(finish);
            }
            Event::Alive => {}
            // A cancel is followed by stray text.
            _ if self.session.is_cancelling() => {}
            Event::Text(text) => {
                self.release_warning();
                self.say(text);
            }
            Event::Thought(text) => {
                self.release_warning();
                self.session.note_output(false);
                self.feed.push(Entry::Thought(text));
            }
            Event::Warning(text, failure) => {
                self.release_warning();
                self.session.warning = Some((text, failure));
            }
            Event::ResponseEnded => {
                self.release_warning();
                // With no call between them, only work in the background leads to a second answer.
                if self.work().next().is_some() || self.session.phase == Phase::Idle {
                    self.feed.note_boundary(Boundary::Usage(self.now));
                }
                if self.session.model == (Model::Working { has_text: true }) {
                    self.session.model = Model::Spoken;
                    self.note_unasked_commands();
                }
            }
        }
    }

    fn say(&mut self, text: String) {
        self.session.note_output(true);
        self.feed.push_text(text, self.now);
    }

    /// The model has gone on, so the warning was its own text.
    fn release_warning(&mut self) {
        if let Some((text, _)) = self.session.warning.take() {
            self.say(text);
        }
    }

    fn on_prompt_ended(&mut self, finish: Finish) {
        self.feed.note_boundary(Boundary::PromptEnded);
        match &mut self.session.phase {
            Phase::Cancelling { prompts, .. } => return *prompts = prompts.saturating_sub(1),
            Phase::Prompted { prompts: prompts @ 2.., .. } => return *prompts -= 1,
            Phase::Prompted { has_answered: false, .. } if finish != Finish::Stop => {
                self.session.is_mute |= self.session.must_leave;
            }
            Phase::Prompted { .. } | Phase::Idle => {}
        }
        (self.session.phase, self.session.model) = (Phase::Idle, Model::Idle);
        self.session.holds_prompts_open = false;
        let is_early =
            self.session.was_refused || self.session.warning.is_some() || finish != Finish::Stop;
        if !self.session.can(|it| it.calls_outlast_prompt) {
            let is_unsettled = |it: &Record| it.is_open() && it.status != Status::Detached;
            for id in self.calls.ids(is_unsettled) {
                self.settle_call(&id, Outcome::Unknown);
            }
            self.end_detached_work();
        } else {
            self.note_unasked_commands();
            if !is_early {
                self.end_detached_work();
            }
        }
        match (self.session.warning.take(), finish) {
            (Some((_, failure)), _) | (None, Finish::Error { failure }) => self.fail_turn(failure),
            (None, Finish::Stop) => {}
            (None, finish) => self.feed.push(Entry::Finish(finish)),
        }
    }

    /// The prompt was held open for these, so they are done. A standing timer never holds it.
    fn end_detached_work(&mut self) {
        let is_done = |it: &Record| it.status == Status::Detached && !is_standing(&it.call.action);
        for id in self.calls.ids(is_done) {
            self.record(&id).status = Status::Ended(Outcome::Done(String::new()));
            if !self.has_card(&id) {
                self.calls.retire(&id);
            }
        }
    }

    pub(super) fn on_call(&mut self, id: CallId, patch: Patch, facts: Facts) {
        let Facts { access, file, clearance } = facts;
        self.session.note_life();
        self.expect_next_request();
        let is_cancelling = self.session.is_cancelling();
        let is_news = self.calls.get(&id).is_none_or(|record| !record.is_open());
        // A program also reports the end of a call that was refused or cancelled.
        if is_news && matches!(&patch.stage, Stage::Ended(outcome) if !outcome.has_run()) {
            return;
        }
        if !is_cancelling && !matches!(patch.stage, Stage::Ended(_)) {
            self.release_warning();
            self.session.note_output(false);
            self.session.latest_call = Some(id.clone());
        }
        let call = Call { actor: self.actor(&patch), file, clearance, ..Call::of(patch.action) };
        let new = Record::new(call.clone(), self.session.prompt_number, self.now);
        let record = self.calls.get_or_insert(&id, new);
        record.access = access;
        // An edit that never asks has told its file and its text only by now.
        if record.status == Status::Announced
            && call.action.changes_files()
            && patch.stage != Stage::Asking
        {
            record.call = call.clone();
        }
        match patch.stage {
            Stage::Announced => self.on_announced(&id),
            Stage::Asking => self.on_request(&id, call),
            Stage::Ended(outcome) => self.on_ended(&id, outcome),
        }
    }

    fn actor(&self, patch: &Patch) -> Actor {
        let mut subagents = self.work().flat_map(|(_, call)| match &call.action {
            Action::Subagents(all) => &all[..],
            _ => &[],
        });
        match (patch.is_subagents, subagents.next(), subagents.next()) {
            (true, Some(only), None) => Actor::Subagent(Some(only.role.clone())),
            (true, ..) => Actor::Subagent(None),
            (false, Some(_), _) if !self.session.can(|it| it.marks_subagents) => Actor::Either,
            (false, ..) => Actor::Agent,
        }
    }

    fn record(&mut self, id: &str) -> &mut Record {
        self.calls.get_mut(id).expect("the call has a record")
    }

    pub(super) fn has_card(&self, id: &CallId) -> bool {
        self.view.current_call() == Some(id) || self.feed.has_card(id)
    }

    fn on_announced(&mut self, id: &CallId) {
        let Call { action, .. } = &self.record(id).call;
        // A card can't be changed, and a diff or the options may come only with the request.
        let may_change = action.changes_files() || action.is_question();
        if !may_change && !self.has_card(id) && !self.session.is_cancelling() {
            self.feed.push_card(id);
        }
        if !self.session.can(|it| it.asks_before_reading) {
            self.check_for_credentials(id);
        }
    }

    fn on_request(&mut self, id: &CallId, call: Call) {
        let is_on_show = self.view.current_call() == Some(id);
        let record = self.record(id);
        let is_changed = record.call.action != call.action;
        (record.status, record.is_granted) = (Status::Asking(record.access.verdict(&call)), false);
        record.call = call;
        if self.session.is_cancelling() {
            return self.refuse_request_in_cancel(id);
        }
        if !is_on_show || is_changed {
            self.feed.push_card(id);
        }
    }

    fn on_ended(&mut self, id: &CallId, outcome: Outcome) {
        let (is_cancelling, is_closed) = (self.session.is_cancelling(), self.session.is_closed);
        let record = self.record(id);
        if record.is_asking() {
            // The request has expired, or the program has gone ahead without the answer.
            self.outputs.push_back(Output::Reply(id.clone(), Answer::Unanswered));
        }
        let record = self.record(id);
        let wakes_the_model = record.is_long_work() && !is_cancelling;
        let has_run = outcome.has_run();
        record.status = match record.true_outcome(outcome) {
            Outcome::Done(_) if record.call.action.starts_work() => Status::Detached,
            Outcome::Failed(_) if is_cancelling => {
                Status::Ended(record.true_outcome(Outcome::Stopped))
            }
            // The signal with which our shell ends it can come before the cancel.
            Outcome::Exited { code: 129.., .. } if is_closed => Status::Ended(Outcome::Stopped),
            outcome => Status::Ended(outcome),
        };
        if wakes_the_model {
            self.session.model = Model::Working { has_text: false };
        }
        if has_run {
            self.note_if_unasked(id);
            self.check_for_credentials(id);
        }
        self.show_end(id);
    }

    /// Gives a call that has ended its card, unless it has one or needs none.
    pub(super) fn show_end(&mut self, id: &CallId) {
        match self.calls.get(id) {
            _ if self.has_card(id) => {}
            Some(record) if record.deserves_a_late_card() => self.feed.push_card(id),
            _ => self.calls.retire(id),
        }
    }

    /// A command that has not asked by the time the model has spoken again is running.
    fn note_unasked_commands(&mut self) {
        if !self.calls.any(Record::is_asking) {
            let is_running = |it: &Record| it.status == Status::Announced && it.is_running();
            self.calls.ids(is_running).iter().for_each(|id| self.note_if_unasked(id));
        }
    }

    fn note_if_unasked(&mut self, id: &CallId) {
        let record = self.record(id);
        if !record.lacks_a_grant() || std::mem::replace(&mut record.call.ran_unasked, true) {
            return;
        }
        if record.access == Access::ReadOnly {
            let what = match record.call.action.is_command() {
                true => {
                    text!("The agent ran a command without asking.", "智能体未经询问就运行了命令。")
                }
                false => text!(
                    "The agent changed a file without asking.",
                    "智能体未经询问就修改了文件。"
                ),
            };
            let why = text!(
                "DSH is in Read Only, so it was stopped. Its own rules let that through: check the \
                 card above, and the permission settings and hooks of your Antigravity CLI.",
                "DSH 处于“仅可查看”模式，因此它已被停止。是它自己的规则放行了这个操作：请检查上面的卡片，以及 Antigravity CLI 的权限设置和 hooks。"
            );
            self.cancel(Some(Failure::new(Code::AccessExceeded, what + why)));
        }
    }

    fn check_for_credentials(&mut self, id: &CallId) {
        let Call { action, .. } = &self.calls.get(id).expect("the call has a record").call;
        let is_secret = self.call(id).is_some_and(|call| call.place() == Place::Credentials);
        let Some(path) = action.path().filter(|_| is_secret) else { return };
        let message = text!(
            "The agent opened {path}, which holds a sign-in or a key, so it was stopped. The secret \
             may now be in this conversation's history at Google: replace any saved API key, and \
             sign out to void the sign-in.",
            "智能体打开了 {path}，其中存有登录凭据或密钥，因此它已被停止。该机密可能已进入这个对话在 Google 的历史：请更换已保存的 API 密钥，并退出登录以使凭据失效。"
        ) + self.session.abilities().sign_out;
        self.cancel(Some(Failure::new(Code::AccessExceeded, message)));
    }

    /// Answers the requests that the access mode decides.
    pub(super) fn serve_requests(&mut self) {
        if self.holds_requests() {
            return;
        }
        for id in self.calls.ids(Record::is_asking) {
            match self.record(&id).status {
                Status::Asking(Verdict::Allow) => self.grant(&id),
                Status::Asking(Verdict::Deny(why)) => self.refuse(&id, Outcome::Denied(why)),
                _ => {}
            }
        }
    }

    pub(super) fn on_answer(&mut self, card: &str, answer: Answer) {
        let asked = self.view.asked_by(card).filter(|id| !self.feed.has_card(id));
        let open = asked.and_then(|id| Some((id.clone(), self.calls.get(id)?)));
        let Some((id, record)) = open.filter(|(_, record)| record.is_asking()) else { return };
        if let Some(typed) = undeliverable_text(&record.call.action, &answer) {
            let again = CardEvent::Ask { call: record.call.clone().into(), unsent: Some(typed) };
            return self.outputs.push_back(Output::Card(card.to_owned(), again));
        }
        let is_question = record.call.action.is_question();
        self.view.note_answered(self.now);
        match (is_question, answer) {
            (false, Answer::Granted) => self.grant(&id),
            (false, Answer::Refused) => self.refuse(&id, Outcome::Refused),
            (true, Answer::Chosen(choices)) => {
                self.settle_request(
                    &id,
                    Answer::Chosen(choices.clone()),
                    Outcome::Answered(choices),
                );
            }
            _ => self.settle_request(&id, Answer::Unanswered, Outcome::Unanswered),
        }
    }

    fn grant(&mut self, id: &CallId) {
        let now = self.now;
        let record = self.record(id);
        (record.status, record.is_granted, record.since) = (Status::Running, true, now);
        self.outputs.push_back(Output::Reply(id.clone(), Answer::Granted));
    }

    fn refuse(&mut self, id: &CallId, outcome: Outcome) {
        self.settle_request(id, Answer::Refused, outcome);
    }

    /// Ends a request, if it is open, with anything but a grant.
    pub(super) fn settle_request(&mut self, id: &CallId, answer: Answer, outcome: Outcome) {
        let Some(record) = self.calls.get_mut(id).filter(|record| record.is_asking()) else {
            return;
        };
        record.status = Status::Ended(outcome);
        if matches!(record.call.action, Action::Confirm(_)) {
            return self.on_confirmation(id, &answer);
        }
        self.session.was_refused = !matches!(answer, Answer::Chosen(_));
        // A refusal ends the CLI's work at once, and with no prompt open nothing else says so.
        if self.session.phase == Phase::Idle && self.session.was_refused {
            self.session.model = Model::Spoken;
        }
        self.outputs.push_back(Output::Reply(id.clone(), answer));
    }

    pub(super) fn check_backlog(&mut self) {
        if self.feed.is_overfull() && !self.session.is_cancelling() && !self.feed.has_finish() {
            let message = text!(
                "The agent was stopped, because over {MAX_ENTRIES} of its steps or {MAX_BYTES} \
                 bytes of its text were waiting to be shown.",
                "智能体已被停止，因为有超过 {MAX_ENTRIES} 个步骤或 {MAX_BYTES} 字节的文字在等待显示。"
            );
            self.cancel(Some(Failure::new(Code::SessionLimit, message).advising(NextStep::GoOn)));
        }
    }
}

fn is_standing(action: &Action) -> bool {
    matches!(action, Action::Timer { is_standing: true, .. })
}

fn undeliverable_text(action: &Action, answer: &Answer) -> Option<String> {
    let Answer::Chosen(choices) = answer else { return None };
    let takes_text = |id: &str| match action {
        Action::Questions(all) => all.iter().any(|it| it.id == id && it.takes_text),
        _ => false,
    };
    choices.iter().filter(|it| !takes_text(&it.id)).find_map(|it| it.custom.clone())
}
