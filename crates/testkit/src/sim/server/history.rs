//! A conversation, in memory and in the files from which another process resumes it.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::json;

use super::{Server, limits};
use crate::sim::{Entry, Violation};

/// What the model reads for a call whose engine died under it.
pub(super) const STILL_RUNNING: &str = "Step is still running";

const FORMAT: u32 = 1;
const LOGS: &str = ".system_generated/logs";

pub(super) struct History {
    server: Rc<Server>,
    /// `conversations/<id>.db`, an entry to a line.
    path: PathBuf,
    /// The engine's own log of steps, which a compaction only adds to.
    transcript: PathBuf,
    /// The file's length when this process last touched it.
    stored_bytes: u64,
    entries: Vec<Entry>,
    held_bytes: usize,
}

impl History {
    pub(super) fn create(server: &Rc<Server>, id: &str) -> io::Result<Self> {
        let history = Self::empty(server, id);
        let meta = json!({"version": FORMAT}).to_string();
        server.outside.write(&history.path, b"")?;
        server.outside.write(&history.transcript, b"")?;
        server.outside.write(&history.path.with_extension("meta"), meta.as_bytes())?;
        Ok(history)
    }

    pub(super) fn load(server: &Rc<Server>, id: &str) -> Option<Self> {
        let mut history = Self::empty(server, id);
        let bytes = server.outside.read(&history.path)?;
        history.stored_bytes = bytes.len() as u64;
        // A line that does not parse is a write that a kill interrupted.
        let lines = bytes.split(|&byte| byte == b'\n');
        lines.flat_map(serde_json::from_slice).for_each(|entry| history.hold(entry));

        let answered = history.entries.iter().filter(|e| matches!(e, Entry::Result(_))).count();
        let calls = history.entries.iter().filter(|e| matches!(e, Entry::Call { .. }));
        let orphans: Vec<_> = calls.skip(answered).map(|call| call.text().to_owned()).collect();
        for tool in orphans {
            history.push(Entry::Result(limits::notice(&tool, STILL_RUNNING)));
        }
        Some(history)
    }

    fn empty(server: &Rc<Server>, id: &str) -> Self {
        let path = server.home.join("conversations").join(format!("{id}.db"));
        let transcript =
            server.home.join("brain").join(id).join(LOGS).join("transcript_full.jsonl");
        Self {
            server: server.clone(),
            path,
            transcript,
            stored_bytes: 0,
            entries: Vec::new(),
            held_bytes: 0,
        }
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub(super) fn push(&mut self, entry: Entry) {
        let line = format!("\n{}", json!(entry));
        let kind = if matches!(entry, Entry::Summary(_)) { "CHECKPOINT" } else { "GENERIC" };
        let step = json!({"type": kind, "content": entry.text()});
        let _ = self.server.outside.append(&self.transcript, format!("{step}\n").as_bytes());
        self.hold(entry);
        // The engine goes on unawares when the file is deleted, or the disk is full.
        let Ok(found_bytes) = self.server.outside.append(&self.path, line.as_bytes()) else {
            return;
        };
        if found_bytes != self.stored_bytes {
            self.server.violation(Violation::SharedSession, self.path.display().to_string());
        }
        self.stored_bytes = found_bytes + line.len() as u64;
    }

    /// The model never sees the broken attempt again.
    pub(super) fn note_broken_stream(&self, text: &str) {
        let attempt = json!({"type": "PLANNER_RESPONSE", "content": text});
        let error = json!({"type": "ERROR_MESSAGE", "error": "unexpected EOF"});
        let _ = self
            .server
            .outside
            .append(&self.transcript, format!("{attempt}\n{error}\n").as_bytes());
    }

    /// Keeps the newest user message and a summary of the rest.
    pub(super) fn compact(&mut self) {
        let dropped = std::mem::take(&mut self.entries);
        self.stored_bytes =
            self.server.outside.write(&self.path, b"").map_or(self.stored_bytes, |()| 0);
        self.held_bytes = 0;
        self.push(Entry::Summary(format!("A summary of {} steps.", dropped.len())));
        if let Some(newest) = dropped.into_iter().rfind(|e| matches!(e, Entry::User { .. })) {
            self.push(newest);
        }
    }

    fn hold(&mut self, entry: Entry) {
        self.held_bytes += entry.text().len();
        if let Entry::Call { arguments, .. } = &entry {
            self.held_bytes += arguments.to_string().len();
        }
        self.entries.push(entry);
    }
}
