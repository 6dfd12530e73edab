//! Passes on what a session tells beside the agent's work. None of it can fail a turn.

use agy_programs::agent::Program;
use agy_programs::agent::aside::{Aside, Fill};

use super::Agents;
use super::setup::Setup;
use crate::store::agent_commands;

impl Setup {
    pub(super) async fn take_aside(&self, program: Program, aside: Aside) {
        let Self { context, conversation, .. } = self;
        match aside {
            Aside::Title(title) => {
                context.host.offer_title(conversation, &context.secrets().await.mask(&title)).await;
            }
            Aside::Commands(commands) => {
                let project = self.project.folder.clone();
                let note = move |it: &_| agent_commands::note(it, program, &project, commands);
                if context.unblock(note).await {
                    context.host.note_commands_changed(conversation).await;
                }
            }
            Aside::Fill(fill) => {
                let _ = self.record.update(move |record, _| record.fill = Some(fill)).await;
            }
        }
    }
}

impl Agents {
    /// How full the agent's context was when its latest prompt ended.
    pub async fn fill(&self, conversation: &str) -> Option<Fill> {
        self.record(conversation).load().await.ok()??.fill
    }
}
