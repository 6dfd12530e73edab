//! Plays recordings of Google's server through the real binary. See `docs/testing.md`.
//!
//! `recording` reads a transcript into turns. `driver` plays DSH, and cues `server` with each turn.
//! `expected` says what DSH must get, from the recording alone. `agent` does all of that for
//! recordings in which Google's own tools are on.

mod agent;
mod bridge;
mod driver;
mod expected;
mod recording;
mod server;
mod stage;
mod turn;

use std::{
    io::Write,
    panic,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};

use self::recording::Recording;

/// The `main` of `replay-server`, whose arguments are the stage and perhaps an agent's recording.
pub fn run_server() -> Result<()> {
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [stage, file, rest @ ..] if file.ends_with(".ndjson") => agent::player::run(
            file.as_ref(),
            stage::Stage(stage.into()),
            rest.first().map_or("", String::as_str),
        ),
        _ => server::run(),
    }
}

/// Replays a recording, or each one in a folder, through `binary`, and writes a line for each.
///
/// `replay-server` must lie beside `binary`.
pub fn run(binary: &Path, recordings: &Path, report: &mut dyn Write) -> Result<()> {
    let files = list(recordings)?;
    let mut failed = 0;
    for file in &files {
        // The sidecar's driver asserts the order of the chunks.
        let play = || match agent::Recording::read(file) {
            Some(recording) => agent::play(binary, file, &recording?),
            None => driver::play(binary, &Recording::read(file)?),
        };
        let outcome = panic::catch_unwind(play)
            .unwrap_or_else(|_| Err(anyhow!("the sidecar's driver panicked, as shown above")));
        let name = file.file_name().unwrap_or_default().display();
        match outcome {
            Ok(summary) => writeln!(report, "ok     {name}: {summary}")?,
            Err(error) => {
                failed += 1;
                writeln!(report, "FAILED {name}: {}", format!("{error:#}").replace('\n', " "))?;
            }
        }
    }
    ensure!(failed == 0, "{failed} of {} recordings failed", files.len());
    Ok(())
}

fn list(recordings: &Path) -> Result<Vec<PathBuf>> {
    if recordings.is_file() {
        return Ok(vec![recordings.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs_err::read_dir(recordings)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".ndjson") && !name.ends_with(".mcp.ndjson") {
            files.push(entry.path());
        }
    }
    ensure!(!files.is_empty(), "{} holds no recording (*.ndjson)", recordings.display());
    files.sort();
    Ok(files)
}
