//! Finds or fetches the server without blocking the runtime.

use std::sync::Arc;

use super::context::Context;
use super::unblock;
use crate::failure::{Code, Failure};
use crate::google::locate::{self, Program};
use crate::progress::Reporter;

/// Finds the server, downloading it if need be and allowed.
pub(crate) async fn obtain(
    context: &Arc<Context>,
    reporter: &Reporter,
) -> Result<Program, Failure> {
    match locate::find(&context.settings, &context.home)? {
        Some(program) => Ok(program),
        None if context.settings.auto_install => download(context, reporter).await,
        None => Err(not_installed()),
    }
}

pub(crate) async fn download(
    context: &Arc<Context>,
    reporter: &Reporter,
) -> Result<Program, Failure> {
    let (context, reporter) = (context.clone(), reporter.clone());
    unblock(move || {
        locate::install(&context.settings, &context.home, |step| {
            reporter.send_replace(Some(step));
        })
    })
    .await
}

pub(crate) fn not_installed() -> Failure {
    let message = "Google's server is not installed. Run `dsh-antigravity-acp install`, or set \
        `command` to its path.";
    Failure::new(Code::InstallFailed, message)
}

/// Whether the cached programs differ from their receipt. If so, the next install repairs them.
pub(crate) async fn is_damaged(context: &Arc<Context>, program: &Program) -> bool {
    let installer = locate::installer(&context.settings, &context.home);
    match locate::archive(&context.settings) {
        Ok(archive) if program.is_cached() => {
            unblock(move || installer.verify(&archive).is_err()).await
        }
        _ => false,
    }
}
