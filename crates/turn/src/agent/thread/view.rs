//! Turns the feed into DSH's steps and cards. It decides nothing about the agent.
//!
//! A step streams text until the next call, which ends it with a tool call. DSH then runs that
//! call's card, which puts the agent's request to the person and waits for the outcome. DSH shows one
//! card at a time and can't change it, so a card that is in the way closes, and a second has the end.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::calls::{Calls, Record, Status};
use super::feed::{self, Entry, Feed};
use super::{CallId, CardEvent, CardId, Output};
use crate::Text;
use crate::agent::{Outcome, Verdict};
use crate::answer::{Finish, Piece, Usage};
use crate::conversation::GenerationId;
use crate::conversation::gauge::PromptUsage;
use crate::failure::Failure;
use crate::progress::Progress;

/// How long a running action's card holds up the cards behind it.
const WAIT_BEFORE_CARDS: Duration = Duration::from_secs(2);
/// The same, if one of those has a request for the person.
const WAIT_BEFORE_REQUESTS: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct View {
    /// Keeps the ids of cards apart from those of an earlier run.
    prefix: String,
    cards: u64,
    position: Position,
    usage: Option<Usage>,
    /// What the panel says that the open step waits for.
    shown_wait: Option<Text>,
}

/// Where DSH's turn stands.
#[derive(Debug, PartialEq)]
enum Position {
    NoTurn {
        has_asked_for_one: bool,
    },
    Step(GenerationId),
    /// A step has ended in this card, which DSH is about to run.
    BeforeCard(CardId, CallId),
    Card(OpenCard),
    BetweenSteps,
}

#[derive(Debug, PartialEq)]
struct OpenCard {
    id: CardId,
    call: CallId,
    since: Instant,
    has_asked: bool,
    /// The turn was stopped, and DSH waits only for this card's result.
    is_last: bool,
}

/// What the view reads of the thread.
pub(super) struct Scene<'a> {
    pub(super) feed: &'a mut Feed,
    pub(super) calls: &'a mut Calls,
    pub(super) outputs: &'a mut VecDeque<Output>,
    pub(super) cues: Cues,
    pub(super) now: Instant,
}

#[derive(Debug)]
pub(super) struct Cues {
    /// The agent has no more to say, and no message waits.
    pub(super) is_turn_over: bool,
    pub(super) is_model_idle: bool,
    /// The true ends of the open calls are about to be known.
    pub(super) is_cancelling: bool,
    /// DSH has a steered message, which it hands over only with a new step.
    pub(super) wants_next_step: bool,
    /// The agent's requests wait behind a message.
    pub(super) holds_requests: bool,
    pub(super) waits_for: Option<Text>,
}

impl Cues {
    fn holds(&self, record: &Record) -> bool {
        self.holds_requests && record.is_request()
    }
}

impl View {
    pub(super) fn new(prefix: String) -> Self {
        let position = Position::NoTurn { has_asked_for_one: false };
        Self { prefix, cards: 0, position, usage: None, shown_wait: None }
    }

    pub(super) fn is_in_turn(&self) -> bool {
        !matches!(
            self.position,
            Position::NoTurn { .. } | Position::Card(OpenCard { is_last: true, .. })
        )
    }

    pub(super) fn has_card_open(&self) -> bool {
        matches!(self.position, Position::Card(_))
    }

    /// The call whose card has been given to DSH, and is not closed.
    pub(super) fn current_call(&self) -> Option<&CallId> {
        match &self.position {
            Position::BeforeCard(_, call) | Position::Card(OpenCard { call, .. }) => Some(call),
            _ => None,
        }
    }

    /// The call that `card` has put to the person.
    pub(super) fn asked_by(&self, card: &str) -> Option<&CallId> {
        let Position::Card(open) = &self.position else { return None };
        (open.id == card && open.has_asked).then_some(&open.call)
    }

    pub(super) fn note_answered(&mut self, now: Instant) {
        if let Position::Card(open) = &mut self.position {
            (open.since, open.has_asked) = (now, false);
        }
    }

    pub(super) fn add_usage(&mut self, sums: PromptUsage) {
        let usage = self.usage.get_or_insert_default();
        usage.input_tokens += sums.input_tokens;
        usage.cache_read_tokens += sums.cached_read_tokens;
        usage.output_tokens += sums.output_tokens;
        *usage.reasoning_tokens.get_or_insert(0) += sums.thought_tokens;
    }

    /// Returns the call of a card that DSH has skipped or left.
    pub(super) fn begin_step(&mut self, id: GenerationId, scene: &mut Scene) -> Option<CallId> {
        let left = self.leave_turn(scene);
        self.position = Position::Step(id);
        left
    }

    pub(super) fn begin_card(&mut self, id: CardId, scene: &mut Scene) {
        match &self.position {
            Position::BeforeCard(card, call) if *card == id => {
                let (call, since) = (call.clone(), scene.now);
                self.position =
                    Position::Card(OpenCard { id, call, since, has_asked: false, is_last: false });
            }
            _ => {
                scene.outputs.push_back(Output::Card(id, CardEvent::Close(None, Outcome::Unknown)))
            }
        }
    }

    /// An open card stays until its call's true end is known. Returns the call of one that never ran.
    pub(super) fn stop(&mut self, scene: &mut Scene) -> Option<CallId> {
        if let Position::Card(open) = &mut self.position {
            open.is_last = true;
            return None;
        }
        self.leave_turn(scene)
    }

    pub(super) fn note_turn_completed(&mut self) {
        if self.position == Position::BetweenSteps {
            self.position = Position::NoTurn { has_asked_for_one: false };
        }
    }

    fn leave_turn(&mut self, scene: &mut Scene) -> Option<CallId> {
        self.shown_wait = None;
        match std::mem::replace(&mut self.position, Position::NoTurn { has_asked_for_one: false }) {
            Position::Step(generation) => {
                let aborted = Piece::unfinished(Finish::Aborted { failure: Failure::stopped() });
                scene.outputs.push_back(Output::Piece(generation, aborted));
                None
            }
            Position::Card(OpenCard { id, call, .. }) => {
                let shown = scene.calls.get(&call).map(|record| record.call.clone().into());
                scene
                    .outputs
                    .push_back(Output::Card(id, CardEvent::Close(shown, Outcome::Postponed)));
                Some(call)
            }
            Position::BeforeCard(_, call) => Some(call),
            Position::NoTurn { .. } | Position::BetweenSteps => None,
        }
    }

    /// When the open card makes way for those behind it.
    pub(super) fn deadline(&self, feed: &Feed, calls: &Calls) -> Option<Instant> {
        let Position::Card(OpenCard { since, has_asked: false, ref call, .. }) = self.position
        else {
            return None;
        };
        let is_edit = calls.get(call).is_some_and(|record| record.call.action.changes_files());
        let waits = feed.cards().filter_map(|id| calls.get(id)).map(|next| match next.status {
            Status::Asking(Verdict::Ask) if !is_edit => WAIT_BEFORE_REQUESTS,
            _ => WAIT_BEFORE_CARDS,
        });
        Some(since + waits.min()?)
    }

    /// Stops before an [`Entry::Finish`], and returns it for the thread to word and to pass to
    /// [`finish`](Self::finish).
    pub(super) fn advance(&mut self, scene: &mut Scene) -> Option<Finish> {
        if self.has_card_open() {
            self.run_card(scene);
        }
        match self.position {
            Position::Step(generation) => return self.stream(generation, scene),
            Position::NoTurn { has_asked_for_one: false }
                if scene.feed.entries().next().is_some() && !scene.cues.is_cancelling =>
            {
                self.position = Position::NoTurn { has_asked_for_one: true };
                scene.outputs.push_back(Output::OpenTurn);
            }
            _ => {}
        }
        None
    }

    fn stream(&mut self, generation: GenerationId, scene: &mut Scene) -> Option<Finish> {
        let Scene { feed, calls, outputs, cues, .. } = scene;
        let is_ready = |entry: &Entry| match entry {
            Entry::Card(id) => !calls.get(id).is_some_and(|record| cues.holds(record)),
            _ => true,
        };
        let mut show = |piece| outputs.push_back(Output::Piece(generation, piece));
        while let Some(entry) = feed.take(is_ready) {
            if self.shown_wait.take().is_some() {
                show(Piece::Progress(None));
            }
            match entry {
                Entry::Text(text) => show(Piece::Text(text)),
                Entry::Thought(text) => show(Piece::Thought(text)),
                Entry::Remark(text) => show(Piece::Remark(text)),
                Entry::Unsent(excerpt) => show(Piece::Remark(feed::unsent(&excerpt))),
                Entry::Interrupted(name) => show(Piece::Remark(feed::interrupted(&name))),
                Entry::Finish(finish) => return Some(finish),
                Entry::Card(call) => {
                    let Some(record) = calls.get(&call) else { continue };
                    self.cards += 1;
                    let card = format!("{}_{}", self.prefix, self.cards);
                    show(Piece::Card(card.clone(), record.call.clone().into()));
                    show(Piece::unfinished(Finish::ToolCalls));
                    self.position = Position::BeforeCard(card, call);
                    return None;
                }
            }
        }
        if cues.wants_next_step {
            show(Piece::unfinished(Finish::Stop));
            self.position = Position::BetweenSteps;
            feed.end_message();
        } else if cues.is_turn_over {
            return Some(Finish::Stop);
        } else if self.shown_wait != cues.waits_for {
            self.shown_wait.clone_from(&cues.waits_for);
            show(Piece::Progress(cues.waits_for.clone().map(|what| Progress::Waiting { what })));
        }
        None
    }

    /// Ends the open step, and with it DSH's turn.
    pub(super) fn finish(&mut self, finish: Finish, scene: &mut Scene) {
        let Position::Step(generation) = self.position else { return };
        let end = Piece::End { finish, calls: Vec::new(), usage: self.usage.take(), session: None };
        scene.outputs.push_back(Output::Piece(generation, end));
        scene.feed.end_message();
        (self.position, self.shown_wait) = (Position::NoTurn { has_asked_for_one: false }, None);
    }

    fn run_card(&mut self, scene: &mut Scene) {
        let Scene { feed, calls, outputs, cues, now } = scene;
        let is_in_the_way = self.deadline(feed, calls).is_some_and(|at| at <= *now);
        let Position::Card(card) = &mut self.position else { return };
        let record = calls.get_mut(&card.call).expect("a record outlives its card");
        let outcome = match &record.status {
            _ if feed.has_card(&card.call) => Outcome::Postponed,
            Status::Ended(outcome) => outcome.clone(),
            Status::Shown => Outcome::Unknown,
            _ if cues.is_cancelling => return,
            Status::Asking(_) if card.has_asked => return,
            Status::Asking(_) if cues.holds(record) => {
                feed.push_card(&card.call);
                Outcome::Postponed
            }
            Status::Asking(_) => {
                card.has_asked = true;
                let ask = CardEvent::Ask { call: record.call.clone().into(), unsent: None };
                return outputs.push_back(Output::Card(card.id.clone(), ask));
            }
            Status::Detached => Outcome::StillRunning,
            Status::Announced | Status::Running => {
                let has_more =
                    |entry: &Entry| !matches!(entry, Entry::Card(_)) || !record.is_running();
                let has_agent_gone_on = cues.is_model_idle || feed.entries().any(has_more);
                let is_awaited = cues.wants_next_step && !record.call.action.changes_files();
                if !(has_agent_gone_on || is_in_the_way || is_awaited || card.is_last) {
                    return;
                }
                Outcome::StillRunning
            }
        };
        record.owes_its_end |= outcome == Outcome::StillRunning;
        let close = CardEvent::Close(Some(record.call.clone().into()), outcome);
        outputs.push_back(Output::Card(card.id.clone(), close));
        if !feed.has_card(&card.call) {
            calls.retire(&card.call);
        }
        self.position = match card.is_last {
            true => Position::NoTurn { has_asked_for_one: false },
            false => Position::BetweenSteps,
        };
    }
}
