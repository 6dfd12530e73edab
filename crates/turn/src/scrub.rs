//! Makes another program's words fit for a message that users paste into bug reports.

mod secrets;

pub use secrets::Secrets;

/// Removes what identifies or authorises the user: their home folder, addresses, queries and
/// tokens.
pub fn scrub(text: &str) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let text =
        home.map_or_else(|| text.to_owned(), |home| text.replace(&*home.to_string_lossy(), "~"));
    let mut follows_label = false;
    let words = text.split_inclusive(char::is_whitespace).map(|spaced| {
        let word = spaced.trim_end();
        if word.is_empty() {
            return spaced.to_owned();
        }
        let is_labelled = std::mem::replace(&mut follows_label, labels_a_secret(word));
        let kept =
            if is_labelled && !follows_label { "[hidden]".to_owned() } else { scrub_word(word) };
        kept + &spaced[word.len()..]
    });
    words.collect()
}

fn labels_a_secret(word: &str) -> bool {
    word.eq_ignore_ascii_case("bearer") || word.strip_suffix([':', '=']).is_some_and(names_a_secret)
}

fn names_a_secret(name: &str) -> bool {
    let name = name.trim_end_matches(['"', '\'']).to_ascii_lowercase();
    ["token", "key", "secret", "password", "authorization"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

fn scrub_word(word: &str) -> String {
    let word = word.split_once("://").map_or_else(
        || word.to_owned(),
        |(scheme, rest)| format!("{scheme}://{}", host_and_path(rest)),
    );
    let assigns_secret = word
        .match_indices(['=', ':'])
        .any(|(at, _)| at + 1 < word.len() && names_a_secret(&word[..at]));
    let is_address = word.split_once('@').is_some_and(|(_, domain)| domain.contains('.'));
    let has_password = word.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    let is_opaque = word
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|run| run.len() >= 24 && run.contains(|c: char| c.is_ascii_digit()));
    let is_googles = ["ya29.", "AIza", "1//"].iter().any(|opening| word.contains(opening));
    if assigns_secret || is_address || has_password || is_opaque || is_googles {
        "[hidden]".to_owned()
    } else {
        word
    }
}

fn host_and_path(address: &str) -> &str {
    // A password that was not escaped may hold the signs that begin a query.
    let authority = address.split('/').next().unwrap_or_default();
    let address = &address[authority.rfind('@').map_or(0, |at| at + 1)..];
    let place = address.split(['?', '#']).next().unwrap_or_default();
    place.rsplit('@').next().unwrap_or_default()
}

#[test]
fn secrets_are_scrubbed_and_the_rest_is_kept() {
    for (line, expected) in [
        ("Authorization: Bearer abc", "Authorization: Bearer [hidden]"),
        ("got ya29.a0Af for me@example.com", "got [hidden] for [hidden]"),
        ("api_key=abc {'refresh_token': 'x'}", "[hidden] {'refresh_token': [hidden]"),
        ("password:  abc", "password:  [hidden]"),
        ("token=abc,url=http://host/", "[hidden]"),
        ("http://me:p#w?@proxy:80", "http://proxy:80"),
        ("via me:pw@proxy:9 or http:/me:p@w@proxy", "via [hidden] or [hidden]"),
        ("via http://me:pw@proxy:80/a?state=1 ok", "via http://proxy:80/a ok"),
        (
            "ImportError: libz.so.1: cannot open\n/usr/lib",
            "ImportError: libz.so.1: cannot open\n/usr/lib",
        ),
    ] {
        assert_eq!(scrub(line), expected);
    }
}
