//! The part of the seam behind which our shell lies: its socket, its files, and the sandbox around it.

use std::ffi::OsString;
use std::fmt::Debug;
use std::io;
use std::path::PathBuf;

use dsh_turn::agent::{Hindrance, SandboxMode};
use supervised_shell::{Plan, Request};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::system::Later;

/// Our shell, set up for this sidecar. The last two methods block.
pub trait Shell: Debug + Send + Sync {
    /// The next command's connection.
    fn accept(&self) -> Later<io::Result<Box<dyn Connection>>>;
    /// The changes to a program's environment that lead it to our shell.
    fn variables(&self) -> &[(&'static str, Option<OsString>)];
    /// Where the output of a command in the background goes. Confined commands can read it.
    fn log(&self, job: u64) -> PathBuf;

    /// Whether a command that is granted now can be confined in `sandbox`.
    fn check(&self, sandbox: &Sandbox) -> Result<(), Hindrance>;
    /// How to start `request`, in the user's own environment.
    fn prepare(&self, request: &Request, sandbox: Option<&Sandbox>) -> Result<Prepared, Hindrance>;
}

pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// DSH's sandbox, for one mode and project.
#[derive(Clone, Debug)]
pub struct Sandbox {
    pub mode: SandboxMode,
    pub project: PathBuf,
    /// The program and arguments that go in front of a command. The last is `--`.
    pub wrapper: Vec<String>,
    /// What a command prints when this sandbox denies it something.
    pub denial_signs: Vec<String>,
}

#[derive(Debug)]
pub struct Prepared {
    pub plan: Plan,
    /// DSH's signs, and those of what we protect besides.
    pub denial_signs: Vec<String>,
    pub watch: Option<Box<dyn Watch>>,
}

/// What could be planted in the project to run later, as it was before a confined command.
pub trait Watch: Debug + Send + Sync {
    /// The files that have appeared or changed since the last call. It blocks.
    fn take_changes(&mut self) -> Vec<PathBuf>;
}
