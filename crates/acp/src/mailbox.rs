//! A queue of events for each open session. Delivery never waits, so no session can stall another.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::{Error, Event};

pub(crate) const MAX_BACKLOG_BYTES: usize = 64 << 20;

/// An event, with its share of the session's backlog.
type Letter = (Event, Option<OwnedSemaphorePermit>);

/// The sessions of one connection, by id.
#[derive(Debug, Clone, Default)]
pub(crate) struct Mailboxes(Arc<Mutex<BTreeMap<String, Slot>>>);

#[derive(Debug)]
struct Slot {
    /// The only strong sender, so dropping it ends the mailbox. `None` once cut off.
    sender: Option<mpsc::UnboundedSender<Letter>>,
    backlog: Arc<Semaphore>,
}

/// The delivery that took a session past its backlog limit, and cut it off.
pub(crate) struct Overflowed;

impl Mailboxes {
    pub(crate) fn open(&self, id: String) -> Result<Mailbox, Error> {
        let mut slots = self.slots();
        let Entry::Vacant(entry) = slots.entry(id.clone()) else {
            return Err(Error::AlreadyOpen(id));
        };
        let (sender, letters) = mpsc::unbounded_channel();
        let backlog = Arc::new(Semaphore::new(MAX_BACKLOG_BYTES));
        let weak_sender = sender.downgrade();
        entry.insert(Slot { sender: Some(sender), backlog: Arc::clone(&backlog) });
        Ok(Mailbox { id, letters, weak_sender, backlog, owner: self.clone() })
    }

    /// Queues an event that takes about `bytes` of memory. One for no open session is dropped.
    pub(crate) fn deliver(&self, id: &str, event: Event, bytes: usize) -> Result<(), Overflowed> {
        let mut slots = self.slots();
        let Some(slot) = slots.get_mut(id) else { return Ok(()) };
        let Some(sender) = &slot.sender else { return Ok(()) };
        let share = bytes.min(MAX_BACKLOG_BYTES) as u32;
        let Ok(share) = Arc::clone(&slot.backlog).try_acquire_many_owned(share) else {
            slot.backlog.close();
            slot.sender = None;
            return Err(Overflowed);
        };
        let _ = sender.send((event, Some(share)));
        Ok(())
    }

    pub(crate) fn close_all(&self) {
        self.slots().values_mut().for_each(|slot| slot.sender = None);
    }

    fn slots(&self) -> MutexGuard<'_, BTreeMap<String, Slot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The reading end for one session. Dropping it frees the id.
#[derive(Debug)]
pub(crate) struct Mailbox {
    id: String,
    letters: mpsc::UnboundedReceiver<Letter>,
    weak_sender: mpsc::WeakUnboundedSender<Letter>,
    backlog: Arc<Semaphore>,
    owner: Mailboxes,
}

impl Mailbox {
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// The next event, or why there are no more.
    pub(crate) async fn next(&mut self) -> Result<Event, Error> {
        let letter = self.letters.recv().await;
        letter.map(|(event, _share)| event).ok_or_else(|| self.close_reason())
    }

    /// A way to post one event later: to this very mailbox, not to a later one with the same id.
    pub(crate) fn return_address(&self) -> Result<impl FnOnce(Event) + Send + use<>, Error> {
        let sender = self.weak_sender.upgrade().ok_or_else(|| self.close_reason())?.downgrade();
        Ok(move |event| {
            if let Some(sender) = sender.upgrade() {
                let _ = sender.send((event, None));
            }
        })
    }

    fn close_reason(&self) -> Error {
        if self.backlog.is_closed() { Error::Overflow } else { Error::Closed }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.owner.slots().remove(&self.id);
    }
}
