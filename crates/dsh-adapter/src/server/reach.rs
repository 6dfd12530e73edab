//! Tries the way to Google that the server would take, and names the leg that fails.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::outside::Reach;

const GOOGLE: &str = "oauth2.googleapis.com:443";
const PATIENCE: Duration = Duration::from_secs(8);
const MAX_STATUS_LINE: u64 = 1024;

/// Opens a connection, or a proxy's tunnel, and sends nothing through it.
pub(super) fn google(proxy: Option<&Url>) -> Reach {
    let Some(proxy) = proxy else {
        return connect(GOOGLE).map_or(Reach::NoDirectWay, |_| Reach::Direct);
    };
    let port = proxy.port_or_known_default().unwrap_or_default();
    let Ok(stream) = connect(&format!("{}:{port}", proxy.host_str().unwrap_or_default())) else {
        return Reach::NoProxyThere;
    };
    if proxy.scheme() == "https" {
        return Reach::ProxyListens;
    }
    match ask_for_tunnel(&stream, proxy) {
        Ok(Some(200..300)) => Reach::ThroughProxy,
        Ok(Some(407)) => Reach::ProxyWantsPassword,
        Ok(Some(status)) => Reach::ProxyRefuses { status },
        Err(error)
            if matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock) =>
        {
            Reach::ProxySilent
        }
        Ok(None) | Err(_) => Reach::NotHttpProxy,
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let mut addresses = address.to_socket_addrs()?.take(2);
    let stream = addresses.find_map(|it| TcpStream::connect_timeout(&it, PATIENCE).ok());
    stream.ok_or(io::ErrorKind::NotConnected.into())
}

/// The status of the reply, if that is HTTP.
fn ask_for_tunnel(mut stream: &TcpStream, proxy: &Url) -> io::Result<Option<u16>> {
    let mut request = format!("CONNECT {GOOGLE} HTTP/1.1\r\nHost: {GOOGLE}\r\n");
    if !proxy.username().is_empty() {
        let login = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
        let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
        request.push_str(&format!("Proxy-Authorization: Basic {login}\r\n"));
    }
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("{request}\r\n").as_bytes())?;
    let mut line = String::new();
    BufReader::new(stream.take(MAX_STATUS_LINE)).read_line(&mut line)?;
    Ok(line.strip_prefix("HTTP/").and_then(|rest| rest.split_whitespace().nth(1)?.parse().ok()))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// What a proxy that gives `reply` comes to, and the request that it got.
    fn through(login: &str, reply: &'static str) -> (Reach, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = Url::parse(&format!("http://{login}{}", listener.local_addr().unwrap())).unwrap();
        let proxy = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request = lines.take_while(|line| !line.is_empty()).collect();
            stream.write_all(reply.as_bytes()).unwrap();
            request
        });
        (google(Some(&url)), proxy.join().unwrap())
    }

    #[test]
    fn each_reply_of_a_proxy_is_told_apart() {
        for (reply, reach) in [
            ("HTTP/1.1 200 OK\r\n\r\n", Reach::ThroughProxy),
            ("HTTP/1.1 407 Who?\r\n\r\n", Reach::ProxyWantsPassword),
            ("HTTP/1.0 502 No way\r\n\r\n", Reach::ProxyRefuses { status: 502 }),
            ("\x05\x01", Reach::NotHttpProxy),
        ] {
            assert_eq!(through("", reply).0, reach);
        }
    }

    #[test]
    fn the_password_is_sent_as_it_was_meant() {
        let (_, request) = through("me:a+b%2F&c@", "");
        assert!(request.ends_with(&BASE64_STANDARD.encode("me:a+b/&c")), "{request}");
    }
}
