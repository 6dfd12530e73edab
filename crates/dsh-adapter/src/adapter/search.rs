//! Web search for DSH's `web_search`, through Google's server.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Adapter;
use crate::failure::{Code, Failure};
use crate::google::search::{self, Found};
use crate::log::Timed;
use crate::pool::{Activity, Purpose};
use crate::progress::Reporter;
use crate::session::{Session, SessionSpec};
use crate::time;

/// DSH gives up at 60 s, with no word of why.
const PATIENCE: Duration = Duration::from_secs(55);
const REDIRECT_WAIT: Duration = Duration::from_secs(2);

impl Adapter {
    /// Fails only if every query does, since in DSH one failure fails them all.
    pub(crate) async fn search(
        &self,
        queries: &[String],
        max_sources: usize,
        stop: &CancellationToken,
    ) -> Result<Vec<Found>, Failure> {
        let timed = Timed::begin("search", queries.iter().map(String::len).sum());
        let outputs = self.ask_google(queries, stop).await;
        let outputs = outputs.and_then(|outputs| match &outputs[..] {
            [Err(failure), rest @ ..] if rest.iter().all(Result::is_err) => Err(failure.clone()),
            _ => Ok(outputs),
        });
        timed.end(outputs.as_ref().map_or_else(|failure| failure.code.as_str(), |_| "ok"));
        let read = |output: Result<String, Failure>| {
            let text = output.unwrap_or_else(|failure| format!("This search failed. {failure}"));
            Found::read(&text, max_sources)
        };
        let mut found: Vec<_> = outputs?.into_iter().map(read).collect();
        self.follow_redirects(&mut found).await;
        Ok(found)
    }

    async fn ask_google(
        &self,
        queries: &[String],
        stop: &CancellationToken,
    ) -> Result<Vec<Result<String, Failure>>, Failure> {
        let limit = self.context.settings().max_prompt_bytes;
        if search::prompt(queries).len() > limit {
            let message = format!("The queries are over the limit of {limit} bytes. Shorten them.");
            return Err(Failure::new(Code::InvalidRequest, message));
        }
        let spec =
            SessionSpec { purpose: Purpose::Search, system_prompt: String::new(), resume: None };
        let mut opened = None;
        let search = async {
            let reporter = Reporter::default();
            let obtain = self.unless_held_up(self.spares.obtain(&spec, &reporter));
            let (session, selection) =
                tokio::join!(biased; obtain, async { self.spares.expect_search() });
            let session: &mut Session = opened.insert(session?);
            session.seat.set_activity(Activity::Busy);
            session.select(&selection).await?;
            Ok(session.search(queries).await)
        };
        let outcome = stop.run_until_cancelled(time::within(PATIENCE, search)).await;
        if let Some(session) = &mut opened {
            session.cancel().await;
        }
        let stopped = || Failure::new(Code::Aborted, "The search was stopped.");
        outcome.ok_or_else(stopped)?.unwrap_or_else(|| {
            let message = format!("Google's search took over {} s. Try again.", PATIENCE.as_secs());
            Err(Failure::new(Code::Timeout, message))
        })
    }

    /// Asks for all at once, and keeps a redirect whose target is not learnt in time.
    async fn follow_redirects(&self, found: &mut [Found]) {
        let sources = found.iter_mut().flat_map(|found| &mut found.sources);
        let asked = sources.filter(|source| search::is_redirect(&source.url)).map(|source| {
            let link = source.url.clone();
            (
                source,
                self.context.unblock(move |it| it.outside.redirect_target(&link, REDIRECT_WAIT)),
            )
        });
        let (asked, deadline) =
            (Vec::from_iter(asked), tokio::time::Instant::now() + REDIRECT_WAIT);
        for (source, target) in asked {
            if let Ok(Some(target)) = tokio::time::timeout_at(deadline, target).await {
                source.url = target;
            }
        }
    }
}
