//! A loopback mirror to download an archive from.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, OnceLock};

use super::Archive;
use crate::loopback::Listener;

/// An HTTP server that answers every request with one archive, until dropped.
#[derive(Debug)]
pub struct Mirror {
    listener: Listener,
    state: Arc<State>,
}

#[derive(Debug, Default)]
struct State {
    released: OnceLock<()>,
    offsets: Mutex<Vec<usize>>,
}

impl Mirror {
    /// Starts serving `archive`.
    pub fn serve(archive: &Archive) -> Self {
        let mirror = Self::held(archive);
        mirror.release();
        mirror
    }

    /// Like [`serve`](Self::serve), but stops just past halfway until [`release`](Self::release).
    pub fn held(archive: &Archive) -> Self {
        let state = Arc::<State>::default();
        let listener = Listener::start({
            let (state, bytes) = (state.clone(), archive.bytes.clone());
            move |stream| send(&stream, &bytes, &state)
        });
        Self { listener, state }
    }

    /// Lets every download go on, now and later.
    pub fn release(&self) {
        self.state.released.get_or_init(|| ());
    }

    /// The archive's address.
    pub fn url(&self) -> String {
        format!("{}/agy-acp-server.zip", self.listener.url())
    }

    /// How many requests have come.
    pub fn requests(&self) -> usize {
        self.offsets().len()
    }

    /// The byte at which each request asked to begin.
    pub fn offsets(&self) -> Vec<usize> {
        self.state.offsets.lock().unwrap().clone()
    }
}

fn send(mut stream: &TcpStream, bytes: &[u8], state: &State) -> io::Result<()> {
    let offset = read_offset(stream)?;
    state.offsets.lock().unwrap().push(offset);

    let total = bytes.len();
    let status = match offset {
        0 => "200 OK".to_owned(),
        _ => format!("206 Partial Content\r\nContent-Range: bytes {offset}-{}/{total}", total - 1),
    };
    write!(stream, "HTTP/1.1 {status}\r\nContent-Type: application/zip\r\n")?;
    write!(stream, "Connection: close\r\nContent-Length: {}\r\n\r\n", total - offset)?;
    let (before, after) = bytes[offset..].split_at((total * 55 / 100).saturating_sub(offset));
    stream.write_all(before)?;
    state.released.wait();
    stream.write_all(after)
}

fn read_offset(stream: &TcpStream) -> io::Result<usize> {
    let mut offset = 0;
    for line in BufReader::new(stream).lines() {
        let line = line?.to_lowercase();
        if line.is_empty() {
            return Ok(offset);
        }
        if let Some(range) = line.strip_prefix("range: bytes=") {
            offset = range.trim_end_matches('-').parse().map_err(io::Error::other)?;
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
