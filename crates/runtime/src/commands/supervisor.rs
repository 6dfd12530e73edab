//! Takes each line that comes to our shell, and decides whose it is and what it runs with.

use std::sync::Arc;
use std::time::Duration;

use agy_programs::shell::is_line_of;
use dsh_turn::agent::{Access, Hindrance, Input, Rights, SandboxMode, Ticket, note};
use supervised_shell::{NOT_RUN, Request};
use tokio_util::sync::CancellationToken;

use super::job::{Job, Wish};
use super::keeper::Keeper;
use super::{Commands, Conversation, State, Workplace, sandbox};
use crate::context::Context;
use crate::shared::Shared;
use crate::store::shell_proof::{self, Build, Finding};
use crate::system::shell::{Connection, Sandbox, Shell};

/// After a failure to accept, such as for want of a descriptor.
const ACCEPT_PAUSE: Duration = Duration::from_millis(200);

/// One for the sidecar, since one process of Google's serves many conversations.
#[derive(Clone, Debug)]
pub(crate) struct Supervisor {
    context: Arc<Context>,
    state: Shared<Supervised>,
}

#[derive(Debug, Default)]
struct Supervised {
    is_listening: bool,
    conversations: Vec<Arc<Conversation>>,
    last_job: u64,
    /// These are stored too, but a full disk must not restore the trust.
    distrusted: Vec<(Build, Finding)>,
}

impl Supervisor {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self { context, state: Shared::default() }
    }

    pub(crate) fn commands_of(&self, conversation: String) -> Commands {
        let ended = CancellationToken::new();
        let _ends_tasks = ended.clone().drop_guard();
        let (state, watch) = (Shared::default(), Shared::default());
        let conversation = Arc::new(Conversation { id: conversation, state, watch, ended });
        self.state.update(|state| state.conversations.push(conversation.clone()));
        Commands { supervisor: self.clone(), conversation, _ends_tasks }
    }

    /// The person has pressed the Stop of one of DSH's jobs.
    pub(crate) fn stop(&self, job: u64) {
        for conversation in self.conversations() {
            conversation.state.read(|state| wish(state, job, Wish::StopForPerson));
            if conversation.state.read(|state| state.listed.values().any(|it| *it == job)) {
                conversation.tell(Input::StopWork);
            }
        }
    }

    pub(super) fn next_job(&self) -> u64 {
        self.state.update(|state| {
            state.last_job += 1;
            state.last_job
        })
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    fn conversations(&self) -> Vec<Arc<Conversation>> {
        self.state.read(|state| state.conversations.clone())
    }

    pub(super) fn forget(&self, conversation: &Arc<Conversation>) {
        self.state.update(|state| state.conversations.retain(|it| !Arc::ptr_eq(it, conversation)));
    }

    /// The sandbox of a command that is granted now, if it will be confined.
    pub(super) async fn check(
        &self,
        place: Workplace,
        mode: SandboxMode,
    ) -> Result<Sandbox, Hindrance> {
        let shell = self.context.shell().await?;
        let sandbox = sandbox::of(&self.context, mode, &place.project).await?;
        let build = place.build.clone();
        let checked = self.context.unblock(move |context| {
            shell.check(&sandbox)?;
            shell_proof::check(context, |it| *it == build).map(|()| sandbox)
        });
        let sandbox = checked.await?;
        let doubt = self.state.read(|state| {
            state.distrusted.iter().filter(|(it, _)| *it == place.build).map(|(_, it)| *it).max()
        });
        shell_proof::verdict(&self.context, doubt.or(Some(Finding::Proven))).map(|()| sandbox)
    }

    /// If the proof can't be stored, commands go on asking.
    pub(super) async fn trust(&self, build: Build) {
        let doubt = (build.clone(), Finding::Doubted);
        self.state.update(|state| state.distrusted.retain(|it| *it != doubt));
        let _ =
            self.context.unblock(move |it| shell_proof::record(it, &build, Finding::Proven)).await;
    }

    pub(super) fn distrust(&self, build: Build, finding: Finding) {
        tracing::warn!(?finding, "a command did not reach our shell");
        self.state.update(|state| state.distrusted.push((build.clone(), finding)));
        drop(self.context.unblock(move |it| shell_proof::record(it, &build, finding)));
    }

    pub(super) fn listen(&self) {
        if self.state.update(|state| std::mem::replace(&mut state.is_listening, true)) {
            return;
        }
        let supervisor = self.clone();
        tokio::spawn(self.context.shutdown.clone().run_until_cancelled_owned(async move {
            let Ok(shell) = supervisor.context.shell().await else { return };
            loop {
                match shell.accept().await {
                    Ok(it) => drop(tokio::spawn(supervisor.clone().serve(shell.clone(), it))),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        }));
    }

    async fn serve(self, shell: Arc<dyn Shell>, connection: Box<dyn Connection>) {
        let Some((keeper, request)) = Keeper::greet(connection).await else { return };
        let (conversation, rights, ticket) = match self.claim(&request) {
            Some((conversation, ticket)) => (conversation, ticket.ruling.rights, Some(ticket)),
            None => match self.find_owner(&request).await {
                Some((conversation, rights)) => (conversation, rights, None),
                None => return keeper.answer(note::NOT_ALLOWED, NOT_RUN).await,
            },
        };
        let line = ticket.as_ref().map_or(&request.line, |ticket| &ticket.line);
        if let Some(job) = note::job_killed_by(line)
            && conversation.state.read(|state| wish(state, job, Wish::Stop))
        {
            conversation.state.until(|state| (!state.jobs.contains_key(&job)).then_some(())).await;
            return keeper.answer(note::KILLED, 0).await;
        }
        let number = self.next_job();
        let ended = conversation.ended.clone();
        let (context, supervisor, process) = (self.context.clone(), self, request.keeper);
        let job = Job { context, supervisor, shell, conversation, number, process, rights, ticket };
        job.run(keeper, request, ended).await;
    }

    /// The conversation whose session `request` names. A subagent names itself, so then it is any at work.
    fn candidates(&self, request: &Request) -> Vec<Arc<Conversation>> {
        let mut all = self.conversations();
        let named = all.iter().find(|it| it.works(|place| place.session == request.owner)).cloned();
        all.retain(|it| it.state.read(|state| state.is_at_work));
        named.map_or(all, |named| vec![named])
    }

    /// Uses up the ticket for `request`. Should several conversations have granted that line just
    /// now, the folder decides, and then the lesser rights.
    fn claim(&self, request: &Request) -> Option<(Arc<Conversation>, Ticket)> {
        let fits = |line: &str| is_line_of(&request.line, line);
        let with_tickets = self.candidates(request).into_iter().filter_map(|conversation| {
            let ticket = conversation.state.read(|state| state.ledger.find(fits).cloned())?;
            Some((conversation, ticket))
        });
        let (conversation, ticket) =
            with_tickets.min_by_key(|(it, ticket)| (!it.holds(request), ticket.ruling.rights))?;
        conversation.state.update(|state| state.ledger.withdraw(&ticket.call));
        Some((conversation, ticket))
    }

    /// A line has no ticket if the CLI's own rules let it through, or if a subagent's request did not
    /// tell it. It gets the least that any conversation which it may belong to gives unasked.
    async fn find_owner(&self, request: &Request) -> Option<(Arc<Conversation>, Rights)> {
        let mut owners = Vec::new();
        for conversation in self.candidates(request) {
            let access =
                self.context.ask_host(self.context.host.access_mode(&conversation.id)).await;
            owners.push((conversation, Access::rights_unasked(access.unwrap_or_default())));
        }
        owners
            .into_iter()
            .min_by_key(|(conversation, rights)| (*rights, !conversation.holds(request)))
    }
}

impl Conversation {
    fn works(&self, is_wanted: impl Fn(&Workplace) -> bool) -> bool {
        self.state.read(|state| state.workplace.as_ref().is_some_and(is_wanted))
    }

    fn holds(&self, request: &Request) -> bool {
        self.works(|place| request.folder.starts_with(&place.project))
    }
}

/// Returns whether the conversation has such a job.
fn wish(state: &State, job: u64, wish: Wish) -> bool {
    state.jobs.get(&job).is_some_and(|job| job.wishes.send(wish).is_ok())
}
