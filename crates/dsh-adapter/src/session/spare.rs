//! A session opened ahead of time for the next conversation.
//!
//! A session's system prompt is fixed when it opens, so the spare takes the last one seen and
//! serves only a conversation that has exactly that one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Session, SessionSpec};
use crate::context::Context;
use crate::pool::{Notice, Pool, Purpose};
use crate::progress::{Progress, Reporter};
use crate::shared::Shared;
use crate::store::format::Format;
use crate::store::spare_recipe::Recipe;

#[derive(Clone, Debug)]
pub(crate) struct Spare {
    context: Arc<Context>,
    pool: Pool,
    state: Shared<State>,
}

#[derive(Debug, Default)]
struct State {
    is_enabled: bool,
    recipe: Option<Recipe>,
    /// Where to ask for the session that a task is opening or keeping. Dropping it dismisses that.
    keeper: Option<oneshot::Sender<oneshot::Sender<Session>>>,
}

impl Spare {
    pub(crate) fn new(context: Arc<Context>, pool: Pool) -> Self {
        Self { context, pool, state: Shared::default() }
    }

    /// The host stays up, so spares are worth having.
    pub(crate) fn enable(&self) {
        self.state.update(|state| state.is_enabled = true);
    }

    /// Opens a spare unless there is one: by `recipe`, or else by the last.
    pub(crate) fn refill(&self, recipe: Option<Recipe>) {
        self.state.update(|state| {
            let Some(recipe) = recipe.or(state.recipe.clone()).filter(|_| state.is_enabled) else {
                return;
            };
            let last = state.recipe.replace(recipe.clone());
            let is_alike = last.is_some_and(|last| last.system_prompt == recipe.system_prompt);
            if !is_alike || state.keeper.as_ref().is_none_or(oneshot::Sender::is_closed) {
                let (keeper, wanted) = oneshot::channel();
                state.keeper = Some(keeper);
                let shutdown = self.context.shutdown.clone();
                tokio::spawn(shutdown.run_until_cancelled_owned(self.clone().keep(recipe, wanted)));
            }
        });
    }

    /// Waits for a matching spare that is still opening, since it is ahead of any new session.
    pub(crate) async fn take(&self, system_prompt: &str, reporter: &Reporter) -> Option<Session> {
        let keeper = self.state.update(|State { recipe, keeper, .. }| {
            keeper.take_if(|_| recipe.as_ref().is_some_and(|it| it.system_prompt == system_prompt))
        });
        let (reply, mut session) = oneshot::channel();
        keeper?.send(reply).ok()?;
        if let Ok(ready) = tokio::time::timeout(Duration::from_secs(1), &mut session).await {
            return ready.ok();
        }
        reporter.set(Some(Progress::Starting));
        session.await.ok()
    }

    /// Whatever fails here fails again for a real turn, where there is someone to tell.
    async fn keep(
        self,
        recipe: Recipe,
        wanted: oneshot::Receiver<oneshot::Sender<Session>>,
    ) -> Option<()> {
        let Recipe { system_prompt, selection } = recipe.clone();
        drop(
            self.context.unblock(move |context| recipe.save(context, &context.home.spare_recipe())),
        );
        let spec = SessionSpec { purpose: Purpose::Spare, system_prompt, resume: None };
        let mut session =
            Session::open(&self.context, &self.pool, &spec, &Reporter::default()).await.ok()?;
        let _ = session.select(&selection).await;
        let reply = tokio::select! {
            biased;
            _ = session.seat.notice_beyond(Notice::Serving) => return None,
            reply = wanted => reply.ok()?,
        };
        reply.send(session).ok()
    }
}
