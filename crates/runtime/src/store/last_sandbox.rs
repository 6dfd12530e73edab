//! What DSH last said of its sandbox, so that `doctor` can tell it on the command line too.

use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;
use crate::host::Enforcement;

#[derive(Serialize, Deserialize)]
struct LastSandbox {
    enforcement: Enforcement,
}

impl Format for LastSandbox {
    const VERSION: u32 = 1;
}

pub(crate) fn load(context: &Context) -> Option<Enforcement> {
    Some(LastSandbox::load(context, &context.home.last_sandbox())?.enforcement)
}

/// It is a cache: nothing fails for the want of it.
pub(crate) fn save(context: &Context, enforcement: Enforcement) {
    let _ = LastSandbox { enforcement }.save(context, &context.home.last_sandbox());
}
