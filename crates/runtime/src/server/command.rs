//! The commands that start the server, kept apart from the user's own Google set-up, and the
//! user's own CLI, which is not.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use agy_programs::diagnosis::Symptom;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;

use super::proxy::Route;
use crate::env::{self, inherited};
use crate::home::Home;
use crate::platform;
use crate::settings::{AuthMethod, Settings};
use crate::store::server_settings;
use crate::system::{Launch, System};

const HARNESS_VARIABLE: &str = "ANTIGRAVITY_HARNESS_PATH";

/// Inherited, these would bill a project that the user did not choose for DSH.
const PROJECT_PREFIXES: [&str; 5] = [
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "GCLOUD_PROJECT",
    "CLOUDSDK_CORE_PROJECT",
];

/// `temp` is this process's own: on Windows it unpacks hundreds of megabytes there.
pub(super) fn build(
    system: &dyn System,
    home: &Home,
    launch: &Launch,
    temp: &Path,
) -> Result<Command, Failure> {
    let settings = &launch.settings;
    let mut command = Command::new(&launch.program.path);
    // The user's come first, so that `command` can be an interpreter and `args` its script.
    command.args(&settings.args);
    let is_given = |ours: &&&str| settings.args.iter().any(|given| given.starts_with(**ours));
    command.args(agy_programs::platform::SERVER_ARGS.iter().filter(|ours| !is_given(ours)));
    command
        .args(launch.extra_argument)
        .current_dir(home.workspace())
        .env("GEMINI_HOME", home.google())
        // Else macOS shares one Keychain item among all homes.
        .env("AGY_ACP_FORCE_FILE_STORAGE", "1")
        .env("PYTHONUNBUFFERED", "1")
        .envs(platform::idle_browser().map(|browser| ("BROWSER", browser)));
    // The agent's commands inherit all of this, and their temp files should outlast the server.
    let is_agent = launch.class.runs_the_agent();
    if !is_agent || cfg!(windows) {
        command.envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, temp)));
    }
    if let Some(harness) = harness(&launch.program.path)? {
        command.env(HARNESS_VARIABLE, harness);
    }
    set_proxy(settings, &mut command)?;
    let api_key = launch.api_key.as_deref().filter(|_| !is_agent);
    pass_credentials(system, settings, home, api_key, &mut command)?;
    Ok(command)
}

/// As from the user's terminal, but with no secret beyond its own account's, since the agent's
/// commands inherit them. It starts in an empty folder, where a misplaced command finds nothing.
pub(super) fn cli(
    home: &Home,
    settings: &Settings,
    program: &Path,
    args: &[&str],
) -> Result<Command, Failure> {
    home.create_folders().map_err(Failure::storage)?;
    let mut command = Command::new(program);
    command.args(args).envs([agy_programs::cli::NO_UPDATE]).current_dir(home.workspace());
    // Unlike the server, it can use whichever proxy the environment names.
    if settings.proxy.is_some() {
        set_proxy(settings, &mut command)?;
    }
    // Without its key, it would fall back to a personal sign-in.
    withhold(&mut command, |name, value| env::is_secret(name, value) && !env::is_for_the_cli(name));
    Ok(command)
}

fn set_proxy(settings: &Settings, command: &mut Command) -> Result<(), Failure> {
    for (name, value) in Route::choose(settings.proxy.as_deref())?.variables() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(())
}

/// `is_withheld` gets each name in upper case.
fn withhold(command: &mut Command, is_withheld: impl Fn(&str, &OsStr) -> bool) {
    for (name, value) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_ascii_uppercase();
        if env::is_for_the_mirror(&upper) || is_withheld(&upper, &value) {
            command.env_remove(name);
        }
    }
}

fn pass_credentials(
    system: &dyn System,
    settings: &Settings,
    home: &Home,
    api_key: Option<&str>,
    command: &mut Command,
) -> Result<(), Failure> {
    let auth = settings.auth;
    withhold(command, |name, value| {
        let names_project = PROJECT_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        env::is_secret(name, value) || (names_project && auth != Some(AuthMethod::AgentPlatform))
    });
    command.envs(settings.key_variable().zip(api_key));
    match (auth, settings.project()) {
        (Some(AuthMethod::Business), Some((project, location))) => {
            server_settings::set_project(system, home, &project, &location)
                .map_err(Failure::storage)?;
        }
        (Some(AuthMethod::AgentPlatform), Some((project, location))) => {
            command.env("GOOGLE_CLOUD_PROJECT", project).env("GOOGLE_CLOUD_LOCATION", location);
        }
        _ => {}
    }
    Ok(())
}

/// The engine beside the server, which the server fails to find through a symbolic link. Without
/// it, sign-in works and every session fails with a bare `Internal error`.
fn harness(server: &Path) -> Result<Option<PathBuf>, Failure> {
    let real = if server.is_symlink() { server.canonicalize().ok() } else { Some(server.into()) };
    let beside = real.map(|real| real.with_file_name(agy_programs::platform::HARNESS_NAME));
    match beside
        .into_iter()
        .chain(inherited(HARNESS_VARIABLE).map(PathBuf::from))
        .find(|it| it.is_file())
    {
        Some(harness) if !platform::is_executable(&harness) => {
            let path = harness.display();
            let message = text!(
                "The server's engine, {path}, is not executable. Run `chmod +x` on it.",
                "服务端的引擎 {path} 不可执行。请对它运行 `chmod +x`。"
            );
            Err(Failure::new(Code::LaunchFailed, message))
        }
        // Under any other name it may be a wrapper, which knows where the engine is.
        None if server.ends_with(agy_programs::platform::SERVER_NAMES[0]) => {
            Err(Symptom::NoHarness.failure())
        }
        found => Ok(found),
    }
}
