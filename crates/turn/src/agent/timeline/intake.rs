//! Queues what the agent says, does and asks.

use super::{
    Call, CallId, Event, Item, Output, Permission, Phase, Reader, Timeline, is_worth_a_late_card,
};
use crate::agent::{Action, Answer, Outcome, Verdict};
use crate::answer::{Finish, Usage};
use crate::conversation::gauge::PromptUsage;

impl Timeline {
    pub(super) fn note_activity(&mut self) {
        if matches!(self.phase, Phase::Idle | Phase::Unprompted { .. }) {
            self.phase = Phase::Unprompted { heard_at: self.now };
        }
    }

    pub(super) fn on_event(&mut self, event: Event) {
        let is_stopping = self.phase == Phase::Stopping;
        match event {
            // A cancel is followed by stray text.
            Event::Text(_) | Event::Thought(_) | Event::Began(..) if is_stopping => {}
            Event::Text(text) => self.enqueue(Item::Text(text)),
            Event::Thought(text) => self.enqueue(Item::Thought(text)),
            Event::Began(id, action) => _ = self.show(id, action),
            Event::Ended(id, action, outcome) => self.on_ended(id, action, outcome),
            Event::AllEnded => {
                let open = self.calls.iter().filter(|(_, call)| call.outcome.is_none());
                for (id, action) in
                    Vec::from_iter(open.map(|(id, it)| (id.clone(), it.action.clone())))
                {
                    self.on_ended(id, action, Outcome::Unknown);
                }
            }
            Event::PromptEnded(finish, sums) => {
                self.phase = Phase::Idle;
                if !is_stopping {
                    self.usage = sums.map(|sums| add(self.usage, sums)).or(self.usage);
                    self.queue.extend((finish != Finish::Stop).then_some(Item::Finish(finish)));
                }
            }
        }
    }

    fn enqueue(&mut self, item: Item) {
        self.note_activity();
        self.queue.push_back(item);
    }

    pub(super) fn on_request(&mut self, id: CallId, action: Action, verdict: Verdict) {
        if self.phase == Phase::Stopping {
            return self.outputs.push_back(Output::Reply(id, Answer::Unanswered));
        }
        let call = self.show(id.clone(), action);
        (call.permission, call.outcome) = (Permission::Asking, None);
        match verdict {
            Verdict::Allow => self.grant(&id),
            Verdict::Deny => self.reply(&id, Answer::Refused, Outcome::Denied),
            Verdict::Ask => {}
        }
    }

    /// Makes sure that a card which is yet to close shows this very action.
    fn show(&mut self, id: CallId, action: Action) -> &mut Call {
        self.note_activity();
        if self.open_call() == Some(&id) && self.calls[&id].action != action {
            self.queue.push_front(Item::Card(id.clone()));
        } else if !self.has_card(&id) {
            self.queue.push_back(Item::Card(id.clone()));
        }
        let call = Call { action: action.clone(), permission: Permission::NotAsked, outcome: None };
        let call = self.calls.entry(id).or_insert(call);
        call.action = action;
        call
    }

    pub(super) fn open_call(&self) -> Option<&CallId> {
        match &self.reader {
            Reader::Dealt { call, .. } | Reader::Card { call, .. } => Some(call),
            _ => None,
        }
    }

    pub(super) fn is_queued(&self, id: &CallId) -> bool {
        self.queue.iter().any(|item| matches!(item, Item::Card(queued) if queued == id))
    }

    fn has_card(&self, id: &CallId) -> bool {
        self.open_call() == Some(id) || self.is_queued(id)
    }

    fn on_ended(&mut self, id: CallId, action: Action, outcome: Outcome) {
        self.reply(&id, Answer::Unanswered, outcome.clone());
        let is_late = !self.has_card(&id);
        if is_late {
            // Its card said that it was still running, or it was stopped or refused.
            let has_failed = matches!(outcome, Outcome::Failed(_))
                || (outcome == Outcome::Unknown && matches!(action, Action::Command { .. }));
            let was_running = self.calls.remove(&id).is_some();
            if !(is_worth_a_late_card(&action, &outcome) || was_running && has_failed) {
                return;
            }
            self.show(id.clone(), action.clone());
        }
        let call = self.calls.get_mut(&id).expect("a card has its call");
        if call.outcome.is_none() || is_worth_a_late_card(&action, &outcome) {
            call.outcome = Some(outcome);
        }
    }
}

fn add(so_far: Option<Usage>, sums: PromptUsage) -> Usage {
    let so_far = so_far.unwrap_or_default();
    Usage {
        input_tokens: so_far.input_tokens + sums.input_tokens,
        cache_read_tokens: so_far.cache_read_tokens + sums.cached_read_tokens,
        output_tokens: so_far.output_tokens + sums.output_tokens,
        reasoning_tokens: Some(so_far.reasoning_tokens.unwrap_or(0) + sums.thought_tokens),
    }
}
