//! What the shim last found of DSH, so that `doctor` can tell it on the command line too.

use super::format::Format;
use crate::context::Context;
use crate::host::HostReport;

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
