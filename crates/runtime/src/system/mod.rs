//! The one seam to all that is outside this process. `Machine` is behind it, or the simulation.

pub mod shell;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::SystemTime;

use acp_driver::Client;
use agy_installer::Reach;
use agy_programs::agent::Program;
use deferred_mcp::Bridge;
use dsh_turn::agent::Hindrance;
use dsh_turn::failure::Failure;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::progress::Reporter;
use crate::recording::Tap;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::system::shell::Shell;

/// A disk with less room is too full for the engine, though a small file of ours may still fit.
pub(crate) const HEADROOM: usize = 64 * 1024;

pub type Later<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// All but the first four methods block, so they are called within `Context::unblock`.
pub trait System: Debug + Send + Sync {
    fn run_blocking(&self, job: Box<dyn FnOnce() + Send>);
    fn listen(&self) -> Later<io::Result<Bridge>>;
    /// Fills or repairs the cache.
    fn install(
        &self,
        reporter: Reporter,
        stop: CancellationToken,
    ) -> Later<Result<Executable, Failure>>;

    /// Runs the user's CLI to its end, and returns what it printed. Dropping the future ends it.
    fn ask_cli(&self, program: &Path, args: &[&str]) -> Later<Result<String, Failure>>;

    fn find_cli(&self, command: &str) -> Result<CliFile, Failure>;
    /// The path with its links followed, though its last parts need not exist.
    fn resolve(&self, path: &Path) -> Option<PathBuf>;
    /// `None` for anything but a regular file.
    fn inspect(&self, file: &Path) -> io::Result<Option<FileInfo>>;
    /// The files at or under `path`, with links followed, in a fixed order.
    fn files_under(&self, path: &Path) -> Vec<PathBuf>;
    /// The bytes of memory that programs could still take.
    fn free_memory(&self) -> u64;
    fn find_server(&self) -> Result<Option<Executable>, Failure>;
    /// If so, the next install repairs it.
    fn is_damaged(&self, program: &Executable) -> bool;
    /// Where `link` leads, asked through the user's proxy and not followed.
    fn redirect_target(&self, link: &str, patience: std::time::Duration) -> Option<String>;
    /// The future runs the process, and resolves once all of it is gone and all its output is read.
    fn launch(&self, launch: Launch) -> Result<(Client, Later<Option<ExitStatus>>), Failure>;
    /// Makes our shell's files, and listens for it.
    fn open_shell(&self) -> Result<Arc<dyn Shell>, Hindrance>;
    fn open_browser(&self, link: &str);
    fn reach_google(&self, proxy: Option<&str>) -> Reach;

    fn read(&self, file: &Path, offset: u64) -> io::Result<Vec<u8>>;
    /// Readers see the old content or the new, and only the user can read either.
    fn replace(&self, file: &Path, bytes: &[u8]) -> io::Result<()>;
    /// `None` if another holds it.
    fn lock(&self, file: &Path) -> io::Result<Option<Box<dyn LockedFile>>>;
    /// Removes expired transcripts, and the temp folders of processes that are gone.
    fn tidy(&self);
}

#[derive(Clone, Copy, Debug)]
pub struct FileInfo {
    pub bytes: u64,
    /// How many hard links it has.
    pub names: u64,
}

pub trait LockedFile: Debug + Send + Sync {
    /// Writes in place, since the lock belongs to this file.
    fn overwrite(&self, bytes: &[u8]) -> io::Result<()>;
    fn content(&self) -> io::Result<Vec<u8>>;
}

#[expect(missing_debug_implementations, reason = "it holds a key")]
pub struct Launch {
    pub class: Class,
    pub(crate) program: Executable,
    pub(crate) settings: Arc<Settings>,
    pub(crate) api_key: Option<String>,
    pub(crate) extra_argument: Option<&'static str>,
    /// The shell that an agent is to start its commands with.
    pub shell: Option<Arc<dyn Shell>>,
    /// The processes that outlive it; see `Context::released`.
    pub(crate) released: Shared<BTreeSet<u32>>,
    /// Gets stderr, and what on stdout is not ACP.
    pub on_line: Box<dyn Fn(&str) + Send>,
    pub(crate) tap: Option<Tap>,
    pub stop: CancellationToken,
}

/// One of Google's programs on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Executable {
    /// The executable.
    pub path: PathBuf,
    /// Where it was found: `command`, `AGY_ACP_BIN`, `PATH` or `cache`.
    pub source: &'static str,
}

/// The executable of the user's CLI, and when it was last changed.
pub type CliFile = (PathBuf, Option<SystemTime>);

/// Whom a process serves, which decides its program and its environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Conversations,
    SideCalls,
    /// Google's own agent, whose commands inherit the environment.
    Agents(Program),
}

impl Class {
    pub fn program(self) -> Program {
        if let Self::Agents(program) = self { program } else { Program::Server }
    }

    pub fn runs_the_agent(self) -> bool {
        matches!(self, Self::Agents(_))
    }
}
