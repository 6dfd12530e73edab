//! Whom each of the server's sessions serves, as far as the answers show.

use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Default)]
pub(super) struct Sessions(BTreeMap<String, Session>);

#[derive(Default)]
struct Session {
    opened_at: Duration,
    chat: Option<usize>,
    /// Its chat has gone on in another, and it has had no prompt since.
    is_left: bool,
}

impl Sessions {
    pub(super) fn note_opened(&mut self, id: String, now: Duration) {
        self.0.entry(id).or_default().opened_at = now;
    }

    pub(super) fn note_prompt(&mut self, id: &str) {
        self.0.get_mut(id).into_iter().for_each(|session| session.is_left = false);
    }

    /// A fork bears its parent's replay state, but must not take its session.
    pub(super) fn check_answer(&mut self, id: &str, chat: usize) {
        for (its_id, session) in &mut self.0 {
            if its_id == id {
                let owner = *session.chat.get_or_insert(chat);
                assert_eq!(owner, chat, "{id} serves two chats");
            } else if session.chat == Some(chat) {
                session.is_left = true;
            }
        }
    }

    pub(super) fn check_model_call(&self, id: &str) {
        assert!(!self.0[id].is_left, "{id} was left, and still spends the quota");
    }

    pub(super) fn was_ready_for(&self, chat: usize, asked_at: Duration) -> bool {
        self.0.values().any(|session| session.chat == Some(chat) && session.opened_at < asked_at)
    }
}
