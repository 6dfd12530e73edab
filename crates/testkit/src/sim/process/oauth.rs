//! The browser flow: a link, `$BROWSER`, and a listener that takes one request.

use std::io;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::Command;
use url::{Url, form_urlencoded};

use super::system::must;
use crate::sim::platform::BROWSER_SEPARATOR;
use crate::sim::server::random_hex;
use crate::sim::{Event, SignIn, Surroundings, Violation};

pub(super) async fn run(
    server: Rc<dyn Surroundings>,
    sign_in: &SignIn,
) -> Result<(), &'static str> {
    let listener = must(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await);
    let state = random_hex(30);
    let query = [
        ("response_type", "code"),
        ("client_id", "simulated.apps.googleusercontent.com"),
        ("redirect_uri", &format!("http://{}/", must(listener.local_addr()))),
        ("scope", "openid email"),
        ("state", &state),
        ("code_challenge", &random_hex(43)),
        ("code_challenge_method", "S256"),
    ];
    let link = must(Url::parse_with_params("https://accounts.google.com/o/oauth2/v2/auth", query));
    server.log(Event::Link(link.to_string()));
    let line = format!("{}{link}", sign_in.link_lead);
    server.print(sign_in.link_on, &line);
    tokio::task::spawn_local(open_browser(server, link.into()));

    let patience = Duration::from_millis(sign_in.timeout_ms);
    match tokio::time::timeout(patience, receive_code(&listener, &state)).await {
        Ok(Ok(true)) => Ok(()),
        Ok(_) => Err("The authentication flow did not complete successfully."),
        Err(_) => Err("Timed out waiting for the authentication flow to complete."),
    }
}

/// Whether the one request brings a code and the right state.
async fn receive_code(listener: &TcpListener, state: &str) -> io::Result<bool> {
    let (mut stream, _) = listener.accept().await?;
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    stream
        .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nDone.")
        .await?;

    let target = request.split(' ').nth(1).unwrap_or_default();
    let query = form_urlencoded::parse(target.split_once('?').unwrap_or_default().1.as_bytes());
    let value = |name: &str| query.into_iter().find(|(key, _)| key == name).map(|(_, value)| value);
    Ok(value("code").is_some() && value("state").is_some_and(|given| given == state))
}

/// Follows Python's `webbrowser`: an entry with `%s` is a command line, any other is a program's
/// name, and the first that succeeds ends the search. They inherit the server's stdout.
async fn open_browser(server: Rc<dyn Surroundings>, link: String) {
    let entries = std::env::var("BROWSER").unwrap_or_default();
    for entry in entries.split(BROWSER_SEPARATOR).filter(|entry| !entry.is_empty()) {
        let words = match entry.contains("%s") {
            true => shlex::split(entry).unwrap_or_default(),
            false => vec![entry.into(), "%s".into()],
        };
        let Some((program, args)) = words.split_first() else { continue };
        let args = args.iter().map(|arg| arg.replace("%s", &link));
        if Command::new(program).args(args).status().await.is_ok_and(|status| status.success()) {
            return;
        }
    }
    server.log(Event::Violation(Violation::RealBrowser, format!("BROWSER is {entries:?}")));
}
