//! The files that a test and its servers share. All lie beside the script.

use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Event, Log, Record, Script, now_micros, script};

#[derive(Debug)]
pub(super) struct Folder {
    script: PathBuf,
}

impl Folder {
    pub(super) fn around(script: PathBuf) -> Self {
        Self { script }
    }

    pub(super) fn script_path(&self) -> &Path {
        &self.script
    }

    fn file(&self, name: &str) -> PathBuf {
        self.script.with_file_name(name)
    }

    pub(super) fn read_script(&self) -> Result<Script> {
        let script: Script = serde_json::from_slice(&fs_err::read(&self.script)?)
            .with_context(|| format!("{} is not a valid script", self.script.display()))?;
        ensure!(script.version == script::VERSION, "unknown script version {}", script.version);
        Ok(script)
    }

    /// Replaces the script at one stroke, since servers may be reading it.
    pub(super) fn write_script(&self, script: &Script) -> Result<()> {
        let draft = self.file("script.draft");
        fs_err::write(&draft, serde_json::to_vec(script)?)?;
        Ok(fs_err::rename(draft, &self.script)?)
    }

    pub(super) fn append(&self, event: Event) -> Result<()> {
        let record = Record { at_micros: now_micros(), pid: std::process::id(), event };
        // The leading newline parts this record from one that a killed process left unfinished.
        let line = format!("\n{}\n", serde_json::to_string(&record)?);
        let mut log =
            fs_err::File::options().create(true).append(true).open(self.file("log.jsonl"))?;
        Ok(log.write_all(line.as_bytes())?)
    }

    pub(super) fn read_log(&self) -> Result<Log> {
        let bytes = match fs_err::read(self.file("log.jsonl")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other?,
        };
        let mut records = Vec::new();
        for line in bytes.split(|&byte| byte == b'\n') {
            match serde_json::from_slice(line) {
                Err(error) if error.is_eof() => {}
                record => records.push(record?),
            }
        }
        Ok(Log { records })
    }

    /// Takes one of `times` turns. Creating a file is atomic, so no two processes get the same.
    pub(super) fn claim(&self, key: &str, times: u32) -> bool {
        (0..times).any(|turn| File::create_new(self.file(&format!("claim.{key}.{turn}"))).is_ok())
    }

    pub(super) fn gate(&self, name: &str) -> PathBuf {
        self.file(&format!("gate.{name}"))
    }

    /// Takes a lock that the system frees when this process ends. Unlike a pid, it tells a zombie
    /// or a stranger from the living.
    pub(super) fn mark_alive(&self) -> Result<File> {
        let pid = std::process::id();
        let draft = self.file(&format!("starting.{pid}"));
        let file = File::create(&draft)?;
        file.lock()?;
        fs_err::rename(draft, self.life_mark(pid))?;
        Ok(file)
    }

    pub(super) fn life_mark(&self, pid: u32) -> PathBuf {
        self.file(&format!("alive.{pid}"))
    }

    pub(super) fn is_alive(&self, pid: u32) -> bool {
        File::open(self.life_mark(pid))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
