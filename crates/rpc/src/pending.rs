//! Our requests that await their responses.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{mpsc, oneshot};

use crate::{Error, MAX_IN_FLIGHT, incoming::Item, wire::Json};

pub(crate) type Outcome = Result<Json, Error>;

pub(crate) enum Waiter {
    Direct(oneshot::Sender<Outcome>),
    InOrder(Box<dyn FnOnce(Outcome) + Send>),
}

pub(crate) struct Pending {
    table: Mutex<Table>,
    /// Weak, so that the queue ends when the reader does.
    incoming: mpsc::WeakSender<Item>,
}

#[derive(Default)]
struct Table {
    last_id: u64,
    waiters: BTreeMap<u64, Waiter>,
    closed: bool,
}

/// Forgets its request when dropped.
pub(crate) struct Registration<'a> {
    pending: &'a Pending,
    pub(crate) id: u64,
}

impl Pending {
    pub(crate) fn new(incoming: mpsc::WeakSender<Item>) -> Self {
        Self { table: Mutex::default(), incoming }
    }

    pub(crate) fn register(&self, waiter: Waiter) -> Result<Registration<'_>, Error> {
        let mut table = self.table();
        if table.closed {
            return Err(Error::Closed);
        }
        if table.waiters.len() >= MAX_IN_FLIGHT {
            return Err(Error::TooManyRequests { limit: MAX_IN_FLIGHT });
        }
        table.last_id += 1;
        let id = table.last_id;
        table.waiters.insert(id, waiter);
        Ok(Registration { pending: self, id })
    }

    pub(crate) async fn complete(&self, id: u64, outcome: Outcome) {
        // Taken first, so that the queue can't end between the removal and the delivery.
        let incoming = self.incoming.upgrade();
        match (self.remove(id), incoming) {
            (Some(Waiter::Direct(sender)), _) => _ = sender.send(outcome),
            (Some(Waiter::InOrder(callback)), Some(incoming)) => {
                let _ = incoming.send(Item::Response(Box::new(|| callback(outcome)))).await;
            }
            _ => {}
        }
    }

    /// Fails every request, present and future.
    pub(crate) async fn close(&self) {
        let ids: Vec<u64> = {
            let mut table = self.table();
            table.closed = true;
            // Dropping a direct waiter fails it, with no wait for room in the queue.
            table.waiters.retain(|_, waiter| matches!(waiter, Waiter::InOrder(_)));
            table.waiters.keys().copied().collect()
        };
        for id in ids {
            self.complete(id, Err(Error::Closed)).await;
        }
    }

    fn remove(&self, id: u64) -> Option<Waiter> {
        self.table().waiters.remove(&id)
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.table().waiters.keys()).finish()
    }
}

impl Registration<'_> {
    /// Leaves the request pending until it is completed.
    pub(crate) fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.pending.remove(self.id);
    }
}
