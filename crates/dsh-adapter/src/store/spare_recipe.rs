//! How to open a spare session. It is stored so that the first conversation after a restart has one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;
use crate::host::request::Selection;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Recipe {
    pub(crate) system_prompt: String,
    pub(crate) selection: Selection,
}

impl Recipe {
    /// The headless profile has a system prompt of its own.
    pub(crate) fn file(context: &Context) -> PathBuf {
        let name = if context.host_stays_up { "dsh-spare.json" } else { "dsh-spare-headless.json" };
        context.home.private().join(name)
    }
}

impl Format for Recipe {
    const VERSION: u32 = 1;
}
