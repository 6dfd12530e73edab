//! Tries the way to a host, and names the leg that fails.

use std::io::ErrorKind;

use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Error, ProxyProtocol};
use url::Url;

use crate::http::Client;

/// How far [`Installer::reach`](crate::Installer::reach) got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The host takes connections.
    Direct,
    /// The proxy opens a tunnel to it.
    ThroughProxy,
    /// There is no proxy, and the host takes no connection.
    NoDirectWay,
    /// Nothing listens at the proxy's address.
    NoProxyThere,
    /// What listens there does not speak HTTP.
    NotHttpProxy,
    /// The proxy is named with `https://`, and makes no TLS handshake.
    NoTls,
    /// The proxy does not answer in time.
    ProxySilent,
    /// The proxy answers with this status.
    ProxyRefuses(u16),
}

/// Any other error comes before a connection, such as that of a name which does not resolve.
const AFTER_CONNECTING: [ErrorKind; 5] = [
    ErrorKind::BrokenPipe,
    ErrorKind::ConnectionAborted,
    ErrorKind::ConnectionReset,
    ErrorKind::InvalidData,
    ErrorKind::UnexpectedEof,
];

pub(crate) fn reach(client: &Client, url: &str) -> Reach {
    let Some(Ok(proxy)) = Url::parse(url).ok().map(|url| client.proxy_for(&url)) else {
        return Reach::NoProxyThere;
    };
    let protocol = proxy.as_ref().map(ureq::Proxy::protocol);
    let mut agent = client.agent(proxy);
    if protocol != Some(ProxyProtocol::Https) {
        // With no TLS to speak, the request ends once it is connected, and sends nothing.
        let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
        agent = Agent::with_parts(agent.config().clone(), connector, DefaultResolver::default());
    }
    match (agent.head(url).call(), protocol) {
        (Ok(_) | Err(Error::TlsRequired), None) => Reach::Direct,
        (Ok(_) | Err(Error::TlsRequired), Some(_)) => Reach::ThroughProxy,
        (Err(_), None) => Reach::NoDirectWay,
        (Err(Error::HostNotFound | Error::ConnectionFailed), _) => Reach::NoProxyThere,
        (Err(Error::Io(error)), _) if !AFTER_CONNECTING.contains(&error.kind()) => {
            Reach::NoProxyThere
        }
        (Err(Error::ConnectProxyFailed(said)), _) => {
            let status = said.split(|c: char| !c.is_ascii_digit()).find_map(|it| it.parse().ok());
            status.map_or(Reach::NotHttpProxy, Reach::ProxyRefuses)
        }
        (Err(_), Some(ProxyProtocol::Https)) => Reach::NoTls,
        (Err(Error::Timeout(_)), _) => Reach::ProxySilent,
        (Err(_), _) => Reach::NotHttpProxy,
    }
}

#[test]
fn each_answer_of_a_proxy_is_told_apart() {
    use std::io::{BufRead, BufReader, Write};
    for (scheme, reply, expected) in [
        ("http", "HTTP/1.1 200 OK\r\n\r\n", Reach::ThroughProxy),
        ("http", "HTTP/1.1 407 Who?\r\n\r\n", Reach::ProxyRefuses(407)),
        ("http", "\x05\x01", Reach::NotHttpProxy),
        ("https", "HTTP/1.1 400 Bad Request\r\n\r\n", Reach::NoTls),
        ("https", "\x05\x01", Reach::NoTls),
    ] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = format!("{scheme}://{}", listener.local_addr().unwrap());
        let installer = crate::Installer::new("unused").proxy(&proxy);
        let serving = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            if scheme == "http" {
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            }
            stream.write_all(reply.as_bytes()).unwrap();
        });
        assert_eq!(installer.reach("https://host.test/"), expected, "{reply:?}");
        serving.join().unwrap();
        assert_eq!(installer.reach("https://host.test/"), Reach::NoProxyThere);
    }
}
