//! Deals the queue out to the step or the card that DSH has open.

use super::{CARD_WAIT, Call, CardEvent, Item, Output, Permission, Phase, Reader, Timeline};
use crate::agent::{Action, Outcome};
use crate::answer::{Finish, Piece};
use crate::conversation::GenerationId;

impl Timeline {
    pub(super) fn advance(&mut self) {
        match self.reader {
            Reader::NoTurn { is_called: false } if !self.queue.is_empty() => {
                self.reader = Reader::NoTurn { is_called: true };
                self.outputs.push_back(Output::OpenTurn);
            }
            Reader::Step(generation) => self.stream(generation),
            Reader::Card { .. } => self.run_card(),
            _ => {}
        }
    }

    fn stream(&mut self, generation: GenerationId) {
        while let Some(item) = self.next_item() {
            let piece = match item {
                Item::Text(text) => Piece::Text(text),
                Item::Thought(text) => Piece::Thought(text),
                Item::Finish(finish) => return self.finish(generation, finish),
                Item::Card(call) => {
                    self.cards += 1;
                    let card = format!("{}_{}", self.prefix, self.cards);
                    let piece = Piece::Card(card.clone(), self.calls[&call].action.clone());
                    self.reader = Reader::Dealt { card, call };
                    let pieces = [piece, Piece::unfinished(Finish::ToolCalls)];
                    return self.outputs.extend(pieces.map(|it| Output::Piece(generation, it)));
                }
            };
            self.outputs.push_back(Output::Piece(generation, piece));
        }
        if self.phase != Phase::Idle {
            return;
        }
        match self.held.pop_front().map(|message| message.check().map(|()| message)) {
            None => self.finish(generation, Finish::Stop),
            Some(Err(failure)) => self.finish(generation, Finish::Error { failure }),
            Some(Ok(message)) => {
                self.phase = Phase::Prompted;
                self.outputs.push_back(Output::Prompt(message));
            }
        }
    }

    /// A card can't be changed, and an edit's diff or a question's options may come only with the
    /// request.
    fn next_item(&mut self) -> Option<Item> {
        let is_last = self.queue.len() == 1 && self.phase != Phase::Idle;
        self.queue.pop_front_if(|item| {
            let Item::Card(id) = item else { return true };
            let Call { action, permission, outcome } = &self.calls[id];
            let may_change = action.changes_files() || matches!(action, Action::Questions(_));
            !(may_change && is_last && *permission == Permission::NotAsked && outcome.is_none())
        })
    }

    fn finish(&mut self, generation: GenerationId, finish: Finish) {
        self.drop_held();
        let end = Piece::End { finish, calls: Vec::new(), usage: self.usage.take(), session: None };
        self.outputs.push_back(Output::Piece(generation, end));
        self.reader = Reader::NoTurn { is_called: false };
        self.advance();
    }

    fn run_card(&mut self) {
        let is_superseded = self.open_call().is_some_and(|id| self.is_queued(id));
        let Reader::Card { card, call: id, since, has_asked } = &mut self.reader else { return };
        let Call { action, permission, outcome } = &self.calls[id];
        let has_agent_gone_on = self.phase == Phase::Idle
            || self.queue.iter().any(|item| !matches!(item, Item::Card(_)));
        // Some servers end a read only with the turn.
        let is_read = matches!(action, Action::Read { .. });
        let is_in_the_way = !self.queue.is_empty() && (is_read || self.now >= *since + CARD_WAIT);
        let shown = match outcome {
            _ if is_superseded => Outcome::StillRunning,
            Some(outcome) => outcome.clone(),
            None if *permission == Permission::Asking => {
                if !std::mem::replace(has_asked, true) {
                    let ask = CardEvent::Ask { action: action.clone(), unsent: None };
                    self.outputs.push_back(Output::Card(card.clone(), ask));
                }
                return;
            }
            None if has_agent_gone_on || is_in_the_way => Outcome::StillRunning,
            None => return,
        };
        let (card, action) = (card.clone(), action.clone());
        if shown != Outcome::StillRunning {
            self.calls.remove(id);
        }
        self.outputs.push_back(Output::Card(card, CardEvent::Close(action, shown)));
        self.reader = Reader::BetweenSteps;
    }
}
