//! The user's own Antigravity CLI: finding it, and asking it its version and its quota.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agy_programs::cli;
use agy_programs::quota::Group;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::Serialize;

use crate::context::{Context, Doing};
use crate::system::CliFile;
use crate::time;

const VERSION_WAIT: Duration = Duration::from_secs(30);

/// A CLI that is new enough.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cli {
    /// The executable.
    pub path: PathBuf,
    /// What it says of itself.
    pub version: String,
}

/// The one that `agentCommand` names. An old one is never started as an agent.
pub async fn chosen(context: &Arc<Context>) -> Result<Cli, Failure> {
    let named = context.settings().agent_command.clone().ok_or_else(|| {
        let message = text!(
            "This conversation began on your Antigravity CLI, and goes on only there. Set \
             `agentCommand` again, or begin a new conversation.",
            "这个对话是在你的 Antigravity CLI 上开始的，只能在那里继续。请重新设置 `agentCommand`，或新建对话。"
        );
        Failure::new(Code::LaunchFailed, message)
    })?;
    let found = context.unblock(move |context| context.system.find_cli(&named)).await?;
    checked(context, found).await
}

/// The one on the `PATH`, if there is one to offer.
pub async fn on_path(context: &Arc<Context>) -> Option<Result<Cli, Failure>> {
    let found = context.unblock(|context| context.system.find_cli(cli::NAME)).await.ok()?;
    Some(checked(context, found).await)
}

/// The page asks every few seconds, so the program runs only when its file has changed.
async fn checked(context: &Arc<Context>, found: CliFile) -> Result<Cli, Failure> {
    let mut known = context.cli_version.lock().await;
    let printed = match known.clone().filter(|(file, _)| *file == found) {
        Some((_, printed)) => printed,
        None => {
            let asked = context.system.ask_cli(&found.0, cli::VERSION_ARGS);
            let printed = time::within(VERSION_WAIT, asked).await.transpose()?;
            let printed =
                printed.ok_or_else(|| Failure::new(Code::Timeout, cli::not_the_cli(&found.0)))?;
            let version =
                cli::usable_version(&found.0, &printed).unwrap_or_else(|_| "unusable".into());
            tracing::info!(cli_version = %version, "CLI");
            known.insert((found.clone(), printed)).1.clone()
        }
    };
    Ok(Cli { version: cli::usable_version(&found.0, &printed)?, path: found.0 })
}

pub async fn quota(context: &Arc<Context>) -> Result<Vec<Group>, Failure> {
    let program: &Path = &chosen(context).await?.path;
    let asked = context.system.ask_cli(program, cli::USAGE_ARGS);
    Ok(cli::quota(&context.in_time(Doing::ReportingQuota, asked).await??))
}
