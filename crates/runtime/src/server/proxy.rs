//! The one way to Google, which the download, the server, its engine and the page's test all take.

use agy_installer::Reach;
use agy_programs::network::socks_cure;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, text};
use hyper_util::client::proxy::matcher::Matcher;

use crate::env::inherited;
use crate::settings::address::{DIRECT, with_scheme};

/// Where every sign-in goes, so it stands for Google.
pub const GOOGLE: &str = "https://oauth2.googleapis.com/";
const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];
const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "::1"];

#[expect(missing_debug_implementations, reason = "a proxy's address can hold a password")]
pub struct Route {
    /// An HTTP proxy, since the server can't use SOCKS.
    proxy: Option<String>,
    /// The hosts that are reached without it, as `NO_PROXY` lists them.
    exempt: String,
}

impl Route {
    /// By the setting `proxy`, else the environment, else the system's settings.
    pub fn choose(setting: Option<&str>) -> Result<Self, Failure> {
        let of_system = || {
            let found = Matcher::from_system().intercept(&GOOGLE.parse().ok()?)?;
            Some(found.uri().to_string())
        };
        Self::choose_from(setting, inherited, of_system)
    }

    fn choose_from(
        setting: Option<&str>,
        inherited: impl Fn(&str) -> Option<String>,
        of_system: impl FnOnce() -> Option<String>,
    ) -> Result<Self, Failure> {
        let read = |name: &str| inherited(&name.to_lowercase()).or_else(|| inherited(name));
        let mut named: Vec<String> = match setting {
            Some(DIRECT) => Vec::new(),
            Some(proxy) => vec![proxy.to_owned()],
            None => PROXY_VARIABLES.into_iter().filter_map(read).collect(),
        };
        if setting.is_none() && named.is_empty() {
            named.extend(of_system());
        }
        let proxy = named.iter().find(|proxy| !proxy.to_ascii_lowercase().starts_with("socks"));
        if proxy.is_none() && !named.is_empty() {
            return Err(Failure::new(Code::NetworkSetup, socks_cure()));
        }
        let listed = read("NO_PROXY").unwrap_or_default();
        // DSH adds `[::1]`, which some Python clients can't parse.
        let is_kept = |host: &&str| !["", "[::1]"].contains(host) && !LOOPBACK.contains(host);
        let hosts: Vec<_> = listed.split(',').map(str::trim).filter(is_kept).collect();
        // Python understands `*` only when it stands alone. It then ignores the system's proxy too.
        let is_direct = proxy.is_none() || hosts.contains(&"*");
        Ok(Self {
            proxy: proxy.filter(|_| !is_direct).map(|proxy| with_scheme(proxy, "http")),
            exempt: if is_direct { "*".into() } else { [&hosts[..], &LOOPBACK].concat().join(",") },
        })
    }

    pub fn proxy_for(&self, url: &str) -> Option<&str> {
        let matcher = Matcher::builder().all("http://proxy").no(&self.exempt).build();
        let is_exempt = url.parse().is_ok_and(|url| matcher.intercept(&url).is_none());
        self.proxy.as_deref().filter(|_| !is_exempt)
    }

    /// The server's variables: a value to set, or `None` to remove one.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (String, Option<&str>)> {
        let (proxy, exempt) = (self.proxy.as_deref(), Some(self.exempt.as_str()));
        [("HTTPS_PROXY", proxy), ("HTTP_PROXY", proxy), ("ALL_PROXY", None), ("NO_PROXY", exempt)]
            .into_iter()
            .flat_map(|(name, value)| [(name.to_lowercase(), value), (name.to_owned(), value)])
    }
}

/// What a test of the way to Google has found.
pub fn explain(reach: Reach) -> Result<Text, Failure> {
    let problem = match reach {
        Reach::Direct => {
            return Ok(text!(
                "Google can be reached without a proxy.",
                "不用代理也能连上 Google。"
            ));
        }
        Reach::ThroughProxy => {
            return Ok(text!("The proxy opens a way to Google.", "代理可以连上 Google。"));
        }
        Reach::NoDirectWay => text!(
            "Google cannot be reached directly. Set `proxy` to an HTTP proxy.",
            "无法直接连上 Google。请把 `proxy` 设为 HTTP 代理。"
        ),
        Reach::NoProxyThere => text!(
            "Nothing answers at the proxy's address. Check that it runs, and its port.",
            "代理地址上没有任何回应。请确认代理正在运行，且端口正确。"
        ),
        Reach::NotHttpProxy => text!(
            "What answers there is not an HTTP proxy. Use your proxy's HTTP port, not its SOCKS port.",
            "那里回应的不是 HTTP 代理。请使用代理的 HTTP 端口，而不是 SOCKS 端口。"
        ),
        Reach::NoTls => text!(
            "The proxy does not speak TLS. Write its address with http:// and its HTTP port.",
            "这个代理不支持 TLS。请把地址写成 http:// 开头，并使用它的 HTTP 端口。"
        ),
        Reach::ProxySilent => text!(
            "The proxy takes the connection, but opens no way to Google in time.",
            "代理接受了连接，但没能及时连上 Google。"
        ),
        Reach::ProxyRefuses(407) => text!(
            "The proxy wants a name and a password. Put them before its host, with a colon between them and an @ after.",
            "代理需要用户名和密码。请把它们写在主机名之前，中间用冒号分隔，后面加 @。"
        ),
        Reach::ProxyRefuses(status) => text!(
            "The proxy answers, but does not reach Google (HTTP {status}).",
            "代理有回应，但连不上 Google（HTTP {status}）。"
        ),
    };
    Err(Failure::new(Code::NetworkSetup, problem))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(setting: Option<&str>, env: &[(&str, &str)]) -> Result<Route, Failure> {
        let inherited = |name: &str| Some(env.iter().find(|(key, _)| *key == name)?.1.to_owned());
        Route::choose_from(setting, inherited, || Some("http://system:4".into()))
    }

    #[test]
    fn the_setting_outranks_the_environment_and_that_the_system() {
        let env = [("all_proxy", "http://all:1"), ("HTTP_PROXY", "p:2")];
        for (setting, env, proxy) in [
            (Some("http://q:3"), &env[..], Some("http://q:3")),
            (Some("none"), &env, None),
            (None, &env, Some("http://p:2")),
            (None, &[], Some("http://system:4")),
        ] {
            let route = route(setting, env).unwrap();
            assert_eq!(route.proxy_for(GOOGLE), proxy);
            assert!(route.variables().any(|it| it == ("HTTPS_PROXY".into(), proxy)));
        }
    }

    #[test]
    fn exempt_hosts_are_kept_in_a_form_that_python_reads() {
        let route = route(None, &[("no_proxy", "corp.test, localhost,[::1]")]).unwrap();
        assert_eq!(route.exempt, "corp.test,127.0.0.1,localhost,::1");
        assert_eq!(route.proxy_for("https://mirror.corp.test/a.zip"), None);
    }
}
