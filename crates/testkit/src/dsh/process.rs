//! Starting, watching and finding a fixture's processes.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

pub use sysinfo::Signal;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tempfile::NamedTempFile;

use super::Run;
use crate::wait;

/// How long processes may take to notice that their parent has gone.
pub(super) const EXIT_GRACE: Duration = Duration::from_secs(30);

/// A live process of a fixture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// Its command line, joined with spaces.
    pub command: String,
}

impl Process {
    /// Does nothing if the process has ended. Windows has only [`Signal::Kill`].
    pub fn signal(&self, signal: Signal) {
        send(self.pid, signal);
    }
}

/// A program that is still running. Dropping it kills it.
///
/// Its output goes to files, which never fill up and which no stray child can hold open.
#[derive(Debug)]
pub struct Running {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    pub(super) fn start(command: &mut Command, logs: &Path) -> Running {
        let log = || NamedTempFile::new_in(logs).unwrap().keep().unwrap();
        let ((out, stdout), (err, stderr)) = (log(), log());
        let child = command.stdin(Stdio::piped()).stdout(out).stderr(err).spawn();
        let program = command.get_program().display();
        let child = child.unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
        Running { child, stdout, stderr }
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    /// What it has printed to stderr so far.
    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Signals this process alone. Windows has only [`Signal::Kill`].
    pub fn signal(&self, signal: Signal) {
        send(self.child.id(), signal);
    }

    /// Closes its stdin and waits for it to exit.
    #[track_caller]
    pub fn wait(mut self) -> Run {
        self.close_stdin();
        let status = wait::poll(wait::patience(), || self.child.try_wait().unwrap());
        let (stdout, stderr) = (self.stdout(), self.stderr());
        let Some(status) = status else { panic!("it never exited:\n{stdout}\n{stderr}") };
        Run { status, stdout, stderr }
    }

    pub(super) fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Types a line.
    pub fn write_line(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().expect("stdin is open");
        let written = stdin.write_all(format!("{line}\n").as_bytes());
        written.unwrap_or_else(|error| panic!("cannot write to DSH: {error}\n{}", self.stderr()));
    }

    pub(super) fn stdout_file(&self) -> &Path {
        &self.stdout
    }

    pub(super) fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The processes whose environment mentions `root`, which is unique to one fixture.
pub(super) fn marked_with(root: &Path) -> Vec<Process> {
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_environ(UpdateKind::Always)
        .with_cmd(UpdateKind::Always);
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let mark = root.to_string_lossy();
    (system.processes().values())
        .filter(|process| {
            process.environ().iter().any(|pair| pair.to_string_lossy().contains(&*mark))
        })
        .map(|process| Process {
            pid: process.pid().as_u32(),
            command: process.cmd().join(" ".as_ref()).to_string_lossy().into_owned(),
        })
        .collect()
}

fn send(pid: u32, signal: Signal) {
    let pid = Pid::from_u32(pid);
    let mut system = System::new();
    let only = ProcessesToUpdate::Some(&[pid]);
    system.refresh_processes_specifics(only, true, ProcessRefreshKind::nothing());
    if let Some(process) = system.process(pid) {
        process.kill_with(signal).unwrap_or_else(|| panic!("this system has no {signal:?} signal"));
    }
}

fn read(log: &Path) -> String {
    String::from_utf8_lossy(&fs_err::read(log).unwrap()).into_owned()
}
