//! One of Google's sessions, which outlives the processes that it is opened in.

use std::collections::VecDeque;

use super::fence::Section;
use super::gauge::PromptUsage;
use super::images::ImageFilter;
use super::meter::Meter;
use super::synced::{Delta, KeptResult, Reply, SyncedHistory};
use super::unsent::Unsent;
use super::{Capabilities, Opened, Step, Tags, render};
use crate::Text;
use crate::answer::Usage;
use crate::history::{Part, Prefix, ToolCall};
use crate::request::Request;

#[derive(Debug)]
pub(super) struct Session {
    synced: SyncedHistory,
    /// What `synced` counts as held, but has not been sent.
    unsent: Unsent,
    meter: Meter,
    tags: Tags,
}

/// A request's new entries, once they are queued as a prompt.
pub(super) struct Queued {
    /// Whether the prompt holds more than a request to go on.
    pub(super) has_news: bool,
    /// Names the images that were left out.
    pub(super) notice: Option<Text>,
}

impl Session {
    pub(super) fn new(synced: SyncedHistory, tags: Tags) -> Box<Self> {
        Box::new(Self { synced, unsent: Unsent::new(tags), meter: Meter::default(), tags })
    }

    pub(super) fn id(&self) -> &str {
        &self.synced.session
    }

    /// Whether `opened` is this session, on a server that is told about DSH in the same way.
    pub(super) fn is_resumed_by(&self, opened: &Opened) -> bool {
        self.id() == opened.session && self.synced.dialect() == opened.capabilities.dialect
    }

    pub(super) fn held(&self) -> &Prefix {
        self.synced.held()
    }

    pub(super) fn held_bytes(&self) -> u64 {
        self.meter.held_bytes()
    }

    /// `None` when the session holds something that DSH has dropped or changed.
    pub(super) fn delta<'a>(&self, request: &'a Request) -> Option<Delta<'a>> {
        self.synced.delta(request)
    }

    /// The step of a request that finds the session open and idle.
    pub(super) fn step_for(&self, delta: Delta<'_>) -> Step {
        let has_results = !self.synced.open_calls(delta).is_empty();
        match delta.is_empty() {
            _ if has_results => Step::HandOver,
            true if self.has_unsent() => Step::HandOver,
            true => Step::Retry,
            false => Step::Extend,
        }
    }

    /// Counts `delta` as held, and queues the prompt that makes it so.
    pub(super) fn queue_delta(&mut self, delta: Delta<'_>, capabilities: &Capabilities) -> Queued {
        let request = delta.request();
        if let Some(tokens) = self.synced.tokens().filter(|_| self.meter.is_fresh()) {
            self.meter = Meter::resumed(tokens, request.weight(self.held().len));
        }
        self.meter.prompted(request.weight(usize::MAX));
        // What is left of an interrupted message needs no request to go on.
        if delta.is_empty() && self.has_unsent() {
            return Queued { has_news: true, notice: None };
        }
        let mut filter = ImageFilter::new(request, capabilities);
        let sections = self.synced.absorb_as_prompt(delta, &mut filter, self.tags);
        let has_news = !delta.is_empty() || sections.len() > 1;
        self.queue(sections);
        Queued { has_news, notice: filter.notice() }
    }

    /// Counts `delta` as held, if it can travel as the answers to the parked calls. Returns those,
    /// and a notice of the images that were left out.
    pub(super) fn take_results(
        &mut self,
        delta: Delta<'_>,
        capabilities: &Capabilities,
    ) -> Option<(VecDeque<KeptResult>, Option<Text>)> {
        let mut filter = ImageFilter::new(delta.request(), capabilities);
        let results = self.synced.absorb_as_answers(delta, &mut filter, capabilities, self.tags)?;
        self.meter.answered(delta.request().weight(usize::MAX));
        Some((results, filter.notice()))
    }

    /// Queues a prompt that asks the model to make the call which it wrote as text.
    pub(super) fn queue_correction(&mut self) {
        self.meter.prompted(self.meter.held_bytes());
        self.unsent.push(Section::note(render::REALLY_CALL));
    }

    pub(super) fn queue(&mut self, sections: impl IntoIterator<Item = Section>) {
        sections.into_iter().for_each(|section| self.unsent.push(section));
    }

    /// While this holds, a running prompt is one part of a long message, and its reply is dropped.
    pub(super) fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub(super) fn next_prompt(&mut self, max_bytes: usize) -> Vec<Part> {
        self.unsent.take(max_bytes)
    }

    pub(super) fn note_response_began(&mut self) {
        self.meter.response_began();
    }

    /// The meter weighs a report against a whole message, so one for a part of it is left out.
    pub(super) fn note_usage(&mut self, tokens: u64, cached: Option<u64>, server: &Capabilities) {
        if !self.has_unsent() {
            self.meter.used(tokens, cached, server.counts_cache_twice);
        }
    }

    pub(super) fn note_sums(&mut self, sums: PromptUsage) {
        if !self.has_unsent() {
            self.meter.spent(sums);
        }
    }

    /// DSH gets this as a whole message. Returns the usage to tell with it, if that is known.
    pub(super) fn note_reply(&mut self, text: &str, calls: &[ToolCall]) -> Option<Usage> {
        self.synced.set_reply(Reply::whole(text, calls));
        let arguments = calls.iter().map(|call| call.arguments.len());
        self.meter.end_step(text.len() + arguments.sum::<usize>())
    }

    /// DSH has had `text` of a message that was stopped or has failed.
    pub(super) fn note_partial_reply(&mut self, text: &str) {
        self.synced.set_reply(Reply::partial(text));
    }

    /// A Stop may have crossed the last finish, so DSH may keep less of the reply than we sent.
    pub(super) fn note_reply_stopped(&mut self) {
        self.synced.mark_reply_partial();
    }

    /// What to store, so that a later process can resume the session.
    pub(super) fn record(&mut self) -> SyncedHistory {
        if !self.meter.is_fresh() {
            self.synced.set_tokens(self.meter.context());
        }
        self.synced.clone()
    }
}
