//! Web search for DSH's `web_search`, through Google's server.

use crate::text;
use std::collections::BTreeSet;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Adapter;
use crate::failure::{Code, Failure};
use crate::google::search::Found;
use crate::log::Timed;
use crate::pool::{Activity, Purpose};
use crate::progress::Reporter;
use crate::session::search::Search;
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
        let mut searches: Vec<_> = queries.iter().map(|query| Search::new(query)).collect();
        let cut_off = self.ask_google(&mut searches, stop).await.err().unwrap_or_else(Failure::bug);
        let outputs = searches.iter().map(|it| it.outcome.clone().unwrap_or(Err(cut_off.clone())));
        let outputs: Vec<_> =
            outputs.map(|output| output.map_err(with_advice_for_a_search)).collect();
        if let [Err(failure), rest @ ..] = &outputs[..]
            && rest.iter().all(Result::is_err)
        {
            timed.end(failure.code.as_str());
            return Err(failure.clone());
        }
        timed.end("ok");
        let read = |(query, output): (&String, Result<String, Failure>)| {
            let failed = |failure| format!("The search for {query:?} failed. {failure}");
            Found::read(&output.unwrap_or_else(failed), max_sources)
        };
        let mut found: Vec<_> = queries.iter().zip(outputs).map(read).collect();
        self.follow_redirects(&mut found).await;
        Ok(found)
    }

    /// The failure is that of the searches which are left without an outcome.
    async fn ask_google(
        &self,
        searches: &mut [Search],
        stop: &CancellationToken,
    ) -> Result<(), Failure> {
        let limit = self.context.settings().max_prompt_bytes;
        if searches.iter().map(|search| search.query.len()).sum::<usize>() > limit / 2 {
            return Err(Failure::new(
                Code::InvalidRequest,
                text!(
                    "The queries are over the limit of {} bytes. Shorten them.",
                    "搜索词超过了 {} 字节的上限。请缩短它们。",
                    limit / 2
                ),
            ));
        }
        let spec =
            SessionSpec { purpose: Purpose::Search, system_prompt: String::new(), resume: None };
        let patience = PATIENCE.min(self.context.settings().silence_timeout);
        let mut opened = None;
        let search = async {
            let reporter = Reporter::default();
            let obtain = self.unless_held_up(self.spares.obtain(&spec, &reporter));
            let (session, selection) =
                tokio::join!(biased; obtain, async { self.spares.expect_search() });
            let session: &mut Session = opened.insert(session?);
            session.seat.set_activity(Activity::Busy);
            session.select(&selection).await?;
            session.search(searches).await;
            Ok(())
        };
        let outcome = stop.run_until_cancelled(time::within(patience, search)).await;
        if let Some(session) = &mut opened {
            session.cancel().await;
        }
        outcome.ok_or_else(Failure::stopped)?.unwrap_or_else(|| {
            Err(Failure::new(
                Code::Timeout,
                text!(
                    "Google's search took over {} s. Try again.",
                    "Google 的搜索超过了 {} 秒。请再试一次。",
                    patience.as_secs()
                ),
            ))
        })
    }

    /// Asks for all at once, and keeps a redirect whose target is not learnt in time.
    async fn follow_redirects(&self, found: &mut [Found]) {
        let links: BTreeSet<_> =
            found.iter().flat_map(Found::redirects).map(str::to_owned).collect();
        let asked = Vec::from_iter(links.into_iter().map(|link| {
            let asked = link.clone();
            (
                link,
                self.context.unblock(move |it| it.outside.redirect_target(&asked, REDIRECT_WAIT)),
            )
        }));
        let deadline = tokio::time::Instant::now() + REDIRECT_WAIT;
        for (link, target) in asked {
            if let Ok(Some(target)) = tokio::time::timeout_at(deadline, target).await {
                found.iter_mut().for_each(|found| found.replace_link(&link, &target));
            }
        }
    }
}

/// A search does not use the model that is picked, so picking another would not help.
fn with_advice_for_a_search(failure: Failure) -> Failure {
    let cause = match failure.code {
        Code::Quota => text!("Google has no quota left for searches.", "Google 搜索的额度已用完。"),
        Code::Server | Code::ModelOutput => text!("Google's search failed.", "Google 搜索失败了。"),
        Code::InvalidModel | Code::NoLongerSupported => {
            text!(
                "Google does not serve `defaultModel`, which searches use.",
                "搜索使用 `defaultModel`，而 Google 不提供这个模型。"
            )
        }
        _ => return failure,
    };
    let cure = text!(
        "Try later, or set `webSearch` to false to use DSH's own search.",
        "请稍后再试，或把 `webSearch` 设为 false 以使用 DSH 自己的搜索。"
    );
    Failure { text: cause + cure, ..failure }
}
