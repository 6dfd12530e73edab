//! Assertions on text that a user reads.

/// Asserts that `text` has all of `phrases`, in that order.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    let mut rest = text;
    for phrase in phrases {
        let Some((_, after)) = rest.split_once(phrase) else { panic!("no {phrase:?} in: {text}") };
        rest = after;
    }
}
