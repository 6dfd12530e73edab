//! How to open a spare session. It is stored so that the first conversation after a restart has one.

use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::host::request::Selection;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Recipe {
    pub(crate) system_prompt: String,
    pub(crate) selection: Selection,
}

impl Format for Recipe {
    const VERSION: u32 = 1;
}
