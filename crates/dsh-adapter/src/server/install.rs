//! Finds or fetches the server.

use std::sync::Arc;

use crate::context::Context;
use crate::failure::{Code, Failure};
use crate::outside::Program;
use crate::progress::{Progress, Reporter, reporting};

/// A download is made only for a user who waits, and sees its progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Download {
    IfMissing,
    Never,
}

pub(crate) async fn obtain(
    context: &Arc<Context>,
    download: Download,
    reporter: &Reporter,
) -> Result<Program, Failure> {
    match context.unblock(|context| context.outside.find_server()).await? {
        Some(program) => Ok(program),
        None if context.settings().auto_install && download == Download::IfMissing => {
            self::download(context, reporter).await
        }
        None => {
            let message = "Google's server is not installed. Download it in DSH under Settings > \
                Antigravity or with `dsh-antigravity-acp install`, or set `command` to its path.";
            Err(Failure::new(Code::InstallFailed, message))
        }
    }
}

pub(crate) async fn download(
    context: &Arc<Context>,
    reporter: &Reporter,
) -> Result<Program, Failure> {
    let (steps, owner) = (Reporter::default(), context.clone());
    let seen = steps.clone();
    // It can't be interrupted, so it stays known when its caller gives up.
    let task = tokio::spawn(async move {
        owner.download.set(Some(Progress::Downloading { done: 0, total: None }));
        scopeguard::defer!(owner.download.set(None));
        let report = |step| owner.download.set(Some(step));
        reporting(&steps, report, owner.outside.install(steps.clone())).await
    });
    let outcome = reporting(&seen, |step| reporter.set(Some(step)), task).await;
    outcome.unwrap_or_else(|_| Err(context.vanished()))
}

/// The program again, if the cached one differed from its receipt.
pub(crate) async fn repair(
    context: &Arc<Context>,
    program: &Program,
    reporter: &Reporter,
) -> Result<Option<Program>, Failure> {
    let program = program.clone();
    if context.unblock(move |context| context.outside.is_damaged(&program)).await {
        return download(context, reporter).await.map(Some);
    }
    Ok(None)
}
