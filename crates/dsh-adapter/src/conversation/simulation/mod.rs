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
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use twist::Twist;
use world::World;

const QUICK_BATCH: u64 = 600;
const MAX_FAILURES: usize = 10;
const STEPS: [&str; 7] =
    ["continue", "hand over", "extend", "retry", "resume", "new session", "one-shot"];

#[test]
fn the_invariants_hold() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    if let Some(seed) = number("SOAK_SEED") {
        return drop(World::new(seed).traced().run());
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
            let run = std::panic::catch_unwind(|| World::new(seed).run());
            let (seen, failed) = &mut *outcome.lock().unwrap();
            match run {
                Ok(happened) => seen.extend(happened),
                Err(_) => {
                    eprintln!("Replay that with `cargo xtask soak --seed {seed}`.");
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
    let expected = Twist::ALL.iter().map(|twist| twist.name()).chain(STEPS);
    let missing: Vec<_> = expected.filter(|name| !seen.contains(name)).collect();
    assert!(seeds < QUICK_BATCH || missing.is_empty(), "these never happened: {missing:?}");
    println!("{seeds} seeds passed");
}
