//! The server can't use SOCKS, and must not proxy loopback.

use crate::failure::{Code, Failure};
use crate::google::network::SOCKS_CURE;
use crate::settings::address::{DIRECT, with_scheme};

const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];
const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "::1"];

/// The server's proxy variables: a value to set, or `None` to remove one.
pub(crate) fn variables(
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
        Ok(super::variables(setting, inherited)?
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
