//! The server keeps every session's whole transcript on disk, and never deletes one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::home::Home;

/// The files of one session.
#[derive(Debug)]
pub(crate) struct Transcript {
    pub(crate) session: String,
    pub(crate) modified: SystemTime,
    pub(crate) bytes: u64,
    paths: Vec<PathBuf>,
}

/// Every stored session, newest first.
pub(crate) fn list(home: &Home) -> Vec<Transcript> {
    let root = home.server_data();
    let folders = [root.join("conversations"), root.join("brain"), home.ledger()];
    let mut sessions = HashMap::<String, Transcript>::new();
    for entry in
        folders.iter().filter_map(|folder| fs_err::read_dir(folder).ok()).flatten().flatten()
    {
        let session =
            entry.file_name().to_string_lossy().split('.').next().unwrap_or_default().to_owned();
        let transcript = sessions.entry(session.clone()).or_insert_with(|| Transcript {
            session,
            modified: SystemTime::UNIX_EPOCH,
            bytes: 0,
            paths: Vec::new(),
        });
        for metadata in walkdir::WalkDir::new(entry.path())
            .into_iter()
            .filter_map(|file| file.ok()?.metadata().ok())
        {
            transcript.bytes += metadata.len();
            transcript.modified =
                transcript.modified.max(metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH));
        }
        transcript.paths.push(entry.path());
    }
    let mut transcripts: Vec<_> = sessions.into_values().collect();
    transcripts.sort_by_key(|transcript| std::cmp::Reverse(transcript.modified));
    transcripts
}

impl Transcript {
    /// What can't be removed now is tried again at the next sweep.
    pub(crate) fn remove(self) {
        for path in self.paths {
            let _ = if path.is_dir() {
                fs_err::remove_dir_all(path)
            } else {
                fs_err::remove_file(path)
            };
        }
    }
}
