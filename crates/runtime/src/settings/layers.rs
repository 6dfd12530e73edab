//! Where settings come from, and which source outranks which.

use std::collections::BTreeMap;

use dsh_turn::failure::Failure;
use dsh_turn::text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Problem, Settings};

/// The settings that every profile and the command line share, since a slip in one of them would
/// send a request on another account or by another way.
pub const OF_THE_HOME: [&str; 8] = [
    "auth",
    "agentCommand",
    "personalAsProvider",
    "gcpProject",
    "gcpLocation",
    "proxy",
    "downloadUrl",
    "downloadSha256",
];

/// What the user has chosen for a DSH home. This is also a stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_debug_implementations, reason = "it holds keys")]
pub struct Choice {
    /// Those of [`OF_THE_HOME`] that are set.
    pub settings: Map<String, Value>,
    /// By the variable that the server reads each from.
    #[serde(default)]
    pub keys: BTreeMap<String, String>,
}

/// The settings that stand below and above the home's [`Choice`].
#[derive(Clone, Default)]
pub struct Layers {
    below: Map<String, Value>,
    above: Map<String, Value>,
    is_malformed: bool,
}

impl Layers {
    /// For the plugin, from its row's `config`, which a slip in YAML turns into a text or a list.
    pub fn of_row(config: Value) -> Self {
        let Value::Object(mut above) = config else {
            return Self { is_malformed: true, ..Self::default() };
        };
        // A blank must not hide the home's value.
        above.retain(|name, value| {
            let is_blank = value.is_null() || value.as_str().is_some_and(|it| it.trim().is_empty());
            !(is_blank && OF_THE_HOME.contains(&name.as_str()))
        });
        Self { above, ..Self::default() }
    }

    /// For the command line, which has no row, and starts from the one that DSH last gave.
    pub fn of_flags(flags: Map<String, Value>, last_row: Map<String, Value>) -> Self {
        Self { below: last_row, above: flags, is_malformed: false }
    }

    /// The row's own values, or the flags.
    pub fn own(&self) -> &Map<String, Value> {
        &self.above
    }

    /// Without the home's choice nothing may go ahead, since it can name the proxy.
    pub fn around_unreadable(&self, failure: Failure) -> Settings {
        let mut settings = self.around(&Choice::default());
        settings.problems.push(Problem { setting: None, message: failure.text });
        settings
    }

    pub fn around(&self, choice: &Choice) -> Settings {
        let layers = [&self.below, &choice.settings, &self.above];
        let mut settings = Settings::read(layers.into_iter().flat_map(Map::clone).collect());
        settings.saved_keys.clone_from(&choice.keys);
        if self.is_malformed {
            let message = text!(
                "The plugin's `config` in cordis.patch.yml is not a map of settings. \
                Write each on a line of its own as `name: value`, with a space after the colon \
                and no dash before the name.",
                "cordis.patch.yml 中此插件的 `config` 不是设置项的映射。请每行写一项，格式为 `名称: 值`，冒号后要有空格，名称前不要加短横线。"
            );
            settings.problems.push(Problem { setting: None, message });
        }
        settings
    }
}

/// Without the values, since an address can hold a password.
impl std::fmt::Debug for Layers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.above.keys()).finish()
    }
}
