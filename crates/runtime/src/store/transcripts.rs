//! The server keeps every session's whole transcript on disk, and never deletes one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::session_record::SessionLock;
use crate::home::Home;
use crate::settings::Settings;
use crate::system::System;

/// How long a session that nobody can resume is kept, in case its process still has it open.
const ORPHAN_AGE: Duration = Duration::from_secs(60 * 60);

/// The files of one session.
#[derive(Default)]
struct Transcript {
    modified: Option<SystemTime>,
    bytes: u64,
    paths: Vec<PathBuf>,
}

/// Removes the transcripts that are too old, over the size limit, or of no more use. An agent's is
/// the history of its conversation, and stays.
pub(crate) fn expire(system: &dyn System, home: &Home, settings: &Settings) {
    let mut bytes_kept = 0;
    let mut transcripts = newest_first(home);
    let Some(agents) = super::agent_record::sessions(home) else { return };
    transcripts.retain(|(session, _)| !agents.contains(session));
    for (session, Transcript { modified, bytes, paths }) in transcripts {
        let age = modified.and_then(|time| time.elapsed().ok()).unwrap_or_default();
        let is_expired =
            age > settings.transcript_max_age || bytes_kept + bytes > settings.transcript_max_bytes;
        let lock =
            (is_expired || age > ORPHAN_AGE).then(|| SessionLock::take(system, home, &session));
        let Some(_lock) = lock.flatten().filter(|lock| is_expired || lock.is_blank()) else {
            bytes_kept += bytes;
            continue;
        };
        // What can't be removed now is tried again at the next sweep.
        for path in paths.into_iter().chain([home.session_records().join(session + ".json")]) {
            let _ = fs_err::remove_file(&path).or_else(|_| fs_err::remove_dir_all(&path));
        }
    }
}

fn newest_first(home: &Home) -> Vec<(String, Transcript)> {
    let root = home.server_data();
    let folders = [root.join("conversations"), root.join("brain"), home.session_records()];
    let mut sessions = HashMap::<String, Transcript>::new();
    for entry in folders.iter().flat_map(fs_err::read_dir).flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let transcript = sessions.entry(name.split('.').take(1).collect()).or_default();
        let files = walkdir::WalkDir::new(entry.path()).into_iter();
        for metadata in files.filter_map(|file| file.ok()?.metadata().ok()) {
            transcript.bytes += metadata.len();
            transcript.modified = transcript.modified.max(metadata.modified().ok());
        }
        transcript.paths.push(entry.path());
    }
    let mut transcripts = Vec::from_iter(sessions);
    transcripts.sort_by_key(|(_, transcript)| std::cmp::Reverse(transcript.modified));
    transcripts
}
