//! Brings an archive into a file, across broken connections, and holds it to its size and hash.

use std::io::{self, Read, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::archive::MAX_UNPINNED_BYTES;
use crate::checksum::{CHUNK_BYTES, sha256_of};
use crate::http::{Client, Stream};
use crate::{Archive, Error, Progress, cache};

/// The pauses before further attempts. An attempt that gets further than any before starts over.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];

/// Enough to see past a web page's leading blank lines.
const SNIFF_BYTES: u64 = 512;

/// A file that has the archive's SHA-256. Only [`fetch`] makes one.
pub(crate) struct VerifiedZip<'a>(&'a Path);

impl VerifiedZip<'_> {
    pub(crate) fn path(&self) -> &Path {
        self.0
    }
}

/// Completes the file at `path`, which may hold the start of the archive already.
pub(crate) fn fetch<'a>(
    client: &Client,
    archive: &Archive,
    path: &'a Path,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<VerifiedZip<'a>, Error> {
    let mut download = Download { client, archive, path, on_progress };
    let inherited = download.length();
    let may_be_whole = inherited > 0 && archive.size().is_none_or(|size| size == inherited);
    if may_be_whole && download.check_hash().is_ok() {
        return Ok(VerifiedZip(path));
    }
    let outcome = match download.complete() {
        // The fault may lie in the bytes that an earlier run left, which are now gone.
        Err(Error::WrongHash { .. }) if inherited > 0 => download.complete(),
        outcome => outcome,
    };
    outcome.map(|()| VerifiedZip(path))
}

struct Download<'a> {
    client: &'a Client,
    archive: &'a Archive,
    path: &'a Path,
    on_progress: &'a mut dyn FnMut(Progress),
}

impl Download<'_> {
    fn complete(&mut self) -> Result<(), Error> {
        let outcome = self.transfer_with_retries().and_then(|()| self.check_hash());
        if matches!(outcome, Err(Error::WrongHash { .. } | Error::ArchiveTooLarge { .. })) {
            cache::remove(self.path).map_err(Error::disk)?;
        }
        outcome
    }

    fn transfer_with_retries(&mut self) -> Result<(), Error> {
        let mut furthest = self.length();
        let mut pauses = RETRY_PAUSES.iter();
        loop {
            let Err(error) = self.transfer() else { return Ok(()) };
            let advanced = self.length() > furthest;
            if advanced {
                furthest = self.length();
                pauses = RETRY_PAUSES.iter();
            }
            let may_pass = match error {
                Error::Interrupted { .. } | Error::Status { status: 408 | 429 | 500.., .. } => true,
                // A line that has worked may come back; one that never did is reported at once.
                Error::Unreachable { .. } | Error::Proxy { .. } => furthest > 0,
                Error::Stalled { .. } => advanced,
                _ => false,
            };
            match pauses.next() {
                Some(pause) if may_pass => thread::sleep(*pause),
                _ => return Err(error),
            }
        }
    }

    fn transfer(&mut self) -> Result<(), Error> {
        let Stream { start, total, mut reader } = self.open()?;
        // What a sign-in page or a wrong file says must not cost the bytes already on disk.
        let mut head = Vec::new();
        if start == 0 {
            let sniffed = reader.by_ref().take(SNIFF_BYTES).read_to_end(&mut head);
            sniffed.map_err(|error| self.read_error(error))?;
            self.check_kind(&head)?;
        }
        if let Some(total) = total {
            self.check_size(total)?;
        }
        let total = total.or(self.archive.size());
        let done = self.write(&mut head.as_slice().chain(reader), start, total)?;
        match total {
            Some(total) if done < total => Err(Error::Interrupted {
                url: self.archive.location(),
                cause: format!("it ended after {done} of {total} bytes"),
            }),
            _ => Ok(()),
        }
    }

    fn open(&mut self) -> Result<Stream, Error> {
        let (done, source) = (self.length(), &self.archive.source);
        (self.on_progress)(Progress::Downloading { done, total: self.archive.size() });
        let Some(path) = &source.file else { return self.client.get(source, done) };
        let file = fs_err::File::open(path).map_err(Error::LocalArchive)?;
        let total = file.metadata().map_err(Error::LocalArchive)?.len();
        Ok(Stream { start: 0, total: Some(total), reader: Box::new(file) })
    }

    /// Writes from `start` on, and returns the file's new length.
    fn write(
        &mut self,
        reader: &mut dyn Read,
        start: u64,
        total: Option<u64>,
    ) -> Result<u64, Error> {
        let file = match start {
            0 => fs_err::File::create(self.path),
            _ => fs_err::OpenOptions::new().append(true).open(self.path),
        };
        let (mut file, mut done) = (file.map_err(Error::disk)?, start);
        let limit = self.archive.size().unwrap_or(MAX_UNPINNED_BYTES);
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let read = match reader.read(&mut buffer) {
                Ok(0) => return Ok(done),
                Ok(read) => read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(self.read_error(error)),
            };
            done += read as u64;
            if done > limit {
                return Err(Error::ArchiveTooLarge { url: self.archive.location(), limit });
            }
            file.write_all(&buffer[..read]).map_err(Error::disk)?;
            (self.on_progress)(Progress::Downloading { done, total });
        }
    }

    fn check_kind(&self, head: &[u8]) -> Result<(), Error> {
        let url = self.archive.location();
        let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
        match (head, text) {
            ([b'P', b'K', ..], _) => Ok(()),
            (_, [b'<', ..]) => Err(Error::WebPage { url }),
            _ => Err(Error::NotZip { url }),
        }
    }

    fn check_size(&self, actual: u64) -> Result<(), Error> {
        let url = self.archive.location();
        match self.archive.size() {
            Some(expected) if actual != expected => Err(Error::WrongSize { url, expected, actual }),
            None if actual > MAX_UNPINNED_BYTES => {
                Err(Error::ArchiveTooLarge { url, limit: MAX_UNPINNED_BYTES })
            }
            _ => Ok(()),
        }
    }

    fn check_hash(&self) -> Result<(), Error> {
        let (actual, expected) =
            (sha256_of(self.path).map_err(Error::disk)?, self.archive.sha256());
        if actual == expected {
            return Ok(());
        }
        Err(Error::WrongHash { url: self.archive.location(), expected: expected.into(), actual })
    }

    fn read_error(&self, error: io::Error) -> Error {
        match self.archive.source.file {
            Some(_) => Error::LocalArchive(error),
            None => self.client.read_error(&self.archive.source, error),
        }
    }

    fn length(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }
}
