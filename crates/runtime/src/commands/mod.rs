//! The agent's commands, from the request for permission to the end of their last process.
//!
//! `Commands` is one conversation's side: it rules on each request, and issues a ticket with each
//! grant. The `Supervisor` takes every connection of our shell, finds the ticket for its line, and
//! has a task see that command to its end.

mod alarm;
mod job;
mod keeper;
mod listing;
mod sandbox;
mod supervisor;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dsh_turn::agent::{
    Access, Action, Call, Clearance, Grant, Hindrance, Input, Ledger, Outcome, Ruling, Ticket,
};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::job::Wish;
pub use self::sandbox::outlook;
pub(crate) use self::supervisor::Supervisor;
use crate::context::Context;
use crate::shared::Shared;
use crate::store::grants;
use crate::store::shell_proof::{Build, Finding};
use crate::system::shell::{Sandbox, Watch};
use crate::time;

/// How long a request waits for the command before it to reach our shell. Then it asks.
const CLAIM_WAIT: Duration = Duration::from_secs(2);
/// A granted command that takes longer to reach our shell is taken to be running without it.
const CLAIM_DEADLINE: Duration = Duration::from_secs(15);

/// One conversation's commands. Dropping it ends them all.
#[derive(Debug)]
pub(crate) struct Commands {
    supervisor: Supervisor,
    conversation: Arc<Conversation>,
    _ends_tasks: DropGuard,
}

/// Where a conversation's agent works.
#[derive(Clone, Debug)]
pub(crate) struct Workplace {
    /// The ACP session's id.
    pub(crate) session: String,
    pub(crate) build: Build,
    pub(crate) project: PathBuf,
}

/// What [`Commands`] shares with the supervisor and the jobs.
#[derive(Debug)]
struct Conversation {
    /// DSH's id.
    id: String,
    state: Shared<State>,
    /// Only blocking work touches it.
    watch: Shared<Option<Box<dyn Watch>>>,
    ended: CancellationToken,
}

#[derive(Debug, Default)]
struct State {
    workplace: Option<Workplace>,
    is_at_work: bool,
    ledger: Ledger,
    /// As checked for the latest request. To ask DSH again would hold the command up behind its card.
    sandbox: Option<Sandbox>,
    jobs: BTreeMap<u64, RunningJob>,
    /// The job of each call whose work does not run in our shell.
    listed: BTreeMap<String, u64>,
    /// What the thread has yet to be told.
    news: VecDeque<Input>,
}

#[derive(Debug)]
struct RunningJob {
    call: Option<String>,
    is_watched: bool,
    wishes: mpsc::UnboundedSender<Wish>,
}

impl Commands {
    pub(crate) fn enter(&self, workplace: Workplace) {
        self.conversation.state.update(|state| state.workplace = Some(workplace));
        self.supervisor.listen();
    }

    /// A subagent's command with no ticket can only be that of a conversation whose agent is at work.
    pub(crate) fn set_at_work(&self, is_at_work: bool) {
        self.conversation.state.update(|state| state.is_at_work = is_at_work);
    }

    /// How a request may run, and whether the person has had that remembered.
    pub(crate) async fn clear(&self, action: &Action, access: Access) -> Clearance {
        let Some(workplace) = self.conversation.state.read(|state| state.workplace.clone()) else {
            return Clearance::default();
        };
        let project = workplace.project.display().to_string();
        let ruling = match action {
            Action::Command { line, .. } => Some(self.rule(line, access, workplace).await),
            _ => None,
        };
        let grant = Grant::for_request(action, ruling.as_ref(), &project);
        let mut is_remembered = false;
        if let Some(grant) = grant.clone() {
            let id = self.conversation.id.clone();
            let is_stored = move |context: &Context| grants::of(context, &id).contains(&grant);
            is_remembered = self.supervisor.context().unblock(is_stored).await;
        }
        Clearance { ruling, grant, is_remembered }
    }

    /// It checks our shell's files each time.
    async fn rule(&self, line: &str, access: Access, workplace: Workplace) -> Ruling {
        let Self { supervisor, conversation, .. } = self;
        let mut hindrance: Option<Hindrance> = None;
        if let Some(mode) = access.sandbox_mode() {
            let is_settled = |state: &State| (!state.ledger.awaits_shell()).then_some(());
            time::within(CLAIM_WAIT, conversation.state.until(is_settled)).await;
            let checked = supervisor.check(workplace, mode).await;
            hindrance = checked.as_ref().err().cloned();
            conversation.state.update(|state| state.sandbox = checked.ok());
        }
        // A command in the background can plant a file at any time.
        if conversation.is_watched() {
            conversation.look_for_planted_files(supervisor.context()).await;
        }
        conversation.state.read(|state| state.ledger.rule(line, access, hindrance))
    }

    /// Issues the ticket of a command. Call it before the program hears of the grant.
    pub(crate) fn grant(&self, id: &str, call: &Call) {
        let (Action::Command { line, .. }, Some(ruling)) = (&call.action, &call.clearance.ruling)
        else {
            return;
        };
        let ticket = Ticket { call: id.to_owned(), line: line.clone(), ruling: ruling.clone() };
        let relies_on_shell = ticket.relies_on_shell();
        self.conversation.state.update(|state| state.ledger.issue(ticket));
        if relies_on_shell {
            let ended = self.conversation.ended.clone();
            let watch = watch_ticket(self.supervisor.clone(), self.conversation.clone(), id.into());
            tokio::spawn(ended.run_until_cancelled_owned(watch));
        }
    }

    /// A command that has exited while its ticket is still here ran without our shell.
    pub(crate) fn end_call(&self, call: &str, outcome: &Outcome) {
        match outcome {
            Outcome::Exited { .. } => {
                self.conversation.void_ticket(&self.supervisor, call, Finding::Bypassed);
            }
            // The program may report a command as soon as it has started it.
            Outcome::Done(_) if self.conversation.state.read(|it| it.ledger.awaits_shell()) => {}
            _ => drop(self.conversation.state.update(|state| state.ledger.withdraw(call))),
        }
    }

    /// The program's work is being ended, so an unused ticket will never show whether it was bypassed.
    pub(crate) fn void_tickets(&self) {
        let (was_awaited, workplace) = self.conversation.state.update(|state| {
            let was_awaited = state.ledger.awaits_shell();
            state.ledger.withdraw_all();
            (was_awaited, state.workplace.clone())
        });
        if let Some(Workplace { build, .. }) = workplace.filter(|_| was_awaited) {
            self.supervisor.distrust(build, Finding::Doubted);
        }
    }

    pub(crate) fn release(&self, call: &str) {
        self.wish(Wish::Release, |job| job.call.as_deref() == Some(call));
    }

    pub(crate) fn stop_all(&self) {
        self.wish(Wish::Stop, |_| true);
    }

    fn wish(&self, wish: Wish, is_meant: impl Fn(&RunningJob) -> bool) {
        self.conversation.state.read(|state| {
            let jobs = state.jobs.values().filter(|job| is_meant(job));
            jobs.for_each(|job| _ = job.wishes.send(wish));
        });
    }

    pub(crate) fn take_news(&self) -> VecDeque<Input> {
        self.conversation.state.update(|state| std::mem::take(&mut state.news))
    }

    /// Waits until there is news to take. Cancel-safe.
    pub(crate) fn news(&self) -> impl Future<Output = ()> + use<> {
        let state = self.conversation.state.clone();
        async move { state.until(|state| state.news.front().map(drop)).await }
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        self.supervisor.forget(&self.conversation);
    }
}

/// A long command that has bypassed our shell would show that only at its end.
async fn watch_ticket(supervisor: Supervisor, conversation: Arc<Conversation>, call: String) {
    let is_used = |state: &State| (!state.ledger.holds(&call)).then_some(());
    if time::within(CLAIM_DEADLINE, conversation.state.until(is_used)).await.is_none() {
        // On a machine that has stalled it may only be late, so the next command can prove us again.
        conversation.void_ticket(&supervisor, &call, Finding::Doubted);
    }
}

impl Conversation {
    fn tell(&self, news: Input) {
        self.state.update(|state| state.news.push_back(news));
    }

    /// If the ticket of `call` is unused and relied on our shell, this stops the turn.
    fn void_ticket(&self, supervisor: &Supervisor, call: &str, finding: Finding) {
        let unused = self.state.update(|it| it.ledger.withdraw(call).zip(it.workplace.clone()));
        if let Some((ticket, workplace)) = unused.filter(|(ticket, _)| ticket.relies_on_shell()) {
            supervisor.distrust(workplace.build, finding);
            self.tell(Input::Alarm(alarm::bypassed(&ticket.line)));
        }
    }

    fn is_watched(&self) -> bool {
        self.state.read(|state| state.jobs.values().any(|job| job.is_watched))
    }

    /// Stops the turn if there are any, and returns whether it did.
    async fn look_for_planted_files(&self, context: &Arc<Context>) -> bool {
        let watch = self.watch.clone();
        let take = move |_: &Context| watch.update(|it| it.as_mut().map(|it| it.take_changes()));
        let Some(files) = context.unblock(take).await.filter(|files| !files.is_empty()) else {
            return false;
        };
        tracing::warn!(files = files.len(), "a confined command changed what runs later");
        self.tell(Input::Alarm(alarm::planted(&files)));
        true
    }
}
