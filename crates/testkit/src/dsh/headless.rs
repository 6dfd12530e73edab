//! One prompt, one process.

use std::{fmt, process::ExitStatus};

use serde_json::Value;

use super::{Dsh, Running};
use crate::{files, json::string};

/// A program that has exited.
pub struct Run {
    /// How it ended.
    pub status: ExitStatus,
    /// From headless DSH: the last answer, or the events of `--json`.
    pub stdout: String,
    /// From headless DSH: reasoning, and `dsh: CODE: message` on failure.
    pub stderr: String,
}

impl Dsh {
    /// Runs `dsh --profile headless <prompt>`.
    pub fn headless(&self, prompt: &str) -> Run {
        self.headless_with(&[], prompt)
    }

    /// The same with flags, such as `--json` or `--session-id <id>`, which 0.1.5 lacks.
    pub fn headless_with(&self, flags: &[&str], prompt: &str) -> Run {
        self.start_headless(flags, prompt).wait()
    }

    /// Starts a headless run, to watch or signal it on the way.
    pub fn start_headless(&self, flags: &[&str], prompt: &str) -> Running {
        let mut running =
            self.spawn(self.profile_command("headless", Vec::new()).args(flags).arg(prompt));
        running.close_stdin();
        running
    }
}

impl Run {
    /// Asserts success, and returns stdout without its final newline.
    #[track_caller]
    pub fn answer(&self) -> &str {
        assert!(self.status.success(), "expected an answer, got {self:?}");
        self.stdout.strip_suffix('\n').unwrap_or(&self.stdout)
    }

    /// Asserts failure, and returns stderr.
    #[track_caller]
    pub fn failure(&self) -> &str {
        assert!(!self.status.success(), "expected a failure, got {self:?}");
        &self.stderr
    }

    /// The events of a `--json` run.
    pub fn events(&self) -> Vec<Value> {
        files::json_lines(self.stdout.as_bytes())
    }

    /// The session of a `--json` run, for `--session-id`.
    #[track_caller]
    pub fn session_id(&self) -> String {
        let events = self.events();
        let Some(session) = events.iter().find(|event| event["type"] == "session") else {
            panic!("no session was announced: {self:?}");
        };
        string(&session["sessionId"]).to_owned()
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n--- stdout\n{}\n--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}
