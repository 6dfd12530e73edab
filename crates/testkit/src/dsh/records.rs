//! The sessions that DSH has stored.

use std::{io::Read, path::Path};

use ruzstd::decoding::StreamingDecoder;
use serde_json::Value;

use super::{Dsh, Events};
use crate::files;

/// One stored session.
#[derive(Clone, Debug)]
pub struct Record {
    /// Holds `id`, `cwd` and, for a subagent, `parentSession`.
    pub header: Value,
    /// Everything that happened in it.
    pub events: Events,
}

impl Dsh {
    /// The stored sessions, oldest first. They are complete only once DSH has exited.
    pub fn records(&self) -> Vec<Record> {
        let projects = files::entries(&self.home().join("sessions"));
        let sessions = projects.iter().filter(|p| p.is_dir()).flat_map(|p| files::entries(p));
        let logs = sessions.filter(|p| p.is_dir()).flat_map(|session| files::entries(&session));
        let mut records: Vec<_> = logs
            .filter(|path| path.extension().is_some_and(|extension| extension == "zstd"))
            .map(|path| read(&path))
            .collect();
        records.sort_by_key(|record| record.header["createdAt"].as_u64());
        records
    }

    /// Asserts that exactly one session is stored, and returns its events.
    #[track_caller]
    pub fn record(&self) -> Events {
        let mut records = self.records();
        assert_eq!(records.len(), 1, "expected one stored session");
        records.remove(0).events
    }
}

/// A log is a row of Zstandard frames that hold JSON lines.
fn read(path: &Path) -> Record {
    let compressed = fs_err::read(path).unwrap();
    let (mut rest, mut log) = (compressed.as_slice(), Vec::new());
    while !rest.is_empty() {
        StreamingDecoder::new(&mut rest).unwrap().read_to_end(&mut log).unwrap();
    }
    let mut lines = files::json_lines(&log);
    Record { header: lines.remove(0), events: Events(lines) }
}
