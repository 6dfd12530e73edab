//! A conversation's record on disk, which its task and the set-up of its messages both change.

use std::sync::{Arc, Mutex, PoisonError};

use dsh_turn::failure::Failure;

use crate::context::Context;
use crate::store::agent_record::AgentRecord;

#[derive(Clone, Debug)]
pub(super) struct Record {
    context: Arc<Context>,
    conversation: String,
    /// It keeps one change from undoing another.
    writing: Arc<Mutex<()>>,
}

impl Record {
    pub(super) fn new(context: Arc<Context>, conversation: String) -> Self {
        Self { context, conversation, writing: Arc::default() }
    }

    pub(super) async fn load(&self) -> Result<Option<AgentRecord>, Failure> {
        let conversation = self.conversation.clone();
        self.context.unblock(move |context| AgentRecord::of(context, &conversation)).await
    }

    /// `change` is told whether the record is new.
    pub(super) async fn update(
        &self,
        change: impl FnOnce(&mut AgentRecord, bool) + Send + 'static,
    ) -> Result<(), Failure> {
        let Self { conversation, writing, .. } = self.clone();
        let write = self.context.unblock(move |context| {
            let _writing = writing.lock().unwrap_or_else(PoisonError::into_inner);
            let stored = AgentRecord::of(context, &conversation)?;
            let (is_new, mut record) = (stored.is_none(), stored.unwrap_or_default());
            change(&mut record, is_new);
            record.keep(context, &conversation)
        });
        write.await
    }
}
