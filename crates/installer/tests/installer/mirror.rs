//! A loopback HTTP server that a closure scripts.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub(crate) struct Mirror {
    pub(crate) address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

pub(crate) struct Request {
    /// How many came before it.
    pub(crate) number: usize,
    /// The request line and the headers, in lower case.
    pub(crate) head: String,
    pub(crate) socket: TcpStream,
}

impl Mirror {
    pub(crate) fn new(script: impl Fn(&mut Request) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror =
            Self { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
        let (heads, script) = (Arc::clone(&mirror.heads), Arc::new(script));
        thread::spawn(move || {
            for (number, mut socket) in listener.incoming().flatten().enumerate() {
                let head = read_head(&mut socket);
                heads.lock().unwrap().push(head.clone());
                let script = Arc::clone(&script);
                thread::spawn(move || script(&mut Request { number, head, socket }));
            }
        });
        mirror
    }

    pub(crate) fn of(zip: &[u8]) -> Self {
        let zip = zip.to_vec();
        Self::new(move |request| request.serve(&zip))
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/server.zip", self.address)
    }

    pub(crate) fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }

    /// The byte at which each request so far asked to start.
    pub(crate) fn offsets(&self) -> Vec<usize> {
        self.heads().iter().map(|head| offset(head)).collect()
    }
}

impl Request {
    pub(crate) fn serve(&mut self, file: &[u8]) {
        self.serve_part(file, file.len());
    }

    /// Promises the range that was asked for, and sends at most `count` bytes of it.
    pub(crate) fn serve_part(&mut self, file: &[u8], count: usize) {
        let (start, total) = (offset(&self.head), file.len());
        let status = match start {
            0 => "200 OK".to_owned(),
            _ if start >= total => return self.reply("416 Range Not Satisfiable", b""),
            _ => format!("206 Partial\r\nContent-Range: bytes {start}-{}/{total}", total - 1),
        };
        self.start(&status, total - start);
        self.send(&file[start..total.min(start + count)]);
    }

    /// `status` may go on with header lines.
    pub(crate) fn reply(&mut self, status: &str, body: &[u8]) {
        self.start(status, body.len());
        self.send(body);
    }

    pub(crate) fn start(&mut self, status: &str, length: usize) {
        self.send(format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n").as_bytes());
    }

    pub(crate) fn send(&mut self, bytes: &[u8]) {
        // The installer hangs up on what it refuses.
        let _ = self.socket.write_all(bytes);
    }

    /// Says nothing until the installer hangs up.
    pub(crate) fn stall(&mut self) {
        let _ = self.socket.read(&mut [0]);
    }
}

pub(crate) fn read_head(socket: &mut impl Read) -> String {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && socket.read_exact(&mut byte).is_ok() {
        head.extend(byte);
    }
    String::from_utf8_lossy(&head).to_lowercase()
}

fn offset(head: &str) -> usize {
    let range = head.lines().find_map(|line| line.strip_prefix("range: bytes="));
    range.map_or(0, |range| range.trim_end_matches('-').parse().unwrap())
}
