//! What DSH has yet to be shown, in order.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::CallId;
use crate::answer::Finish;
use crate::failure::Failure;
use crate::{Text, text};

/// The feed grows only while a card waits for the person.
pub(super) const MAX_ENTRIES: usize = 2_000;
pub(super) const MAX_BYTES: usize = 16_000_000;

#[derive(Debug, Default)]
pub(super) struct Feed {
    entries: VecDeque<Entry>,
    text_bytes: usize,
    /// How many line breaks the latest text ends in, if no card has followed it.
    line_breaks: Option<usize>,
    /// Whether it ends as a sentence does.
    ends_a_sentence: bool,
    boundary: Option<Boundary>,
}

/// Why the next text may begin another answer.
#[derive(Clone, Copy, Debug)]
pub(super) enum Boundary {
    PromptEnded,
    /// A usage has come at that time. Google's server also sends one in the middle of an answer.
    Usage(Instant),
}

/// A new answer takes a call of the model. The next chunk of the same answer comes sooner.
const MODEL_CALL: Duration = Duration::from_millis(700);

#[derive(Debug, PartialEq)]
pub(super) enum Entry {
    Text(String),
    Thought(String),
    Card(CallId),
    Remark(Text),
    /// The first words of a message that the agent did not get.
    Unsent(String),
    /// The name of work that DSH's end cut short.
    Interrupted(Text),
    /// The turn ends here, other than well.
    Finish(Finish),
}

impl Feed {
    pub(super) fn push(&mut self, entry: Entry) {
        self.text_bytes += entry.bytes();
        if !matches!(entry, Entry::Text(_) | Entry::Thought(_)) {
            self.line_breaks = None;
        }
        match (self.entries.back_mut(), entry) {
            (Some(Entry::Text(last)), Entry::Text(more))
            | (Some(Entry::Thought(last)), Entry::Thought(more)) => last.push_str(&more),
            (_, entry) => self.entries.push_back(entry),
        }
    }

    /// Sets each answer apart from the one before, or its first line would continue that one's last.
    pub(super) fn push_text(&mut self, mut text: String, now: Instant) {
        let could_begin = !text.starts_with(|it: char| it == ' ' || it.is_lowercase());
        let is_new_answer = match self.boundary.take() {
            None => false,
            Some(Boundary::PromptEnded) => true,
            Some(Boundary::Usage(at)) if now >= at + MODEL_CALL => could_begin,
            Some(Boundary::Usage(_)) => {
                could_begin && self.ends_a_sentence && !text.starts_with(char::is_numeric)
            }
        };
        if let Some(trailing) = self.line_breaks.filter(|_| is_new_answer) {
            let leading = text.len() - text.trim_start_matches('\n').len();
            text.insert_str(0, &"\n".repeat(2_usize.saturating_sub(trailing + leading)));
        }
        self.line_breaks = Some(text.len() - text.trim_end_matches('\n').len());
        self.ends_a_sentence = text.ends_with(['.', '!', '?', '。', '！', '？']);
        self.push(Entry::Text(text));
    }

    pub(super) fn note_boundary(&mut self, boundary: Boundary) {
        self.boundary =
            self.boundary.filter(|it| matches!(it, Boundary::PromptEnded)).or(Some(boundary));
    }

    /// DSH's message has ended, so the next text needs no break.
    pub(super) fn end_message(&mut self) {
        if self.entries.is_empty() {
            self.line_breaks = None;
        }
    }

    pub(super) fn push_card(&mut self, id: &CallId) {
        if !self.has_card(id) {
            self.push(Entry::Card(id.clone()));
        }
    }

    pub(super) fn has_card(&self, id: &CallId) -> bool {
        self.cards().any(|queued| queued == id)
    }

    pub(super) fn cards(&self) -> impl Iterator<Item = &CallId> {
        self.entries.iter().filter_map(|it| if let Entry::Card(id) = it { Some(id) } else { None })
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    /// Takes the first entry that is ready to be shown.
    pub(super) fn take(&mut self, is_ready: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let entry = self.entries.remove(self.entries.iter().position(is_ready)?)?;
        self.text_bytes -= entry.bytes();
        Some(entry)
    }

    pub(super) fn retain(&mut self, is_kept: impl FnMut(&Entry) -> bool) {
        self.entries.retain(is_kept);
        self.text_bytes = self.entries.iter().map(Entry::bytes).sum();
    }

    pub(super) fn has_finish(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::Finish(_)))
    }

    /// A failure from outside any turn must not end the turn of a later message.
    pub(super) fn turn_failures_into_remarks(&mut self) {
        for entry in &mut self.entries {
            if let Entry::Finish(Finish::Error { failure }) = entry {
                *entry = Entry::Remark(Failure { next_step: None, ..failure.clone() }.whole());
            }
        }
        self.retain(|entry| !matches!(entry, Entry::Finish(_)));
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.entries.len() > MAX_ENTRIES || self.text_bytes > MAX_BYTES
    }
}

impl Entry {
    fn bytes(&self) -> usize {
        if let Self::Text(text) | Self::Thought(text) = self { text.len() } else { 0 }
    }
}

pub(super) fn unsent(excerpt: &str) -> Text {
    text!("The agent did not get your message “{excerpt}”.", "智能体没有收到你的消息“{excerpt}”。")
}

pub(super) fn interrupted(Text { en, zh }: &Text) -> Text {
    text!(
        "When DSH or the plugin ended, {en} was stopped while it ran.",
        "DSH 或插件退出时，{zh}在运行中被停止。"
    )
}
