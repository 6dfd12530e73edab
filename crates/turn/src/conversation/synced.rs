//! What an ACP session holds, and so what of DSH's history is new to it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::fence::{Section, engine_bytes};
use super::images::{self, ImageFilter};
use super::{Capabilities, Dialect, Tags, render};
use crate::history::{Entry, History, Part, Prefix, ToolCall};
use crate::request::Request;

/// This is also the stored session record: see `docs/stored-formats.md` before changing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyncedHistory {
    pub session: String,
    dialect: Dialect,
    /// The entries that the session was given.
    held: Prefix,
    /// What the model said next, which no request of DSH's has held yet.
    reply: Option<Reply>,
    /// The size of the context at the last model call.
    tokens: Option<u64>,
    has_preamble: bool,
    directory: Option<String>,
    /// The digest of what a prompt last said about the tools.
    tools: Option<String>,
    /// Until the first prompt: the history up to the system prompt that the session was opened with.
    #[serde(skip)]
    instructions: Prefix,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reply {
    text: String,
    calls: Vec<ToolCall>,
    /// False when it was stopped or failed: DSH then keeps any beginning of it, or nothing.
    finished: bool,
}

/// The part of a request that the session lacks.
#[derive(Clone, Copy)]
pub(super) struct Delta<'a> {
    request: &'a Request,
    entries: &'a [Entry],
    /// Whether the request holds the session's last reply.
    keeps_reply: bool,
}

impl SyncedHistory {
    /// `instructions` covers the system prompt that the session was opened with.
    pub(super) fn new(session: String, dialect: Dialect, instructions: Prefix) -> Self {
        let has_preamble = dialect == Dialect::Eager;
        Self {
            session,
            dialect,
            held: Prefix::default(),
            instructions: if has_preamble { instructions } else { Prefix::default() },
            reply: None,
            tokens: None,
            has_preamble,
            directory: None,
            tools: None,
        }
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub(super) fn held(&self) -> &Prefix {
        &self.held
    }

    pub(super) fn tokens(&self) -> Option<u64> {
        self.tokens
    }

    pub(super) fn set_tokens(&mut self, tokens: u64) {
        self.tokens = Some(tokens);
    }

    pub(super) fn set_reply(&mut self, reply: Reply) {
        self.reply = Some(reply);
    }

    pub(super) fn mark_reply_partial(&mut self) {
        self.reply.iter_mut().for_each(|reply| reply.finished = false);
    }

    /// `None` when the session holds something that DSH has dropped or changed.
    pub(super) fn delta<'a>(&self, request: &'a Request) -> Option<Delta<'a>> {
        let entries = self.after_held(&request.history)?;
        let keeps_reply = match (&self.reply, entries.first()) {
            (Some(reply), Some(entry)) if reply.was_kept_as(entry) => true,
            (Some(reply), _) if reply.finished => return None,
            _ => false,
        };
        Some(Delta { request, entries: &entries[usize::from(keeps_reply)..], keeps_reply })
    }

    fn after_held<'a>(&self, history: &'a History) -> Option<&'a [Entry]> {
        let is_prefix = history.starts_with(&self.held) && history.starts_with(&self.instructions);
        let (held, rest) =
            history.entries().split_at_checked(self.held.len).filter(|_| is_prefix)?;
        let has_images = held.iter().flat_map(Entry::images).next().is_some();
        let keeps_its_images = || images::displaced(held) == images::displaced(history.entries());
        (!has_images || keeps_its_images()).then_some(rest)
    }

    /// The calls that the model made last, as far as DSH took them.
    pub(super) fn open_calls<'a>(&self, delta: Delta<'a>) -> &'a [ToolCall] {
        match delta.request.history.entries().get(self.held.len) {
            Some(Entry::Assistant { calls, .. }) if delta.keeps_reply => calls,
            _ => &[],
        }
    }

    /// Takes `delta` as held, and returns the sections of the prompt that makes it so.
    pub(super) fn absorb_as_prompt(
        &mut self,
        delta: Delta<'_>,
        filter: &mut ImageFilter<'_>,
        tags: Tags,
    ) -> Vec<Section> {
        let mut sections = Vec::new();
        if !std::mem::replace(&mut self.has_preamble, true) {
            sections.push(render::preamble(self.dialect, tags));
        }
        sections.extend(self.describe_changes(delta.request));
        sections.extend(render::hand_over(self.open_calls(delta), delta.entries, self.dialect));
        let was_dropped = |reply: &Reply| !delta.keeps_reply && !reply.text.trim().is_empty();
        if !delta.is_empty() && self.reply.as_ref().is_some_and(was_dropped) {
            sections.push(Section::note(render::NOT_SEEN));
        }
        let current = delta.request.history.instructions().map_or(0, |(_, up_to)| up_to.len);
        // The model needs no system prompt that has been replaced, or that it was opened with.
        let is_needed = |(index, entry): &(usize, &Entry)| {
            !matches!(entry, Entry::System(_) | Entry::Amendment(_))
                || index + 1 >= current && *index >= self.instructions.len
        };
        for (index, entry) in delta.indexed().filter(is_needed) {
            sections.extend(render::entry(entry, filter.parts(index), self.dialect));
        }
        if delta.entries.iter().any(|entry| matches!(entry, Entry::Assistant { .. })) {
            sections.push(Section::note(render::END_OF_TRANSCRIPT));
        } else if delta.is_empty() {
            sections.push(Section::note(if delta.keeps_reply {
                render::ASKED_FOR_MORE
            } else {
                render::GO_ON
            }));
        }
        self.hold(delta);
        sections
    }

    /// Takes `delta` as held, if it can travel as the answers to the calls.
    pub(super) fn absorb_as_answers(
        &mut self,
        delta: Delta<'_>,
        filter: &mut ImageFilter<'_>,
        capabilities: &Capabilities,
        tags: Tags,
    ) -> Option<VecDeque<KeptResult>> {
        let calls = Some(self.open_calls(delta))
            .filter(|it| Some(it.len()) == self.reply.as_ref().map(|it| it.calls.len()))?;
        let (results, reminders) = delta.entries.split_at_checked(calls.len())?;
        // The human and the system must not speak from inside a tool's result.
        if !reminders.iter().all(|entry| matches!(entry, Entry::Context { .. })) {
            return None;
        }
        let mut after = self.clone();
        let mut additions = after.describe_changes(delta.request);
        let mut render = |(index, entry)| render::entry(entry, filter.parts(index), self.dialect);
        additions.extend(delta.indexed().skip(results.len()).flat_map(&mut render));
        let mut kept = VecDeque::new();
        for (call, (index, result)) in
            Vec::from_iter(calls.iter().zip(delta.indexed())).into_iter().rev()
        {
            let &Entry::ToolResult { ref call_id, status, .. } = result else { return None };
            let mut sections = render((index, result));
            // The loop runs backwards, so the additions go with the last result.
            sections.append(&mut additions);
            let parts = render::parked_answer(sections.clone(), tags);
            let bytes = parts.iter().map(engine_bytes).sum::<usize>().saturating_sub(1);
            if *call_id != call.id || bytes > capabilities.max_result_bytes {
                return None;
            }
            sections
                .splice(..0, render::hand_over(std::slice::from_ref(call), results, self.dialect));
            kept.push_front(KeptResult {
                call: call.clone(),
                answer: Answer { parts, is_error: status.is_error() },
                as_prompt: sections,
            });
        }
        after.hold(delta);
        *self = after;
        Some(kept)
    }

    fn hold(&mut self, delta: Delta<'_>) {
        self.held = delta.request.history.whole();
        (self.reply, self.instructions) = (None, Prefix::default());
    }

    /// Tells the model what has changed in its surroundings.
    fn describe_changes(&mut self, request: &Request) -> Vec<Section> {
        let mut sections = Vec::new();
        if let Some(directory) =
            request.directory.as_ref().filter(|now| self.directory.as_ref() != Some(now))
        {
            sections.push(render::directory(directory));
            self.directory = Some(directory.clone());
        }
        let tools = render::tools(&request.setup.tools, self.dialect);
        let digest = tools.as_ref().and_then(|section| match &section.parts[..] {
            [Part::Text(text)] => Some(hex::encode(Sha256::digest(text))),
            _ => None,
        });
        if digest != self.tools {
            sections.push(tools.unwrap_or_else(render::declared_tools));
            self.tools = digest;
        }
        sections
    }
}

/// The result of a call that DSH has run, in both forms that it may reach the session in.
#[derive(Debug)]
pub(super) struct KeptResult {
    pub(super) call: ToolCall,
    pub(super) answer: Answer,
    pub(super) as_prompt: Vec<Section>,
}

/// The answer to a parked call.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub parts: Vec<Part>,
    pub is_error: bool,
}

impl<'a> Delta<'a> {
    pub(super) fn request(self) -> &'a Request {
        self.request
    }

    /// Each entry with its place in the history.
    fn indexed(self) -> impl Iterator<Item = (usize, &'a Entry)> {
        (self.request.history.entries().len() - self.entries.len()..).zip(self.entries)
    }

    pub(super) fn is_empty(self) -> bool {
        self.entries.is_empty()
    }
}

impl Reply {
    pub(super) fn whole(text: &str, calls: &[ToolCall]) -> Self {
        // DSH keeps no blank message.
        let finished = !calls.is_empty() || !text.trim().is_empty();
        Self { text: text.to_owned(), calls: calls.to_vec(), finished }
    }

    pub(super) fn partial(text: &str) -> Self {
        Self { text: text.to_owned(), calls: Vec::new(), finished: false }
    }

    fn was_kept_as(&self, entry: &Entry) -> bool {
        let Entry::Assistant { text, calls } = entry else { return false };
        if self.finished {
            return *text == self.text && *calls == self.calls;
        }
        // DSH drops the blank blocks of a stopped message.
        let mut said = visible(&self.text);
        visible(text).all(|kept| said.next() == Some(kept)) && self.calls.starts_with(calls)
    }
}

fn visible(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}
