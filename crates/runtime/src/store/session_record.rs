//! A record for each ACP session of what it holds, locked by whoever may write to the session.
//!
//! Replay state only names a session. Whether that session still matches the history is known
//! here, because a failed turn, a fork or another DSH may have moved it on since.

use std::io;
use std::sync::Arc;

use dsh_turn::conversation::SyncedHistory;
use dsh_turn::tool_names::plain;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::format::Format;
use crate::home::Home;
use crate::system::{LockedFile, System};

/// The exclusive right to use a session.
#[derive(Clone, Debug)]
pub(crate) struct SessionLock {
    pub(crate) session: String,
    file: Arc<dyn LockedFile>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// A fork of this conversation bears the same replay state, but must not take the session.
    conversation: String,
    memory: SyncedHistory,
}

impl Format for Record {
    const VERSION: u32 = 2;

    /// Version 1 had one `call`, or null.
    fn upgrade(_: u32, content: &mut Value) {
        if let Some(Value::Object(reply)) = content.pointer_mut("/memory/reply") {
            let call = reply.remove("call").filter(|call| !call.is_null());
            reply.insert("calls".to_owned(), call.into_iter().collect());
        }
    }
}

impl SessionLock {
    /// `None` if the session is someone else's, or can't be recorded.
    pub(crate) fn take(system: &dyn System, home: &Home, session: &str) -> Option<Self> {
        if session.is_empty() || plain(session) != session {
            return None;
        }
        let file = system.lock(&home.session_records().join(session).with_extension("json"));
        Some(Self { session: session.to_owned(), file: file.ok()??.into() })
    }

    pub(crate) fn recall(&self, conversation: &str) -> Option<SyncedHistory> {
        let record = Record::decode(&self.file.content().ok()?)?;
        (record.conversation == conversation && record.memory.session == self.session)
            .then_some(record.memory)
    }

    /// A torn record reads as none.
    pub(crate) fn record(
        &self,
        conversation: String,
        held: Option<SyncedHistory>,
    ) -> io::Result<()> {
        let record = held.map(|memory| Record { conversation, memory }.encode()).transpose()?;
        self.file.overwrite(&record.unwrap_or_default())
    }

    pub(super) fn is_blank(&self) -> bool {
        self.file.content().is_ok_and(|bytes| bytes.is_empty())
    }
}
