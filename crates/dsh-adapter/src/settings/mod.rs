//! The settings of the row `llm-antigravity-acp`: their names, defaults and accepted values.

pub(crate) mod address;
mod auth_method;
mod reader;
#[cfg(test)]
mod tests;
mod typed;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use address::DIRECT;
pub(crate) use auth_method::AuthMethod;
use reader::{MAX_NUMBER, Reader};
use serde_json::{Map, Value};

use crate::env::inherited;
use crate::failure::{Code, Failure};

/// The engine keeps only the first 192,000 bytes of a message, its own wrapping included.
const MAX_PROMPT_BYTES: usize = 180_000;
/// Below this a prompt has no room for text beside our markers.
const MIN_PROMPT_BYTES: u64 = 2_000;

/// Validated settings.
#[derive(Clone)]
pub struct Settings {
    pub(crate) command: Option<String>,
    pub(crate) args: Vec<String>,
    pub(crate) auto_install: bool,
    pub(crate) server_version: String,
    pub(crate) download_url: Option<String>,
    pub(crate) download_sha256: Option<String>,
    pub(crate) proxy: Option<String>,
    pub(crate) auth: AuthMethod,
    pub(crate) gcp_project: Option<String>,
    pub(crate) gcp_location: Option<String>,
    pub(crate) open_browser: bool,
    pub(crate) default_model: Option<String>,
    pub(crate) models: Vec<String>,
    pub(crate) context_window: u64,
    pub(crate) context_windows: BTreeMap<String, u64>,
    pub(crate) web_search: bool,
    pub(crate) tool_policy: ToolPolicy,
    pub(crate) max_prompt_bytes: usize,
    pub(crate) reuse_sessions: bool,
    pub(crate) warm_start: bool,
    pub(crate) max_sessions_per_process: usize,
    pub(crate) max_active_sessions: usize,
    pub(crate) transcript_max_age: Duration,
    pub(crate) transcript_max_bytes: u64,
    pub(crate) install_timeout: Duration,
    pub(crate) startup_timeout: Duration,
    pub(crate) request_timeout: Duration,
    pub(crate) auth_timeout: Duration,
    pub(crate) silence_timeout: Duration,
    pub(crate) tool_timeout: Duration,
    pub(crate) idle_process_timeout: Duration,
    pub(crate) cancel_grace: Duration,
    pub(crate) dispose_grace: Duration,
    /// The values that differ from their defaults, in their clean form.
    pub(crate) changed: Map<String, Value>,
    warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToolPolicy {
    Bridge,
    TextOnly,
    Reject,
}

impl Settings {
    /// Reads settings by their public names. A missing or null one takes its default.
    pub fn from_json(values: Map<String, Value>) -> Result<Self, Failure> {
        let mut reader = Reader { values, ..Reader::default() };
        let settings = reader.read();
        if reader.problems.is_empty() {
            Ok(settings)
        } else {
            let message = [reader.problems, settings.warnings].concat().join(" ");
            Err(Failure::new(Code::InvalidSetting, message))
        }
    }

    /// Reads the row's `config`, which a slip in YAML turns into a text or a list.
    pub(crate) fn from_config(config: Value) -> Result<Self, Failure> {
        let Value::Object(values) = config else {
            let message = "The plugin's `config` in cordis.patch.yml is not a map of settings. \
                Write each on a line of its own as `name: value`, with a space after the colon \
                and no dash before the name.";
            return Err(Failure::new(Code::InvalidSetting, message));
        };
        Self::from_json(values)
    }

    /// One line for each name that is not a setting.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether the server's `used` counts cached tokens twice on this account.
    pub(crate) fn counts_cache_twice(&self) -> bool {
        self.auth.key_variable().is_none()
    }

    /// The id of the sign-in method.
    pub fn auth(&self) -> &'static str {
        self.auth.id()
    }
}

/// Names only, since a proxy's or a mirror's address can hold a password.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changed: Vec<_> = self.changed.keys().collect();
        f.debug_struct("Settings").field("changed", &changed).finish_non_exhaustive()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Reader::default().read()
    }
}

impl Reader {
    fn read(&mut self) -> Settings {
        // The shim registers the provider. The other is accepted from the TypeScript plugin.
        self.get("provider", "antigravity-acp".to_owned(), "a name", |name| {
            !name.trim().is_empty()
        });
        self.flag("ignoreUnsupportedOptions", true);

        let versions: Vec<_> =
            agy_installer::versions().into_iter().map(|version| (version, version)).collect();
        let policies = [
            ("bridge", ToolPolicy::Bridge),
            ("text-only", ToolPolicy::TextOnly),
            ("reject", ToolPolicy::Reject),
        ];
        Settings {
            command: self.text("command"),
            args: self.list("args"),
            auto_install: self.flag("autoInstall", true),
            server_version: self
                .choice("serverVersion", agy_installer::DEFAULT_VERSION, &versions)
                .to_owned(),
            download_url: self
                .text("downloadUrl")
                .or_else(|| inherited("AGY_ACP_DOWNLOAD_URL"))
                .map(typed::mirror),
            download_sha256: self.text("downloadSha256"),
            proxy: self.mend("proxy", typed::proxy).text_that(
                "proxy",
                "a proxy's address, such as http://127.0.0.1:7890, or none",
                |proxy| proxy == DIRECT || address::proxy_address(proxy).is_some(),
            ),
            auth: self.choice(
                "auth",
                "oauth-personal",
                &AuthMethod::ALL.map(|method| (method.id(), method)),
            ),
            gcp_project: self.text("gcpProject"),
            gcp_location: self.text("gcpLocation"),
            open_browser: self.flag("openBrowser", true),
            default_model: self.text("defaultModel"),
            models: self.list("models"),
            context_window: self.number("contextWindow", 180_000, 1),
            context_windows: self.mend("contextWindows", typed::numbers_by_name).get(
                "contextWindows",
                BTreeMap::new(),
                "a map from model ids to token counts",
                |map| map.values().all(|tokens| (1..=MAX_NUMBER).contains(tokens)),
            ),
            web_search: self.flag("webSearch", true),
            tool_policy: self.choice("toolPolicy", "bridge", &policies),
            max_prompt_bytes: (self.number(
                "maxPromptBytes",
                MAX_PROMPT_BYTES as u64,
                MIN_PROMPT_BYTES,
            ) as usize)
                .min(MAX_PROMPT_BYTES),
            reuse_sessions: self.flag("reuseSessions", true),
            warm_start: self.flag("warmStart", true),
            max_sessions_per_process: self.number("maxSessionsPerProcess", 8, 1) as usize,
            max_active_sessions: self.number("maxActiveToolSessions", 16, 1) as usize,
            transcript_max_age: Duration::from_secs(
                self.number("transcriptMaxDays", 14, 1) * 24 * 60 * 60,
            ),
            transcript_max_bytes: self.mend("transcriptMaxBytes", typed::number).get(
                "transcriptMaxBytes",
                500_000_000,
                "a number of bytes",
                |_| true,
            ),
            install_timeout: self.millis("installTimeoutMs", 180_000),
            startup_timeout: self.millis("startupTimeoutMs", 300_000),
            request_timeout: self.millis("requestTimeoutMs", 120_000),
            auth_timeout: self.millis("authTimeoutMs", 600_000),
            silence_timeout: self.millis("timeoutMs", 600_000),
            tool_timeout: self.millis("toolTimeoutMs", 900_000),
            idle_process_timeout: self.millis("idleProcessTimeoutMs", 300_000),
            cancel_grace: self.millis("cancelGraceMs", 1_500),
            dispose_grace: self.millis("disposeGraceMs", 3_000),
            changed: std::mem::take(&mut self.changed),
            warnings: self.leftovers(),
        }
    }
}
