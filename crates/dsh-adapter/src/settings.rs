//! The settings of the row `llm-antigravity-acp`: their names, defaults and accepted values.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::failure::{Code, Failure};
use crate::google::dialect::MAX_PROMPT_BYTES;
use crate::google::network;
use crate::google::sign_in::AuthMethod;
use crate::home::{self, Home};

/// Below this a prompt has no room for text beside our markers.
const MIN_PROMPT_BYTES: u64 = 2_000;
const MAX_NUMBER: u64 = i32::MAX as u64;

/// Validated settings.
#[derive(Clone, Debug)]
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
    /// The values that differ from their defaults, as they were given.
    pub(crate) changed: Map<String, Value>,
    warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    settings: Map<String, Value>,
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
            Err(Failure::new(Code::InvalidSetting, reader.problems.join(" ")))
        }
    }

    /// One line for each name that is not a setting.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The id of the sign-in method.
    pub fn auth(&self) -> &'static str {
        self.auth.id()
    }

    /// The values that DSH last gave the plugin in `home`, without those at their defaults.
    pub fn last_given(home: &Home) -> Map<String, Value> {
        home::load(&remembered_file(home)).map_or_else(Map::new, |it: Remembered| it.settings)
    }

    /// Only DSH can compose its patches, so the command line learns the result from the plugin.
    pub(crate) fn remember(&self, home: &Home) -> io::Result<()> {
        if Self::last_given(home) == self.changed {
            return Ok(());
        }
        home.create_folders()?;
        home::store(&remembered_file(home), &Remembered { settings: self.changed.clone() })
    }
}

fn remembered_file(home: &Home) -> PathBuf {
    home.private().join("dsh-settings.json")
}

impl Default for Settings {
    fn default() -> Self {
        Reader::default().read()
    }
}

#[derive(Default)]
struct Reader {
    values: Map<String, Value>,
    defaults: Vec<(&'static str, Value)>,
    changed: Map<String, Value>,
    problems: Vec<String>,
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
            download_url: self.text("downloadUrl"),
            download_sha256: self.text("downloadSha256"),
            proxy: self.text_that(
                "proxy",
                "a proxy's address, such as http://127.0.0.1:7890, or none",
                network::is_proxy_address,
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
            context_windows: self.get(
                "contextWindows",
                BTreeMap::new(),
                "a map from model ids to token counts",
                |map| map.values().all(|tokens| (1..=MAX_NUMBER).contains(tokens)),
            ),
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
            transcript_max_bytes: self.number("transcriptMaxBytes", 500_000_000, 1),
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
            warnings: self.values.keys().map(|name| self.unknown(name)).collect(),
        }
    }

    fn get<T>(
        &mut self,
        name: &'static str,
        default: T,
        accepts: &str,
        valid: impl Fn(&T) -> bool,
    ) -> T
    where
        T: Serialize + DeserializeOwned,
    {
        self.defaults.push((name, serde_json::json!(default)));
        let Some(given) = self.values.shift_remove(name).filter(|value| !value.is_null()) else {
            return default;
        };
        if given != serde_json::json!(default) {
            self.changed.insert(name.to_owned(), given.clone());
        }
        // The value stays out of the message: a proxy or mirror address can hold a password.
        T::deserialize(given).ok().filter(valid).unwrap_or_else(|| {
            self.problems.push(format!("The setting `{name}` accepts {accepts}."));
            default
        })
    }

    fn text(&mut self, name: &'static str) -> Option<String> {
        self.text_that(name, "text", |_| true)
    }

    fn text_that(
        &mut self,
        name: &'static str,
        accepts: &str,
        valid: fn(&str) -> bool,
    ) -> Option<String> {
        // A project's number is typed without quotes.
        if let Some(number) = self.values.get_mut(name).filter(|value| value.is_u64()) {
            *number = number.to_string().into();
        }
        let is_valid = |text: &String| text.trim().is_empty() || valid(text.trim());
        let text = self.get(name, String::new(), accepts, is_valid);
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn list(&mut self, name: &'static str) -> Vec<String> {
        self.get(name, Vec::new(), "a list of texts, such as [\"a\", \"b\"]", |_| true)
    }

    fn flag(&mut self, name: &'static str, default: bool) -> bool {
        self.get(name, default, "true or false", |_| true)
    }

    fn number(&mut self, name: &'static str, default: u64, least: u64) -> u64 {
        let accepts = format!("a whole number from {least} to {MAX_NUMBER}");
        self.get(name, default, &accepts, |number| (least..=MAX_NUMBER).contains(number))
    }

    fn millis(&mut self, name: &'static str, default: u64) -> Duration {
        Duration::from_millis(self.number(name, default, 1))
    }

    fn choice<T: Copy>(&mut self, name: &'static str, default: &str, choices: &[(&str, T)]) -> T {
        let find =
            |given: &String| choices.iter().find(|(id, _)| id.eq_ignore_ascii_case(given.trim()));
        let ids: Vec<_> = choices.iter().map(|(id, _)| *id).collect();
        let accepts = format!("one of {}", ids.join(", "));
        let chosen = self.get(name, default.to_owned(), &accepts, |given| find(given).is_some());
        find(&chosen).expect("the default is one of the choices").1
    }

    fn unknown(&self, name: &str) -> String {
        let spelled = name.replace(['-', '_'], "");
        match self.defaults.iter().find(|(known, _)| known.eq_ignore_ascii_case(&spelled)) {
            Some((known, _)) => {
                format!("`{name}` is not a setting and is ignored. Did you mean `{known}`?")
            }
            None => format!("`{name}` is not a setting and is ignored."),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(values: Value) -> Result<Settings, Failure> {
        Settings::from_json(serde_json::from_value(values).unwrap())
    }

    #[test]
    fn every_wrong_value_is_named_with_what_it_accepts() {
        let failure =
            read(json!({"toolPolicy": "yolo", "timeoutMs": "10s", "args": "--debug"})).unwrap_err();
        assert_eq!(failure.code, Code::InvalidSetting);
        assert_eq!(
            failure.message,
            "The setting `args` accepts a list of texts, such as [\"a\", \"b\"]. \
             The setting `toolPolicy` accepts one of bridge, text-only, reject. \
             The setting `timeoutMs` accepts a whole number from 1 to 2147483647."
        );
    }

    #[test]
    fn values_read_as_people_type_them() {
        let settings =
            read(json!({"toolPolicy": " Text-Only ", "command": "", "auth": null})).unwrap();
        assert_eq!(settings.tool_policy, ToolPolicy::TextOnly);
        assert_eq!(settings.command, None);
        assert_eq!(settings.auth, AuthMethod::Personal);
        assert_eq!(read(json!({"gcpProject": 1234})).unwrap().gcp_project.unwrap(), "1234");
    }

    #[test]
    fn a_proxy_is_an_address_or_none() {
        for proxy in ["None", "localhost:7890", "http://me:pw@proxy", "socks5h://[::1]:1080"] {
            assert_eq!(read(json!({"proxy": proxy})).unwrap().proxy.unwrap(), proxy);
        }
        for proxy in [json!(7890), json!(true), json!("my proxy"), json!("htp://p:1")] {
            let message = read(json!({"proxy": proxy})).unwrap_err().message;
            assert!(
                message.starts_with("The setting `proxy` accepts a proxy's address"),
                "{proxy}"
            );
        }
    }

    #[test]
    fn version_1_of_the_remembered_settings_opens() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path()).unwrap();
        let stored = br#"{"version": 1, "settings": {"proxy": "none"}}"#;
        home::replace(&remembered_file(&home), stored).unwrap();
        assert_eq!(Value::from(Settings::last_given(&home)), json!({"proxy": "none"}));
    }

    #[test]
    fn an_unknown_name_only_warns() {
        let settings = read(json!({"timeout_ms": 5, "colour": true})).unwrap();
        assert_eq!(
            settings.warnings(),
            [
                "`timeout_ms` is not a setting and is ignored. Did you mean `timeoutMs`?",
                "`colour` is not a setting and is ignored."
            ]
        );
    }

    #[test]
    fn the_shim_and_the_reference_page_agree_with_the_code() {
        let mut reader = Reader::default();
        reader.read();
        let ours: BTreeMap<String, Value> =
            reader.defaults.into_iter().map(|(name, default)| (name.to_owned(), default)).collect();

        let shim: BTreeMap<String, Value> =
            serde_json::from_str(include_str!("../plugin/settings.json")).unwrap();
        assert_eq!(shim, ours);

        let page =
            fs_err::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md"))
                .unwrap();
        let documented: BTreeMap<String, Value> = page
            .lines()
            .filter_map(|row| row.strip_prefix("| `")?.split_once("` | `"))
            .map(|(name, rest)| {
                (name.to_owned(), serde_json::from_str(rest.split('`').next().unwrap()).unwrap())
            })
            .collect();
        assert_eq!(documented, ours);
    }
}
