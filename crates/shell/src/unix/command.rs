//! Starts a command in a process group of its own, and ends that group.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use pty_process::{Size, blocking};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use crate::Plan;

/// How long a command has to clean up after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Started {
    pub(super) child: Child,
    pub(super) output: File,
    pub(super) input: Option<File>,
}

/// The command gets a terminal if the caller gave its shell one, and otherwise pipes.
pub(super) fn start(plan: &Plan, terminal: Option<Size>) -> io::Result<Started> {
    let mut command = Command::new(&plan.program);
    command.args(&plan.arguments).env_clear().envs(plan.environment.iter().cloned());
    match terminal {
        Some(size) => on_terminal(command, size, plan.takes_input).map_err(io::Error::other),
        None => on_pipes(command, plan.takes_input),
    }
}

fn on_terminal(command: Command, size: Size, takes_input: bool) -> pty_process::Result<Started> {
    let (pty, commands_end) = blocking::open()?;
    pty.resize(size)?;
    let mut command = blocking::Command::from(command);
    if !takes_input {
        command = command.stdin(Stdio::null());
    }
    let child = command.spawn(commands_end)?;
    let output = File::from(OwnedFd::from(pty));
    let input = takes_input.then(|| output.try_clone()).transpose()?;
    Ok(Started { child, output, input })
}

fn on_pipes(mut command: Command, takes_input: bool) -> io::Result<Started> {
    let (output, commands_end) = io::pipe()?;
    let mut child = command
        .process_group(0)
        .stdin(if takes_input { Stdio::piped() } else { Stdio::null() })
        .stdout(commands_end.try_clone()?)
        .stderr(commands_end)
        .spawn()?;
    let input = child.stdin.take().map(|pipe| OwnedFd::from(pipe).into());
    Ok(Started { child, output: OwnedFd::from(output).into(), input })
}

pub(super) fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).unwrap_or(u8::MAX)
}

/// A signal fails only if the group is empty, or holds another user's processes, so errors are dropped.
#[derive(Clone, Copy)]
pub(super) struct Group(Pid);

impl Group {
    pub(super) fn of(child: &Child) -> Self {
        Self(Pid::from_child(child))
    }

    pub(super) fn is_empty(self) -> bool {
        test_kill_process_group(self.0).is_err()
    }

    pub(super) fn kill(self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }

    /// Asks its processes to end, and kills those that have not within the grace.
    pub(super) fn stop(self) {
        let _ = kill_process_group(self.0, Signal::TERM);
        let deadline = Instant::now() + GRACE;
        while !self.is_empty() {
            if Instant::now() > deadline {
                return self.kill();
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}
