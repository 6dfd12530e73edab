//! The folder through which the driver cues the replay server, and hears from it.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{recording::Setup, turn::Turn};

const SETUP: &str = "setup.json";
const CUE: &str = "cue.json";
const NOTES: &str = "notes.ndjson";

#[derive(Debug)]
pub(super) struct Stage(pub(super) PathBuf);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Note {
    SignedIn,
    /// A prompt came to this session.
    Prompted(String),
    /// The turn has been played up to its cancel.
    AwaitsCancel,
    /// The recorded client sent a prompt here, in the middle of a turn.
    AwaitsSteering,
    /// The turn has been played to its end.
    Played,
    /// The sidecar left the recording's course.
    Fault(String),
}

impl Stage {
    pub(super) fn set_up(&self, setup: &Setup) -> Result<()> {
        fs_err::write(self.0.join(NOTES), "")?;
        Ok(fs_err::write(self.0.join(SETUP), serde_json::to_vec(setup)?)?)
    }

    pub(super) fn setup(&self) -> Result<Setup> {
        Ok(serde_json::from_slice(&fs_err::read(self.0.join(SETUP))?)?)
    }

    pub(super) fn cue(&self, turn: &Turn) -> Result<()> {
        Ok(fs_err::write(self.0.join(CUE), serde_json::to_vec(turn)?)?)
    }

    /// A turn is played once.
    pub(super) fn take_cue(&self) -> Result<Turn> {
        let cue = fs_err::read(self.0.join(CUE)).ok();
        let cue = cue.context("the sidecar sent a prompt that the recording does not have")?;
        fs_err::remove_file(self.0.join(CUE))?;
        Ok(serde_json::from_slice(&cue)?)
    }

    pub(super) fn note(&self, note: &Note) -> Result<()> {
        let mut file =
            fs_err::OpenOptions::new().create(true).append(true).open(self.0.join(NOTES))?;
        Ok(file.write_all(format!("{}\n", serde_json::to_string(note)?).as_bytes())?)
    }

    /// All so far, but for one that is being written.
    pub(super) fn notes(&self) -> Vec<Note> {
        let notes = fs_err::read_to_string(self.0.join(NOTES)).unwrap_or_default();
        notes.lines().map_while(|line| serde_json::from_str(line).ok()).collect()
    }
}
