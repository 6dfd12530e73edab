//! At about 700 KB of text the engine summarises its history, and says so only in its transcript.

use std::path::{Path, PathBuf};

use serde::Deserialize;

/// Some builds write a checkpoint early in each conversation, which drops nothing.
const EARLIEST_COMPACTION: u64 = 150_000;

/// Follows one session's transcript.
#[derive(Debug)]
pub(crate) struct Checkpoints {
    pub(crate) file: PathBuf,
    /// Where to read on.
    pub(crate) offset: u64,
}

#[derive(Deserialize)]
struct Step<'a> {
    r#type: &'a str,
}

impl Checkpoints {
    pub(crate) fn of(server_data: &Path, session: &str) -> Self {
        let logs = server_data.join("brain").join(session).join(".system_generated/logs");
        Self { file: logs.join("transcript_full.jsonl"), offset: EARLIEST_COMPACTION }
    }

    /// Takes the file's bytes from `offset` on, and tells whether they show a compaction.
    pub(crate) fn read(&mut self, bytes: &[u8]) -> bool {
        // The last line may be half written.
        let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        self.offset += whole as u64;
        let lines = String::from_utf8_lossy(&bytes[..whole]);
        lines.lines().filter(|line| line.contains("\"CHECKPOINT\"")).any(|line| {
            serde_json::from_str::<Step>(line).is_ok_and(|step| step.r#type == "CHECKPOINT")
        })
    }
}

#[test]
fn only_a_whole_step_of_that_type_counts() {
    let mut checkpoints = Checkpoints::of(Path::new("home"), "s");
    let quote = "{\"type\":\"TOOL\",\"args\":{\"type\":\"CHECKPOINT\"}}\n";
    assert!(!checkpoints.read(format!("{quote}{{\"type\":\"CHECKPOINT\"").as_bytes()));
    assert_eq!(checkpoints.offset, EARLIEST_COMPACTION + quote.len() as u64);
    assert!(checkpoints.read(b"{\"type\":\"CHECKPOINT\"}\n"));
}
