//! Queues what the agent says and does, and deals it out as DSH's steps and cards.
//!
//! A step streams text until the next action, which ends it with a tool call. DSH then runs that
//! call's card, which puts the agent's request to the person and waits for the outcome.

mod deal;
mod intake;
mod io;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

pub use self::io::{CallId, CardEvent, Event, Input, Output};
use super::{Action, Answer, Cause, Message, Outcome};
use crate::answer::{Finish, Piece, Usage};
use crate::conversation::GenerationId;
use crate::failure::{Code, Failure};
use crate::text;

/// Work with no prompt open has no end frame, so it counts as over after this much silence.
const QUIET: Duration = Duration::from_secs(3);
/// How long a running action's card holds up the cards behind it.
const CARD_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Timeline {
    /// Keeps the ids of cards apart from those of an earlier run.
    prefix: String,
    cards: u64,
    phase: Phase,
    reader: Reader,
    queue: VecDeque<Item>,
    calls: BTreeMap<CallId, Call>,
    /// They wait for the agent to finish.
    held: VecDeque<Message>,
    usage: Option<Usage>,
    outputs: VecDeque<Output>,
    now: Instant,
}

/// What the agent is at.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Idle,
    Prompted,
    /// The prompt is cancelled, and has yet to end.
    Stopping,
    Unprompted {
        heard_at: Instant,
    },
}

/// What DSH is at.
#[derive(Debug, PartialEq)]
enum Reader {
    NoTurn {
        is_called: bool,
    },
    Step(GenerationId),
    /// A step has ended in this card, which DSH is about to run.
    Dealt {
        card: String,
        call: CallId,
    },
    Card {
        card: String,
        call: CallId,
        since: Instant,
        has_asked: bool,
    },
    BetweenSteps,
}

#[derive(Debug)]
enum Item {
    Text(String),
    Thought(String),
    Card(CallId),
    /// The turn ends here, other than well.
    Finish(Finish),
}

#[derive(Debug)]
struct Call {
    action: Action,
    permission: Permission,
    outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Permission {
    NotAsked,
    Asking,
    Granted,
    Withheld,
}

impl Timeline {
    pub fn new(prefix: String, now: Instant) -> Self {
        Self {
            prefix,
            cards: 0,
            phase: Phase::Idle,
            reader: Reader::NoTurn { is_called: false },
            queue: VecDeque::new(),
            calls: BTreeMap::new(),
            held: VecDeque::new(),
            usage: None,
            outputs: VecDeque::new(),
            now,
        }
    }

    pub fn handle(&mut self, input: Input, now: Instant) {
        self.now = now;
        match input {
            Input::Step(generation, cause, messages) => self.on_step(generation, cause, messages),
            Input::Card(card) => self.on_card(card),
            Input::Answer(card, answer) => self.on_answer(&card, answer),
            Input::Stop => self.on_stop(),
            Input::Close => {
                self.dismiss_reader();
                self.cancel();
                (self.queue, self.calls, self.held) = Default::default();
            }
            Input::Event(event) => self.on_event(event),
            Input::Request(id, action, verdict) => self.on_request(id, action, verdict),
            Input::GiveUp(_) if self.phase == Phase::Stopping => {}
            Input::GiveUp(failure) => {
                self.cancel();
                self.queue.push_back(Item::Finish(Finish::Error { failure }));
            }
            Input::Tick => {
                if self.quiet_at().is_some_and(|at| at <= now) {
                    self.phase = Phase::Idle;
                }
            }
        }
        self.advance();
    }

    pub fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// When [`Input::Tick`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        let card = match &self.reader {
            Reader::Card { since, has_asked: false, .. } if !self.queue.is_empty() => {
                Some(*since + CARD_WAIT)
            }
            _ => None,
        };
        card.into_iter().chain(self.quiet_at()).min()
    }

    /// Whether ending the session now would cut something short.
    pub fn is_busy(&self) -> bool {
        self.phase != Phase::Idle || !self.held.is_empty() || self.has_long_call()
    }

    /// Whether the next word is due from the model, and not from a command or the person.
    pub fn awaits_model(&self) -> bool {
        self.phase == Phase::Prompted && !self.has_long_call()
    }

    pub fn is_spent(&self) -> bool {
        !self.is_busy() && self.queue.is_empty() && matches!(self.reader, Reader::NoTurn { .. })
    }

    pub fn is_granted(&self, id: &str) -> bool {
        self.calls.get(id).is_some_and(|call| call.permission == Permission::Granted)
    }

    fn has_long_call(&self) -> bool {
        let is_long = |call: &Call| matches!(call.action, Action::Command { .. });
        self.is_asking() || self.calls.values().any(|it| it.outcome.is_none() && is_long(it))
    }

    fn is_asking(&self) -> bool {
        self.calls.values().any(|call| call.permission == Permission::Asking)
    }

    fn quiet_at(&self) -> Option<Instant> {
        let Phase::Unprompted { heard_at } = self.phase else { return None };
        (!self.is_asking()).then_some(heard_at + QUIET)
    }

    fn on_step(&mut self, generation: GenerationId, cause: Cause, messages: Vec<Message>) {
        let is_in_turn = !matches!(self.reader, Reader::NoTurn { .. });
        if cause == Cause::Card && !is_in_turn {
            return self.outputs.push_back(Output::Piece(generation, Piece::failed(broken_off())));
        }
        // A hook of DSH's can keep a card from running, and then nobody has seen its request.
        if let Some(call) = self.dismiss_reader() {
            self.reply(&call, Answer::Unanswered, Outcome::Unanswered);
            if !self.is_queued(&call) {
                self.calls.retain(|id, it| *id != call || it.outcome.is_none());
            }
        }
        self.reader = Reader::Step(generation);
        self.held.extend(messages);
    }

    /// Ends the open step or card, and returns the card's call.
    fn dismiss_reader(&mut self) -> Option<CallId> {
        match std::mem::replace(&mut self.reader, Reader::NoTurn { is_called: false }) {
            Reader::Step(generation) => {
                let aborted = Piece::unfinished(Finish::Aborted { failure: Failure::stopped() });
                self.outputs.push_back(Output::Piece(generation, aborted));
                None
            }
            Reader::Card { card, call, .. } => {
                let close = CardEvent::Close(self.calls[&call].action.clone(), Outcome::Unknown);
                self.outputs.push_back(Output::Card(card, close));
                Some(call)
            }
            Reader::Dealt { call, .. } => Some(call),
            Reader::NoTurn { .. } | Reader::BetweenSteps => None,
        }
    }

    fn on_card(&mut self, card: String) {
        match &self.reader {
            Reader::Dealt { card: dealt, call } if *dealt == card => {
                let (call, since) = (call.clone(), self.now);
                self.reader = Reader::Card { card, call, since, has_asked: false };
            }
            _ => {
                let action = Action::Questions(Vec::new());
                self.outputs
                    .push_back(Output::Card(card, CardEvent::Close(action, Outcome::Unknown)));
            }
        }
    }

    fn on_answer(&mut self, answered: &str, answer: Answer) {
        let Reader::Card { card, call, since, has_asked } = &mut self.reader else { return };
        if card != answered || !*has_asked {
            return;
        }
        let (id, action) = (call.clone(), self.calls[call].action.clone());
        if let Some(typed) = undeliverable_text(&action, &answer) {
            let again = CardEvent::Ask { action, unsent: Some(typed) };
            return self.outputs.push_back(Output::Card(card.clone(), again));
        }
        (*since, *has_asked) = (self.now, false);
        match (matches!(action, Action::Questions(_)), answer) {
            (false, Answer::Granted) => self.grant(&id),
            (false, Answer::Refused) => self.reply(&id, Answer::Refused, Outcome::Refused),
            (true, Answer::Chosen(choices)) => {
                self.reply(&id, Answer::Chosen(choices.clone()), Outcome::Answered(choices));
            }
            _ => self.reply(&id, Answer::Unanswered, Outcome::Unanswered),
        }
        self.note_activity();
    }

    fn grant(&mut self, id: &CallId) {
        if let Some(call) = self.calls.get_mut(id).filter(|it| it.permission == Permission::Asking)
        {
            call.permission = Permission::Granted;
            self.outputs.push_back(Output::Reply(id.clone(), Answer::Granted));
        }
    }

    /// Settles a request that is open with anything but a grant.
    fn reply(&mut self, id: &CallId, answer: Answer, outcome: Outcome) {
        if let Some(call) = self.calls.get_mut(id).filter(|it| it.permission == Permission::Asking)
        {
            (call.permission, call.outcome) = (Permission::Withheld, Some(outcome));
            self.outputs.push_back(Output::Reply(id.clone(), answer));
        }
    }

    fn cancel(&mut self) {
        self.outputs.push_back(Output::Cancel);
        for id in Vec::from_iter(self.calls.keys().cloned()) {
            self.reply(&id, Answer::Unanswered, Outcome::Unanswered);
        }
        let has_prompt = matches!(self.phase, Phase::Prompted | Phase::Stopping);
        self.phase = if has_prompt { Phase::Stopping } else { Phase::Idle };
    }

    /// What has run and was not shown yet stays queued: a Stop must hide no change.
    fn on_stop(&mut self) {
        if matches!(self.reader, Reader::NoTurn { .. }) {
            return;
        }
        self.dismiss_reader();
        if self.phase != Phase::Idle {
            self.cancel();
        }
        self.drop_held();
        let mut calls = std::mem::take(&mut self.calls);
        for item in std::mem::take(&mut self.queue) {
            if let Item::Card(id) = item
                && let Some(call) = calls.remove(&id)
                && call.outcome.as_ref().is_some_and(|it| is_worth_a_late_card(&call.action, it))
            {
                self.calls.insert(id.clone(), call);
                self.queue.push_back(Item::Card(id));
            }
        }
        self.usage = None;
    }

    fn drop_held(&mut self) {
        if !std::mem::take(&mut self.held).is_empty() {
            self.outputs.push_back(Output::Notice(text!(
                "The turn ended before your last message was sent. Send it again if you still want it.",
                "本轮在你的上一条消息发出之前就结束了。如仍需要，请重新发送。"
            )));
        }
    }
}

/// Whether the outcome tells something that no earlier card can have told.
fn is_worth_a_late_card(action: &Action, outcome: &Outcome) -> bool {
    outcome.has_run() && !matches!(action, Action::Read { .. } | Action::Questions(_))
}

fn undeliverable_text(action: &Action, answer: &Answer) -> Option<String> {
    let (Action::Questions(questions), Answer::Chosen(choices)) = (action, answer) else {
        return None;
    };
    let takes_no_text = |id: &str| questions.iter().any(|it| it.id == id && !it.takes_text);
    choices.iter().filter(|it| takes_no_text(&it.id)).find_map(|it| it.custom.clone())
}

fn broken_off() -> Failure {
    let message = text!(
        "The agent's turn was broken off, and nothing is run again by itself. Send a message to go on.",
        "智能体的这一轮被中断了，任何操作都不会自动重做。请发送一条消息以继续。"
    );
    Failure::new(Code::SessionFailed, message)
}
