//! What a session holds, read from its prompts and results as the model is told to read them.

use std::rc::Rc;

use super::driver::Route;
use crate::conversation::{Answer, Memory};
use crate::host::history::{Image, Part};

/// What the ids of the images that Google refuses start with.
pub(super) const UNREADABLE: &str = "unreadable";

/// One block, or something that the model did, in the form that a rebuild would give it.
#[derive(Clone, Debug)]
pub(super) struct Held {
    pub(super) kind: String,
    pub(super) attributes: String,
    pub(super) content: String,
    pub(super) has_unreadable_image: bool,
}

/// What outlives a process: the server's transcript, and our record of it.
pub(super) struct Session {
    pub(super) opened_for: Route,
    pub(super) held: Vec<Rc<Held>>,
    /// How much of `held` a death is sure to leave.
    pub(super) saved: usize,
    pub(super) tokens: u64,
    pub(super) is_compacted: bool,
    pub(super) is_known_to_be_compacted: bool,
    pub(super) record: Option<(Route, Memory)>,
    pub(super) is_claimed: bool,
}

impl Held {
    pub(super) fn new(kind: &str, attributes: String, content: String) -> Self {
        Self { kind: kind.into(), attributes, content, has_unreadable_image: false }
    }

    pub(super) fn is_note(&self, phrase: &str) -> bool {
        self.kind == "note" && self.content.contains(phrase)
    }
}

impl Session {
    pub(super) fn new(opened_for: Route, system_prompt: Option<&str>, is_large: bool) -> Self {
        let held: Vec<_> = blocks(system_prompt.unwrap_or_default()).map(Rc::new).collect();
        Self {
            opened_for,
            saved: held.len(),
            held,
            tokens: if is_large { 135_000 } else { 5_000 },
            is_compacted: false,
            is_known_to_be_compacted: false,
            record: None,
            is_claimed: false,
        }
    }

    pub(super) fn index(id: &str) -> usize {
        id.parse().unwrap()
    }

    pub(super) fn roll_back(&mut self, held: Vec<Rc<Held>>) {
        (self.saved, self.held) = (held.len(), held);
    }

    pub(super) fn hold(&mut self, block: Held) {
        let Some(attributes) = block.attributes.strip_suffix(" continued") else {
            return self.held.push(Rc::new(block));
        };
        let begun = self.held.iter_mut().rfind(|begun| {
            begun.kind == block.kind
                && begun.attributes == attributes
                && !begun.is_note("to arrive")
        });
        let begun = Rc::make_mut(begun.expect("a block continues one that the session lacks"));
        begun.content.push_str(&block.content);
        begun.has_unreadable_image |= block.has_unreadable_image;
    }
}

/// What stands for an image, whether it was sent or left out.
pub(super) fn image_line() -> String {
    Image::missing("Google could not process it")
}

/// The blocks of a prompt, which the server would cut at `limit`.
pub(super) fn read_prompt(parts: &[Part], limit: usize) -> Vec<Held> {
    let text = flatten(parts, "");
    assert!(text.len() <= limit, "a prompt of {} bytes is cut", text.len());
    mark_images(blocks(&text).collect(), parts)
}

/// The blocks of the answer to the call `id`, which the server would cut at `limit`.
pub(super) fn read_answer(answer: &Answer, id: &str, limit: usize) -> Vec<Held> {
    let text = flatten(&answer.parts, "\n");
    assert!(text.len() <= limit, "a result of {} bytes is cut", text.len());
    let attributes = format!(" id={id}{}", if answer.is_error { " error" } else { "" });
    let held = match text.contains("<dsh-") {
        true => blocks(&flatten(&answer.parts, "")).collect(),
        false => vec![Held::new("tool-result", attributes.clone(), text)],
    };
    assert_eq!((&*held[0].kind, &held[0].attributes), ("tool-result", &attributes));
    let is_fit = |block: &Held| ["context", "note", "tools"].contains(&&*block.kind);
    assert!(held[1..].iter().all(is_fit), "someone speaks from inside a tool's result");
    mark_images(held, &answer.parts)
}

fn flatten(parts: &[Part], separator: &str) -> String {
    let texts = parts.iter().map(|part| match part {
        Part::Text(text) => text.clone(),
        Part::Image(_) => image_line(),
    });
    let text = texts.collect::<Vec<_>>().join(separator);
    let has_tag = text.contains("</USER_REQUEST") || text.contains("<USER_REQUEST");
    assert!(!has_tag, "a text can pass for the engine's own wrapping");
    text
}

fn mark_images(mut held: Vec<Held>, parts: &[Part]) -> Vec<Held> {
    let is_unreadable =
        |part: &Part| matches!(part, Part::Image(i) if i.id().starts_with(UNREADABLE));
    held[0].has_unreadable_image = parts.iter().any(is_unreadable);
    held
}

/// Panics at anything outside a block, where the server would look for a command.
fn blocks(mut text: &str) -> impl Iterator<Item = Held> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let opened = text.strip_prefix("<dsh-").and_then(|rest| rest.split_once(">\n"));
        let (opening, rest) = opened.expect("text stands outside any block");
        let (name, attributes) = opening.split_at(opening.find(' ').unwrap_or(opening.len()));
        let closing = format!("\n</dsh-{name}>\n");
        // Looking for one character keeps long texts cheap in an unoptimised build.
        let end = rest.match_indices('\n').find(|(at, _)| rest[*at..].starts_with(&closing));
        let (content, rest) = rest.split_at(end.expect("a block is never closed").0);
        text = &rest[closing.len()..];
        Some(Held::new(name.split(':').next().unwrap(), attributes.into(), content.into()))
    })
}
