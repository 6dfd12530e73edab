//! Keeps the password of a proxy or a mirror from the page, and through an edit there.
//!
//! It goes by the text, since a mistyped address is shown too, and no URL parser takes that.

use std::ops::Range;

use serde_json::Value;

const ADDRESSES: [&str; 2] = ["proxy", "downloadUrl"];
const HIDDEN: &str = "********";

/// The value of the setting `name` as the page may have it.
pub(super) fn hide(name: &str, value: Value) -> Value {
    let mut text = text_of(&value);
    match password_in(&text).filter(|_| ADDRESSES.contains(&name)) {
        Some(password) => {
            text.replace_range(password, HIDDEN);
            text.into()
        }
        None => value,
    }
}

/// Puts the password of `stored` back into an address that was edited around it.
pub(super) fn restore(stored: Option<&Value>, typed: &str) -> String {
    let stored = stored.map(text_of).unwrap_or_default();
    match password_in(&stored) {
        Some(at) => typed.replacen(&format!(":{HIDDEN}@"), &format!(":{}@", &stored[at]), 1),
        None => typed.to_owned(),
    }
}

/// A slip in YAML can make a list or a map of an address.
fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// From the first colon that ends no scheme or drive, to the last `@`.
fn password_in(address: &str) -> Option<Range<usize>> {
    let login = &address[..address.rfind('@')?];
    let mut colons = login.match_indices(':').map(|(at, _)| at + 1);
    let first = colons.next()?;
    if !login[first..].starts_with(['/', '\\']) {
        return Some(first..login.len());
    }
    // In `me:/secret@host`, the slash begins the password.
    let opening = login[..first - 1].to_ascii_lowercase();
    let names_a_place = opening.len() == 1
        || login[first..].starts_with("//")
        || ["http", "https", "file"].contains(&&*opening);
    Some(if names_a_place { colons.next()? } else { first }..login.len())
}

#[test]
fn a_password_is_hidden_however_the_address_is_typed_and_outlasts_an_edit() {
    for (typed, shown) in [
        ("http://me:hunter2@p:1", "http://me:********@p:1"),
        ("http://me:hunter2@p:78900", "http://me:********@p:78900"),
        ("http://me:hun@ter/2#@p:1o80", "http://me:********@p:1o80"),
        ("me:hunter2@host/server.zip", "me:********@host/server.zip"),
        ("me:/hunter2@host/server.zip", "me:********@host/server.zip"),
        ("https:/me:hunter2@host", "https:/me:********@host"),
        ("http//me:hunter2@p", "http//me:********@p"),
        ("https://host/@scope/server.zip", "https://host/@scope/server.zip"),
        (r"C:\Users\me@corp\server.zip", r"C:\Users\me@corp\server.zip"),
    ] {
        assert_eq!(hide("downloadUrl", typed.into()), shown);
        assert_eq!(restore(Some(&typed.into()), &format!("{shown}1")), format!("{typed}1"));
    }
    let list = serde_json::json!(["http://me:hunter2@p"]);
    assert_eq!(hide("proxy", list), r#"["http://me:********@p"]"#);
}
