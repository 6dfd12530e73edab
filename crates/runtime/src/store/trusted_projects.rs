//! The projects whose hooks, MCP servers and plugins the person has agreed to, as they were then.

use std::collections::BTreeMap;
use std::path::Path;

use dsh_turn::failure::Failure;
use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;

#[derive(Debug, Default, Serialize, Deserialize)]
struct TrustedProjects {
    /// The digest of each one's files, by its folder.
    projects: BTreeMap<String, String>,
}

impl Format for TrustedProjects {
    const VERSION: u32 = 1;
}

fn load(context: &Context) -> TrustedProjects {
    TrustedProjects::load(context, &context.home.trusted_projects()).unwrap_or_default()
}

pub(crate) fn has(context: &Context, project: &Path, digest: &str) -> bool {
    load(context).projects.get(&*project.to_string_lossy()).is_some_and(|it| it == digest)
}

pub(crate) fn add(context: &Context, project: &Path, digest: &str) -> Result<(), Failure> {
    let mut all = load(context);
    all.projects.insert(project.to_string_lossy().into(), digest.to_owned());
    all.save(context, &context.home.trusted_projects()).map(drop).map_err(Failure::storage)
}
