//! What a session holds, read from its prompts and results as the model is told to read them.

use testkit::sim::{Entry, ModelCall};

const FAILED: &str = "Encountered error in step execution: ";

/// One block, or something that the model did, in the form that a rebuild would give it.
#[derive(Debug)]
pub(super) struct Block {
    pub(super) kind: String,
    pub(super) attributes: String,
    pub(super) content: String,
}

impl Block {
    fn new(kind: &str, attributes: &str, content: &str) -> Self {
        Self { kind: kind.into(), attributes: attributes.into(), content: content.into() }
    }

    pub(super) fn is_note(&self, phrase: &str) -> bool {
        self.kind == "note" && self.content.contains(phrase)
    }
}

pub(super) fn read(call: &ModelCall) -> Vec<Block> {
    let mut held: Vec<Block> = Vec::new();
    for block in blocks(&call.system).into_iter().chain(call.history.iter().flat_map(of_entry)) {
        let Some(attributes) = block.attributes.strip_suffix(" continued") else {
            held.push(block);
            continue;
        };
        let begun = held.iter_mut().rfind(|begun| {
            begun.kind == block.kind
                && begun.attributes == attributes
                && !begun.is_note("to arrive")
        });
        begun.expect("a block continues one that the session lacks").content += &block.content;
    }
    held
}

fn of_entry(entry: &Entry) -> Vec<Block> {
    let has_tag = entry.text().contains("</USER_REQUEST") || entry.text().contains("<USER_REQUEST");
    assert!(!has_tag, "a text can pass for the engine's own wrapping");
    match entry {
        Entry::User { text, .. } => blocks(text),
        Entry::Assistant(text) => vec![Block::new("assistant", "", text)],
        Entry::Call { arguments, .. } => vec![Block::new("tool-call", "", &arguments.to_string())],
        Entry::Result(result) => {
            let text = result.text.strip_prefix(FAILED).unwrap_or(&result.text);
            if text.contains("<dsh-") {
                // The engine puts a line break between the pieces that an image parts.
                let held = blocks(&text.replace("\n\n[A", "\n[A").replace(".]\n\n", ".]\n"));
                let is_fit =
                    |it: &Block| ["context", "note", "tools", "tool-result"].contains(&&*it.kind);
                assert!(held.iter().all(is_fit), "someone speaks from inside a tool's result");
                return held;
            }
            // Any other result is the engine's own, or our refusal.
            let attributes = if result.is_error { " error" } else { "" };
            Vec::from_iter(text.contains('汉').then(|| Block::new("tool-result", attributes, text)))
        }
        Entry::Summary(_) => Vec::new(),
    }
}

/// Panics at anything outside a block, where the server would look for a command.
fn blocks(mut text: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    while !text.is_empty() {
        let opened = text.strip_prefix("<dsh-").and_then(|rest| rest.split_once(">\n"));
        let (opening, rest) = opened.expect("text stands outside any block");
        let (name, attributes) = opening.split_at(opening.find(' ').unwrap_or(opening.len()));
        let closing = format!("\n</dsh-{name}>\n");
        // Looking for one character keeps long texts cheap in an unoptimised build.
        let end = rest.match_indices('\n').find(|(at, _)| rest[*at..].starts_with(&closing));
        let (content, rest) = rest.split_at(end.expect("a block is never closed").0);
        text = &rest[closing.len()..];
        blocks.push(Block::new(name.split(':').next().unwrap(), attributes, content));
    }
    blocks
}
