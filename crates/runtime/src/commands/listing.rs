//! Lists subagents, timers and commands outside our shell as DSH's jobs.
//!
//! Only a cancel ends such work, so the Stop of one of these jobs ends them all.

use std::collections::BTreeMap;

use dsh_turn::Text;
use dsh_turn::agent::CallId;

use super::Commands;
use crate::host::{JobEvent, JobStatus};

impl Commands {
    /// `work` is all that should be listed now.
    pub(crate) async fn list(&self, mut work: BTreeMap<CallId, Text>) {
        let (context, conversation) = (self.supervisor.context(), &self.conversation);
        let mut listed = conversation.state.read(|state| state.listed.clone());
        if listed.keys().eq(work.keys()) {
            return;
        }
        let mut events = Vec::new();
        for (_, job) in listed.extract_if(.., |call, _| !work.contains_key(call)) {
            // A card shows how it ended.
            let status = JobStatus::Completed;
            events.push((job, JobEvent::Ended { status, detail: None, stays_listed: false }));
        }
        work.retain(|call, _| !listed.contains_key(call));
        for (call, name) in work {
            let (job, label) = (self.supervisor.next_job(), context.secrets().await.mask(&name.en));
            listed.insert(call, job);
            events.push((job, JobEvent::Started { label }));
        }
        conversation.state.update(|state| state.listed = listed);
        for (job, event) in events {
            context.host.show_job(&conversation.id, job, event).await;
        }
    }
}
