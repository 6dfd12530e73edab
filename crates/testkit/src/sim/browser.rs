//! Plays the user's browser in a sign-in. Google's page is never fetched.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use anyhow::{Context, Result, ensure};
use url::{Position, Url};

/// Where Google would send the browser after the user agrees: what a user pastes over SSH.
pub fn redirect_address(link: &str) -> Result<String> {
    let link = Url::parse(link).context("the sign-in link is no URL")?;
    let parameter = |name: &str| {
        let found = link.query_pairs().find(|(key, _)| key == name);
        found.map(|(_, value)| value).with_context(|| format!("the sign-in link has no {name}"))
    };
    let mut address = Url::parse(&parameter("redirect_uri")?)?;
    address.query_pairs_mut().append_pair("state", &parameter("state")?);
    address.query_pairs_mut().append_pair("code", "simulated-code");
    Ok(address.into())
}

/// Completes the sign-in that `link` starts, by requesting its loopback redirect.
pub fn browse(link: &str) -> Result<()> {
    let address = Url::parse(&redirect_address(link)?)?;
    ensure!(address.host_str() == Some("127.0.0.1"), "the redirect is not to loopback: {address}");
    let port = address.port().context("the redirect names no port")?;
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
        .context("the sign-in is no longer listening")?;
    let target = &address[Position::BeforePath..];
    stream
        .write_all(format!("GET {target} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n").as_bytes())?;
    stream.read_to_end(&mut Vec::new())?;
    Ok(())
}
