//! A mirror that stops halfway through the archive, until the test lets it go on.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use crate::machine::ARCHIVE;

pub(crate) struct HeldMirror {
    pub(crate) url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    released: OnceLock<()>,
    offsets: Mutex<Vec<usize>>,
}

impl HeldMirror {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = format!("http://{}/server.zip", listener.local_addr().unwrap());
        let mirror = Self { url, state: Arc::default() };
        let state = mirror.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || send(&stream, &state));
            }
        });
        mirror
    }

    pub(crate) fn release(&self) {
        self.state.released.set(()).unwrap();
    }

    /// The byte at which each request asked to begin.
    pub(crate) fn offsets(&self) -> Vec<usize> {
        self.state.offsets.lock().unwrap().clone()
    }
}

fn send(mut stream: &TcpStream, state: &State) -> io::Result<()> {
    let headers = BufReader::new(stream).lines().map_while(Result::ok);
    let range = |line: String| {
        line.to_lowercase().strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok()
    };
    let offset = headers.take_while(|line| !line.is_empty()).filter_map(range).last().unwrap_or(0);
    state.offsets.lock().unwrap().push(offset);

    let total = ARCHIVE.bytes.len();
    let (last, length) = (total - 1, total - offset);
    write!(stream, "HTTP/1.1 206 Partial Content\r\nContent-Length: {length}\r\n")?;
    write!(stream, "Content-Range: bytes {offset}-{last}/{total}\r\n\r\n")?;
    let (before, after) =
        ARCHIVE.bytes[offset..].split_at((total * 55 / 100).saturating_sub(offset));
    stream.write_all(before)?;
    state.released.wait();
    stream.write_all(after)
}
