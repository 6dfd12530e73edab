//! What an ACP session holds, and so what of DSH's history is new to it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::fence::{Section, engine_bytes};
use super::render;
use crate::google::dialect::Dialect;
use crate::host::history::{Entry, History, Part, Prefix, ToolCall};
use crate::host::request::Request;

/// This is also the stored session record: see `docs/stored-formats.md` before changing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Holdings {
    pub(crate) session: String,
    pub(super) dialect: Dialect,
    /// The entries that the session was given.
    pub(super) held: Prefix,
    /// What the model said next, which DSH has not shown back yet.
    pub(super) reply: Option<Reply>,
    /// The size of the context at the last model call.
    pub(super) tokens: Option<u64>,
    has_preamble: bool,
    directory: Option<String>,
    /// The digest of what a prompt last said about the tools.
    tools: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reply {
    pub(super) text: String,
    pub(super) call: Option<ToolCall>,
    /// False when it was stopped or failed: DSH then keeps any beginning of it, or nothing.
    pub(super) finished: bool,
}

/// The part of a request that the session lacks.
#[derive(Clone, Copy)]
pub(super) struct News<'a> {
    request: &'a Request,
    entries: &'a [Entry],
    /// Whether DSH kept the reply.
    shown_back: bool,
}

impl Holdings {
    /// `instructions` covers the system prompt that the session was opened with.
    pub(super) fn new(session: String, dialect: Dialect, instructions: Prefix) -> Self {
        let has_preamble = dialect.takes_system_prompt();
        let held = if has_preamble { instructions } else { Prefix::default() };
        Self {
            session,
            dialect,
            held,
            reply: None,
            tokens: None,
            has_preamble,
            directory: None,
            tools: None,
        }
    }

    /// `None` when the session holds something that DSH has dropped or changed.
    pub(super) fn news<'a>(&self, request: &'a Request) -> Option<News<'a>> {
        let entries = self.after_held(&request.history)?;
        let shown_back = match (&self.reply, entries.first()) {
            (Some(reply), Some(entry)) if reply.was_kept_as(entry) => true,
            (Some(reply), _) if reply.finished => return None,
            _ => false,
        };
        Some(News { request, entries: &entries[usize::from(shown_back)..], shown_back })
    }

    fn after_held<'a>(&self, history: &'a History) -> Option<&'a [Entry]> {
        history.starts_with(&self.held).then(|| &history.entries()[self.held.len..])
    }

    /// The call that the model made last, if DSH took it.
    pub(super) fn open_call(&self, news: News<'_>) -> Option<&ToolCall> {
        let call = self.reply.as_ref()?.call.as_ref()?;
        let kept = news.request.history.entries().get(self.held.len)?;
        matches!(kept, Entry::Assistant { calls, .. } if calls.contains(call)).then_some(call)
    }

    /// Takes `news` as held, and returns the sections of the prompt that makes it so.
    pub(super) fn absorb_as_prompt(&mut self, news: News<'_>) -> Vec<Section> {
        let refused_images = &news.request.refused_images;
        let mut sections = Vec::new();
        if !std::mem::replace(&mut self.has_preamble, true) {
            sections.push(render::preamble(self.dialect));
        }
        sections.extend(self.brief(news.request));
        sections.extend(self.open_call(news).map(|call| render::hand_over(call, self.dialect)));
        let was_dropped = |reply: &Reply| !news.shown_back && !reply.text.trim().is_empty();
        if !news.is_empty() && self.reply.as_ref().is_some_and(was_dropped) {
            sections.push(Section::note(render::NOT_SEEN));
        }
        let render = |entry| render::entry(entry, refused_images, self.dialect);
        sections.extend(news.entries.iter().flat_map(render));
        if news.entries.iter().any(|entry| matches!(entry, Entry::Assistant { .. })) {
            sections.push(Section::note(render::END_OF_TRANSCRIPT));
        } else if news.is_empty() {
            sections.push(Section::note(if news.shown_back {
                render::ASKED_FOR_MORE
            } else {
                render::GO_ON
            }));
        }
        self.hold(news);
        sections
    }

    /// Takes `news` as held, if it can travel as the answer to the parked call.
    pub(super) fn absorb_as_answer(&mut self, news: News<'_>) -> Option<Answer> {
        let call = self.open_call(news)?;
        let [result @ Entry::ToolResult { call_id, is_error, .. }, reminders @ ..] = news.entries
        else {
            return None;
        };
        // The human and the system must not speak from inside a tool's result.
        if *call_id != call.id
            || !reminders.iter().all(|entry| matches!(entry, Entry::Context { .. }))
        {
            return None;
        }
        let refused_images = &news.request.refused_images;
        let mut after = self.clone();
        let mut additions = after.brief(news.request);
        let render = |entry| render::entry(entry, refused_images, self.dialect);
        additions.extend(reminders.iter().flat_map(render));
        let parts = render::parked_answer(render(result).remove(0), additions);
        if parts.iter().map(engine_bytes).sum::<usize>().saturating_sub(1)
            > self.dialect.max_result_bytes()
        {
            return None;
        }
        after.hold(news);
        *self = after;
        Some(Answer { parts, is_error: *is_error })
    }

    fn hold(&mut self, news: News<'_>) {
        self.held = news.request.history.whole();
        self.reply = None;
    }

    /// Tells the model what has changed in its surroundings.
    fn brief(&mut self, request: &Request) -> Vec<Section> {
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

/// The answer to a parked call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Answer {
    pub(crate) parts: Vec<Part>,
    pub(crate) is_error: bool,
}

impl News<'_> {
    pub(super) fn is_empty(self) -> bool {
        self.entries.is_empty()
    }
}

impl Reply {
    fn was_kept_as(&self, entry: &Entry) -> bool {
        let Entry::Assistant { text, calls } = entry else { return false };
        if self.finished {
            return *text == self.text && calls == self.call.as_slice();
        }
        // DSH drops the blank blocks of a stopped message.
        let mut said = visible(&self.text);
        visible(text).all(|kept| said.next() == Some(kept))
            && (calls.is_empty() || calls == self.call.as_slice())
    }
}

fn visible(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}
