//! A value that tasks share, and can wait on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

/// Unlike tokio's `watch`, it wakes its waiters in a fixed order, so a simulated run repeats.
#[derive(Debug, Default)]
pub struct Shared<T>(Arc<(Mutex<T>, Notify)>);

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new((Mutex::new(value), Notify::new())))
    }

    fn lock(&self) -> MutexGuard<'_, T> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether `other` is a clone of this.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&self.lock())
    }

    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let outcome = change(&mut self.lock());
        self.0.1.notify_waiters();
        outcome
    }

    pub fn set(&self, value: T) {
        self.update(|old| std::mem::replace(old, value));
    }

    /// Waits until `find` finds something. Cancel-safe.
    pub async fn until<R>(&self, mut find: impl FnMut(&T) -> Option<R>) -> R {
        loop {
            let changed = self.0.1.notified();
            match self.read(&mut find) {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }
}

impl<T: Clone + PartialEq> Shared<T> {
    pub fn get(&self) -> T {
        self.read(T::clone)
    }

    /// Waits until the value is not `seen`, and takes note of it. Cancel-safe.
    pub(crate) async fn next(&self, seen: &mut T) -> T {
        *seen = self.until(|value| (value != seen).then(|| value.clone())).await;
        seen.clone()
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
