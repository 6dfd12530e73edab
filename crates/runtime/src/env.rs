//! Our own environment.

/// A variable, unless it is blank.
pub fn inherited(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
