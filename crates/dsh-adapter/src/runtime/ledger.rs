//! A record for each ACP session of what it holds, locked by whoever may write to the session.
//!
//! Replay state only names a session. Whether that session still matches the history is known
//! here, because a failed turn, a fork or another DSH may have moved it on since.

use std::io::{self, Read, Seek, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::conversation::Memory;
use crate::google::transcripts;
use crate::home::{self, Home, Versioned};
use crate::host::tools::plain;
use crate::settings::Settings;

/// How long a session that nobody can resume is kept, in case its process still has it open.
const ORPHAN_AGE: Duration = Duration::from_secs(60 * 60);

/// The exclusive right to use a session.
#[derive(Debug)]
pub(crate) struct Claim {
    session: String,
    file: fs_err::File,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// A fork of this conversation bears the same replay state, but must not take the session.
    conversation: String,
    memory: Memory,
}

impl Claim {
    /// `None` if the session is someone else's, or can't be recorded.
    pub(crate) fn take(home: &Home, session: &str) -> Option<Self> {
        if session.is_empty() || plain(session) != session {
            return None;
        }
        let path = home.ledger().join(session).with_extension("json");
        let file = fs_err::OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .ok()?;
        file.file().try_lock().ok()?;
        Some(Self { session: session.to_owned(), file })
    }

    pub(crate) fn session(&self) -> &str {
        &self.session
    }

    pub(crate) fn recall(&mut self, conversation: &str) -> Option<Memory> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes).ok()?;
        let record: Record = home::decode(&bytes)?;
        (record.conversation == conversation && record.memory.session == self.session)
            .then_some(record.memory)
    }

    /// Writes in place, since the lock belongs to this file. A torn record reads as none.
    pub(crate) fn record(&mut self, conversation: &str, memory: Option<Memory>) -> io::Result<()> {
        self.file.set_len(0)?;
        let Some(memory) = memory else { return Ok(()) };
        let record = Versioned::new(Record { conversation: conversation.to_owned(), memory });
        self.file.rewind()?;
        self.file.write_all(&serde_json::to_vec(&record)?)
    }

    fn is_blank(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.len() == 0)
    }
}

/// Removes the transcripts that are too old, over the size limit, or of no more use.
pub(crate) fn expire(home: &Home, settings: &Settings) {
    let mut bytes_kept = 0;
    for transcript in transcripts::list(home) {
        let age = transcript.modified.elapsed().unwrap_or_default();
        let is_expired = age > settings.transcript_max_age
            || bytes_kept + transcript.bytes > settings.transcript_max_bytes;
        let claim = (is_expired || age > ORPHAN_AGE)
            .then(|| Claim::take(home, &transcript.session))
            .flatten();
        match claim {
            Some(claim) if is_expired || claim.is_blank() => {
                let record = claim.file.path().to_owned();
                transcript.remove();
                let _ = fs_err::remove_file(record);
            }
            _ => bytes_kept += transcript.bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use serde_json::json;

    use super::*;

    fn scratch_home() -> (tempfile::TempDir, Home) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path()).unwrap();
        home.create_folders().unwrap();
        (folder, home)
    }

    #[test]
    fn a_version_1_record_opens_whole_for_its_own_conversation_and_one_holder() {
        let (_folder, home) = scratch_home();
        let stored = json!({"version": 1, "conversation": "c", "memory": {
            "session": "s", "dialect": "eager", "held": {"len": 2, "digest": "ab".repeat(32)},
            "reply": {"text": "hi", "call": {"id": "acp_1", "name": "bash", "arguments": "{}"},
                "finished": true},
            "tokens": 9, "has_preamble": true, "directory": "/w", "tools": null}});
        fs_err::write(home.ledger().join("s.json"), stored.to_string()).unwrap();

        assert_eq!(Claim::take(&home, "s").unwrap().recall("a fork"), None);
        let mut claim = Claim::take(&home, "s").unwrap();
        assert_eq!(json!(claim.recall("c").unwrap()), stored["memory"]);
        assert!(Claim::take(&home, "s").is_none());
        assert!(Claim::take(&home, "../s").is_none());
    }

    #[test]
    fn transcripts_expire_by_age_and_size_unless_in_use() {
        let (_folder, home) = scratch_home();
        let conversations = home.private().join("antigravity-acp/conversations");
        fs_err::create_dir_all(&conversations).unwrap();
        let _in_use = Claim::take(&home, "held").unwrap();
        for (session, hours, record) in [
            ("new", 2, "r"),
            ("orphan", 3, ""),
            ("fits", 4, "r"),
            ("excess", 5, "r"),
            ("old", 500, "r"),
            ("held", 500, ""),
        ] {
            let files = [
                conversations.join(format!("{session}.db")),
                home.ledger().join(format!("{session}.json")),
            ];
            for (path, content) in
                files.iter().zip([&"x".repeat(if session == "old" { 1 } else { 100 }), record])
            {
                let mut file =
                    std::fs::File::options().append(true).create(true).open(path).unwrap();
                file.write_all(content.as_bytes()).unwrap();
                file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
            }
        }
        expire(
            &home,
            &Settings::from_json([("transcriptMaxBytes".into(), json!(250))].into_iter().collect())
                .unwrap(),
        );
        let kept: Vec<_> =
            transcripts::list(&home).into_iter().map(|transcript| transcript.session).collect();
        assert_eq!(kept, ["new", "fits", "held"]);
    }
}
