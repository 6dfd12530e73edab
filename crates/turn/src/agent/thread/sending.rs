//! Gets each of the person's messages to the agent once, and before its next action.
//!
//! A program that takes a second prompt gets the message at once while an action runs. Otherwise the
//! prompt is cancelled between two actions. A cancel also ends running work, so if there is any that
//! our shell can't release, the message waits for the agent's next request or the person is asked.

use std::time::Duration;

use super::calls::{Record, Status};
use super::feed::{self, Entry};
use super::outbox::Sending;
use super::session::{Model, Phase};
use super::shell::Hold;
use super::{CallId, Obstacle, Output, Preparation, Thread};
use crate::Text;
use crate::agent::action::excerpt;
use crate::agent::{Action, Actor, Answer, Call, Doubt, Outcome, Verdict};
use crate::answer::Finish;
use crate::failure::Failure;

/// How long a command may hold a message up before the person is asked.
const COMMAND_PATIENCE: Duration = Duration::from_secs(3);
/// Any other action that is silent for this long has ended without saying so, as the server's can.
const ACTION_PATIENCE: Duration = Duration::from_secs(30);
/// A refusal ends the prompt within this long, unless it is a subagent's. A message sent meanwhile
/// would end with it.
const REFUSAL_TIME: Duration = Duration::from_secs(3);

impl Thread {
    /// Whether the agent's next action must wait, since the person has more to say.
    pub(super) fn holds_requests(&self) -> bool {
        (self.outbox.is_expecting() || self.outbox.has_messages())
            && !self.outbox.is_waiting_for_work()
    }

    pub(super) fn send_next_message(&mut self) {
        self.withdraw_stale_question();
        let is_under_way = matches!(self.outbox.progress, Sending::Asking(..) | Sending::Preparing);
        if is_under_way || self.feed.has_finish() || self.session.is_cancelling() {
            return;
        }
        let Some(message) = self.outbox.messages().next() else { return };
        if let Err(failure) = message.check() {
            return self.refuse_message(failure);
        }
        // A session is opened again to read attachments, or in another process.
        let would_reopen = self.session.must_leave || !message.files.is_empty();
        if !self.make_way() || would_reopen && !self.is_agent_at_work() && !self.is_safe_to_leave()
        {
            return;
        }
        self.outbox.progress = Sending::Preparing;
        self.outputs.push_back(Output::Prepare(Preparation {
            message: self.outbox.messages().next().expect("it is still waiting").clone(),
            accepted: self.outbox.accepted.clone(),
            may_reopen: !self.is_agent_at_work(),
        }));
    }

    /// Returns whether the session can take a prompt now.
    fn make_way(&mut self) -> bool {
        if self.session.is_mute && self.is_agent_at_work() {
            self.cancel_between_actions();
            return false;
        }
        if let Phase::Prompted { has_answered, .. } = self.session.phase
            && !self.session.can(|it| it.takes_second_prompt)
        {
            if has_answered {
                self.cancel_between_actions();
            }
            return false;
        }
        // The engine would carry out the whole response first, and only then show the model the words.
        if let Phase::Prompted { has_answered, .. } = self.session.phase
            && self.is_model_responding()
        {
            if has_answered && !self.has_work_outside_our_shell() {
                self.cancel_between_actions();
            }
            return false;
        }
        let requests = self.calls.ids(Record::is_asking);
        let is_agents_own = self.calls.any(|it| it.is_asking() && it.call.actor == Actor::Agent);
        for id in &requests {
            self.settle_call(id, Outcome::NeverRan);
            // A refusal ends the response.
            self.session.model = Model::Spoken;
        }
        if is_agents_own {
            self.outbox.progress = Sending::AfterRefusal(self.now + REFUSAL_TIME);
        }
        let is_ending = matches!(self.outbox.progress, Sending::AfterRefusal(at) if at > self.now);
        self.session.phase == Phase::Idle || !(is_ending && self.session.was_refused)
    }

    /// Whether the model is being called, and is not waiting for a request or for its latest action.
    fn is_model_responding(&self) -> bool {
        let is_waiting = self.calls.any(Record::is_asking) || self.awaited_action().is_some();
        matches!(self.session.model, Model::Working { .. }) && !is_waiting
    }

    fn awaited_action(&self) -> Option<&CallId> {
        let is_running = |it: &Record| it.is_running() && it.status != Status::Detached;
        self.session.latest_call.as_ref().filter(|id| self.calls.get(id).is_some_and(is_running))
    }

    fn cancel_between_actions(&mut self) {
        // An edit or a search is not cut in half.
        let brief = self.calls.all().filter(|(_, it)| it.is_running() && !it.is_long_work());
        let end = brief.map(|(_, record)| record.since + ACTION_PATIENCE).max();
        if let Some(until) = end.filter(|until| *until > self.now) {
            if !self.outbox.is_waiting_for_work() {
                self.outbox.progress = Sending::WaitingForAction(until);
            }
            return;
        }
        if !self.outbox.is_waiting_for_work() && self.is_releasing_commands() {
            return;
        }
        let work = self.names_of_work(|it| matches!(it.hold, Hold::None | Hold::Attached));
        if work.is_empty() {
            return self.cancel(None);
        }
        let commands =
            self.calls.all().filter(|(_, it)| it.is_long_work() && it.status != Status::Detached);
        let patient_until = commands.map(|(_, record)| record.since + COMMAND_PATIENCE).max();
        match patient_until.filter(|until| *until > self.now && self.session.model != Model::Idle) {
            _ if self.outbox.is_waiting_for_work() => {}
            Some(until) => self.outbox.progress = Sending::WaitingForAction(until),
            None => self.ask(Doubt::HeldBy(work)),
        }
    }

    fn ask(&mut self, doubt: Doubt) {
        let id = format!("doubt {}", self.outbox.next_question_number());
        let call = Call::of(Action::Confirm(doubt.confirmation()));
        let record = Record {
            status: Status::Asking(Verdict::Ask),
            ..Record::new(call, self.session.prompt_number, self.now)
        };
        self.calls.get_or_insert(&id, record);
        self.feed.push_card(&id);
        self.outbox.progress = Sending::Asking(id, doubt);
    }

    /// The work that held the message has ended by itself, or has reached our shell.
    fn withdraw_stale_question(&mut self) {
        if matches!(
            self.outbox.progress,
            Sending::Asking(_, Doubt::HeldBy(_)) | Sending::WaitingForWork
        ) && !self.has_work_outside_our_shell()
        {
            self.withdraw_question();
        }
    }

    fn has_work_outside_our_shell(&self) -> bool {
        self.calls.any(|it| it.is_long_work() && it.hold == Hold::None)
    }

    fn withdraw_question(&mut self) {
        if let Sending::Asking(id, _) = std::mem::take(&mut self.outbox.progress) {
            if let Some(record) = self.calls.get_mut(&id) {
                record.status = Status::Ended(Outcome::NeverRan);
            }
            self.feed.retain(|entry| *entry != Entry::Card(id.clone()));
            self.show_end(&id);
        }
    }

    pub(super) fn on_confirmation(&mut self, id: &CallId, answer: &Answer) {
        let Sending::Asking(asked, doubt) = &self.outbox.progress else { return };
        let (doubt, labels) = (doubt.clone(), doubt.confirmation());
        let is_chosen = |label: &Text| {
            let Answer::Chosen(choices) = answer else { return false };
            choices.iter().flat_map(|it| &it.selected).any(|it| *it == label.en || *it == label.zh)
        };
        if asked != id {
            return;
        }
        self.outbox.progress = Sending::Waiting;
        match doubt {
            Doubt::HeldBy(_) if is_chosen(&labels.yes) => self.cancel(None),
            Doubt::HeldBy(_) => self.outbox.progress = Sending::WaitingForWork,
            _ if is_chosen(&labels.yes) => self.outbox.accepted.push(doubt),
            Doubt::CannotResume(_) if is_chosen(&labels.no) => {}
            _ => self.mark_messages_unsent(),
        }
    }

    pub(super) fn on_prepared(&mut self, outcome: Result<(), Obstacle>) {
        if self.outbox.progress != Sending::Preparing {
            return;
        }
        self.outbox.progress = Sending::Waiting;
        match outcome {
            // The state may have changed meanwhile, and then the message is prepared again.
            Ok(()) if self.feed.has_finish() || self.session.is_cancelling() => {}
            Ok(()) if self.calls.any(Record::is_asking) => {}
            Ok(()) => {
                let number = self.session.prompt_number;
                self.calls
                    .forget(|record| record.status == Status::Shown && record.prompt < number);
                self.outbox.note_sent();
                // A model that waits for an action hears the message only after it.
                let awaited = self.awaited_action().cloned();
                self.session.begin_prompt();
                if let Some(record) = awaited.and_then(|id| self.calls.get_mut(&id)) {
                    record.prompt = self.session.prompt_number;
                }
                self.outputs.push_back(Output::Send);
            }
            Err(Obstacle::Doubt(doubt)) => self.ask(doubt),
            Err(Obstacle::Failed(failure)) => self.refuse_message(failure),
        }
    }

    /// If the agent is at work, its turn goes on.
    fn refuse_message(&mut self, failure: Failure) {
        if self.session.is_model_idle() {
            return self.fail_turn(failure);
        }
        self.mark_messages_unsent();
        self.feed.push(Entry::Remark(failure.whole()));
    }

    pub(super) fn on_not_sent(&mut self, failure: Failure) {
        self.outbox.undo_sending();
        self.end_session(Some(failure));
    }

    fn give_up_messages(&mut self) -> Vec<String> {
        self.abandon_preparation();
        self.withdraw_question();
        self.outbox.give_up().iter().map(|message| excerpt(&message.whole_text())).collect()
    }

    pub(super) fn abandon_preparation(&mut self) {
        if self.outbox.progress == Sending::Preparing {
            self.outbox.progress = Sending::Waiting;
            self.outputs.push_back(Output::AbandonPreparation);
        }
    }

    pub(super) fn mark_messages_unsent(&mut self) {
        self.give_up_messages().into_iter().for_each(|it| self.feed.push(Entry::Unsent(it)));
    }

    /// DSH keeps a turn's failure, so that is where its unsent messages are marked.
    pub(super) fn with_unsent_messages(&mut self, finish: Finish) -> Finish {
        let Finish::Error { mut failure } = finish else {
            self.mark_messages_unsent();
            return finish;
        };
        let marks = self.give_up_messages().into_iter().map(|excerpt| feed::unsent(&excerpt));
        failure.text = marks.fold(Text::default(), std::ops::Add::add) + failure.text;
        Finish::Error { failure }
    }
}
