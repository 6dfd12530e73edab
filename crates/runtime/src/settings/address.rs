//! Addresses as people type them.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::Url;

/// The value of the setting `proxy` that overrides the environment with no proxy at all.
pub(crate) const DIRECT: &str = "none";
/// These signs would end a password early, and its pieces would be shown as a host or a word.
const ENDS_A_LOGIN: &AsciiSet = &CONTROLS.add(b' ').add(b'/').add(b'\\').add(b'?').add(b'#');

/// The URL that `typed` stands for, if it can be a proxy's.
pub(crate) fn proxy_address(typed: &str) -> Option<String> {
    let address = with_scheme(typed, "http");
    let url = Url::parse(&address).ok()?;
    // A port alone would parse, as a number of an IPv4 address.
    let is_port = address.rsplit('/').next()?.parse::<u64>().is_ok() && url.port().is_none();
    // So would `htp:/proxy`, as a host and a path.
    let is_misspelt = !typed.contains("://") && url.port().is_none() && url.path().len() > 1;
    (is_scheme(url.scheme()) && url.has_host() && !is_port && !is_misspelt).then_some(address)
}

/// Mends a scheme that lacks its colon or a slash, and supplies `usual` if there is none.
pub(crate) fn with_scheme(typed: &str, usual: &str) -> String {
    let (opening, rest) = typed.split_at(typed.find([':', '/', '\\']).unwrap_or(0));
    let (scheme, after) = (opening.to_ascii_lowercase(), rest.trim_start_matches([':', '/', '\\']));
    let has_slash = rest[..rest.len() - after.len()].contains(['/', '\\']);
    // In `socks:1080` and `http:secret@proxy`, the opening names a host or a user.
    let is_mended = is_scheme(&scheme)
        && (has_slash || after.split('@').next().is_some_and(|it| it.contains(':')));
    let (scheme, place) =
        if is_mended || rest.starts_with("://") { (&*scheme, after) } else { (usual, typed) };
    match place.rsplit_once('@').filter(|(login, _)| login.contains(':')) {
        Some((login, host)) => {
            format!("{scheme}://{}@{host}", utf8_percent_encode(login, ENDS_A_LOGIN))
        }
        None => format!("{scheme}://{place}"),
    }
}

fn is_scheme(word: &str) -> bool {
    matches!(word, "http" | "https" | "socks" | "socks4" | "socks4a" | "socks5" | "socks5h")
}
