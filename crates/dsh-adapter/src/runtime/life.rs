//! The task that sees one process from its download to the removal of its litter.

use std::sync::Arc;

use tokio::sync::watch;

use super::context::Context;
use super::pool::{Message, Pool, Started};
use super::scratch::Scratch;
use super::seating::{Notice, ProcessId};
use super::server::Server;
use super::{install, ledger, unblock};
use crate::failure::{Code, Failure};
use crate::google::locate;
use crate::progress::Reporter;

pub(super) struct Life {
    pub(super) context: Arc<Context>,
    pub(super) pool: Pool,
    pub(super) id: ProcessId,
    /// Only a user who is waiting for an answer causes a download.
    pub(super) may_download: bool,
    pub(super) started: watch::Sender<Option<Started>>,
    pub(super) progress: Reporter,
}

impl Life {
    pub(super) async fn run(self, mut notice: watch::Receiver<Notice>) {
        let home = &self.context.home;
        match home.create_folders().and_then(|()| Scratch::create(home)) {
            Ok(scratch) => {
                self.serve(&scratch, &mut notice).await;
                let context = self.context.clone();
                unblock(move || {
                    scratch.remove();
                    ledger::expire(&context.home, &context.settings);
                })
                .await;
            }
            Err(error) => self.fail(Failure::storage(error)),
        }
        self.pool.send(Message::Ended(self.id));
    }

    async fn serve(&self, scratch: &Scratch, notice: &mut watch::Receiver<Notice>) {
        let started = tokio::select! {
            started = self.start(scratch) => started,
            () = ending(notice) => {
                let message = "Google's server was restarted. Send the message again.";
                Err(Failure::new(Code::Disconnected, message))
            }
        };
        let server = match started {
            Ok(server) => Arc::new(server),
            Err(failure) => return self.fail(failure),
        };
        self.pool.send(Message::Ready(self.id));
        self.started.send_replace(Some(Ok(server.clone())));
        tokio::select! {
            _ = server.process.exited() => self.pool.send(Message::Ask(self.id, Notice::Ending)),
            () = ending(notice) => {
                server.process.shutdown(self.context.settings.dispose_grace).await
            }
        }
        let how = server.process.exited().await.status.map(|status| status.to_string());
        tracing::info!(how, was_asked = *notice.borrow() == Notice::Ending, "exit");
    }

    /// The pool hears first, so that nobody is seated here after seeing the failure.
    fn fail(&self, failure: Failure) {
        tracing::warn!(code = %failure.code.as_str(), "no start");
        self.pool.send(Message::Ask(self.id, Notice::Ending));
        self.started.send_replace(Some(Err(failure)));
    }

    async fn start(&self, scratch: &Scratch) -> Result<Server, Failure> {
        let context = &self.context;
        let program = if self.may_download {
            install::obtain(context, &self.progress).await?
        } else {
            locate::find(&context.settings, &context.home)?.ok_or_else(install::not_installed)?
        };
        let outcome =
            Server::start(context, self.id, &program, scratch.path(), &self.progress).await;
        let may_be_damage =
            matches!(outcome, Err(Failure { code: Code::Disconnected | Code::LaunchFailed, .. }));
        if may_be_damage && self.may_download && install::is_damaged(context, &program).await {
            let repaired = install::obtain(context, &self.progress).await?;
            return Server::start(context, self.id, &repaired, scratch.path(), &self.progress)
                .await;
        }
        outcome
    }
}

async fn ending(notice: &mut watch::Receiver<Notice>) {
    let _ = notice.wait_for(|notice| *notice == Notice::Ending).await;
}
