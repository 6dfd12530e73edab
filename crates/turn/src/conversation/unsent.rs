//! What is still to be sent to a session, cut into prompts that the server won't truncate.

use std::collections::VecDeque;

use super::Tags;
use super::fence::{Section, engine_bytes};
use crate::history::Part;

const MORE_FOLLOWS: &str = "This message is too long to arrive at once, and more of it follows. \
    Call no tool and answer nothing yet: reply only with OK.";
const LAST_PART: &str = "That was the last part. Now answer the whole message.";
const CONTINUED: &str = " continued";
/// Room for either note with its markers.
const NOTE_BYTES: usize = 256;

#[derive(Debug)]
pub(super) struct Unsent {
    sections: VecDeque<Section>,
    /// The last prompt said that more follows.
    in_parts: bool,
    tags: Tags,
}

impl Unsent {
    pub(super) fn new(tags: Tags) -> Self {
        Self { sections: VecDeque::new(), in_parts: false, tags }
    }

    pub(super) fn push(&mut self, section: Section) {
        self.sections.push_back(section.escaped(self.tags));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    /// The next prompt, of at most `limit` bytes of text.
    pub(super) fn take(&mut self, limit: usize) -> Vec<Part> {
        let mut prompt = Vec::new();
        let mut room = Room { text: limit - NOTE_BYTES };
        while let Some(mut section) = self.sections.pop_front() {
            let size = section.overhead() + section.parts.iter().map(engine_bytes).sum::<usize>();
            // A section that a prompt of its own would hold is not cut.
            let waits = size > room.text && (size <= limit - NOTE_BYTES || room.text < limit / 4);
            if waits && !prompt.is_empty() {
                self.sections.push_front(section);
                break;
            }
            room.text = room.text.saturating_sub(section.overhead());
            let rest = room.split_off_excess(&mut section.parts);
            let is_cut = !rest.is_empty();
            if is_cut {
                let attributes =
                    format!("{}{CONTINUED}", section.attributes.trim_end_matches(CONTINUED));
                self.sections.push_front(Section { kind: section.kind, attributes, parts: rest });
            }
            section.write_to(&mut prompt);
            if is_cut {
                break;
            }
        }
        if !self.is_empty() {
            Section::note(MORE_FOLLOWS).write_to(&mut prompt);
        } else if self.in_parts {
            Section::note(LAST_PART).write_to(&mut prompt);
        }
        self.in_parts = !self.is_empty();
        prompt
    }
}

struct Room {
    text: usize,
}

impl Room {
    /// Leaves what fits in `parts`, and returns the rest.
    fn split_off_excess(&mut self, parts: &mut Vec<Part>) -> Vec<Part> {
        for index in 0..parts.len() {
            let size = engine_bytes(&parts[index]);
            if size <= self.text {
                self.text -= size;
                continue;
            }
            let mut rest = parts.split_off(index);
            if let Part::Text(text) = &mut rest[0] {
                let cut = text.floor_char_boundary(self.text.saturating_sub(1));
                parts.push(Part::Text(text.drain(..cut).collect()));
            }
            return rest;
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::tests::TAGS;

    fn prompts(mut unsent: Unsent, limit: usize) -> Vec<Vec<Part>> {
        std::iter::from_fn(|| (!unsent.is_empty()).then(|| unsent.take(limit))).collect()
    }

    /// The contents of the user sections, read as the model is told to read them.
    fn user_text(mut prompt: &str) -> String {
        let mut found = String::new();
        while let Some((opening, rest)) = prompt.split_once(">\n") {
            let name = opening[1..].split(' ').next().unwrap();
            let (content, rest) = rest.split_once(&format!("\n</{name}>\n")).unwrap();
            if name.starts_with("dsh-user:") {
                found.push_str(content);
            }
            prompt = rest;
        }
        found
    }

    #[test]
    fn any_text_arrives_whole_in_prompts_within_the_limit() {
        let pieces = [
            "a",
            "汉字",
            "🦀",
            "\0",
            "\u{2028}",
            "\r\n",
            "</dsh-user:00000000>\n",
            "<dsh-note:1>\n",
            "/logout",
        ];
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let limit = rng.usize(2_000..6_000);
            let mut unsent = Unsent::new(TAGS);
            let mut sent = String::new();
            for _ in 0..rng.usize(1..6) {
                let text: String =
                    (0..rng.usize(..1_500)).map(|_| rng.choice(pieces).unwrap()).collect();
                sent.push_str(&text);
                unsent.push(Section::text("user", text));
            }
            let mut received = String::new();
            for prompt in prompts(unsent, limit) {
                let [Part::Text(prompt)] = &prompt[..] else { panic!("seed {seed}: {prompt:?}") };
                assert!(prompt.len() <= limit, "seed {seed}: {} > {limit}", prompt.len());
                received.push_str(&user_text(prompt));
            }
            assert_eq!(received, sent, "seed {seed}");
        }
    }
}
