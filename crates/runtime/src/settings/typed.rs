//! The clean value behind what people type. `None` leaves a value as it is, to be judged.

use serde_json::Value;

use super::address::{self, DIRECT};

const YES: [&str; 4] = ["true", "yes", "on", "1"];
const NO: [&str; 4] = ["false", "no", "off", "0"];
const NO_PROXY: [&str; 2] = [DIRECT, "direct"];
const USUAL_PROXY: [&str; 3] = ["", "system", "auto"];

pub(super) fn flag(given: &Value) -> Option<Value> {
    let word = scalar(given)?;
    let is_yes = is_among(&word, &YES);
    (is_yes || is_among(&word, &NO)).then_some(is_yes.into())
}

pub(super) fn number(given: &Value) -> Option<Value> {
    Some(given.as_str()?.trim().replace('_', "").parse::<u64>().ok()?.into())
}

pub(super) fn numbers_by_name(given: &Value) -> Option<Value> {
    let clean = |value| number(value).unwrap_or_else(|| value.clone());
    Some(given.as_object()?.iter().map(|(name, value)| (name.clone(), clean(value))).collect())
}

/// A project's number is typed without quotes.
pub(super) fn text(given: &Value) -> Option<Value> {
    Some(given.as_u64()?.to_string().into())
}

/// One item may stand for its list. A text with spaces or commas could be one item or several.
pub(super) fn list(given: &Value) -> Option<Value> {
    if let Some(items) = given.as_array() {
        return Some(items.iter().map(|item| text(item).unwrap_or_else(|| item.clone())).collect());
    }
    let item = given.as_str()?.trim();
    let is_one = !item.contains([' ', '\n', ',', '[']);
    is_one.then(|| Some(item).filter(|item| !item.is_empty()).into_iter().collect())
}

/// A bare word such as `on` would otherwise pass for a host's name.
pub(super) fn proxy(given: &Value) -> Option<Value> {
    let word = scalar(given)?;
    Some(if is_among(&word, &NO) || is_among(&word, &NO_PROXY) {
        DIRECT.into()
    } else if is_among(&word, &USUAL_PROXY) {
        "".into()
    } else if !word.contains(['.', ':']) {
        // It names no proxy, so it is refused as `true` is.
        true.into()
    } else {
        address::proxy_address(&word)?.into()
    })
}

/// The installer takes what has no `://` for a path, and prints a path whole, password and all.
pub(super) fn mirror(given: String) -> String {
    let has_password = given.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
    let has_password = has_password.is_some_and(|(user, _)| {
        let is_path = user.len() == 1 || user.contains(['/', '\\']);
        !is_path && !user.eq_ignore_ascii_case("file")
    });
    let lacks_a_slash =
        given.split_once(":/").is_some_and(|(it, _)| is_among(it, &["http", "https"]));
    if !given.contains("://") && (has_password || lacks_a_slash) {
        address::with_scheme(&given, "https")
    } else {
        given
    }
}

fn scalar(given: &Value) -> Option<String> {
    match given {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(given.to_string()),
        _ => None,
    }
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}
