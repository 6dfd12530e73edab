//! A new user's machine: an empty home, and a simulated server that is named or must be fetched.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use testkit::dsh::{Dsh, Run, Running};
use testkit::sidecar::{Answer, Chat, Generation, Sidecar};
use testkit::sim::{Archive, Script, SignIn, Sim, browse};
use testkit::{assert_says, wait_for};

pub(crate) static ARCHIVE: LazyLock<Archive> = LazyLock::new(|| Archive::build().unwrap());

pub(crate) const SERVER: &str =
    if cfg!(windows) { "agy_acp_server.exe" } else { "agy_acp_server.par" };
pub(crate) const HARNESS: &str =
    if cfg!(windows) { "localharness_external.exe" } else { "localharness_external" };
pub(crate) const LINK_LEAD: &str = "Sign in with Google to go on: ";

pub(crate) struct Machine {
    pub(crate) dsh: Dsh,
    pub(crate) sim: Sim,
}

impl Machine {
    /// `AGY_ACP_BIN` names the server.
    pub(crate) fn new(script: Script) -> Self {
        Self::bare(script).with_env("AGY_ACP_BIN", Sim::executable())
    }

    /// No server is installed. `BROWSER` names a program that is not there, so none opens.
    pub(crate) fn bare(script: Script) -> Self {
        let (dsh, sim) = (Dsh::new(), Sim::new(script));
        let browser = dsh.workspace().join("browser");
        let dsh = dsh.with_env("SIM_SCRIPT", sim.script_path()).with_env("BROWSER", browser);
        Self { dsh, sim }
    }

    /// The server is to be had from `url`.
    pub(crate) fn with_mirror(script: Script, url: &str) -> Self {
        Self::bare(script)
            .with_env("AGY_ACP_DOWNLOAD_URL", url)
            .with_env("AGY_ACP_DOWNLOAD_SHA256", &ARCHIVE.sha256)
    }

    pub(crate) fn with_env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { dsh: self.dsh.with_env(name, value), ..self }
    }

    pub(crate) fn without_account(self) -> Self {
        Self { dsh: self.dsh.without_account(), ..self }
    }

    pub(crate) fn binary(&self) -> Command {
        self.dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"))
    }

    pub(crate) fn start(&self, args: &[&str]) -> Running {
        self.dsh.spawn(self.binary().args(args))
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        self.start(args).wait()
    }

    /// What a command prints with `--json`, whether or not it succeeds.
    #[track_caller]
    pub(crate) fn report(&self, args: &[&str]) -> Value {
        let run = self.run(&[args, &["--json"]].concat());
        serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run:?}"))
    }

    pub(crate) fn plugin(&self) -> Sidecar {
        self.plugin_with(json!({}))
    }

    pub(crate) fn plugin_with(&self, settings: Value) -> Sidecar {
        Sidecar::start(self.binary(), settings)
    }

    /// Signs in from the command line.
    #[track_caller]
    pub(crate) fn log_in(&self) {
        assert_eq!(self.follow_link(self.start(&["login"])).answer(), "Signed in.");
    }

    /// Follows the sign-in link that a program shows in the terminal, and waits for it to end.
    #[track_caller]
    pub(crate) fn follow_link(&self, running: Running) -> Run {
        let link = wait_for("a link in the terminal", || {
            let terminal = running.stdout() + &running.stderr();
            self.sim.log().links().into_iter().rfind(|link| terminal.contains(link))
        });
        browse(&link).unwrap();
        running.wait()
    }

    /// Waits until servers have printed more than `index` links.
    #[track_caller]
    pub(crate) fn link(&self, index: usize) -> String {
        let log = self.sim.wait_until("a sign-in link", |log| log.links().len() > index);
        log.links().swap_remove(index)
    }

    /// The cached server, if `status` sees a whole install.
    pub(crate) fn installed(&self) -> Option<PathBuf> {
        self.report(&["status"])["server"]["path"].as_str().map(PathBuf::from)
    }

    /// Copies the simulated server into `folder` of the workspace under Google's name, alone.
    pub(crate) fn unpack_server(&self, folder: &str) -> PathBuf {
        copy_program(&self.dsh.workspace().join(folder).join(SERVER))
    }

    /// Like Google's archive unpacked by hand.
    pub(crate) fn unpack_both(&self, folder: &str) -> PathBuf {
        let server = self.unpack_server(folder);
        copy_program(&server.with_file_name(HARNESS));
        server
    }

    /// The failure of the first step of `doctor` that fails: the step, the code and the detail.
    #[track_caller]
    pub(crate) fn diagnosis(&self) -> [String; 3] {
        self.diagnosis_with(&[])
    }

    #[track_caller]
    fn diagnosis_with(&self, flags: &[&str]) -> [String; 3] {
        let report = self.report(&[&["doctor"], flags].concat());
        assert_eq!(report["ok"], false, "{report:#}");
        let checks = report["checks"].as_array().unwrap();
        let failed = checks.iter().find(|check| check["verdict"] == "failed").unwrap();
        ["step", "code", "detail"].map(|field| failed[field].as_str().unwrap().to_owned())
    }

    /// Asserts that a turn fails with `code` and all of `phrases`, and so does `doctor` at `step`.
    #[track_caller]
    pub(crate) fn assert_diagnosed(
        &self,
        settings: Value,
        (step, code): (&str, &str),
        phrases: &[&str],
    ) {
        assert_failed(&first_turn(&self.plugin_with(settings.clone())), code, phrases);
        // The home's account outranks the row that the command line remembers.
        let auth = settings["auth"].as_str().map(|auth| format!("--auth={auth}"));
        let [failed_step, failed_code, detail] = self.diagnosis_with(auth.as_deref().as_slice());
        assert_eq!((&*failed_step, &*failed_code), (step, code), "{detail}");
        assert_says(&detail, phrases);
    }
}

pub(crate) fn copy_program(to: &Path) -> PathBuf {
    fs_err::create_dir_all(to.parent().unwrap()).unwrap();
    fs_err::copy(Sim::executable(), to).unwrap();
    to.to_owned()
}

pub(crate) fn signing_in(sign_in: SignIn) -> Script {
    Script { sign_in: Some(sign_in), ..Script::new() }
}

/// A new conversation's first turn, with DSH's retries.
#[track_caller]
pub(crate) fn first_turn(plugin: &Sidecar) -> Answer {
    new_chat().run(plugin)
}

/// A conversation of its own, in which the user has said hello.
pub(crate) fn new_chat() -> Chat {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let mut chat = Chat::new(&COUNT.fetch_add(1, Ordering::Relaxed).to_string());
    chat.say("Hello");
    chat
}

/// Reads a turn until it shows a sign-in link.
#[track_caller]
pub(crate) fn shown_link(turn: &mut Generation) -> String {
    let shown = &turn.read_until(|answer| answer.reasoning.contains(LINK_LEAD)).reasoning;
    shown.split_once(LINK_LEAD).unwrap().1.lines().next().unwrap().to_owned()
}

/// A first turn in which the user follows the link.
#[track_caller]
pub(crate) fn turn_with_sign_in(plugin: &Sidecar) -> Answer {
    let mut turn = new_chat().start(plugin);
    browse(&shown_link(&mut turn)).unwrap();
    turn.wait()
}

/// The state that the page draws, once it `holds`.
#[track_caller]
pub(crate) fn state_when(plugin: &Sidecar, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    wait_for(what, || Some(state(plugin)).filter(&holds))
}

pub(crate) fn state(plugin: &Sidecar) -> Value {
    plugin.page("state", json!({}))
}

#[track_caller]
pub(crate) fn assert_failed(answer: &Answer, code: &str, phrases: &[&str]) {
    let (actual, message) = answer.failure();
    assert_eq!(actual, code, "{message}");
    assert_says(message, phrases);
}

#[track_caller]
pub(crate) fn assert_omits(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(!text.contains(phrase), "{phrase:?} is in: {text}");
    }
}
