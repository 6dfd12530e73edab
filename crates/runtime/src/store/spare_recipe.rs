//! How to open a spare session. It is stored so that the first conversation after a restart has one.

use std::path::PathBuf;

use dsh_turn::request::Selection;
use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    pub(crate) system_prompt: String,
    pub(crate) selection: Selection,
}

impl Recipe {
    /// The headless profile has a system prompt of its own.
    pub fn file(context: &Context) -> PathBuf {
        let name = if context.host_stays_up { "spare.json" } else { "spare-headless.json" };
        context.home.data().join(name)
    }
}

impl Format for Recipe {
    const VERSION: u32 = 1;
}
