//! Which builds of Google's programs start their commands through our shell.

use std::io;

use agy_programs::agent::Program;
use dsh_turn::agent::Hindrance;
use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;

/// The CLI has about a release a day.
const MAX_KEPT: usize = 100;

/// One version of one of Google's programs, at one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub(crate) program: Program,
    pub(crate) path: String,
    pub(crate) release: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Finding {
    Proven,
    /// A command may have missed our shell. The next that comes through proves the build again.
    Doubted,
    /// Final: a later command that does come through our shell proves nothing about the next.
    Bypassed,
}

#[derive(Default, Serialize, Deserialize)]
struct ShellProofs {
    /// Newest first.
    builds: Vec<Proof>,
}

#[derive(Serialize, Deserialize)]
struct Proof {
    #[serde(flatten)]
    build: Build,
    finding: Finding,
}

impl Format for ShellProofs {
    const VERSION: u32 = 1;
}

/// Whether the newest build that `is_meant` is known to use our shell.
pub(crate) fn check(context: &Context, is_meant: impl Fn(&Build) -> bool) -> Result<(), Hindrance> {
    verdict(context, load(context).iter().find(|it| is_meant(&it.build)).map(|it| it.finding))
}

pub(crate) fn verdict(context: &Context, finding: Option<Finding>) -> Result<(), Hindrance> {
    match finding {
        Some(Finding::Proven) => Ok(()),
        Some(Finding::Bypassed) => Err(Hindrance::Bypassed(context.home.shell_proofs())),
        Some(Finding::Doubted) | None => Err(Hindrance::Unproven),
    }
}

pub(crate) fn record(context: &Context, build: &Build, finding: Finding) -> io::Result<()> {
    let mut builds = load(context);
    let is_settled = |known: Finding| known == finding || known == Finding::Bypassed;
    if builds.iter().any(|proof| proof.build == *build && is_settled(proof.finding)) {
        return Ok(());
    }
    builds.retain(|proof| proof.build != *build);
    builds.insert(0, Proof { build: build.clone(), finding });
    builds.truncate(MAX_KEPT);
    ShellProofs { builds }.save(context, &context.home.shell_proofs()).map(drop)
}

fn load(context: &Context) -> Vec<Proof> {
    ShellProofs::load(context, &context.home.shell_proofs()).unwrap_or_default().builds
}
