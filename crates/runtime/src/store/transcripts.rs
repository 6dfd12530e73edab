//! The server keeps every session's whole transcript on disk, and never deletes one.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::de::IgnoredAny;

use super::format::as_utf8;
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
    /// The size of our record of it. A session that we did not open, such as a subagent's, has none.
    record_bytes: Option<u64>,
}

/// What the records of the agent's conversations claim.
#[derive(Default)]
struct Claims {
    /// Every word in them. They are not parsed, so that a damaged record, a later version and a
    /// conversation's former sessions all count.
    words: HashSet<String>,
    /// A record can't be opened, so it may name any session that is not provider mode's.
    has_unreadable: bool,
    /// A record is no JSON, and may have lost its session's id.
    has_damaged: bool,
}

impl Claims {
    fn read(home: &Home) -> Self {
        let mut claims = Self::default();
        let entries = match fs_err::read_dir(home.agent_records()) {
            Ok(entries) => entries,
            Err(error) => {
                return Self { has_unreadable: error.kind() != ErrorKind::NotFound, ..claims };
            }
        };
        for entry in entries {
            let Ok(bytes) = entry.and_then(|entry| fs_err::read(entry.path())) else {
                claims.has_unreadable = true;
                continue;
            };
            let text = String::from_utf8_lossy(&as_utf8(&bytes)).into_owned();
            claims.has_damaged |= serde_json::from_str::<IgnoredAny>(&text).is_err();
            let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
            claims.words.extend(words.map(str::to_owned));
        }
        claims
    }

    fn may_cover(&self, session: &str, transcript: &Transcript) -> bool {
        self.words.contains(session)
            || match transcript.record_bytes {
                // Nothing tells whose subagent it is, so any conversation of the agent may own it.
                None => self.has_unreadable || !self.words.is_empty(),
                Some(0) => self.has_unreadable,
                // Only provider mode writes what a session holds.
                Some(_) => false,
            }
    }
}

/// Removes the transcripts that are too old, over the size limit, or of no more use. Those of the
/// agent and its subagents are the history of a conversation, and stay.
pub(crate) fn expire(system: &dyn System, home: &Home, settings: &Settings) {
    let mut bytes_kept = 0;
    let mut transcripts = newest_first(home);
    let claims = Claims::read(home);
    transcripts.retain(|(session, transcript)| !claims.may_cover(session, transcript));
    for (session, Transcript { modified, bytes, paths, .. }) in transcripts {
        let age = modified.and_then(|time| time.elapsed().ok()).unwrap_or_default();
        let is_expired =
            age > settings.transcript_max_age || bytes_kept + bytes > settings.transcript_max_bytes;
        // The user may yet restore a damaged record, so its session gets the full time.
        let may_be_orphan = age > ORPHAN_AGE && !claims.has_damaged;
        let lock = (is_expired || may_be_orphan).then(|| SessionLock::take(system, home, &session));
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
        if entry.path().starts_with(home.session_records()) {
            transcript.record_bytes = entry.metadata().ok().map(|metadata| metadata.len());
        }
        transcript.paths.push(entry.path());
    }
    let mut transcripts = Vec::from_iter(sessions);
    transcripts.sort_by_key(|(_, transcript)| std::cmp::Reverse(transcript.modified));
    transcripts
}
