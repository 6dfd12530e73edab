//! Runs the adapter's simulation at length, or replays one seed of it.

use anyhow::Result;
use xshell::Shell;

use crate::system;

/// Optimising only the adapter reuses the rest of the dev build, and keeps the overflow checks.
const OPTIMISED: &str = "--config=profile.dev.package.dsh-adapter.opt-level=2";

pub(crate) fn soak(sh: &Shell, seeds: u64, replay: Option<u64>) -> Result<()> {
    let test = system::cargo(sh).args(["test", "--locked", "--workspace", "--lib"]);
    let test = match replay {
        Some(seed) => test.env("SOAK_SEED", seed.to_string()),
        None => test.env("SOAK_SEEDS", seeds.to_string()).arg(OPTIMISED),
    };
    Ok(test.args(["--", "--nocapture", "conversation::simulation"]).run()?)
}
