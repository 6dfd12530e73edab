//! The server's way out: it can't use SOCKS, must not proxy loopback, and needs a CA bundle.

use std::path::Path;

use url::Url;

use super::contains_any;
use crate::failure::{Code, Failure};
use crate::platform;
use crate::scrub::scrub;

pub(crate) const CERTIFICATE_SIGNS: &[&str] = &["CERTIFICATE_VERIFY_FAILED", "x509: "];
pub(crate) const CERTIFICATE_CURE: &str = "Google's server cannot verify Google's certificate. \
    Install your system's CA certificates, or set SSL_CERT_FILE to a CA bundle.";
pub(crate) const UNREACHABLE_CURE: &str = "Google's server could not reach Google. Check your \
    connection, and if you need a proxy, set `proxy` to its HTTP address.";
const SOCKS_CURE: &str = "Your only proxy is a SOCKS proxy, which Google's server cannot use. Set \
    `proxy` to an HTTP proxy (most proxy apps have such a port, as in http://127.0.0.1:7890), or \
    to `none` to connect directly.";

const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];
const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "::1"];
/// The value of the setting `proxy` that overrides the environment with no proxy at all.
pub(crate) const DIRECT: &str = "none";

/// The server's proxy variables: a value to set, or `None` to remove one.
pub(crate) fn proxy_variables(
    setting: Option<&str>,
    inherited: impl Fn(&str) -> Option<String>,
) -> Result<Vec<(String, Option<String>)>, Failure> {
    let read =
        |name: &str| [name.to_lowercase(), name.to_owned()].iter().find_map(|name| inherited(name));
    let named: Vec<String> = match setting {
        Some(direct) if direct.eq_ignore_ascii_case(DIRECT) => Vec::new(),
        Some(proxy) => vec![proxy.to_owned()],
        None => PROXY_VARIABLES.iter().filter_map(|name| read(name)).collect(),
    };
    if setting.is_none() && named.is_empty() {
        // With any such variable, even NO_PROXY, Python ignores the proxy of Windows or macOS.
        return Ok(Vec::new());
    }
    let proxy = named.iter().find(|proxy| !proxy.to_ascii_lowercase().starts_with("socks"));
    if proxy.is_none() && !named.is_empty() {
        return Err(Failure::new(Code::NetworkSetup, SOCKS_CURE));
    }
    let proxy = proxy.map(|proxy| with_scheme(proxy, "http"));

    let exempt = read("NO_PROXY").unwrap_or_default();
    let mut hosts: Vec<_> =
        exempt.split(',').map(str::trim).filter(|host| !host.is_empty()).collect();
    // Python understands `*` only when it stands alone, and it also turns off the system's proxy.
    if hosts == ["*"] || (setting.is_some() && proxy.is_none()) {
        hosts = vec!["*"];
    } else {
        hosts.retain(|host| !LOOPBACK.contains(host));
        hosts.extend(LOOPBACK);
    }
    let values = [
        ("HTTPS_PROXY", proxy.clone()),
        ("HTTP_PROXY", proxy),
        ("ALL_PROXY", None),
        ("NO_PROXY", Some(hosts.join(","))),
    ];
    Ok(values
        .into_iter()
        .flat_map(|(name, value)| [(name.to_lowercase(), value.clone()), (name.into(), value)])
        .collect())
}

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
        Some((login, host)) => format!("{scheme}://{}@{host}", escape(login)),
        None => format!("{scheme}://{place}"),
    }
}

fn is_scheme(word: &str) -> bool {
    matches!(word, "http" | "https" | "socks" | "socks4" | "socks4a" | "socks5" | "socks5h")
}

/// These signs would end a password early, and its pieces would be shown as a host or a word.
fn escape(login: &str) -> String {
    let escaped = login.chars().map(|sign| match sign {
        ' ' | '\t' | '/' | '\\' | '?' | '#' => format!("%{:02X}", sign as u8),
        _ => sign.to_string(),
    });
    escaped.collect()
}

/// The failure, if `said` is the server's Python failing to reach Google, as in a sign-in.
pub(crate) fn failure(said: &str) -> Option<Failure> {
    let says = |phrases: &[&str]| contains_any(said, phrases);
    let lead = if says(CERTIFICATE_SIGNS) {
        CERTIFICATE_CURE
    } else if says(&["SOCKS", "socksio"]) {
        SOCKS_CURE
    } else if says(&["ProxyError", "ConnectError", "Max retries exceeded", "urlopen error"]) {
        UNREACHABLE_CURE
    } else {
        return None;
    };
    Some(Failure::new(Code::NetworkSetup, format!("{lead} It says: {}", scrub(said))))
}

/// Without a bundle every turn fails with a false 502.
pub(crate) fn check_certificates(
    inherited: impl Fn(&str) -> Option<String>,
) -> Result<(), Failure> {
    let problem = match inherited("SSL_CERT_FILE") {
        Some(file) if !Path::new(&file).is_file() => {
            format!("SSL_CERT_FILE names {file}, which is not a file.")
        }
        None if !platform::CA_BUNDLES.is_empty()
            && !platform::CA_BUNDLES.iter().any(|file| Path::new(file).is_file()) =>
        {
            "This system has no CA bundle in a usual place.".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Failure::new(Code::NetworkSetup, format!("{problem} {CERTIFICATE_CURE}")))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn variables(
        setting: Option<&str>,
        env: &[(&str, &str)],
    ) -> Result<HashMap<String, String>, Failure> {
        let inherited = |name: &str| {
            env.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
        };
        Ok(proxy_variables(setting, inherited)?
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect())
    }

    #[test]
    fn the_server_gets_an_http_proxy_that_spares_loopback() {
        let env =
            [("all_proxy", "socks5://p:1"), ("HTTP_PROXY", "p:2"), ("no_proxy", "corp, localhost")];
        let given = variables(None, &env).unwrap();
        assert_eq!(given["HTTPS_PROXY"], "http://p:2");
        assert_eq!(given["no_proxy"], "corp,127.0.0.1,localhost,::1");
        assert!(!given.contains_key("all_proxy"));
        assert_eq!(variables(Some("http://q:3"), &env).unwrap()["https_proxy"], "http://q:3");
    }

    #[test]
    fn a_socks_only_proxy_is_refused_unless_overridden() {
        let env = [("ALL_PROXY", "SOCKS5h://p:1")];
        assert!(
            variables(None, &env)
                .unwrap_err()
                .message
                .contains("SOCKS proxy, which Google's server cannot use")
        );
        let direct = variables(Some("none"), &env).unwrap();
        assert_eq!(
            direct,
            HashMap::from([("no_proxy".into(), "*".into()), ("NO_PROXY".into(), "*".into())])
        );
    }
}
