//! Runs testkit's benchmark on the packed binary.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use clap::Args;
use xshell::{Shell, cmd};

use crate::{
    host,
    pack::{self, Profile},
    provision, system,
};

#[derive(Debug, Args)]
pub(crate) struct Options {
    /// Run only these: edit, reads, big-reads, subagents-3, subagents-8, review, compaction,
    /// headless
    tasks: Vec<String>,
    /// Run on this latency profile, in place of the first two: recorded, slow or quick
    #[arg(long)]
    profile: Option<String>,
    /// In place of the tasks, run only this: counts, agent, steering, commands or import
    #[arg(long)]
    only: Option<String>,
    /// Time each task this often, in place of five times. The slow profiles take at most three
    #[arg(long)]
    runs: Option<NonZeroUsize>,
    /// Measure the dev binary, which builds sooner and runs slower
    #[arg(long)]
    dev: bool,
    /// Put the tables in docs/performance.md too
    #[arg(long, conflicts_with_all = ["tasks", "profile", "only", "dev"])]
    write: bool,
}

pub(crate) fn bench(sh: &Shell, options: Options) -> Result<()> {
    let Options { tasks, profile, only, runs, dev, write } = options;
    ensure!(cfg!(unix), "the tasks run shell scripts, so run them on Linux or macOS");
    system::require_for_dsh(&[])?;
    provision::node_modules(sh)?;
    provision::dsh(sh, &host::current())?;
    provision::engine(sh)?;
    let tarball = pack::pack(sh, if dev { Profile::Dev } else { Profile::Release })?;
    pack::build(sh, Profile::Dev, "sim-server")?;
    let bench = pack::build(sh, Profile::Dev, "bench")?;
    let profile = profile.map(|profile| format!("--profile={profile}"));
    let only = only.map(|only| format!("--only={only}"));
    let runs = runs.map(|runs| format!("--runs={runs}"));
    let page = write.then(page_option);
    cmd!(sh, "{bench} {page...} {profile...} {only...} {runs...} {tasks...}")
        .env("TESTKIT_TARBALL", tarball)
        .quiet()
        .run()?;
    Ok(())
}

fn page_option() -> String {
    format!("--page={}", crate::root().join("docs/performance.md").display())
}
