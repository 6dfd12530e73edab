//! The user's own Antigravity CLI: finding it, and asking it its version and its quota.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agy_programs::cli;
use agy_programs::quota::Group;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::Serialize;

use crate::context::{CliVersion, Context, Doing};
use crate::system::CliFile;
use crate::time;

const VERSION_WAIT: Duration = Duration::from_secs(30);
const KEEP_USABLE: Duration = Duration::from_secs(10 * 60);
/// The user may be updating it right now.
const KEEP_UNUSABLE: Duration = Duration::from_secs(5);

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
    named(context, Duration::ZERO).await
}

/// The same for the page, which asks every few seconds.
pub async fn last_seen(context: &Arc<Context>) -> Result<Cli, Failure> {
    named(context, KEEP_UNUSABLE).await
}

/// The one on the `PATH`, if there is one to offer.
pub async fn on_path(context: &Arc<Context>) -> Option<Result<Cli, Failure>> {
    let file = context.unblock(|context| context.system.find_cli(cli::NAME)).await.ok()?;
    Some(checked(context, file, KEEP_UNUSABLE).await)
}

async fn named(context: &Arc<Context>, keep_unusable: Duration) -> Result<Cli, Failure> {
    let named = context.settings().agent_command.clone().ok_or_else(|| {
        let message = text!(
            "This conversation began on your Antigravity CLI, and goes on only there. Set \
             `agentCommand` again, or begin a new conversation.",
            "这个对话是在你的 Antigravity CLI 上开始的，只能在那里继续。请重新设置 `agentCommand`，或新建对话。"
        );
        Failure::new(Code::LaunchFailed, message)
    })?;
    let file = context.unblock(move |context| context.system.find_cli(&named)).await?;
    checked(context, file, keep_unusable).await.map_err(|failure| {
        let cure = text!(
            "`agentCommand` names it: correct that, or unset it to use Google's server.",
            "它由 `agentCommand` 指定：可以更正该设置，或清除它以使用 Google 的服务端。"
        );
        Failure { text: failure.text + cure, ..failure }
    })
}

/// An update need not change the file, which may be only a launcher, so an answer also expires.
async fn checked(
    context: &Arc<Context>,
    file: CliFile,
    keep_unusable: Duration,
) -> Result<Cli, Failure> {
    let mut known = context.cli_version.lock().await;
    let is_fresh = |it: &CliVersion| {
        let keep = if it.version.is_ok() { KEEP_USABLE } else { keep_unusable };
        it.file == file && time::now() < it.asked_at + keep
    };
    let version = match known.as_ref().filter(|it| is_fresh(it)) {
        Some(known) => known.version.clone(),
        None => {
            let version = ask_version(context, &file.0).await;
            if known.as_ref().is_none_or(|known| known.version != version) {
                tracing::info!(cli_version = %version.as_deref().unwrap_or("unusable"), "CLI");
            }
            let asked = CliVersion { file: file.clone(), asked_at: time::now(), version };
            known.insert(asked).version.clone()
        }
    };
    Ok(Cli { version: version?, path: file.0 })
}

async fn ask_version(context: &Context, program: &Path) -> Result<String, Failure> {
    let asked = context.system.ask_cli(program, cli::VERSION_ARGS);
    let printed = time::within(VERSION_WAIT, asked).await.transpose()?;
    let printed = printed.ok_or_else(|| Failure::new(Code::Timeout, cli::not_the_cli(program)))?;
    cli::usable_version(program, &printed)
}

pub async fn quota(context: &Arc<Context>) -> Result<Vec<Group>, Failure> {
    let program: &Path = &chosen(context).await?.path;
    let asked = context.system.ask_cli(program, cli::USAGE_ARGS);
    Ok(cli::quota(&context.in_time(Doing::ReportingQuota, asked).await??))
}
