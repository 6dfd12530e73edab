//! One prompt, one process.

use std::{fmt, process::ExitStatus};

use super::{Dsh, Running};

/// A program that has exited.
pub struct Run {
    /// How it ended.
    pub status: ExitStatus,
    /// From headless DSH: the last answer.
    pub stdout: String,
    /// From headless DSH: reasoning, and `dsh: CODE: message` on failure.
    pub stderr: String,
}

impl Dsh {
    /// Runs `dsh --profile headless <prompt>`.
    pub fn headless(&self, prompt: &str) -> Run {
        self.start_headless(prompt).wait()
    }

    /// Starts a headless run, to watch or signal it on the way.
    pub fn start_headless(&self, prompt: &str) -> Running {
        let mut running = self.spawn(self.profile_command("headless", Vec::new()).arg(prompt));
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
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n--- stdout\n{}\n--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}
