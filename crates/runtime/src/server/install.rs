//! Finds or fetches the server.

use std::sync::Arc;

use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::{command_line, text};

use crate::context::Context;
use crate::home_state::{self, DownloadEnding};
use crate::progress::{Reporter, reporting};
use crate::system::Executable;

/// A download is made only for a user who waits, and sees its progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Download {
    IfMissing,
    Never,
}

pub async fn obtain(
    context: &Arc<Context>,
    download: Download,
    reporter: &Reporter,
) -> Result<Executable, Failure> {
    match context.unblock(|context| context.system.find_server()).await? {
        Some(program) => Ok(program),
        None if context.settings().auto_install && download == Download::IfMissing => {
            self::download(context, reporter).await
        }
        None => Err(not_installed()),
    }
}

pub fn not_installed() -> Failure {
    let message = text!(
        "Google's server is not installed. Download it in DSH under Settings > \
        Antigravity or with `{0} install`, or set `command` to its path.",
        "尚未安装 Google 的服务端。请在“设置 > Antigravity”中或用 `{0} install` 下载，或把 `command` 设为它的路径。",
        command_line::get()
    );
    Failure::new(Code::InstallFailed, message)
}

/// Joins the download that is under way, or begins one.
pub async fn download(context: &Arc<Context>, reporter: &Reporter) -> Result<Executable, Failure> {
    loop {
        context.settings().check()?;
        let home_state::Download { progress, ending, .. } = context
            .state
            .download
            .update(|it| it.get_or_insert_with(|| begin(context.clone())).clone());
        let ended = ending.until(Option::clone);
        match reporting(&progress, |step| reporter.set(Some(step)), ended).await {
            DownloadEnding::Done(outcome) => return outcome,
            DownloadEnding::Outdated => {}
        }
    }
}

/// Has those who wait for the download begin it again, under the settings as they are now.
pub fn restart_download(context: &Context) {
    end_download(context, DownloadEnding::Outdated);
}

pub fn cancel_download(context: &Context) {
    let message = text!(
        "The download of Google's server was cancelled. The next one goes on where it stopped.",
        "Google 服务端的下载已取消。下次下载会从中断处继续。"
    );
    end_download(context, DownloadEnding::Done(Err(Failure::new(Code::InstallFailed, message))));
}

fn end_download(context: &Context, ending: DownloadEnding) {
    if let Some(download) = context.state.download.update(Option::take) {
        download.stop.cancel();
        download.ending.set(Some(ending));
    }
}

/// It goes on when those who wait for it give up.
fn begin(context: Arc<Context>) -> home_state::Download {
    let download = home_state::Download::default();
    download.progress.set(Some(Progress::Downloading { done: 0, total: None }));
    let home_state::Download { progress, ending, stop } = download.clone();
    tokio::spawn(async move {
        let mut installed = scopeguard::guard(None, |installed: Option<_>| {
            // One that was stopped has its ending, and has made way for the next.
            if !stop.is_cancelled() {
                context.state.download.set(None);
                let outcome = installed.unwrap_or_else(|| Err(context.vanished()));
                ending.set(Some(DownloadEnding::Done(outcome)));
            }
        });
        *installed = Some(context.system.install(progress, stop.clone()).await);
    });
    download
}

/// The program again, if the cached one differed from its receipt.
pub async fn repair(
    context: &Arc<Context>,
    program: &Executable,
    reporter: &Reporter,
) -> Result<Option<Executable>, Failure> {
    let program = program.clone();
    if context.unblock(move |context| context.system.is_damaged(&program)).await {
        return download(context, reporter).await.map(Some);
    }
    Ok(None)
}
