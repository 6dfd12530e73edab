//! A zip shaped like Google's, and a loopback mirror to download it from.

use std::io::{self, BufRead, BufReader, Cursor, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{fmt, thread};

use anyhow::Result;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::Sim;
use super::platform::ARCHIVE_MEMBERS;

/// This platform's archive, with `sim-server` as the server and a placeholder as the engine.
///
/// The unpacked server finds its script through `SIM_SCRIPT`.
#[derive(Clone)]
pub struct Archive {
    /// The zip.
    pub bytes: Arc<[u8]>,
    /// Its SHA-256, in hex.
    pub sha256: String,
}

impl Archive {
    /// Zips the built `sim-server`.
    pub fn build() -> Result<Self> {
        let contents = [fs_err::read(Sim::executable())?, b"not an engine\n".to_vec()];
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(Some(1))
            .unix_permissions(0o755);
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in ARCHIVE_MEMBERS.into_iter().zip(contents) {
            zip.start_file(name, options)?;
            zip.write_all(&content)?;
        }
        let bytes = zip.finish()?.into_inner();
        Ok(Self { sha256: hex::encode(Sha256::digest(&bytes)), bytes: bytes.into() })
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("sha256", &self.sha256).finish_non_exhaustive()
    }
}

/// An HTTP server on loopback that answers every request with one whole archive, until dropped.
#[derive(Debug)]
pub struct Mirror {
    address: SocketAddr,
    state: Arc<MirrorState>,
}

#[derive(Debug, Default)]
struct MirrorState {
    requests: AtomicUsize,
    closed: AtomicBool,
}

impl Mirror {
    /// Starts serving `archive`.
    pub fn serve(archive: &Archive) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let mirror = Self { address: listener.local_addr()?, state: Arc::default() };
        let (state, bytes) = (mirror.state.clone(), archive.bytes.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.closed.load(Ordering::SeqCst) {
                    break;
                }
                let (state, bytes) = (state.clone(), bytes.clone());
                thread::spawn(move || send(&stream, &bytes, &state.requests));
            }
        });
        Ok(mirror)
    }

    /// The archive's address.
    pub fn url(&self) -> String {
        format!("http://{}/agy-acp-server.zip", self.address)
    }

    /// How many requests have come.
    pub fn requests(&self) -> usize {
        self.state.requests.load(Ordering::SeqCst)
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.state.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that waits in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

fn send(mut stream: &TcpStream, bytes: &[u8], requests: &AtomicUsize) -> io::Result<()> {
    if !BufReader::new(stream).lines().map_while(Result::ok).any(|line| line.is_empty()) {
        return Ok(());
    }
    requests.fetch_add(1, Ordering::SeqCst);
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\nConnection: close";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n", bytes.len())?;
    stream.write_all(bytes)
}
