//! Masks the secrets whose values we know, and leaves every other character as it is.

use std::collections::BTreeSet;
use std::fmt;

const MASK: &str = "********";
/// A shorter secret would also match ordinary text, so it is masked only as an address's password.
const MIN_BYTES: usize = 6;

/// Passwords and keys that must not be shown. `Debug` gives only their number.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secrets {
    /// Each text to look for, with how many bytes at either end only surround the secret.
    patterns: BTreeSet<(String, usize)>,
}

impl Secrets {
    /// `text`, with asterisks in place of each secret.
    pub fn mask(&self, text: &str) -> String {
        let mut found = Vec::new();
        for (pattern, margin) in &self.patterns {
            let places = text.match_indices(pattern);
            found.extend(places.map(|(at, _)| (at + margin, at + pattern.len() - margin)));
        }
        found.sort_unstable();
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for (start, end) in found {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    /// For text that comes in pieces: how much of it can be masked and shown now. The rest may be
    /// the beginning of a secret, so it waits for the next piece or for the end.
    pub fn settled_len(&self, text: &str) -> usize {
        let mut cut = text.len();
        // The cut moves back out of each secret that may span it, since secrets can overlap.
        while let Some(start) = self.patterns.iter().find_map(|(it, _)| spanning(text, cut, it)) {
            cut = start;
        }
        cut
    }
}

/// Where `pattern`, or as much of it as `text` has room for, begins before `cut` and ends after it.
fn spanning(text: &str, cut: usize, pattern: &str) -> Option<usize> {
    let mut starts = (cut + 1).saturating_sub(pattern.len())..cut;
    starts.find(|&start| {
        text.get(start..).is_some_and(|rest| rest.starts_with(pattern) || pattern.starts_with(rest))
    })
}

impl Extend<String> for Secrets {
    fn extend<I: IntoIterator<Item = String>>(&mut self, secrets: I) {
        let secrets = secrets.into_iter().filter(|secret| !secret.trim().is_empty());
        self.patterns.extend(secrets.map(|secret| {
            if secret.len() < MIN_BYTES { (format!(":{secret}@"), 1) } else { (secret, 0) }
        }));
    }
}

impl FromIterator<String> for Secrets {
    fn from_iter<I: IntoIterator<Item = String>>(secrets: I) -> Self {
        let mut all = Self::default();
        all.extend(secrets);
        all
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({})", self.patterns.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASES: [(&str, &str); 6] = [
        ("no secret, 汉字 or hunter", "no secret, 汉字 or hunter"),
        ("http://me:hunter2@p hunter2hunter2", "http://me:********@p ****************"),
        ("one inside another: hunter2-and-more.", "one inside another: ********."),
        ("two that overlap: hunter2345.", "two that overlap: ********."),
        ("密码是芝麻开门。", "密码是********。"),
        ("test 1 of 1 via http://me:1@p:1", "test 1 of 1 via http://me:********@p:1"),
    ];

    fn secrets() -> Secrets {
        let all = ["hunter2", "hunter2-and-more", "ter2345", "芝麻开门", "1", "", " "];
        all.into_iter().map(String::from).collect()
    }

    #[test]
    fn each_secret_is_masked_and_nothing_else_changes() {
        for (text, masked) in CASES {
            assert_eq!(secrets().mask(text), masked);
        }
        assert_eq!(format!("{:?}", secrets()), "Secrets(5)");
    }

    #[test]
    fn a_text_in_pieces_of_any_size_is_masked_as_the_whole_is() {
        let secrets = secrets();
        for (text, masked) in CASES {
            let characters = Vec::from_iter(text.chars());
            for size in 1..characters.len() {
                let (mut shown, mut waiting) = (String::new(), String::new());
                for piece in characters.chunks(size) {
                    waiting.extend(piece);
                    let rest = waiting.split_off(secrets.settled_len(&waiting));
                    shown += &secrets.mask(&std::mem::replace(&mut waiting, rest));
                }
                assert_eq!(shown + &secrets.mask(&waiting), masked, "in pieces of {size}");
            }
        }
        assert_eq!(secrets.settled_len("All done."), 9);
    }
}
