//! The test's handle on its simulated servers.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::folder::Folder;
use super::{Log, Script, schema};
use crate::wait::wait_for;

/// A script and a log in a scratch folder, shared by every server launched with it.
///
/// Methods panic on failure, as assertions do. Dropping it ends servers and children that the
/// script told to linger.
#[derive(Debug)]
pub struct Sim {
    scratch: TempDir,
    folder: Folder,
    next_id: AtomicU32,
}

impl Sim {
    /// Writes `script` into a new scratch folder.
    pub fn new(script: Script) -> Self {
        let scratch = TempDir::with_prefix("sim-").expect("a scratch folder");
        let folder = Folder::around(scratch.path().join("script.json"));
        let sim = Self { scratch, folder, next_id: AtomicU32::new(0) };
        sim.set(script);
        sim
    }

    /// Replaces the script. Running servers follow it from their next request or model call.
    pub fn set(&self, mut script: Script) {
        let rules = script.rules.iter_mut().map(|rule| &mut rule.id);
        for id in rules.chain(script.intercepts.iter_mut().map(|intercept| &mut intercept.id)) {
            id.get_or_insert_with(|| self.next_id.fetch_add(1, Ordering::Relaxed));
        }
        self.folder.write_script(&script).expect("the script is writable");
    }

    /// Changes the script. Rules that stay keep their count of uses.
    pub fn edit(&self, change: impl FnOnce(Script) -> Script) {
        self.set(change(self.folder.read_script().expect("the script is readable")));
    }

    /// Releases every wait for this gate, now and later.
    pub fn open_gate(&self, name: &str) {
        fs_err::write(self.folder.gate(name), "").expect("the gate is writable");
    }

    /// Deletes the token from the home of every server launched so far, and leaves the method.
    pub fn expire_tokens(&self) {
        for launch in self.log().launches() {
            let token =
                Path::new(&launch.env["GEMINI_HOME"]).join("antigravity-acp/acp_token.json");
            if token.exists() {
                fs_err::remove_file(token).expect("the token is removable");
            }
        }
    }

    /// The `sim-server` that was built beside the running test or program.
    pub fn executable() -> PathBuf {
        let current = std::env::current_exe().expect("the running program has a path");
        let name = format!("sim-server{}", std::env::consts::EXE_SUFFIX);
        let mut candidates = current.ancestors().skip(1).take(2).map(|folder| folder.join(&name));
        candidates
            .find(|path| path.is_file())
            .expect("sim-server is not built; run `cargo build -p testkit --bin sim-server`")
    }

    /// The scratch folder.
    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// The script file, for `--script` or `SIM_SCRIPT`.
    pub fn script_path(&self) -> &Path {
        self.folder.script_path()
    }

    /// The product's `command` and `args` settings that launch this server.
    pub fn settings(&self) -> Value {
        json!({"command": Self::executable(), "args": ["--script", self.script_path()]})
    }

    /// The environment that does the same: `AGY_ACP_BIN` and `SIM_SCRIPT`.
    pub fn env(&self) -> [(&'static str, OsString); 2] {
        [("AGY_ACP_BIN", Self::executable().into()), ("SIM_SCRIPT", self.script_path().into())]
    }

    /// An `agy` that runs this script, alone in its folder. It is signed out if the script is.
    pub fn cli(&self) -> PathBuf {
        let folder = self.dir().join("bin");
        fs_err::create_dir_all(&folder).expect("the folder is creatable");
        let words = [Self::executable().as_path(), Path::new("--script"), self.script_path()]
            .map(|it| it.display().to_string());
        crate::platform::write_launcher(&folder.join("agy"), &words).expect("it is writable")
    }

    /// An empty folder, for the `cwd` of a session opened without the product.
    pub fn workspace(&self) -> PathBuf {
        let workspace = self.dir().join("workspace");
        fs_err::create_dir_all(&workspace).expect("the workspace is creatable");
        workspace
    }

    /// A command that runs the server without the product, with its home in the scratch folder.
    pub fn command(&self) -> Command {
        let mut command = Command::new(Self::executable());
        command.arg("--script").arg(self.script_path()).current_dir(self.workspace());
        command.env("GEMINI_HOME", self.dir().join("home")).env_remove("BROWSER");
        command
    }

    /// All that has been logged so far.
    pub fn log(&self) -> Log {
        self.folder.read_log().expect("the log is readable")
    }

    /// Blocks until the log meets `condition`, and returns it.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl Fn(&Log) -> bool) -> Log {
        wait_for(what, || Some(self.log()).filter(&condition))
    }

    /// The pids of the servers and their children that are still running.
    pub fn alive(&self) -> Vec<u32> {
        let log = self.log();
        let servers = log.launches().into_iter().map(|launch| launch.pid);
        servers.chain(log.children()).filter(|&pid| self.folder.is_alive(pid)).collect()
    }

    /// Blocks until no server or child is running.
    #[track_caller]
    pub fn wait_until_all_gone(&self) {
        self.wait_until("every server and child to end", |_| self.alive().is_empty());
    }

    /// Every violation, and every way in which a message received departs from ACP's v1 schema.
    pub fn problems(&self) -> Vec<String> {
        let log = self.log();
        let violations = log.violations().into_iter().map(|(kind, why)| format!("{kind:?}: {why}"));
        violations.chain(log.received().iter().flat_map(schema::departures)).collect()
    }

    /// Asserts that there are no [`problems`](Self::problems).
    #[track_caller]
    pub fn assert_clean(&self) {
        let problems = self.problems();
        assert!(problems.is_empty(), "the client misbehaved:\n{}", problems.join("\n"));
    }
}
