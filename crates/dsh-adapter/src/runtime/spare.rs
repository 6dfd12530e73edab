//! A session opened ahead of time for the next conversation.
//!
//! A session's system prompt is fixed when it opens, so the spare takes the last one seen and
//! serves only a conversation that has exactly that one.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::context::Context;
use super::pool::Pool;
use super::seating::{Notice, Purpose};
use super::session::{Session, SessionSpec};
use crate::home;
use crate::host::request::Selection;
use crate::progress::{Progress, Reporter};

#[derive(Clone, Debug)]
pub(crate) struct Spare(mpsc::UnboundedSender<Message>);

/// Stored, so that the first conversation after a restart has a spare too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Recipe {
    pub(super) system_prompt: String,
    pub(super) selection: Selection,
}

#[derive(Debug)]
enum Message {
    /// The host stays up, so spares are worth having.
    Enable,
    Prepare(Recipe),
    Retry,
    Take(String, oneshot::Sender<Session>),
}

/// Where to ask for the session that a task is opening or keeping. Dropping it dismisses the
/// session.
type Holder = oneshot::Sender<oneshot::Sender<Session>>;

impl Spare {
    pub(crate) fn start(context: Arc<Context>, pool: Pool) -> Self {
        let (sender, messages) = mpsc::unbounded_channel();
        tokio::spawn(run(context, pool, messages));
        Self(sender)
    }

    pub(crate) fn enable(&self) {
        let _ = self.0.send(Message::Enable);
    }

    pub(crate) fn prepare(&self, recipe: Recipe) {
        let _ = self.0.send(Message::Prepare(recipe));
    }

    /// Opens the spare that was last ordered, if it found no room or had to give way.
    pub(super) fn retry(&self) {
        let _ = self.0.send(Message::Retry);
    }

    /// Waits for a matching spare that is still opening, since it is ahead of any new session.
    pub(super) async fn take(&self, system_prompt: &str, reporter: &Reporter) -> Option<Session> {
        let (reply, mut session) = oneshot::channel();
        self.0.send(Message::Take(system_prompt.to_owned(), reply)).ok()?;
        if let Ok(ready) = tokio::time::timeout(Duration::from_secs(1), &mut session).await {
            return ready.ok();
        }
        reporter.send_replace(Some(Progress::Starting));
        session.await.ok()
    }
}

async fn run(context: Arc<Context>, pool: Pool, mut messages: mpsc::UnboundedReceiver<Message>) {
    let mut is_enabled = false;
    let mut held: Option<(String, Holder)> = None;
    let mut ordered: Option<Recipe> = None;
    while let Some(mut message) = messages.recv().await {
        held.take_if(|(_, holder)| holder.is_closed());
        if let (Message::Retry, Some(recipe)) = (&message, &ordered) {
            message = Message::Prepare(recipe.clone());
        }
        match message {
            Message::Enable => is_enabled = true,
            Message::Prepare(recipe)
                if is_enabled
                    && held.as_ref().is_none_or(|(has, _)| *has != recipe.system_prompt) =>
            {
                let file = context.home.spare_recipe();
                if home::load(&file).as_ref() != Some(&recipe) {
                    // Without the file, the first conversation after a restart only waits longer.
                    let _ = home::store(&file, &recipe);
                }
                let (holder, wanted) = oneshot::channel();
                held = Some((recipe.system_prompt.clone(), holder));
                ordered = Some(recipe.clone());
                tokio::spawn(hold(context.clone(), pool.clone(), recipe, wanted));
            }
            Message::Prepare(_) | Message::Retry => {}
            Message::Take(system_prompt, reply) => {
                // The taker orders the next one, once its turn is over.
                ordered.take_if(|recipe| recipe.system_prompt == system_prompt);
                if let Some((_, holder)) = held.take_if(|(has, _)| *has == system_prompt) {
                    let _ = holder.send(reply);
                }
            }
        }
    }
}

async fn hold(
    context: Arc<Context>,
    pool: Pool,
    recipe: Recipe,
    wanted: oneshot::Receiver<oneshot::Sender<Session>>,
) {
    let spec = SessionSpec {
        purpose: Purpose::Spare,
        system_prompt: recipe.system_prompt,
        resume: None,
        is_attended: false,
    };
    // Whatever fails here fails again for a real turn, where there is someone to tell.
    let Ok(mut session) = Session::open(&context, &pool, &spec, &Reporter::default()).await else {
        return;
    };
    let _ = session.select(&recipe.selection).await;
    let mut notice = session.seat.notice.clone();
    tokio::select! {
        biased;
        _ = notice.wait_for(|notice| *notice != Notice::Serving) => {}
        reply = wanted => {
            if let Ok(reply) = reply {
                let _ = reply.send(session);
            }
        }
    }
}
