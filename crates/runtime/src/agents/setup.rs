//! The slow work before a prompt: the checks, the conversation's session and its model.

use std::sync::Arc;

use acp_driver::schema::ContentBlock;
use agy_programs::agent::{Program, failure, folders};
use dsh_turn::agent::{Access, Doubt, Obstacle, Preparation};
use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;
use dsh_turn::request::Selection;
use dsh_turn::{Text, text};
use scopeguard::ScopeGuard;

use super::record::Record;
use super::session::{AgentSession, Project};
use super::{files, mcp, trust};
use crate::context::Context;
use crate::images;
use crate::progress::Reporter;
use crate::server::connection::OpenError;
use crate::server::sign_in::is_signed_in;
use crate::sessions::{Controls, Demand, Sessions, not_signed_in};
use crate::settings::AuthMethod;
use crate::store::agent_record::{AgentRecord, StoredSession};
use crate::store::trusted_projects;
use crate::system::Class;

/// All that it takes to open a conversation's session.
#[derive(Clone)]
pub(super) struct Setup {
    pub(super) context: Arc<Context>,
    pub(super) sessions: Sessions,
    pub(super) conversation: String,
    /// The conversation that this one branched from.
    pub(super) parent: Option<String>,
    pub(super) record: Record,
    pub(super) project: Project,
    pub(super) selection: Selection,
}

/// What the set-up needs of an open session, whose events the task goes on reading.
pub(super) struct OpenSession {
    id: StoredSession,
    controls: Controls,
}

impl OpenSession {
    pub(super) fn of(session: &AgentSession) -> Self {
        let id =
            StoredSession { program: session.program(), session: session.lease.id().to_owned() };
        Self { id, controls: session.lease.controls.clone() }
    }
}

impl Setup {
    /// Whatever fails here fails again for the message, where there is someone to tell.
    pub(super) async fn wake(self) -> Option<AgentSession> {
        let record = self.record.load().await.ok()?.unwrap_or_default();
        let program = self.program(&record);
        self.check_trust(program, &[]).await.ok()?;
        self.check_servers(&[]).await.ok()?;
        match &record.current {
            // It opens a session at once, and would list an unused one among the user's own.
            None if program.is_self_managed() => {
                self.sessions.warm(Class::Agents(program));
                return None;
            }
            None if !is_signed_in(&self.context).await => return None,
            _ => {}
        }
        let demand = Demand { is_spare: true, ..Demand::of_agent(program) };
        self.open(demand, record.current.as_ref(), &Reporter::default()).await.ok()
    }

    /// `opened` is left holding a session that this has opened, even after a failure.
    pub(super) async fn prepare(
        &self,
        Preparation { message, accepted, .. }: Preparation,
        open: Option<OpenSession>,
        opened: &mut Option<AgentSession>,
        reporter: &Reporter,
    ) -> Result<Vec<ContentBlock>, Obstacle> {
        let record = self.record.load().await?.unwrap_or_default();
        let program = self.once_account_is_chosen(&record).await?;
        let reworded = |cause| failure::before_sending(program, cause);
        self.check_disk().await?;
        self.check_that_it_asks(program).await?;
        self.check_trust(program, &accepted).await?;
        self.check_servers(&accepted).await?;
        if message.has_mention {
            require(Doubt::Mention, &accepted)?;
        }
        if record.has_gap && record.current.is_none() {
            require(self.branch_doubt(program).await, &accepted)?;
        }
        let blocks = images::message(&self.context, &message).await?;

        let starts_over =
            accepted.iter().any(|it| matches!(it, Doubt::SessionGone | Doubt::CannotResume(_)));
        let OpenSession { id, controls } = match open.filter(|it| it.id.program == program) {
            Some(open) => open,
            None => {
                let resume = record.current.as_ref().filter(|_| !starts_over);
                let session = self.open(Demand::of_agent(program), resume, reporter).await;
                OpenSession::of(opened.insert(session.map_err(|error| match error {
                    OpenError::Gone => Obstacle::Doubt(Doubt::SessionGone),
                    OpenError::CannotResume(cause) => {
                        Obstacle::Doubt(Doubt::CannotResume(reworded(cause)))
                    }
                    other => reworded(other.into_failure(|| not_signed_in(&self.context))).into(),
                })?))
            }
        };
        controls.select(&self.selection).await.map_err(reworded)?;
        if record.current.as_ref() != Some(&id) {
            let adopt = |record: &mut AgentRecord, _| {
                let former = record.current.replace(id);
                record.has_gap |= former.is_some();
                record.former.extend(former);
            };
            self.record.update(adopt).await?;
        }
        Ok(blocks)
    }

    async fn open(
        &self,
        demand: Demand,
        resume: Option<&StoredSession>,
        reporter: &Reporter,
    ) -> Result<AgentSession, OpenError> {
        let (sessions, project, progress) =
            (self.sessions.clone(), self.project.clone(), reporter.clone());
        let resume = resume.map(|it| it.session.clone());
        let opening = Box::pin(async move {
            AgentSession::open(&sessions, demand, project, resume.as_deref(), &progress).await
        });
        // After a Stop the person may still follow the link, which lives only as long as this does.
        let mut opening = scopeguard::guard(opening, |opening| {
            let shows_link = matches!(reporter.get(), Some(Progress::SignIn { .. }));
            if shows_link && !std::thread::panicking() {
                tokio::spawn(async { drop(opening.await) });
            }
        });
        let opened = (&mut *opening).await;
        drop(ScopeGuard::into_inner(opening));
        opened
    }

    fn program(&self, record: &AgentRecord) -> Program {
        record.program().unwrap_or_else(|| self.context.settings().agent_program())
    }

    /// The message waits for the account question, which the person's page is showing.
    async fn once_account_is_chosen(&self, record: &AgentRecord) -> Result<Program, Failure> {
        let is_chosen = |it: &crate::settings::Settings| {
            it.agent_question(record.program().unwrap_or(it.agent_program())).is_none()
        };
        self.context.until_settings(is_chosen).await;
        self.context.settings().check().map(|()| self.program(record))
    }

    /// On a full disk the engine goes on without saving, and says nothing.
    async fn check_disk(&self) -> Result<(), Failure> {
        self.context.full_disk().await.map_or(Ok(()), Err)
    }

    async fn check_that_it_asks(&self, program: Program) -> Result<(), Failure> {
        let Some(file) = files::googles_folders(&self.context).permission_settings(program) else {
            return Ok(());
        };
        let check = move |it: &Context| {
            folders::check_that_it_asks(&file, &it.system.read(&file, 0).unwrap_or_default())
        };
        let Err(refusal) = self.context.unblock(check).await else { return Ok(()) };
        let access = self.context.ask_host(self.context.host.access_mode(&self.conversation)).await;
        if access == Some(Access::Full) { Ok(()) } else { Err(refusal) }
    }

    async fn check_trust(&self, program: Program, accepted: &[Doubt]) -> Result<(), Obstacle> {
        if program.asks_for_trust() {
            return Ok(());
        }
        let (folder, accepted) = (self.project.folder.clone(), accepted.to_vec());
        let check = self.context.unblock(move |context| {
            let Some(code) = trust::untrusted_code(context, &folder) else { return Ok(()) };
            let digest = code.digest.clone();
            require(Doubt::Project(code), &accepted)?;
            Ok(trusted_projects::add(context, &folder, &digest)?)
        });
        check.await
    }

    /// DSH's MCP servers need the same trust, if they run a file of the project.
    async fn check_servers(&self, accepted: &[Doubt]) -> Result<(), Obstacle> {
        let (Project { folder, servers, .. }, accepted) = (self.project.clone(), accepted.to_vec());
        if servers.is_empty() {
            return Ok(());
        }
        let check = self.context.unblock(move |context| {
            let Some(code) = mcp::untrusted_code(context, &folder, &servers) else { return Ok(()) };
            let digest = code.digest.clone();
            require(Doubt::Project(code), &accepted)?;
            Ok(trusted_projects::add(context, &mcp::trust_key(&folder), &digest)?)
        });
        check.await
    }

    async fn branch_doubt(&self, program: Program) -> Doubt {
        let parent = self.parent.clone().map(|it| Record::new(self.context.clone(), it));
        let original = async { parent?.load().await.ok()??.program() }.await;
        let Text { en, zh } = program.name();
        let is_billed =
            self.context.settings().auth.is_some_and(|it| !AuthMethod::uses_a_browser(it));
        let runs_on = match is_billed && !program.is_self_managed() {
            true => text!(
                "{en}, with your key or project, which Google bills",
                "{zh}（使用你的密钥或项目，由 Google 计费）"
            ),
            false => program.name(),
        };
        Doubt::Branch { runs_on, ran_on: original.filter(|it| *it != program).map(Program::name) }
    }
}

fn require(doubt: Doubt, accepted: &[Doubt]) -> Result<(), Obstacle> {
    if accepted.contains(&doubt) { Ok(()) } else { Err(Obstacle::Doubt(doubt)) }
}
