//! What the shim last found of DSH, so that `doctor` can tell it on the command line too.

use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostReport {
    pub dsh_version: Option<String>,
    /// The services that this profile should have, and that are absent or have thrown.
    pub missing: Vec<String>,
}

impl Format for HostReport {
    const VERSION: u32 = 1;
}

pub fn load(context: &Context) -> Option<HostReport> {
    HostReport::load(context, &context.home.last_host())
}

/// It is a cache: nothing fails for the want of it.
pub fn save(context: &Context, report: &HostReport) {
    let _ = report.save(context, &context.home.last_host());
}
