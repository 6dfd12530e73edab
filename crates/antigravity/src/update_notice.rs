//! Google's notices that a program or a model is too old, which take the place of an answer.
//!
//! Their wording varies. What they share is that they are short, speak of a version or a model,
//! and call it old or ask for a newer one. A model can write the same, so the caller must also
//! know that no usage followed.

const LONGEST: usize = 600;

/// What a notice is about.
const SUBJECTS: &[&str] = &[
    "antigravity",
    "agy",
    "gemini",
    "claude",
    "model",
    "version",
    "release",
    "build",
    "client",
    "app",
    "application",
    "server",
    "cli",
    "ide",
    "extension",
    "installation",
];
const OLD: &[&str] = &[
    "no longer",
    "out of date",
    "outdated",
    "too old",
    "obsolete",
    "deprecated",
    "retired",
    "discontinued",
    "end of life",
    "end of support",
    "sunset",
    "shut down",
    "turned down",
    "unsupported version",
];
const UPDATE: &[&str] =
    &["update", "upgrade", "reinstall", "newer", "latest", "newest", "or later", "minimum"];
/// These make a request of a sentence that does not begin with its verb.
const REQUEST: &[&str] =
    &["please", "must", "need", "needs", "required", "requires", "to continue", "to keep"];
/// A notice has no speaker. The other words belong to failures that no update cures.
const NOT_IN_A_NOTICE: &[&str] =
    &["i", "plan", "subscription", "billing", "quota", "key", "eligible", "location", "region"];

/// Whether `text` has the form of one.
pub(crate) fn is_one(text: &str) -> bool {
    let has = |phrases: &[&str]| {
        let words = words(text);
        phrases.iter().any(|phrase| words.contains(&format!(" {phrase} ")))
    };
    let is_an_order = |sentence: &str| {
        let words = words(sentence);
        UPDATE.iter().any(|verb| words.starts_with(&format!(" {verb} ")))
    };
    let asks_to_update =
        || has(UPDATE) && has(REQUEST) || text.split(['.', '!', '\n']).any(is_an_order);
    text.len() <= LONGEST
        && has(SUBJECTS)
        && !has(NOT_IN_A_NOTICE)
        && (has(OLD) || asks_to_update())
}

/// The words of `text` in lower case, with one space on either side of each.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |all, word| all + &word.to_lowercase() + " ")
}
