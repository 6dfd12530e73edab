//! One `GET`: proxies, certificates, redirects and ranges.

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use ureq::http::header::{CONTENT_RANGE, LOCATION, RANGE};
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};
use url::{Host, Url};

use crate::Error;
use crate::source::Source;
use crate::stop::Stop;

const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) stall_timeout: Duration,
    pub(crate) route: Route,
    pub(crate) stop: Stop,
}

/// The way to a host that is not loopback.
#[derive(Clone)]
pub(crate) enum Route {
    Environment,
    Direct,
    Proxy(String),
}

/// An archive's bytes from `start` on.
pub(crate) struct Stream {
    pub(crate) start: u64,
    /// The length of the whole archive, if the source says.
    pub(crate) total: Option<u64>,
    pub(crate) reader: Box<dyn Read>,
}

impl Client {
    /// Asks for the bytes from `offset` on. A server that can't do that gives all of them.
    pub(crate) fn get(&self, source: &Source, offset: u64) -> Result<Stream, Error> {
        let (client, wanted) = (self.clone(), source.clone());
        let response = self.stop.run(move || client.follow_redirects(&wanted, offset))??;
        let range = header(&response, CONTENT_RANGE.as_str()).and_then(parse_range);
        let (start, total) = match (response.status(), range) {
            (StatusCode::OK, _) => (0, response.body().content_length()),
            (StatusCode::PARTIAL_CONTENT, Some((start, total))) if start == offset => {
                (start, total)
            }
            (StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE, _) if offset > 0 => {
                return self.get(source, 0);
            }
            (status, _) => {
                return Err(Error::Status { url: source.to_string(), status: status.as_u16() });
            }
        };
        Ok(Stream {
            start,
            total,
            reader: Box::new(self.stop.reader(response.into_body().into_reader())),
        })
    }

    pub(crate) fn redirect_target(&self, link: &str) -> Option<String> {
        let url = Url::parse(link).ok()?;
        let response = self.agent(self.proxy_for(&url).ok()?).get(url.as_str()).call().ok()?;
        let location =
            header(&response, LOCATION.as_str()).filter(|_| response.status().is_redirection());
        let target = url.join(location?).ok()?;
        ["http", "https"].contains(&target.scheme()).then(|| target.into())
    }

    /// Explains a failure to read a [`Stream`] that came from [`get`](Self::get).
    pub(crate) fn read_error(&self, source: &Source, error: io::Error) -> Error {
        let url = source.to_string();
        match ureq::Error::from(error) {
            _ if self.stop.check().is_err() => Error::Stopped,
            ureq::Error::Timeout(_) => Error::Stalled { url, timeout: self.stall_timeout },
            error => Error::Interrupted { url, cause: cause(&error) },
        }
    }

    /// Redirects are followed here because each hop needs its own choice of proxy.
    fn follow_redirects(&self, source: &Source, offset: u64) -> Result<Response<Body>, Error> {
        let unreachable =
            |cause: &str| Error::Unreachable { url: source.to_string(), cause: cause.to_owned() };
        let mut url = source.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let proxy = self.proxy_for(&url)?;
            let mut request = self.agent(proxy.clone()).get(url.as_str());
            if offset > 0 {
                request = request.header(RANGE, format!("bytes={offset}-"));
            }
            let response = request.call().map_err(|e| self.call_error(source, proxy, &e))?;
            match header(&response, LOCATION.as_str()) {
                Some(location) if response.status().is_redirection() => {
                    url = url.join(location).map_err(|_| unreachable("it redirects to no URL"))?;
                }
                _ => return Ok(response),
            }
        }
        Err(unreachable("it redirects without end"))
    }

    pub(crate) fn proxy_for(&self, url: &Url) -> Result<Option<Proxy>, Error> {
        let is_loopback = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
            None => false,
        };
        let is_exempt =
            |proxy: &Proxy| Uri::try_from(url.as_str()).is_ok_and(|u| proxy.is_no_proxy(&u));
        match if is_loopback { &Route::Direct } else { &self.route } {
            Route::Environment => Ok(Proxy::try_from_env().filter(|proxy| !is_exempt(proxy))),
            Route::Direct => Ok(None),
            Route::Proxy(proxy) => Proxy::new(proxy).map(Some).map_err(|_| Error::InvalidProxy),
        }
    }

    pub(crate) fn agent(&self, proxy: Option<Proxy>) -> Agent {
        #[expect(deprecated, reason = "ring cross-compiles easily, and the archive is public")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto)
            .build();
        let stall = Some(self.stall_timeout);
        Agent::config_builder()
            .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
            .proxy(proxy)
            .tls_config(tls)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_resolve(stall)
            .timeout_connect(stall)
            .timeout_per_read(stall)
            .timeout_per_write(stall)
            .build()
            .new_agent()
    }

    fn call_error(&self, source: &Source, proxy: Option<Proxy>, error: &ureq::Error) -> Error {
        let (url, cause) = (source.to_string(), cause(error));
        let is_tls = match error {
            ureq::Error::Io(error) => error.get_ref().is_some_and(|e| e.is::<rustls::Error>()),
            error => matches!(error, ureq::Error::Rustls(_) | ureq::Error::Tls(_)),
        };
        match (error, proxy) {
            _ if is_tls => Error::Tls { url, cause },
            (ureq::Error::Timeout(ureq::Timeout::PerRead), None) => {
                Error::Stalled { url, timeout: self.stall_timeout }
            }
            (_, Some(proxy)) => {
                Error::Proxy { url, proxy: format!("{}:{}", proxy.host(), proxy.port()), cause }
            }
            (_, None) => Error::Unreachable { url, cause },
        }
    }
}

impl Default for Client {
    fn default() -> Self {
        Self {
            stall_timeout: Duration::from_secs(60),
            route: Route::Environment,
            stop: Stop(Arc::new(|| false)),
        }
    }
}

// The proxy's address may hold a password.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("stall_timeout", &self.stall_timeout).finish_non_exhaustive()
    }
}

fn cause(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) => error.to_string(),
        // ureq's own message quotes the whole URL.
        ureq::Error::BadUri(_) => "it leads to a URL that can't be fetched".to_owned(),
        error => error.to_string(),
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The first byte and the whole length, from `bytes 100-199/200` or `bytes 100-199/*`.
fn parse_range(content_range: &str) -> Option<(u64, Option<u64>)> {
    let (_unit, range) = content_range.split_once(' ')?;
    let (start, rest) = range.split_once('-')?;
    Some((start.parse().ok()?, rest.split_once('/')?.1.parse().ok()))
}
