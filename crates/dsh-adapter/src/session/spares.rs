//! Sessions opened ahead of the demand that has been seen.
//!
//! A session's system prompt is fixed when it opens, so a conversation's spare takes the last one
//! seen, and serves only a conversation or subagent that has exactly that one. Any side call can use
//! any of theirs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::{Session, SessionSpec};
use crate::context::Context;
use crate::conversation::system_prompt;
use crate::failure::Failure;
use crate::host::request::{Aside, DEFAULT_MODEL, Role, Selection};
use crate::pool::{Notice, Pool, Purpose};
use crate::progress::{Progress, Reporter};
use crate::shared::Shared;
use crate::store::format::Format;
use crate::store::spare_recipe::Recipe;
use crate::time;

/// Subagents that start within this long of each other are one burst.
const BURST: Duration = Duration::from_secs(3);
/// With the next conversation's, they fit the memory of a full process and a new one.
const MAX_SUBAGENTS: usize = 8;
/// Reviews this close get two spares, which hides the start of the next process too.
const FREQUENT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(crate) struct Spares {
    context: Arc<Context>,
    pool: Pool,
    state: Shared<State>,
}

#[derive(Debug, Default)]
struct State {
    conversations: Stock,
    side_calls: Stock,
    searches: Stock,
    /// When the last subagent started, and how many its burst has had.
    burst: Option<(Instant, usize)>,
    largest_burst: usize,
    last_review: Option<Instant>,
}

#[derive(Debug, Default)]
struct Stock {
    recipe: Option<Recipe>,
    /// Where to ask for each session that a task is opening or keeping. Dropping one dismisses it.
    keepers: VecDeque<oneshot::Sender<oneshot::Sender<Session>>>,
}

impl Spares {
    pub(crate) fn new(context: Arc<Context>, pool: Pool) -> Self {
        Self { context, pool, state: Shared::default() }
    }

    /// The next conversations will be like this one.
    pub(crate) fn learn(&self, recipe: Recipe) {
        let is_new = self.state.update(|State { conversations: stock, .. }| {
            let last = stock.recipe.replace(recipe.clone());
            if last.as_ref().is_some_and(|last| last.system_prompt != recipe.system_prompt) {
                stock.keepers.clear();
            }
            last.as_ref() != Some(&recipe)
        });
        if is_new && self.are_wanted() {
            // Without the file, the first conversation after a restart only waits longer.
            drop(self.context.unblock(move |context| recipe.save(context, &Recipe::file(context))));
        }
    }

    pub(crate) fn system_prompt(&self) -> Option<String> {
        self.state.read(|state| Some(state.conversations.recipe.as_ref()?.system_prompt.clone()))
    }

    /// Takes note that a session is being opened, and orders what may be needed next.
    pub(crate) fn note_demand(&self, role: &Role, spec: &SessionSpec, selection: Selection) {
        match role {
            _ if spec.resume.is_some() => {}
            Role::Conversation { is_subagent: true, .. } => self.note_subagent(),
            Role::Conversation { .. } => {
                self.learn(Recipe { system_prompt: spec.system_prompt.clone(), selection });
            }
            Role::SideCall(Aside::Title) if self.context.host_stays_up => {
                self.expect_side_call(selection)
            }
            Role::SideCall(Aside::Title) => {}
            Role::SideCall(Aside::Compaction) => self.expect_conversation(),
            Role::SideCall(Aside::Other) => self.note_review(selection),
        }
    }

    fn note_subagent(&self) {
        self.state.update(|State { burst, largest_burst, .. }| {
            let now = time::now();
            let since_last = burst.map_or(Duration::MAX, |(last, _)| now - last);
            let count = burst.filter(|_| since_last < BURST).map_or(1, |(_, count)| count + 1);
            let is_forgotten = since_last > self.context.settings().idle_process_timeout;
            *largest_burst = if is_forgotten { count } else { count.max(*largest_burst) };
            *burst = Some((now, count));
        });
    }

    /// Opens what is missing for the next conversation and its subagents, if the host stays up.
    pub(crate) fn refill(&self) {
        let subagents = self.state.read(|state| {
            let is_recent = |(last, _): (Instant, _)| {
                time::now() - last < self.context.settings().idle_process_timeout
            };
            if state.burst.is_some_and(is_recent) { state.largest_burst } else { 0 }
        });
        if self.context.host_stays_up {
            self.fill(Purpose::Spare, 1 + subagents.min(MAX_SUBAGENTS));
        }
    }

    /// A conversation is about to need a new session, whatever the host.
    pub(crate) fn expect_conversation(&self) {
        self.fill(Purpose::Spare, 1);
    }

    pub(crate) fn expect_side_call(&self, selection: Selection) {
        let recipe = Recipe { system_prompt: system_prompt(None), selection };
        self.state.update(|state| state.side_calls.recipe = Some(recipe));
        self.fill(Purpose::SideSpare, 1);
    }

    /// Returns the model for a search, which has only to pass the queries on.
    pub(crate) fn expect_search(&self) -> Selection {
        let selection = Selection { model: DEFAULT_MODEL.into(), effort: Some("low".into()) };
        let recipe = Recipe { system_prompt: String::new(), selection: selection.clone() };
        self.state.update(|state| state.searches.recipe = Some(recipe));
        self.fill(Purpose::SearchSpare, 1);
        selection
    }

    fn note_review(&self, selection: Selection) {
        let last = self.state.update(|state| state.last_review.replace(time::now()));
        self.expect_side_call(selection);
        if last.is_some_and(|last| time::now() - last < FREQUENT) {
            self.fill(Purpose::SideSpare, 2);
        }
    }

    /// A spare, or else a session that is opened now.
    pub(crate) async fn obtain(
        &self,
        spec: &SessionSpec,
        reporter: &Reporter,
    ) -> Result<Session, Failure> {
        match self.take(spec, reporter).await {
            Some(session) => Ok(session),
            None => Session::open(&self.context, &self.pool, spec, reporter).await,
        }
    }

    /// Waits for a matching spare that is still opening, since it is ahead of any new session.
    async fn take(&self, spec: &SessionSpec, reporter: &Reporter) -> Option<Session> {
        let (reply, mut session) = oneshot::channel();
        let keeper = self.state.update(|state| {
            let stock = state.stock(spec.purpose);
            stock
                .recipe
                .as_ref()
                .filter(|it| it.system_prompt == spec.system_prompt && spec.resume.is_none())?;
            stock.keepers.pop_front()
        });
        keeper?.send(reply).ok()?;
        if let Ok(ready) = tokio::time::timeout(Duration::from_secs(1), &mut session).await {
            return ready.ok();
        }
        reporter.set(Some(Progress::Starting));
        session.await.ok()
    }

    /// Gives up those that are open or on their way.
    pub(crate) fn dismiss_all(&self) {
        self.state.update(|State { conversations, side_calls, searches, .. }| {
            [conversations, side_calls, searches].into_iter().for_each(|it| it.keepers.clear());
        });
    }

    fn are_wanted(&self) -> bool {
        let settings = self.context.settings();
        settings.warm_start && settings.reuse_sessions && self.context.host.is_some()
    }

    fn fill(&self, purpose: Purpose, count: usize) {
        self.state.update(|state| {
            let Stock { recipe, keepers } = state.stock(purpose);
            while let Some(recipe) =
                recipe.clone().filter(|_| keepers.len() < count && self.are_wanted())
            {
                let (keeper, wanted) = oneshot::channel();
                keepers.push_back(keeper);
                let keep = self.clone().keep(purpose, recipe, wanted);
                tokio::spawn(self.context.shutdown.clone().run_until_cancelled_owned(keep));
            }
        });
    }

    /// Whatever fails here fails again for a real turn, where there is someone to tell.
    async fn keep(
        self,
        purpose: Purpose,
        Recipe { system_prompt, selection }: Recipe,
        mut wanted: oneshot::Receiver<oneshot::Sender<Session>>,
    ) -> Option<()> {
        let (spec, progress) =
            (SessionSpec { purpose, system_prompt, resume: None }, Reporter::default());
        let open = async {
            let mut session =
                Session::open(&self.context, &self.pool, &spec, &progress).await.ok()?;
            let _ = session.select(&selection).await;
            Some(session)
        };
        let mut taker = None;
        let is_in_the_way = async {
            taker = (&mut wanted).await.ok();
            // Its taker gets a seat sooner by asking for one.
            progress
                .until(|step| (taker.is_none() || *step == Some(Progress::Queued)).then_some(()))
                .await
        };
        let session = tokio::select! {
            biased;
            session = open => session?,
            () = is_in_the_way => return None,
        };
        let taker = match taker {
            Some(taker) => taker,
            None => tokio::select! {
                biased;
                _ = session.seat.notice_beyond(Notice::Serving) => return None,
                taker = wanted => taker.ok()?,
            },
        };
        taker.send(session).ok()
    }
}

impl State {
    fn stock(&mut self, purpose: Purpose) -> &mut Stock {
        let stock = match purpose {
            _ if purpose.is_search() => &mut self.searches,
            _ if purpose.is_side_call() => &mut self.side_calls,
            _ => &mut self.conversations,
        };
        stock.keepers.retain(|keeper| !keeper.is_closed());
        stock
    }
}
