//! What the web page asks for. It draws the home's state, in which slow work shows as a job.

use dsh_turn::failure::Failure;

use super::Sidecar;
use super::protocol::{Intent, PageReply};
use crate::adapter::Command;

impl Sidecar {
    pub(super) async fn serve_page(self, intent: Intent) -> Result<PageReply, Failure> {
        let adapter = self.adapter;
        match intent {
            Intent::State => return Ok(PageReply::State(Box::new(adapter.overview().await))),
            Intent::Save { fields } => return adapter.save(fields).await.map(PageReply::Saved),
            Intent::TestProxy { proxy } => {
                return adapter.test_proxy(proxy).await.map(|found| PageReply::Reach { found });
            }
            Intent::Program { session_id, is_branch } => {
                let program = adapter.program_for(&session_id).await;
                let notes = adapter.agents.notes(&session_id, is_branch).await;
                let fill = adapter.agents.fill(&session_id).await;
                return Ok(PageReply::Program { program, notes, fill });
            }
            Intent::Confinement => return Ok(PageReply::Confinement(adapter.confinement().await)),
            Intent::Grants { session_id } => {
                return Ok(PageReply::Grants { grants: adapter.grants(session_id).await });
            }
            Intent::Remember { session_id, grant } => adapter.remember(session_id, grant).await?,
            Intent::Withdraw { session_id, grant } => adapter.withdraw(session_id, grant).await?,
            Intent::Report => {
                let report = adapter.run(Command::Report, drop).await?.text().en;
                return Ok(PageReply::Report { report });
            }
            Intent::CompleteLogin { address } => {
                adapter.run(Command::CompleteLogin { address }, drop).await?;
            }
            Intent::Dismiss { session_id } => adapter.dismiss(&session_id),
            Intent::Cancel { task } => adapter.cancel(task),
            Intent::Start { task } => {
                let shutdown = adapter.context.shutdown.clone();
                let job = async move { adapter.run(task.into(), drop).await };
                tokio::spawn(shutdown.run_until_cancelled_owned(job));
            }
        }
        Ok(PageReply::Done {})
    }
}
