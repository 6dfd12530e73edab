//! Only DSH can compose its patches, so the command line learns the result from the plugin.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::format::Format;
use crate::context::Context;
use crate::home::Home;
use crate::settings::Settings;

#[derive(Serialize, Deserialize)]
struct Remembered {
    settings: Map<String, Value>,
}

impl Format for Remembered {
    const VERSION: u32 = 1;
}

impl Settings {
    /// The values that DSH last gave the plugin in `home`, without those at their defaults.
    pub fn last_given(home: &Home) -> Map<String, Value> {
        let stored = fs_err::read(home.remembered_settings()).unwrap_or_default();
        Remembered::decode(&stored).map_or_else(Map::new, |it| it.settings)
    }
}

/// A home that can't be written is reported by the first turn.
pub fn remember(context: &Context, row: Map<String, Value>) {
    let (file, settings) = (context.home.remembered_settings(), Settings::read(row).changed);
    if !settings.is_empty() || Remembered::load(context, &file).is_some() {
        let _ = Remembered { settings }.save(context, &file);
    }
}
