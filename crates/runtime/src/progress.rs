//! Passing the steps of slow work on to whoever waits for it.

use dsh_turn::progress::Progress;

use crate::shared::Shared;

/// Holds the latest step; a slow reader skips the ones between.
pub type Reporter = Shared<Option<Progress>>;

/// Awaits `work`, passing on what it tells `reporter`.
pub async fn reporting<T>(
    reporter: &Reporter,
    mut on_progress: impl FnMut(Progress),
    work: impl Future<Output = T>,
) -> T {
    let (mut work, mut shown) = (std::pin::pin!(work), None);
    loop {
        tokio::select! {
            biased;
            outcome = &mut work => return outcome,
            step = reporter.next(&mut shown) => step.into_iter().for_each(&mut on_progress),
        }
    }
}
