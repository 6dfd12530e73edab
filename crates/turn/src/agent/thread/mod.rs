//! One conversation with the agent, as a value: inputs and the time go in, and outputs are polled.
//!
//! The state is in five parts. `calls` has a record for each call, `outbox` the person's messages,
//! and `session` the phase of the prompt and of the model. `feed` is what DSH has yet to be shown,
//! and `view` turns that into steps and cards. The rules that join them are in `intake`, `sending`,
//! `shell` and `ending`.

mod calls;
mod clock;
mod ending;
mod feed;
mod intake;
mod io;
mod outbox;
mod sending;
mod session;
mod shell;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use self::calls::{Calls, Record, Status};
use self::feed::{Entry, Feed};
pub use self::io::{
    Abilities, CallId, CardEvent, CardId, Event, Facts, Input, Limits, LooseEnds, Obstacle, Output,
    Patch, Preparation, ShellNews, Stage,
};
use self::outbox::Outbox;
use self::session::{Model, Session};
use self::shell::Hold;
use self::view::{Cues, Scene, View};
use super::action::excerpt;
use super::{Answer, Call, Cause, Message, Outcome};
use crate::answer::{Finish, Piece};
use crate::conversation::GenerationId;
use crate::failure::{Code, Failure};
use crate::{Text, text};

#[derive(Debug)]
pub struct Thread {
    calls: Calls,
    /// The commands that our shell has released, which the program takes for ended.
    background: BTreeMap<CallId, Call>,
    outbox: Outbox,
    session: Session,
    feed: Feed,
    view: View,
    limits: Limits,
    outputs: VecDeque<Output>,
    now: Instant,
}

impl Thread {
    /// `prefix` begins the ids of its cards. `earlier` is what the last run left to be told.
    pub fn new(prefix: String, earlier: LooseEnds, limits: Limits, now: Instant) -> Self {
        let mut feed = Feed::default();
        earlier.work.into_iter().for_each(|name| feed.push(Entry::Interrupted(name)));
        earlier.unsent.into_iter().for_each(|excerpt| feed.push(Entry::Unsent(excerpt)));
        Self {
            calls: Calls::default(),
            background: BTreeMap::new(),
            outbox: Outbox::default(),
            session: Session::new(earlier.holds_prompts_open),
            feed,
            view: View::new(prefix),
            limits,
            outputs: VecDeque::new(),
            now,
        }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
    }

    pub fn handle(&mut self, input: Input, now: Instant) {
        self.now = now;
        match input {
            Input::Step(generation, cause, messages) => self.on_step(generation, cause, messages),
            Input::Card(card) => self.with_view(|view, scene| view.begin_card(card, scene)),
            Input::Answer(card, answer) => self.on_answer(&card, answer),
            Input::Steered(id) if self.view.is_in_turn() => self.outbox.expect(id),
            Input::Steered(_) => {}
            Input::Withdrawn(id) => self.outbox.stop_expecting(&id),
            Input::Stop => self.on_stop(),
            Input::TurnCompleted => self.view.note_turn_completed(),
            Input::StopWork => {
                self.release_commands(|_| true);
                self.cancel(None);
            }
            Input::Close => self.on_close(),
            Input::Attached(abilities) => self.session.attach(abilities),
            Input::Prepared(outcome) => self.on_prepared(outcome),
            Input::NotSent(failure) => self.on_not_sent(failure),
            Input::Event(event) => self.on_event(event),
            Input::Call(id, patch, facts) => self.on_call(id, patch, *facts),
            Input::Shell(id, news) => self.on_shell(id, news),
            Input::Alarm(failure) => self.cancel(Some(failure)),
            Input::MustLeave => self.on_must_leave(),
            Input::Ending(failure) => self.on_ending(failure),
            Input::Lost(failure) => self.end_session(Some(failure)),
            Input::GiveUp(failure) => self.give_up(failure),
            Input::Remark(text) => self.feed.push(Entry::Remark(text)),
            Input::Tick => self.on_tick(),
        }
        self.advance();
    }

    pub fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// When [`Input::Tick`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        let waits = [
            self.view.deadline(&self.feed, &self.calls),
            self.outbox.deadline(),
            self.session.safe_to_leave_at,
            self.session.cancel_due(),
        ];
        // A wait that is over has had its effect, or is held up by something else.
        let waits = waits.into_iter().flatten().filter(|at| *at > self.now);
        waits.chain(self.session.deadline()).min()
    }

    /// Whether ending the session now would cut something short.
    pub fn is_busy(&self) -> bool {
        self.is_agent_at_work() || self.outbox.has_messages()
    }

    /// Whether dropping the thread would lose nothing but its [`LooseEnds`].
    pub fn is_spent(&self) -> bool {
        let has_shown_all = self.session.is_closed || self.feed.entries().next().is_none();
        let is_in_use = self.is_busy() || self.view.is_in_turn() || self.view.has_card_open();
        let may_continue = self.outbox.has_last_unsent() && !self.session.is_closed;
        let is_needed = is_in_use || may_continue || !self.background.is_empty();
        has_shown_all && !is_needed && !self.session.is_attached()
    }

    pub fn call(&self, id: &str) -> Option<&Call> {
        self.calls.get(id).map(|record| &record.call)
    }

    /// Whether a granted edit of that file has yet to report its end.
    pub fn is_editing(&self, path: &str) -> bool {
        self.calls.any(|it| it.is_running() && it.call.action.path() == Some(path))
    }

    /// The commands, subagents and timers that are running, by their calls' ids.
    pub fn work(&self) -> impl Iterator<Item = (&CallId, &Call)> {
        let running = self.calls.all().filter(|(_, record)| record.is_long_work());
        running.map(|(id, record)| (id, &record.call))
    }

    /// The names of the work that goes on past its card, and that our shell does not show as jobs.
    pub fn work_without_a_job(&self) -> BTreeMap<CallId, Text> {
        let has_none = |it: &Record| it.is_long_work() && it.owes_its_end && it.hold == Hold::None;
        let work = self.calls.all().filter(|(_, record)| has_none(record));
        work.filter_map(|(id, it)| Some((id.clone(), it.call.action.name_as_work()?))).collect()
    }

    /// Why the session can't be let go, for another conversation that waits for its memory.
    pub fn occupation(&self) -> Option<Text> {
        if self.calls.any(Record::is_asking) {
            return Some(text!("a question to you", "一个等你回答的问题"));
        }
        self.names_of_work(|_| true).into_iter().next()
    }

    pub fn loose_ends(&self) -> LooseEnds {
        let is_unshown = |record: &Record| {
            record.is_long_work() || record.status == Status::Ended(Outcome::Stopped)
        };
        let records = self.calls.all().map(|(_, record)| record);
        let mut ends = LooseEnds {
            unsent: Vec::new(),
            work: Vec::new(),
            holds_prompts_open: self.session.holds_prompts_open || self.has_command_to_lose(),
        };
        for entry in self.feed.entries() {
            match entry {
                Entry::Unsent(excerpt) => ends.unsent.push(excerpt.clone()),
                Entry::Interrupted(name) => ends.work.push(name.clone()),
                _ => {}
            }
        }
        ends.unsent.extend(self.outbox.messages().map(|message| excerpt(&message.whole_text())));
        ends.work.extend(
            records.filter(|it| is_unshown(it)).flat_map(|it| it.call.action.name_as_work()),
        );
        ends.work.extend(self.names_in_background());
        ends
    }

    fn names_in_background(&self) -> impl Iterator<Item = Text> {
        let has_returned = |id: &CallId| !self.calls.get(id).is_some_and(Record::is_open);
        let returned = self.background.iter().filter(move |(id, _)| has_returned(id));
        returned.filter_map(|(_, call)| call.action.name_as_work())
    }

    fn is_agent_at_work(&self) -> bool {
        !self.session.is_idle()
            || self.calls.any(|record| record.is_running() || record.is_request())
    }

    fn has_command_to_lose(&self) -> bool {
        self.calls.any(|record| record.is_running() && record.call.action.is_command())
    }

    fn names_of_work(&self, is_wanted: impl Fn(&Record) -> bool) -> Vec<Text> {
        let ids = self.calls.ids(|record| record.is_long_work() && is_wanted(record));
        ids.iter().filter_map(|id| self.call(id)?.action.name_as_work()).collect()
    }

    fn on_step(&mut self, generation: GenerationId, cause: Cause, mut messages: Vec<Message>) {
        let is_in_turn = self.view.is_in_turn();
        if cause == Cause::Card && !is_in_turn {
            return self.outputs.push_back(Output::Piece(generation, Piece::failed(broken_off())));
        }
        self.session.is_closed = false;
        if cause == Cause::Continue {
            messages.push(self.outbox.take_last_unsent().unwrap_or_else(Message::to_continue));
        }
        if !is_in_turn && !messages.is_empty() {
            self.feed.turn_failures_into_remarks();
        }
        // A hook of DSH's can keep a card from running, and then nobody has seen its request.
        if let Some(skipped) = self.with_view(|view, scene| view.begin_step(generation, scene)) {
            self.settle_request(&skipped, Answer::Unanswered, Outcome::Unanswered);
            if let Some(record) = self.calls.get_mut(&skipped) {
                record.owes_its_end = true;
            }
            if !self.feed.has_card(&skipped) {
                self.calls.retire(&skipped);
            }
        }
        messages.into_iter().for_each(|message| self.outbox.add(message));
    }

    /// Does all that follows from the state.
    fn advance(&mut self) {
        self.check_backlog();
        self.send_cancel_if_due();
        self.end_cancel_if_settled();
        self.serve_requests();
        self.leave_if_due();
        self.send_next_message();
        while let Some(finish) = self.with_view(View::advance) {
            let finish = self.with_unsent_messages(finish);
            self.with_view(|view, scene| view.finish(finish, scene));
        }
        if !self.view.is_in_turn() {
            self.outbox.stop_expecting_any();
        }
        self.watch_the_session();
    }

    fn with_view<R>(&mut self, act: impl FnOnce(&mut View, &mut Scene) -> R) -> R {
        let is_cancelling = self.session.is_cancelling();
        let is_model_idle = self.session.is_model_idle();
        let is_asking = self.calls.any(Record::is_asking);
        let is_silent = self.session.model == Model::Working { has_text: false };
        let awaited = self.names_of_work(|record| match self.outbox.has_messages() {
            true => self.outbox.is_waiting_for_work(),
            false => is_silent && record.prompt == self.session.prompt_number,
        });
        let cues = Cues {
            is_turn_over: is_model_idle
                && !is_cancelling
                && !is_asking
                && !self.outbox.has_messages(),
            is_model_idle,
            is_cancelling,
            wants_next_step: self.outbox.is_expecting(),
            holds_requests: self.holds_requests(),
            waits_for: awaited
                .into_iter()
                .next()
                .filter(|_| !is_cancelling)
                .map(|Text { en, zh }| text!("Still running: {en}.", "仍在运行：{zh}。")),
        };
        let Self { view, feed, calls, outputs, now, .. } = self;
        act(view, &mut Scene { feed, calls, outputs, cues, now: *now })
    }

    fn fail_turn(&mut self, failure: Failure) {
        if !self.feed.has_finish() {
            self.feed.push(Entry::Finish(Finish::Error { failure }));
        }
    }
}

impl LooseEnds {
    /// What the page says of them, until a turn has put them into the conversation.
    pub fn lines(&self) -> impl Iterator<Item = Text> {
        self.work.iter().map(feed::interrupted).chain(self.unsent.iter().map(|it| feed::unsent(it)))
    }
}

fn broken_off() -> Failure {
    let message = text!(
        "The agent's turn was broken off, and nothing is run again by itself.",
        "智能体的这一轮被中断了，任何操作都不会自动重做。"
    );
    Failure::new(Code::SessionFailed, message).advising(crate::failure::NextStep::GoOn)
}
