//! A scratch home, the binary and a simulated server.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use testkit::dsh::{Dsh, Run};
use testkit::sidecar::Sidecar;
use testkit::sim::{Script, Sim, browse};
use testkit::wait_for;
use walkdir::WalkDir;

/// The account that every recording was made on, and the consent that turns on it need.
pub(crate) fn account() -> Value {
    json!({"auth": "oauth-personal", "personalAsProvider": true})
}

/// The same for the command line.
pub(crate) const ACCOUNT_FLAGS: &str = "--auth oauth-personal --set personalAsProvider=true";

pub(crate) struct Machine {
    pub(crate) dsh: Dsh,
    pub(crate) sim: Sim,
}

impl Machine {
    pub(crate) fn new(script: Script) -> Self {
        let sim = Sim::new(script);
        let dsh = Dsh::new().without_account();
        let dsh = sim.env().iter().fold(dsh, |dsh, (name, value)| dsh.with_env(name, value));
        Self { dsh, sim }
    }

    /// Names no server, so that the binary looks in its cache.
    pub(crate) fn without_server() -> Self {
        Self { dsh: Dsh::new(), sim: Sim::new(Script::new()) }
    }

    pub(crate) fn binary(&self) -> Command {
        self.dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"))
    }

    pub(crate) fn plugin(&self) -> Sidecar {
        Sidecar::start(self.binary(), account())
    }

    /// Runs the binary with the words of `line`.
    pub(crate) fn run(&self, line: &str) -> Run {
        self.dsh.spawn(self.binary().args(line.split_whitespace())).wait()
    }

    /// What a command prints with `--json`, whether or not it succeeds.
    #[track_caller]
    pub(crate) fn report(&self, line: &str) -> Value {
        let run = self.run(&format!("{line} --json"));
        serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run:?}"))
    }

    /// Signs in to a server that starts signed out.
    #[track_caller]
    pub(crate) fn log_in(&self) {
        let line = format!("login --set openBrowser=false {ACCOUNT_FLAGS}");
        let login = self.dsh.spawn(self.binary().args(line.split_whitespace()));
        let is_shown = |link: &String| login.stderr().contains(link);
        let link = wait_for("a sign-in link", || self.sim.log().links().pop().filter(is_shown));
        browse(&link).unwrap();
        login.wait().answer();
    }
}

/// Every file under `folder`, relative to it.
pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| file.path().strip_prefix(folder).unwrap().to_owned()).collect()
}

pub(crate) fn write(file: &Path, content: impl AsRef<[u8]>) {
    fs_err::create_dir_all(file.parent().unwrap()).unwrap();
    fs_err::write(file, content).unwrap();
}

pub(crate) fn copy(from: &Path, to: &Path) {
    write(to, fs_err::read(from).unwrap());
}

pub(crate) fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs_err::read(file).unwrap()).unwrap()
}
