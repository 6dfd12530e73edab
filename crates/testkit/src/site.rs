//! The web on loopback: a proxy that answers for every host itself.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use crate::loopback::Listener;

/// Where Google's search results point. Over plain HTTP, since a test has no certificate for it.
pub const REDIRECTS: &str = "http://vertexaisearch.cloud.google.com/grounding-api-redirect";

/// Sends `REDIRECTS/<name>` on to `http://site.test/<name>`, whose text is `The page <name>.`
#[derive(Debug)]
pub struct Site {
    listener: Listener,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// Starts it.
    pub fn start() -> Site {
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let seen = asked.clone();
        Site { listener: Listener::start(move |stream| serve(&stream, &seen)), asked }
    }

    /// The value for `HTTP_PROXY`.
    pub fn proxy(&self) -> String {
        self.listener.url()
    }

    /// The last part of each path that was asked for, with `redirect ` before a redirect's.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}

fn serve(mut stream: &TcpStream, asked: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut lines = BufReader::new(stream).lines();
    let mut request_line = || {
        let head = lines.by_ref().map_while(Result::ok).take_while(|line| !line.is_empty());
        head.collect::<Vec<_>>().into_iter().next().unwrap_or_default()
    };
    let mut line = request_line();
    if line.starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        line = request_line();
    }
    let path = line.split(' ').nth(1).unwrap_or_default();
    let name = path.rsplit('/').next().unwrap_or_default();
    let (seen, status, body) = match path.contains("/grounding-api-redirect/") {
        true if name == "dead" => {
            (format!("redirect {name}"), "404 Not Found".into(), String::new())
        }
        true => (
            format!("redirect {name}"),
            format!("302 Found\r\nLocation: http://site.test/{name}"),
            String::new(),
        ),
        false => (name.to_owned(), "200 OK".into(), format!("The page {name}.")),
    };
    asked.lock().unwrap().push(seen);
    let head = format!("Content-Type: text/plain\r\nContent-Length: {}", body.len());
    write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n{head}\r\n\r\n{body}")
}
