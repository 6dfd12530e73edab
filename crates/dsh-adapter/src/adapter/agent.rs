//! What agent mode needs of the account, or of the user's own CLI.

use std::path::PathBuf;

use agy_programs::agent::Program;
use agy_programs::models::ModelCatalog;
use agy_runtime::server::cli::{self, Cli};
use agy_runtime::store::model_catalog;
use dsh_turn::failure::Failure;

use super::Adapter;

impl Adapter {
    /// The program that the conversation runs on, or would begin on.
    pub(crate) async fn program_for(&self, conversation: &str) -> Program {
        let recorded = self.agents.program_of(conversation).await;
        recorded.unwrap_or_else(|| self.context.settings().agent_program())
    }

    pub(crate) fn wake_agent(&self, conversation: String, folder: PathBuf) {
        if self.context.settings().warm_start {
            self.agents.wake(conversation, folder);
        }
    }

    /// The user's own CLI, if the `PATH` has one that is new enough.
    pub async fn cli_on_path(&self) -> Option<Cli> {
        cli::on_path(&self.context).await?.ok()
    }

    /// The CLI that `agentCommand` names, if it names one.
    pub(super) async fn chosen_cli(&self) -> Option<Result<Cli, Failure>> {
        self.context.settings().agent_command.as_ref()?;
        Some(cli::last_seen(&self.context).await)
    }

    /// Opens a session and closes it again, which also shows whether the CLI is signed in.
    pub(super) async fn ask_cli_for_models(&self) -> Result<ModelCatalog, Failure> {
        self.agents.learn_models(Program::Cli).await?;
        Ok(self.context.unblock(|context| model_catalog::of(context, Program::Cli)).await)
    }

    /// Fills the picker before the first message to a CLI that was just chosen.
    pub(super) async fn learn_cli_models(&self) {
        let is_wanted =
            self.context.host_stays_up && self.context.settings().agent_command.is_some();
        let is_unknown = |it: &_| model_catalog::of(it, Program::Cli).models.is_empty();
        if is_wanted && self.context.unblock(is_unknown).await {
            let _ = self.ask_cli_for_models().await;
        }
    }
}
