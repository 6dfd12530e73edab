//! Sessions opened ahead of the demand that has been seen.
//!
//! A session's system prompt is fixed when it opens, so a conversation's spare takes the last one
//! seen, and serves only a conversation or subagent that has exactly that one. Side calls all have
//! the same, so they share their spares. No spare is opened while a running process could open a
//! session in a moment.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use agy_programs::dialect::TAGS;
use dsh_turn::conversation::system_prompt;
use dsh_turn::progress::Progress;
use dsh_turn::request::{DEFAULT_MODEL, Kind, Selection};
use tokio::sync::oneshot;

use super::{Demand, ProcessState, ProviderSession, Sessions, Spec};
use crate::progress::Reporter;
use crate::store::format::Format;
use crate::store::spare_recipe::Recipe;
use crate::time;

/// Subagents that start within this long of each other are one burst.
const BURST: Duration = Duration::from_secs(3);
/// This many spares, and one for the next conversation, fit within the memory limit.
const MAX_SUBAGENTS: usize = 8;
/// Reviews this close together get two spares, so that none waits for the next process to start.
const FREQUENT: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Spares {
    conversations: SpareSet,
    side_calls: SpareSet,
    searches: SpareSet,
    /// When the last subagent started, and how many its burst has had.
    burst: Option<(Instant, usize)>,
    largest_burst: usize,
    last_review: Option<Instant>,
}

#[derive(Debug, Default)]
struct SpareSet {
    recipe: Option<Recipe>,
    /// Where to ask for each session that a task is opening or keeping. Dropping one dismisses it.
    keepers: VecDeque<oneshot::Sender<oneshot::Sender<ProviderSession>>>,
}

impl Sessions {
    /// Has later spares opened like the latest conversation, and dismisses those that differ.
    pub fn learn(&self, recipe: Recipe) {
        let is_new = self.spares.update(|Spares { conversations: set, .. }| {
            let last = set.recipe.replace(recipe.clone());
            if last.as_ref().is_some_and(|last| last.system_prompt != recipe.system_prompt) {
                set.keepers.clear();
            }
            last.as_ref() != Some(&recipe)
        });
        if is_new && self.are_wanted() {
            // Without the file, the first conversation after a restart only waits longer.
            drop(self.context.unblock(move |context| recipe.save(context, &Recipe::file(context))));
        }
    }

    pub fn system_prompt(&self) -> Option<String> {
        self.spares.read(|state| Some(state.conversations.recipe.as_ref()?.system_prompt.clone()))
    }

    /// Takes note that a session is being opened, and orders what may be needed next.
    pub(crate) fn note_demand(&self, spec: &Spec, selection: Selection) {
        match spec.demand.kind {
            _ if spec.resume.is_some() => {}
            Kind::Subagent => self.note_subagent(),
            Kind::Conversation => {
                self.learn(Recipe { system_prompt: spec.system_prompt.clone(), selection });
            }
            Kind::Title if self.context.host_stays_up => self.expect_side_call(selection),
            Kind::Compaction => self.expect_conversation(),
            Kind::Review => self.note_review(selection),
            _ => {}
        }
    }

    fn note_subagent(&self) {
        self.spares.update(|Spares { burst, largest_burst, .. }| {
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
        let subagents = self.spares.read(|state| {
            let is_recent = |(last, _): (Instant, _)| {
                time::now() - last < self.context.settings().idle_process_timeout
            };
            if state.burst.is_some_and(is_recent) { state.largest_burst } else { 0 }
        });
        if self.context.host_stays_up {
            self.fill(Kind::Conversation, 1 + subagents.min(MAX_SUBAGENTS));
        }
    }

    /// Opens a spare for a conversation that is about to need one, in a headless run too.
    pub fn expect_conversation(&self) {
        self.fill(Kind::Conversation, 1);
    }

    pub(crate) fn expect_side_call(&self, selection: Selection) {
        let recipe = Recipe { system_prompt: system_prompt(None, TAGS), selection };
        self.spares.update(|state| state.side_calls.recipe = Some(recipe));
        self.fill(Kind::Review, 1);
    }

    /// Opens a spare for a search, and returns its model, which has only to pass the queries on.
    pub(crate) fn expect_search(&self) -> Selection {
        let selection = Selection { model: DEFAULT_MODEL.into(), effort: Some("low".into()) };
        let recipe = Recipe { system_prompt: String::new(), selection: selection.clone() };
        self.spares.update(|state| state.searches.recipe = Some(recipe));
        self.fill(Kind::Search, 1);
        selection
    }

    fn note_review(&self, selection: Selection) {
        let last = self.spares.update(|state| state.last_review.replace(time::now()));
        if last.is_some_and(|last| time::now() - last < FREQUENT) {
            self.expect_reviews(selection);
        } else {
            self.expect_side_call(selection);
        }
    }

    /// Each tool call of a conversation will be reviewed.
    pub fn expect_reviews(&self, selection: Selection) {
        self.expect_side_call(selection);
        self.fill(Kind::Review, 2);
    }

    /// Waits for a matching spare that is still opening, since it is ahead of any new session.
    pub(super) async fn take_spare(
        &self,
        spec: &Spec,
        reporter: &Reporter,
    ) -> Option<ProviderSession> {
        // A spare has a system prompt of ours, which a command must not.
        if spec.demand.kind == Kind::Command {
            return None;
        }
        let (reply, mut session) = oneshot::channel();
        let keeper = self.spares.update(|state| {
            let set = state.set(spec.demand.kind);
            set.recipe
                .as_ref()
                .filter(|it| it.system_prompt == spec.system_prompt && spec.resume.is_none())?;
            set.keepers.pop_front()
        });
        keeper?.send(reply).ok()?;
        if let Ok(ready) = tokio::time::timeout(Duration::from_secs(1), &mut session).await {
            return ready.ok();
        }
        reporter.set(Some(Progress::Starting));
        session.await.ok()
    }

    /// Gives up the spares that are open or opening.
    pub fn dismiss_spares(&self) {
        self.spares.update(|Spares { conversations, side_calls, searches, .. }| {
            [conversations, side_calls, searches].into_iter().for_each(|it| it.keepers.clear());
        });
    }

    fn are_wanted(&self) -> bool {
        let settings = self.context.settings();
        settings.warm_start && settings.reuse_sessions && self.context.host.is_present()
    }

    fn fill(&self, kind: Kind, count: usize) {
        let demand = Demand::spare(kind);
        if self.pool.quick_room_for(demand) >= count {
            return;
        }
        self.spares.update(|state| {
            let SpareSet { recipe, keepers } = state.set(kind);
            while let Some(recipe) =
                recipe.clone().filter(|_| keepers.len() < count && self.are_wanted())
            {
                let (keeper, wanted) = oneshot::channel();
                keepers.push_back(keeper);
                let keep = self.clone().keep(demand, recipe, wanted);
                tokio::spawn(self.context.shutdown.clone().run_until_cancelled_owned(keep));
            }
        });
    }

    /// Opens a spare, and keeps it until it is taken or dismissed. A failure is not reported, since
    /// the next turn meets it too, and there someone can be told.
    async fn keep(
        self,
        demand: Demand,
        Recipe { system_prompt, selection }: Recipe,
        mut wanted: oneshot::Receiver<oneshot::Sender<ProviderSession>>,
    ) -> Option<()> {
        let (spec, progress) = (Spec::new(demand, system_prompt, None), Reporter::default());
        let open = async {
            let mut session =
                ProviderSession::open(&self.context, &self.pool, &spec, &progress).await.ok()?;
            let _ = session.select(&selection).await;
            Some(session)
        };
        let mut taker = None;
        let is_in_the_way = async {
            taker = (&mut wanted).await.ok();
            // A spare stands at the back of the queue, so its taker does better to ask for a seat.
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
                _ = session.lease.seat.state_beyond(ProcessState::Serving) => return None,
                taker = wanted => taker.ok()?,
            },
        };
        taker.send(session).ok()
    }
}

impl Spares {
    fn set(&mut self, kind: Kind) -> &mut SpareSet {
        let set = match kind {
            Kind::Search => &mut self.searches,
            _ if kind.is_side_call() => &mut self.side_calls,
            _ => &mut self.conversations,
        };
        set.keepers.retain(|keeper| !keeper.is_closed());
        set
    }
}
