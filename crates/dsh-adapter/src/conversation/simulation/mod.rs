//! Real conversations and the real seating, between models of DSH and of Google's server, under a
//! virtual clock. A seed decides everything. See `docs/testing.md`.
//!
//! `host` and `engine` know only what DSH and the server would. `driver` and `pool` stand for the
//! runtime's I/O, and keep its order. `invariants` judges by what the modelled sessions hold.

mod driver;
mod engine;
mod host;
mod invariants;
mod link;
mod model;
mod pool;
mod transcript;
mod twist;
mod user;
mod world;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use twist::Twist;
use world::World;

const QUICK_BATCH: u64 = 300;
const STEPS: [&str; 7] =
    ["continue", "hand over", "extend", "retry", "resume", "new session", "one-shot"];

#[test]
fn the_invariants_hold() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    if let Some(seed) = number("SOAK_SEED") {
        return drop(World::new(seed).traced().run());
    }
    let seeds = number("SOAK_SEEDS").unwrap_or(QUICK_BATCH);
    let next = AtomicU64::new(0);
    let work = || {
        let mut seen = BTreeSet::new();
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= seeds {
                return Ok(seen);
            }
            let outcome = std::panic::catch_unwind(|| World::new(seed).run());
            seen.extend(outcome.map_err(|_| next.store(seeds, Ordering::Relaxed)).or(Err(seed))?);
        }
    };
    let outcomes: Vec<Result<_, u64>> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    });
    if let Some(seed) = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).min() {
        panic!("seed {seed} fails: replay it with `cargo xtask soak --seed {seed}`");
    }
    let seen: BTreeSet<_> = outcomes.into_iter().flatten().flatten().collect();
    let expected = Twist::ALL.iter().map(|twist| twist.name()).chain(STEPS);
    let missing: Vec<_> = expected.filter(|name| !seen.contains(name)).collect();
    assert!(seeds < QUICK_BATCH || missing.is_empty(), "these never happened: {missing:?}");
    println!("{seeds} seeds passed");
}
