//! The text of an answer, and the part of it that DSH must not have yet.

use crate::request::{Kind, Request};

/// After a rebuild, the model has seen its earlier calls in this form, and may imitate it.
const WRITTEN_CALL: &str = "<dsh-tool-call:";

#[derive(Debug, Default)]
pub(super) struct Draft {
    shown: String,
    withheld: String,
    /// Whether what is withheld would carry on a line that the model has begun.
    is_mid_line: bool,
    watch: Watch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Watch {
    #[default]
    Nothing,
    /// DSH's auto-review, which names no purpose, fails on JSON in a Markdown fence.
    FencedJson,
    WrittenCall,
}

impl Draft {
    pub(super) fn for_request(request: &Request) -> Self {
        let watch = match request.kind {
            Kind::Review => Watch::FencedJson,
            _ if request.setup.tools.published().is_empty() => Watch::Nothing,
            _ => Watch::WrittenCall,
        };
        Self { watch, ..Self::default() }
    }

    pub(super) fn shown(&self) -> &str {
        &self.shown
    }

    /// Returns what can be shown now.
    pub(super) fn add(&mut self, text: &str) -> String {
        self.withheld.push_str(text);
        let opens_a_fence =
            self.shown.trim().is_empty() && self.withheld.trim_start().starts_with('`');
        let end = match self.watch {
            Watch::FencedJson if opens_a_fence => Some(0),
            Watch::WrittenCall => self.start_of_written_call(),
            _ => None,
        };
        self.show(end.unwrap_or(self.withheld.len()))
    }

    /// One answer can span several responses, and the model takes each to begin a new line.
    pub(super) fn end_response(&mut self) {
        self.is_mid_line &= !self.withheld.is_empty();
    }

    /// Finds a line that begins like a written call, or may yet. One in a code block is a quotation.
    fn start_of_written_call(&self) -> Option<usize> {
        self.withheld.match_indices('<').map(|(at, _)| at).find(|at| {
            let (before, rest) = self.withheld.split_at(*at);
            let begins_line = before.ends_with('\n') || before.is_empty() && !self.is_mid_line;
            let fences = || [&self.shown, before].concat().matches("```").count();
            begins_line
                && (rest.starts_with(WRITTEN_CALL) || WRITTEN_CALL.starts_with(rest))
                && fences().is_multiple_of(2)
        })
    }

    /// Drops a call that the model wrote as text, and tells whether there was one.
    pub(super) fn take_written_call(&mut self) -> bool {
        let has_one = self.watch == Watch::WrittenCall && self.withheld.starts_with(WRITTEN_CALL);
        if has_one {
            self.withheld.clear();
        }
        has_one
    }

    /// Returns the rest of an answer that has ended.
    pub(super) fn finish(&mut self) -> String {
        let inner =
            self.withheld.trim().trim_matches('`').trim_start_matches(char::is_alphabetic).trim();
        if inner.starts_with('{') && serde_json::from_str::<serde_json::Value>(inner).is_ok() {
            self.withheld = inner.to_owned();
        }
        self.show(self.withheld.len())
    }

    fn show(&mut self, end: usize) -> String {
        let text: String = self.withheld.drain(..end).collect();
        self.shown.push_str(&text);
        self.is_mid_line = text.chars().last().map_or(self.is_mid_line, |last| last != '\n');
        text
    }
}

#[test]
fn a_written_call_is_withheld_however_it_is_cut_and_a_quoted_one_is_not() {
    let call = "<dsh-tool-call:0a1b2c3d id=x>\n{}";
    let quotes = format!("It is {call}, or\n```\n{call}\n```\n<dsh\n<");
    for (text, shown) in [(format!("Now.\n{call}"), "Now.\n"), (quotes.clone(), &quotes)] {
        for cut in 0..text.len() {
            let mut draft = Draft { watch: Watch::WrittenCall, ..Draft::default() };
            let early = draft.add(&text[..cut]) + &draft.add(&text[cut..]);
            assert_eq!(draft.take_written_call(), shown != text);
            assert_eq!(early + &draft.finish(), shown);
        }
    }
}

#[test]
fn a_written_call_that_begins_a_later_response_is_withheld() {
    let mut draft = Draft { watch: Watch::WrittenCall, ..Draft::default() };
    draft.add("Now. ");
    for _ in 0..2 {
        draft.end_response();
        assert_eq!(draft.add("<dsh-tool-call:0a1b2c3d id=x>"), "");
        assert!(draft.take_written_call());
    }
}
