//! Whom each of the server's sessions serves, as far as the answers show, and in which process.

use std::collections::BTreeMap;
use std::time::Duration;

/// Far more than a request takes from its seat to the server.
const ON_ITS_WAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Sessions {
    by_id: BTreeMap<String, Session>,
    /// The processes that have lost their way to Google, and when DSH was told.
    cut_off: BTreeMap<u64, Duration>,
}

#[derive(Default)]
struct Session {
    opened_at: Duration,
    process: u64,
    chat: Option<usize>,
    /// Its chat has gone on in another, and it has had no prompt since.
    is_left: bool,
}

impl Sessions {
    pub(super) fn note_opened(&mut self, id: String, process: u64, now: Duration) {
        let session = self.by_id.entry(id).or_default();
        (session.opened_at, session.process) = (now, process);
    }

    pub(super) fn note_cut_off(&mut self, id: &str, now: Duration) {
        self.cut_off.entry(self.by_id[id].process).or_insert(now);
    }

    pub(super) fn check_opening(&self, process: u64, now: Duration) {
        let is_known = self.cut_off.get(&process).is_some_and(|since| now > *since + ON_ITS_WAY);
        assert!(!is_known, "process {process} is cut off from Google, and gets another session");
    }

    pub(super) fn note_prompt(&mut self, id: &str) {
        self.by_id.get_mut(id).into_iter().for_each(|session| session.is_left = false);
    }

    /// A fork bears its parent's replay state, but must not take its session.
    pub(super) fn check_answer(&mut self, id: &str, chat: usize) {
        for (its_id, session) in &mut self.by_id {
            if its_id == id {
                let owner = *session.chat.get_or_insert(chat);
                assert_eq!(owner, chat, "{id} serves two chats");
            } else if session.chat == Some(chat) {
                session.is_left = true;
            }
        }
    }

    pub(super) fn check_model_call(&self, id: &str) {
        assert!(!self.by_id[id].is_left, "{id} was left, and still spends the quota");
    }

    pub(super) fn was_ready_for(&self, chat: usize, asked_at: Duration) -> bool {
        self.by_id
            .values()
            .any(|session| session.chat == Some(chat) && session.opened_at < asked_at)
    }
}
