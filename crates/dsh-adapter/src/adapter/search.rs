//! Web search for DSH's `web_search`, through Google's server.

use std::collections::BTreeSet;
use std::time::Duration;

use agy_programs::search::Found;
use agy_runtime::log::Timed;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use tokio_util::sync::CancellationToken;

use super::Adapter;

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
        let outputs = self.searches.ask(queries, stop).await.into_iter();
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

    /// Asks for all at once, and keeps a redirect whose target is not learnt in time.
    async fn follow_redirects(&self, found: &mut [Found]) {
        let links: BTreeSet<_> =
            found.iter().flat_map(Found::redirects).map(str::to_owned).collect();
        let asked = Vec::from_iter(links.into_iter().map(|link| {
            let asked = link.clone();
            (link, self.context.unblock(move |it| it.system.redirect_target(&asked, REDIRECT_WAIT)))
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
