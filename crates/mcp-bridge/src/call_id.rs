use std::sync::atomic::{AtomicU64, Ordering};

/// Identifies a [`Call`](crate::Call). No two calls in one process share an id, whatever their
/// clients send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(u64);

impl CallId {
    /// The id as a number. Later calls have larger ones.
    pub fn get(self) -> u64 {
        self.0
    }

    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
