//! The slow work before a prompt: the conversation's session, its model, and the message's images.

use std::sync::Arc;

use acp_driver::schema::ContentBlock;
use agy_programs::agent::Program;
use dsh_turn::agent::Message;
use dsh_turn::failure::Failure;
use dsh_turn::request::{Kind, Selection};
use dsh_turn::{Text, text};

use crate::context::Context;
use crate::progress::Reporter;
use crate::server::Class;
use crate::server::sign_in::is_signed_in;
use crate::sessions::{Demand, Lease, Project, Sessions, Spec, images};
use crate::store::agent_record::AgentRecord;

/// All that it takes to open a conversation's session.
#[derive(Clone)]
pub(super) struct Setup {
    pub(super) context: Arc<Context>,
    pub(super) sessions: Sessions,
    pub(super) conversation: String,
    pub(super) project: Project,
    /// After one failure to resume, the next attempt may begin a new session instead.
    pub(super) may_start_over: bool,
}

pub(super) struct Prompt {
    pub(super) blocks: Vec<ContentBlock>,
    /// Says that the agent lacks the history that the person sees.
    pub(super) warning: Option<Text>,
}

impl Setup {
    async fn record(&self) -> Result<Option<AgentRecord>, Failure> {
        let conversation = self.conversation.clone();
        self.context.unblock(move |context| AgentRecord::of(context, &conversation)).await
    }

    fn spec(&self, record: Option<&AgentRecord>, is_spare: bool) -> Spec {
        let program = record.map_or(self.context.settings().agent_program(), |it| it.program);
        Spec {
            demand: Demand { kind: Kind::Agent, class: Class::of_agent(program), is_spare },
            system_prompt: String::new(),
            resume: record.map(|it| it.session.clone()),
            may_start_over: self.may_start_over,
            project: Some(self.project.clone()),
        }
    }

    /// Whatever fails here fails again for the prompt, where there is someone to tell.
    pub(super) async fn wake(self) -> Option<Lease> {
        let record = self.record().await.ok()?;
        let spec = self.spec(record.as_ref(), true);
        match (record, spec.demand.class) {
            // The CLI opens a session at once, and would list an unused one among the user's own.
            (None, Class::Cli) => {
                self.sessions.warm(Class::Cli);
                return None;
            }
            (None, _) if !is_signed_in(&self.context).await => return None,
            _ => {}
        }
        self.sessions.acquire(&spec, &Reporter::default()).await.ok()
    }

    /// `lease` is left holding the session, if there is one, even after a failure.
    pub(super) async fn prepare(
        &self,
        lease: &mut Option<Lease>,
        (message, selection, has_history): (Message, Selection, bool),
        reporter: &Reporter,
    ) -> Result<Prompt, Failure> {
        let blocks = images::message(&self.context, &message).await?;
        let record = self.record().await?;
        let spec = self.spec(record.as_ref(), false);
        lease.take_if(|lease| !lease.serves(&spec));
        let lease = match lease {
            Some(lease) => lease,
            None => lease.insert(self.sessions.acquire(&spec, reporter).await?),
        };
        lease.select(&selection).await?;

        let program = lease.program().unwrap_or(Program::Server);
        let (conversation, session) = (self.conversation.clone(), lease.opened().session);
        let is_new = record.is_none_or(|record| record.session != session);
        if is_new {
            let record = AgentRecord { program, session };
            self.context.unblock(move |context| record.keep(context, &conversation)).await?;
        }
        let is_lost = std::mem::take(&mut lease.is_unlisted) || is_new;
        let warning = (is_lost && has_history).then(|| {
            text!(
                "The agent does not know the messages above: this is a branch, or its session is \
                 gone. Tell it what it needs to know.",
                "智能体不知道上面的消息：这是一个分支，或者它的会话已不存在。请把它需要知道的内容告诉它。"
            )
        });
        Ok(Prompt { blocks, warning })
    }
}
