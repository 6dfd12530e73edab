//! The sidecar as it ships, between models of DSH and of Google's server, on a paused clock. A seed
//! decides everything. See `docs/testing.md`.
//!
//! `machine` is the seam's other side. It runs the testkit's simulated server in memory, as
//! `process` and `model` direct. `host` and `user` know only what DSH would, and `invariants`
//! judges by what the server's sessions hold. `agent` is all of that for agent mode.

mod agent;
mod chat;
mod host;
mod invariants;
mod machine;
mod mishap;
mod model;
mod process;
mod run;
mod sessions;
mod shim;
mod transcript;
mod user;
mod world;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use mishap::Mishap;
use run::run;

const QUICK_BATCH: u64 = 1_000;
/// It occurs once in thousands of seeds, so only a longer batch must meet it.
const RARE: Mishap = Mishap::MessageHeld;
const MAX_FAILURES: usize = 10;

#[test]
fn the_invariants_hold() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    if let Some(seed) = number("SOAK_SEED") {
        return drop(run(seed, true).unwrap());
    }
    let seeds = number("SOAK_SEEDS").unwrap_or(QUICK_BATCH);
    let (next, outcome) = (AtomicU64::new(0), Mutex::new((BTreeSet::new(), BTreeSet::new())));
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < seeds
        {
            if seed > 0 && seed.is_multiple_of(10_000) {
                println!("at seed {seed}");
            }
            let run = run(seed, false);
            let (seen, failed) = &mut *outcome.lock().unwrap();
            match run {
                Ok(run) => seen.extend(run.happened),
                Err(fault) => {
                    eprintln!("`cargo xtask soak --seed {seed}` replays this: {fault:.400}");
                    failed.insert(seed);
                }
            }
            if failed.len() >= MAX_FAILURES {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let (seen, failed) = outcome.into_inner().unwrap();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    let due = Mishap::ALL.iter().filter(|mishap| seeds > QUICK_BATCH || **mishap != RARE);
    let missing: Vec<_> = due.filter(|mishap| !seen.contains(mishap)).collect();
    assert!(seeds < QUICK_BATCH || missing.is_empty(), "these never happened: {missing:?}");
    println!("{seeds} seeds passed");
}

#[test]
fn a_seed_repeats_exactly() {
    let digest = |seed| run(seed, false).map(|run| run.digest);
    for seed in 0..40 {
        assert_eq!(digest(seed), digest(seed), "seed {seed}");
    }
    assert_ne!(digest(0), digest(1));
}
