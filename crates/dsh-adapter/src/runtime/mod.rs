//! The I/O around the state machines: processes, sessions, files and the tasks that own them.

pub(crate) mod catalog;
pub(crate) mod context;
mod driver;
mod gate;
mod images;
pub(crate) mod install;
pub(crate) mod ledger;
mod life;
pub(crate) mod pool;
mod refusals;
pub(crate) mod router;
pub(crate) mod scratch;
pub(crate) mod seating;
pub(crate) mod server;
pub(crate) mod session;
pub(crate) mod spare;

pub(crate) use seating::Purpose;

/// Sleeps until `deadline`, or for ever without one.
async fn sleep_until(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

/// Runs blocking work off the runtime's only thread.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this future next.
        Err(Err(_)) => std::future::pending().await,
    }
}
