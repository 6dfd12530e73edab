//! Real DSH in a scratch home, with the packed plugin installed.
//!
//! A [`Dsh`] is the home and the workspace. It runs DSH in three ways: [`Dsh::headless`] for one
//! prompt, [`Dsh::sdk`] for many turns in one process, and [`Dsh::web`] for a browser. Everything
//! blocks, and panics with DSH's output if it can't go on.

mod events;
mod headless;
mod install;
mod process;
mod records;
mod remote;
mod sdk;
mod web;

use std::{
    env,
    ffi::{OsStr, OsString},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

pub use self::{
    events::{Events, ToolCall, ToolResult},
    headless::Run,
    process::{Process, Running, Signal},
    records::Record,
    sdk::{Conversation, Sdk, Turn, image, text},
    web::Web,
};
use crate::{loopback::Listener, platform, tools, wait};

/// The release that tests run on, unless `TESTKIT_DSH` names another.
pub const CURRENT: &str = "0.2.1rc2";
/// The oldest release that the plugin serves.
pub const OLDEST: &str = "0.1.5rc1";
/// DSH's tool for commands on this system.
pub const SHELL_TOOL: &str = platform::SHELL_TOOL;

const PROVIDER: &str = "antigravity-acp";
const PLUGIN_ROW: &str = "llm-antigravity-acp";

/// A scratch DSH home and workspace. Dropping it ends what was started there and deletes both.
#[derive(Debug)]
pub struct Dsh {
    version: String,
    root: PathBuf,
    settings: Option<Value>,
    rows: Vec<Value>,
    has_test_tools: bool,
    env: Vec<(OsString, OsString)>,
    outbound: Arc<Mutex<Vec<String>>>,
    proxy: Listener,
    _scratch: TempDir,
}

impl Dsh {
    /// The release under test.
    #[expect(clippy::new_without_default, reason = "it makes folders and opens a port")]
    pub fn new() -> Dsh {
        Dsh::on(&env::var("TESTKIT_DSH").unwrap_or_else(|_| CURRENT.to_owned()))
    }

    /// A given release, such as [`OLDEST`].
    pub fn on(version: &str) -> Dsh {
        let scratch = TempDir::with_prefix("dsh-").unwrap();
        let root = platform::real_path(scratch.path()).unwrap();
        for folder in ["home", "logs", "tmp", "user", "workspace"] {
            fs_err::create_dir(root.join(folder)).unwrap();
        }
        let outbound = Arc::default();
        let dsh = Dsh {
            version: version.to_owned(),
            root,
            settings: None,
            rows: Vec::new(),
            has_test_tools: false,
            env: Vec::new(),
            proxy: refusing_proxy(Arc::clone(&outbound)),
            outbound,
            _scratch: scratch,
        };
        choose_personal_account(&dsh.home());
        dsh
    }

    /// Takes back the choice that a fixture starts with: a personal sign-in, with DSH's tools.
    pub fn without_account(self) -> Dsh {
        fs_err::remove_dir_all(self.home().join("dsh-antigravity-acp")).unwrap();
        self
    }

    /// Starts `command` with a terminal of its own. What it prints there is its `stdout`.
    pub fn spawn_in_terminal(&self, command: &Command) -> Running {
        const IN_A_PTY: &str =
            "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        let mut outer = self.command(tools::engine_python());
        outer.args(["-c", IN_A_PTY]).arg(command.get_program()).args(command.get_args());
        outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        self.spawn(&mut outer)
    }

    /// Names the ACP server through `AGY_ACP_BIN`, which leaves the user's patch at `[]`.
    pub fn with_server(self, program: impl AsRef<OsStr>) -> Dsh {
        self.with_env("AGY_ACP_BIN", program)
    }

    /// Writes the plugin's settings into the user's patch.
    pub fn with_settings(mut self, settings: Value) -> Dsh {
        self.settings = Some(settings);
        self
    }

    /// Adds any other entry to the user's patch, such as `{"id": "…", "config": {…}}`.
    pub fn with_row(mut self, row: Value) -> Dsh {
        self.rows.push(row);
        self
    }

    /// Gives DSH three more tools. `deliver {file, fail?}` waits for a file in the workspace and
    /// returns its text as it is. `odd.name/工具` and one with a long name take no parameters.
    pub fn with_test_tools(mut self) -> Dsh {
        self.has_test_tools = true;
        self
    }

    /// How often `deliver` has been started for `file`.
    pub fn deliveries(&self, file: &str) -> usize {
        let runs = fs_err::read_to_string(self.workspace().join(format!("{file}.runs")));
        runs.map_or(0, |runs| runs.lines().count())
    }

    /// Sets a variable for DSH, which inherits almost none.
    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Dsh {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Puts the folder of `program` on the `PATH`.
    pub fn with_program(self, program: &Path) -> Dsh {
        let (pnpm, inherited) =
            (tools::node_modules().join(".bin"), env::var_os("PATH").unwrap_or_default());
        let folders = [program.parent().unwrap().to_owned(), pnpm]
            .into_iter()
            .chain(env::split_paths(&inherited));
        self.with_env("PATH", env::join_paths(folders).unwrap())
    }

    /// Edits the settings now, as a user would; a running `web` takes them up.
    pub fn change_settings(&mut self, settings: Value) {
        self.settings = Some(settings);
        for profile in ["headless", "sdk", "web"] {
            if self.profile_dir(profile).exists() {
                self.write_user_patch(profile);
            }
        }
    }

    /// The release's version.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// `DSH_HOME`.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// DSH's working directory.
    pub fn workspace(&self) -> PathBuf {
        self.root.join("workspace")
    }

    /// Writes a file in the workspace.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.workspace().join(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        write_whole(&path, contents.as_ref());
    }

    /// Reads a text file in the workspace.
    pub fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.workspace().join(name)).unwrap()
    }

    /// Installs the plugin in `profile` if need be, and returns the installed package's folder.
    pub fn plugin_dir(&self, profile: &str) -> PathBuf {
        self.prepare(profile);
        self.profile_dir(profile).join("node_modules/dsh-antigravity-acp")
    }

    /// Runs `dsh` with exactly these arguments, installing nothing first.
    pub fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.spawn(self.dsh_command().args(args)).wait()
    }

    /// DSH's command as one program, for a test that has something else run it.
    pub fn executable(&self) -> PathBuf {
        platform::write_launcher(&self.root.join("dsh"), &tools::dsh_launch(&self.version)).unwrap()
    }

    /// Any program, with the environment and working directory that DSH gets.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let pnpm = tools::node_modules().join(".bin");
        let path = env::join_paths([pnpm].into_iter().chain(env::split_paths(&inherited))).unwrap();
        let basics = platform::INHERITED_VARIABLES.iter();
        let mut command = Command::new(program);
        command
            .current_dir(self.workspace())
            .env_clear()
            .envs(basics.filter_map(|name| Some((name, env::var_os(name)?))))
            .env("PATH", path)
            .env("DSH_HOME", self.home())
            .env("TESTKIT_FIXTURE", &self.root)
            .envs(
                ["HOME", "USERPROFILE", "LOCALAPPDATA"].map(|name| (name, self.root.join("user"))),
            )
            .envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, self.root.join("tmp"))))
            .envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, self.proxy.url())))
            .env("NO_PROXY", "127.0.0.1,localhost,::1")
            .env("DSH_TELEMETRY_DISABLED", "1")
            .env("DSH_TELEMETRY_MODE", "DISABLED")
            .env("npm_config_offline", "true")
            .env("npm_config_update_notifier", "false")
            .envs(self.env.iter().map(|(name, value)| (name, value)));
        command
    }

    /// Starts a [`Dsh::command`] with its output captured.
    pub fn spawn(&self, command: &mut Command) -> Running {
        Running::start(command, &self.root.join("logs"))
    }

    /// The proxy in the fixture's environment.
    pub fn proxy_url(&self) -> String {
        self.proxy.url()
    }

    /// The first line of each request that tried to leave this machine, and was refused.
    pub fn outbound_requests(&self) -> Vec<String> {
        self.outbound.lock().unwrap().clone()
    }

    /// The live processes that descend from this fixture, known by their environment.
    pub fn processes(&self) -> Vec<Process> {
        process::marked_with(&self.root)
    }

    /// Gives processes that are on their way out some time, then insists that none is left.
    #[track_caller]
    pub fn assert_no_processes(&self) {
        let gone = wait::poll(process::EXIT_GRACE, || self.processes().is_empty().then_some(()));
        assert!(gone.is_some(), "processes were left behind: {:#?}", self.processes());
    }

    fn dsh_command(&self) -> Command {
        let launch = tools::dsh_launch(&self.version);
        let mut command = self.command(&launch[0]);
        command.args(&launch[1..]);
        command
    }

    /// `dsh --profile <profile>`, ready to run. `overlay` holds rows that only tests need.
    pub fn profile_command(&self, profile: &str, mut overlay: Vec<Value>) -> Command {
        self.prepare(profile);
        if self.has_test_tools {
            overlay.push(self.plugin_row(profile, "test-tools", json!({})));
        }
        if self.version == OLDEST {
            // That build lacks the row's package, and does not boot with it.
            overlay.push(json!({"id": "session-title-llm", "disabled": true}));
        }
        let mut command = self.dsh_command();
        command.args(["--profile", profile]);
        if !overlay.is_empty() {
            let file = self.root.join(format!("{profile}-overlay.yml"));
            write_patch(&file, &overlay);
            command.arg("--patch").arg(file);
        }
        command
    }

    /// The row that loads a plugin of this crate's `dsh/`. Only from inside the profile can it
    /// import DSH's modules.
    fn plugin_row(&self, profile: &str, name: &str, config: Value) -> Value {
        self.prepare(profile);
        let module = self.profile_dir(profile).join(format!("{name}.mjs"));
        write_whole(&module, &fs_err::read(tools::asset(&format!("dsh/{name}.mjs"))).unwrap());
        let url = Url::from_file_path(module).unwrap();
        json!({"insert": [{"id": name, "name": url.as_str(), "config": config}]})
    }

    fn prepare(&self, profile: &str) {
        if !self.profile_dir(profile).exists() {
            install::copy_template(&self.version, profile, &self.profile_dir(profile));
        }
        self.write_user_patch(profile);
    }

    fn write_user_patch(&self, profile: &str) {
        let own = self.settings.iter().map(|config| json!({"id": PLUGIN_ROW, "config": config}));
        let rows: Vec<_> = own.chain(self.rows.iter().cloned()).collect();
        if !rows.is_empty() {
            write_patch(&self.profile_dir(profile).join("cordis.patch.yml"), &rows);
        }
    }

    fn profile_dir(&self, profile: &str) -> PathBuf {
        self.home().join("profiles").join(profile)
    }
}

impl Drop for Dsh {
    fn drop(&mut self) {
        for process in self.processes() {
            process.signal(Signal::Kill);
        }
        // A failure that can't be repeated leaves no other trace of what the plugin did.
        let log = self.home().join("cache/antigravity-acp/logs/plugin.log");
        if std::thread::panicking()
            // One test links the log to a device that can be read without end.
            && log.is_file()
            && let Ok(log) = fs_err::read_to_string(log)
        {
            eprintln!("The plugin's log:\n{log}");
        }
    }
}

/// Stores in `home` what a user chose who signs in personally, and has said yes to DSH's tools.
pub fn choose_personal_account(home: &Path) {
    let settings = json!({"auth": "oauth-personal", "personalAsProvider": true});
    let choice = json!({"version": 1, "settings": settings, "keys": {}});
    fs_err::create_dir_all(home.join("dsh-antigravity-acp")).unwrap();
    fs_err::write(home.join("dsh-antigravity-acp/account.json"), choice.to_string()).unwrap();
}

/// Whoever watches for the file never sees half of it.
fn write_whole(file: &Path, contents: &[u8]) {
    let partial = file.with_added_extension("partial");
    fs_err::write(&partial, contents).unwrap();
    fs_err::rename(partial, file).unwrap();
}

/// JSON is YAML. An unchanged file is left alone, since a write makes a running DSH reload.
fn write_patch(file: &Path, rows: &[Value]) {
    let patch = serde_json::to_string_pretty(rows).unwrap();
    if !fs_err::read_to_string(file).is_ok_and(|old| old == patch) {
        fs_err::write(file, patch).unwrap();
    }
}

/// Stands between the fixture and the internet, so that a missing setting downloads nothing.
fn refusing_proxy(seen: Arc<Mutex<Vec<String>>>) -> Listener {
    Listener::start(move |mut stream| {
        // Whoever speaks TLS to it is not waited for.
        let mut first = [0];
        if stream.peek(&mut first)? == 0 || !first[0].is_ascii_uppercase() {
            return Ok(());
        }
        let head = BufReader::new(&stream).lines().map_while(Result::ok);
        let line =
            head.take_while(|line| !line.is_empty()).reduce(|first, _| first).unwrap_or_default();
        // `doctor` asks for this tunnel, and sends nothing through it.
        if line.starts_with("CONNECT oauth2.googleapis.com:") {
            return stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
        }
        seen.lock().unwrap().push(line);
        stream.write_all(b"HTTP/1.1 403 Tests stay on loopback\r\nContent-Length: 0\r\n\r\n")
    })
}
