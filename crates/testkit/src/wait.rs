//! Waiting for conditions, with deadlines that hold on a busy machine.

use std::{
    thread,
    time::{Duration, Instant},
};

/// Longer than the engine's 180 s call deadline, which the smoke check sits out.
/// `TESTKIT_PATIENCE`, in seconds, makes a broken test fail sooner.
pub fn patience() -> Duration {
    let given = std::env::var("TESTKIT_PATIENCE").ok().and_then(|it| it.parse().ok());
    Duration::from_secs(given.unwrap_or(300))
}

/// Polls until `probe` gives a value, and panics with `what` after [`patience`].
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(patience(), probe) else { panic!("gave up waiting for {what}") };
    value
}

pub(crate) fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    loop {
        let value = probe();
        if value.is_some() || Instant::now() > deadline {
            return value;
        }
        thread::sleep(Duration::from_millis(25));
    }
}
