//! Markers that say whose text the model is reading, and that the text itself cannot close.

use sha2::{Digest, Sha256};

use super::Tags;
use crate::history::Part;

/// What every marker starts with.
pub(super) const MARKER: &str = "<dsh-";

/// One attributed stretch of a prompt.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Section {
    pub(super) kind: &'static str,
    /// Each with a leading space, and made only of text that `plain` has passed.
    pub(super) attributes: String,
    pub(super) parts: Vec<Part>,
}

impl Section {
    pub(super) fn text(kind: &'static str, text: impl Into<String>) -> Self {
        Self { kind, attributes: String::new(), parts: vec![Part::Text(text.into())] }
    }

    /// Our own words to the model.
    pub(super) fn note(text: impl Into<String>) -> Self {
        Self::text("note", text)
    }

    /// With the engine's own tags escaped.
    pub(super) fn escaped(mut self, tags: Tags) -> Self {
        for part in &mut self.parts {
            if let Part::Text(text) = part {
                tags.escape(text);
            }
        }
        self
    }

    /// The most that the markers add to the content.
    pub(super) fn overhead(&self) -> usize {
        2 * (MARKER.len() + self.kind.len()) + self.attributes.len() + 64
    }

    pub(super) fn write_to(self, out: &mut Vec<Part>) {
        let key = self.key();
        push_text(out, &format!("{MARKER}{}:{key}{}>\n", self.kind, self.attributes));
        for part in self.parts {
            match part {
                Part::Text(text) => push_text(out, &text),
                image @ Part::Image(_) => out.push(image),
            }
            push_text(out, "\n");
        }
        push_text(out, &format!("</dsh-{}:{key}>\n", self.kind));
    }

    /// A key that occurs nowhere in the content.
    fn key(&self) -> String {
        let texts = || {
            self.parts.iter().filter_map(|part| match part {
                Part::Text(text) => Some(text),
                Part::Image(_) => None,
            })
        };
        let mut digest = texts().fold(Sha256::new(), Digest::chain_update).finalize();
        loop {
            let key = hex::encode(&digest[..4]);
            if !texts().any(|text| text.contains(&key)) {
                return key;
            }
            digest = Sha256::digest(digest);
        }
    }
}

fn push_text(out: &mut Vec<Part>, text: &str) {
    match out.last_mut() {
        Some(Part::Text(last)) => last.push_str(text),
        _ => out.push(Part::Text(text.to_owned())),
    }
}

/// The size that the engine counts. An image costs only the line that stands for it.
pub(super) fn engine_bytes(part: &Part) -> usize {
    const IMAGE_LINE: usize = 200;
    1 + match part {
        Part::Text(text) => text.len(),
        Part::Image(_) => IMAGE_LINE,
    }
}
