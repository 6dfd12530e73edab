//! The one owner of sessions. It decides which process opens one, keeps some ready, and hands each
//! out.

mod demand;
mod lease;
mod pool;
mod provider;
mod scheduler;
mod spares;

use std::sync::Arc;

pub(crate) use demand::Activity;
pub use demand::Demand;
use dsh_turn::conversation::SyncedHistory;
use dsh_turn::failure::Failure;
use dsh_turn::request::Kind;
pub use lease::not_signed_in;
pub(crate) use lease::{Controls, Lease, LeaseEvent, Opening};
use pool::Pool;
pub use pool::Seat;
pub use provider::ProviderSession;
pub use provider::search::Search;
pub use scheduler::Counts;
pub(crate) use scheduler::ProcessState;

use crate::context::Context;
use crate::progress::Reporter;
use crate::server::Class;
use crate::server::connection::{OpenError, Server};
use crate::shared::Shared;
use crate::store::session_record::SessionLock;

/// Its clones share it.
#[derive(Clone, Debug)]
pub struct Sessions {
    context: Arc<Context>,
    pool: Pool,
    spares: Shared<spares::Spares>,
}

/// The session that provider mode wants.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(crate) demand: Demand,
    pub(crate) system_prompt: String,
    /// Tried before a new one.
    pub(crate) resume: Option<String>,
}

impl Spec {
    /// A new session, with no system prompt.
    pub fn of(kind: Kind) -> Self {
        Self::new(Demand::of(kind), String::new(), None)
    }

    pub(crate) fn new(demand: Demand, system_prompt: String, resume: Option<String>) -> Self {
        Self { demand, system_prompt, resume }
    }
}

impl Sessions {
    /// Starts no process yet.
    pub fn start(context: Arc<Context>) -> Self {
        Self { pool: Pool::start(context.clone()), context, spares: Shared::default() }
    }

    /// A spare, or else a session that is opened now.
    pub async fn acquire(
        &self,
        spec: &Spec,
        reporter: &Reporter,
    ) -> Result<ProviderSession, Failure> {
        match self.take_spare(spec, reporter).await {
            Some(session) => Ok(session),
            None => ProviderSession::open(&self.context, &self.pool, spec, reporter).await,
        }
    }

    pub(crate) async fn lease(
        &self,
        opening: &Opening<'_>,
        reporter: &Reporter,
    ) -> Result<Lease, OpenError> {
        Lease::open(&self.context, &self.pool, opening, reporter).await
    }

    /// Locks `session` and tells what it holds, if it is free and is this conversation's.
    pub(crate) async fn recall(
        &self,
        conversation: String,
        session: String,
    ) -> Option<(SyncedHistory, SessionLock)> {
        let read = self.context.unblock(move |context| {
            let lock = SessionLock::take(&*context.system, &context.home, &session)?;
            Some((lock.recall(&conversation)?, lock))
        });
        read.await
    }

    /// A server for a command that needs no session. It runs at least until the seat is dropped.
    pub async fn server(&self) -> Result<(Seat, Arc<Server>), Failure> {
        self.pool.seat(Demand::of(Kind::Command), &Reporter::default()).await
    }

    /// The same of the process in which a program's agent runs.
    pub(crate) async fn program(
        &self,
        program: agy_programs::agent::Program,
    ) -> Result<(Seat, Arc<Server>), Failure> {
        let demand = Demand { kind: Kind::Command, ..Demand::of_agent(program) };
        self.pool.seat(demand, &Reporter::default()).await
    }

    /// Starts a process ahead of its first session.
    pub fn warm(&self, class: Class) {
        self.pool.warm(class);
    }

    pub fn take_up_settings(&self) {
        self.pool.take_up_settings();
    }

    /// A turn that has reached the model ends on its server, and any other starts over on a new one.
    pub fn replace_servers(&self) {
        self.dismiss_spares();
        self.pool.outdate_all();
        self.context.launch_changes.update(|count| *count += 1);
    }

    /// Ends every process. Unless we are shutting down, new ones start as they are needed.
    pub async fn end_all(&self) {
        self.pool.end(|_| true).await;
    }

    /// The same, but for the user's own CLI, which has its own account.
    pub async fn end_servers(&self) {
        self.pool.end(|class| !class.program().is_self_managed()).await;
    }

    pub fn counts(&self) -> Counts {
        self.pool.counts()
    }
}
