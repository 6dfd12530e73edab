//! The settings of the row `llm-antigravity-acp`: their names, defaults and accepted values.

mod account;
pub(crate) mod address;
mod auth_method;
mod defaults;
mod layers;
mod reader;
mod secrets;
#[cfg(test)]
mod tests;
mod typed;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

pub(crate) use self::secrets::passwords;
pub use account::{Question, personal_use_notice};
use address::DIRECT;
pub use auth_method::AuthMethod;
use dsh_turn::conversation::Limits;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, text};
pub use layers::{Choice, Layers, OF_THE_HOME};
use reader::{MAX_NUMBER, Reader};
use serde_json::{Map, Value};

use crate::env::inherited;

/// The engine keeps only the first 192,000 bytes of a message, its own wrapping included.
const MAX_PROMPT_BYTES: usize = 180_000;
/// Below this a prompt has no room for text beside our markers.
const MIN_PROMPT_BYTES: u64 = 2_000;

/// Settings as they were read. A wrong one has its default here, and fails [`Settings::check`].
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub(crate) command: Option<String>,
    pub(crate) args: Vec<String>,
    pub agent_command: Option<String>,
    pub auto_install: bool,
    pub(crate) server_version: String,
    pub(crate) download_url: Option<String>,
    pub(crate) download_sha256: Option<String>,
    pub proxy: Option<String>,
    /// `None` until the user has chosen.
    pub auth: Option<AuthMethod>,
    pub(crate) personal_as_provider: bool,
    /// The keys that were saved in the home, by their variables.
    pub saved_keys: BTreeMap<String, String>,
    pub(crate) gcp_project: Option<String>,
    pub(crate) gcp_location: Option<String>,
    pub(crate) open_browser: bool,
    pub default_model: Option<String>,
    pub models: Vec<String>,
    pub(crate) context_window: u64,
    pub(crate) context_windows: BTreeMap<String, u64>,
    pub web_search: bool,
    pub tool_policy: ToolPolicy,
    pub(crate) max_prompt_bytes: usize,
    pub reuse_sessions: bool,
    pub warm_start: bool,
    pub(crate) max_sessions_per_process: usize,
    pub(crate) max_active_sessions: usize,
    pub(crate) transcript_max_age: Duration,
    pub(crate) transcript_max_bytes: u64,
    pub(crate) install_timeout: Duration,
    pub(crate) startup_timeout: Duration,
    pub request_timeout: Duration,
    pub(crate) auth_timeout: Duration,
    pub(crate) silence_timeout: Duration,
    pub(crate) tool_timeout: Duration,
    pub(crate) idle_process_timeout: Duration,
    pub(crate) cancel_grace: Duration,
    pub(crate) dispose_grace: Duration,
    /// The values that differ from their defaults, in their clean form.
    pub changed: Map<String, Value>,
    pub problems: Vec<Problem>,
    warnings: Vec<Text>,
}

/// A wrong value.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// `None` if no one setting is at fault.
    pub setting: Option<&'static str>,
    pub message: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolPolicy {
    Bridge,
    TextOnly,
    Reject,
}

impl Settings {
    /// Reads settings by their public names. A missing or null one takes its default.
    pub fn from_json(values: Map<String, Value>) -> Result<Self, Failure> {
        let settings = Self::read(values);
        settings.check().map(|()| settings)
    }

    pub fn read(values: Map<String, Value>) -> Self {
        Reader { values, ..Reader::default() }.read()
    }

    /// Fails with every wrong value, and what its setting accepts.
    pub fn check(&self) -> Result<(), Failure> {
        if self.problems.is_empty() {
            return Ok(());
        }
        let problems = self.problems.iter().map(|problem| &problem.message);
        let text =
            problems.chain(&self.warnings).cloned().fold(Text::default(), std::ops::Add::add);
        Err(Failure::new(Code::InvalidSetting, text))
    }

    /// Every setting's name and default.
    pub fn defaults() -> Map<String, Value> {
        let mut reader = Reader::default();
        reader.read();
        reader.defaults.into_iter().map(|(name, default)| (name.to_owned(), default)).collect()
    }

    pub(crate) fn limits(&self) -> Limits {
        let &Self {
            reuse_sessions,
            max_prompt_bytes,
            silence_timeout,
            tool_timeout,
            cancel_grace,
            ..
        } = self;
        Limits { reuse_sessions, max_prompt_bytes, silence_timeout, tool_timeout, cancel_grace }
    }

    /// One line for each name that is not a setting.
    pub fn warnings(&self) -> &[Text] {
        &self.warnings
    }

    /// Whether a server that was started under `other` would be started the same way now.
    pub fn launches_like(&self, other: &Self) -> bool {
        self.downloads_like(other)
            && self.has_account_of(other)
            && (&self.command, &self.args) == (&other.command, &other.args)
            && self.tool_policy == other.tool_policy
            && self.agent_command == other.agent_command
    }

    /// Whether a download that was begun under `other` would be begun the same way now.
    pub fn downloads_like(&self, other: &Self) -> bool {
        (&self.server_version, &self.proxy) == (&other.server_version, &other.proxy)
            && self.download_url == other.download_url
            && self.download_sha256 == other.download_sha256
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
        // The shim registers the provider.
        self.get(
            "provider",
            "antigravity-acp".to_owned(),
            text!("a name", "一个名称"),
            |name| !name.trim().is_empty(),
        );
        // It also keeps the picker's choice.
        self.text("pickedModel");
        self.text("pickedEffort");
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
            agent_command: self.text("agentCommand"),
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
                text!(
                    "a proxy's address, such as http://127.0.0.1:7890, or none",
                    "代理地址（例如 http://127.0.0.1:7890）或 none"
                ),
                |proxy| proxy == DIRECT || address::proxy_address(proxy).is_some(),
            ),
            auth: self.optional_choice("auth", "", &AuthMethod::ALL.map(|it| (it.id(), it))),
            personal_as_provider: self.flag("personalAsProvider", false),
            saved_keys: BTreeMap::new(),
            gcp_project: self.text("gcpProject"),
            gcp_location: self.text("gcpLocation"),
            open_browser: self.flag("openBrowser", true),
            default_model: self.text("defaultModel"),
            models: self.list("models"),
            context_window: self.number("contextWindow", 180_000, 1),
            context_windows: self.mend("contextWindows", typed::numbers_by_name).get(
                "contextWindows",
                BTreeMap::new(),
                text!("a map from model ids to token counts", "从模型 ID 到 token 数的映射"),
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
            max_active_sessions: match self.number("maxActiveToolSessions", 0, 0) {
                0 => usize::MAX,
                limit => limit as usize,
            },
            transcript_max_age: Duration::from_secs(
                self.number("transcriptMaxDays", 14, 1) * 24 * 60 * 60,
            ),
            transcript_max_bytes: self.mend("transcriptMaxBytes", typed::number).get(
                "transcriptMaxBytes",
                500_000_000,
                text!("a number of bytes", "字节数"),
                |_| true,
            ),
            install_timeout: self.millis("installTimeoutMs", 180_000),
            startup_timeout: self.millis("startupTimeoutMs", 300_000),
            request_timeout: self.millis("requestTimeoutMs", 120_000),
            auth_timeout: self.millis("authTimeoutMs", 600_000),
            silence_timeout: self.millis("timeoutMs", 600_000),
            tool_timeout: self.millis("toolTimeoutMs", 165_000),
            idle_process_timeout: self.millis("idleProcessTimeoutMs", 300_000),
            cancel_grace: self.millis("cancelGraceMs", 1_500),
            dispose_grace: self.millis("disposeGraceMs", 3_000),
            changed: std::mem::take(&mut self.changed),
            warnings: self.leftovers(),
            problems: std::mem::take(&mut self.problems),
        }
    }
}
