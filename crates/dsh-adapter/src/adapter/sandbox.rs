//! What `doctor` and the page tell of the agent's commands: whether they are confined, and which
//! approvals a conversation remembers.

use agy_runtime::commands;
use agy_runtime::store::grants;
use dsh_turn::agent::Grant;
use dsh_turn::failure::Failure;
use dsh_turn::{Text, text};
use serde::Serialize;

use super::Adapter;
use crate::host::card::ShownGrant;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Confinement {
    pub(crate) is_confined: bool,
    pub(crate) words: Text,
}

impl Adapter {
    pub(crate) async fn confinement(&self) -> Confinement {
        let program = self.context.settings().agent_program();
        let outlook = commands::outlook(&self.context, program).await;
        let words = match &outlook {
            Ok(()) => text!(
                "The agent's commands run in DSH's sandbox, without asking.",
                "智能体的命令在 DSH 的沙箱中运行，无需询问。"
            ),
            Err(hindrance) => {
                text!("The agent's commands ask first.", "智能体的命令会先询问。")
                    + hindrance.words()
            }
        };
        Confinement { is_confined: outlook.is_ok(), words }
    }

    pub(crate) async fn grants(&self, conversation: String) -> Vec<ShownGrant> {
        let stored = self.context.unblock(move |context| grants::of(context, &conversation));
        stored.await.into_iter().map(ShownGrant::from).collect()
    }

    pub(crate) async fn remember(&self, conversation: String, grant: Grant) -> Result<(), Failure> {
        let added = self.context.unblock(move |it| grants::add(it, &conversation, &grant));
        added.await.map_err(Failure::storage)
    }

    pub(crate) async fn withdraw(&self, conversation: String, grant: Grant) -> Result<(), Failure> {
        let removed = self.context.unblock(move |it| grants::withdraw(it, &conversation, &grant));
        removed.await.map_err(Failure::storage)
    }
}
