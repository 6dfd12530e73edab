//! The command that starts the server, kept apart from the user's own Google set-up.

use std::path::Path;
use std::process::Command;

use super::auth_method::{self, AuthMethod};
use super::locate::Program;
use super::network;
use crate::env::inherited;
use crate::failure::{Code, Failure};
use crate::home::Home;
use crate::platform;
use crate::settings::Settings;

pub(crate) const HARNESS_VARIABLE: &str = "ANTIGRAVITY_HARNESS_PATH";

/// As DSH does for its own children, we keep back each variable that has one in its name.
const SECRET_WORDS: [&str; 4] = ["KEY", "PASSWORD", "SECRET", "TOKEN"];
/// Inherited, these would bill a project that the user did not choose for DSH.
const PROJECT_PREFIXES: [&str; 5] = [
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "GCLOUD_PROJECT",
    "CLOUDSDK_CORE_PROJECT",
];

pub(crate) struct Launch<'a> {
    pub(crate) program: &'a Program,
    pub(crate) settings: &'a Settings,
    pub(crate) home: &'a Home,
    /// This process's own temp folder: on Windows it unpacks hundreds of megabytes there.
    pub(crate) temp: &'a Path,
    /// The key that the `auth` setting asks for.
    pub(crate) api_key: Option<&'a str>,
}

impl Launch<'_> {
    pub(crate) fn command(&self) -> Result<Command, Failure> {
        let mut command = Command::new(&self.program.path);
        // The user's come first, so that `command` can be an interpreter and `args` its script.
        command.args(&self.settings.args);
        let is_given =
            |ours: &&&str| self.settings.args.iter().any(|given| given.starts_with(**ours));
        command.args(platform::SERVER_ARGS.iter().filter(|ours| !is_given(ours)));
        command
            .current_dir(self.home.workspace())
            .env("GEMINI_HOME", self.home.private())
            // Else macOS shares one Keychain item among all homes.
            .env("AGY_ACP_FORCE_FILE_STORAGE", "1")
            .env("PYTHONUNBUFFERED", "1")
            .envs(platform::idle_browser().map(|browser| ("BROWSER", browser)))
            .envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, self.temp)));
        if let Some(harness) = self.program.harness() {
            command.env(HARNESS_VARIABLE, harness);
        }
        for (name, value) in network::proxy_variables(self.settings.proxy.as_deref(), inherited)? {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        self.pass_credentials(&mut command)?;
        Ok(command)
    }

    fn pass_credentials(&self, command: &mut Command) -> Result<(), Failure> {
        let auth = self.settings.auth;
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_ascii_uppercase();
            let names_project = PROJECT_PREFIXES.iter().any(|prefix| upper.starts_with(prefix));
            if SECRET_WORDS.iter().any(|word| upper.contains(word))
                || (names_project && auth != AuthMethod::AgentPlatform)
            {
                command.env_remove(name);
            }
        }
        command.envs(auth.key_variable().zip(self.api_key));

        let project =
            self.settings.gcp_project.clone().or_else(|| inherited("GOOGLE_CLOUD_PROJECT"));
        let location =
            self.settings.gcp_location.clone().or_else(|| inherited("GOOGLE_CLOUD_LOCATION"));
        let lacks = |what: &str| {
            Err(Failure::new(
                Code::AuthRequired,
                format!("`auth` is `{}`, which needs {what}.", auth.id()),
            ))
        };
        match (auth, self.api_key, project.zip(location)) {
            (AuthMethod::ApiKey, None, _) => lacks(
                "a key. Set GEMINI_API_KEY in the environment or, for the plugin alone, in DSH's \
                 credentials",
            ),
            (AuthMethod::Business, _, None) => {
                lacks("a project. Set `gcpProject` and `gcpLocation`")
            }
            (AuthMethod::Business, _, Some((project, location))) => {
                auth_method::store_project(self.home, &project, &location).map_err(Failure::storage)
            }
            (AuthMethod::AgentPlatform, None, None) => lacks(
                "GOOGLE_API_KEY, or Application Default Credentials with `gcpProject` and \
                 `gcpLocation`",
            ),
            (AuthMethod::AgentPlatform, _, Some((project, location))) => {
                command.env("GOOGLE_CLOUD_PROJECT", project).env("GOOGLE_CLOUD_LOCATION", location);
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
