//! Runs the adapter's simulation at length, or replays one seed of it.

use anyhow::Result;
use xshell::Shell;

use crate::system;

pub(crate) fn soak(sh: &Shell, seeds: u64, replay: Option<u64>) -> Result<()> {
    let test = system::cargo(sh).args([
        "test",
        "--locked",
        "--package=dsh-adapter",
        "--lib",
        "--profile=soak",
    ]);
    let test = match replay {
        Some(seed) => test.env("SOAK_SEED", seed.to_string()),
        None => test.env("SOAK_SEEDS", seeds.to_string()),
    };
    Ok(test.args(["--", "--nocapture", "simulation::"]).run()?)
}
