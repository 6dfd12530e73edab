//! The time, by tokio's clock, which the simulation owns.

use std::time::{Duration, Instant};

/// The date, in seconds since 1970. It is only stored and shown, so that a simulated run repeats.
pub fn seconds_now() -> u64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

/// Sleeps until `deadline`, or for ever without one.
pub(crate) async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

/// Gives `work` that long while the machine is awake: the server sleeps when we do.
pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    // However long the machine sleeps, it uses up one slice.
    const SLICES: u32 = 8;
    let mut work = std::pin::pin!(work);
    for _ in 0..SLICES {
        if let Ok(done) = tokio::time::timeout(limit / SLICES, &mut work).await {
            return Some(done);
        }
    }
    None
}
