//! Google's search. All the queries that are waiting when a session is ready share its one prompt,
//! so that a crowd of subagents waits for one session, and not for one each.

use std::sync::Arc;
use std::time::Duration;

use dsh_turn::failure::{Code, Failure};
use dsh_turn::request::Kind;
use dsh_turn::text;
use tokio_util::sync::CancellationToken;

use crate::context::Context;
use crate::progress::Reporter;
use crate::sessions::{Activity, Search, Sessions, Spec};
use crate::shared::Shared;
use crate::time;

/// DSH gives up at 60 s, with no word of why.
const PATIENCE: Duration = Duration::from_secs(55);

/// Its clones share it.
#[derive(Clone, Debug)]
pub struct Searches {
    context: Arc<Context>,
    sessions: Sessions,
    /// The queries that wait for the session which is being opened.
    open_batch: Shared<Option<Shared<Vec<Search>>>>,
}

impl Searches {
    pub fn new(context: Arc<Context>, sessions: Sessions) -> Self {
        Self { context, sessions, open_batch: Shared::default() }
    }

    /// The output of each query.
    pub async fn ask(
        &self,
        queries: &[String],
        stop: &CancellationToken,
    ) -> Vec<Result<String, Failure>> {
        let searches: Vec<_> = queries.iter().map(|query| Search::new(query)).collect();
        let patience = PATIENCE.min(self.context.settings().silence_timeout);
        let cut_off = match self.join_a_batch(&searches) {
            Err(failure) => failure,
            Ok(()) => {
                match stop.run_until_cancelled(time::within(patience, settled(&searches))).await {
                    None => Failure::stopped(),
                    Some(_) => Failure::new(
                        Code::Timeout,
                        text!(
                            "Google's search took over {} s. Try again.",
                            "Google 的搜索超过了 {} 秒。请再试一次。",
                            patience.as_secs()
                        ),
                    ),
                }
            }
        };
        searches.iter().for_each(|search| search.settle(Err(cut_off.clone())));
        searches.iter().filter_map(|search| search.outcome.get()).collect()
    }

    fn join_a_batch(&self, searches: &[Search]) -> Result<(), Failure> {
        let bytes = |all: &[Search]| all.iter().map(|it| it.query.len()).sum::<usize>();
        let limit = self.context.settings().max_prompt_bytes / 2;
        let Some(room) = limit.checked_sub(bytes(searches)) else {
            return Err(Failure::new(
                Code::InvalidRequest,
                text!(
                    "The queries are over the limit of {limit} bytes. Shorten them.",
                    "搜索词超过了 {limit} 字节的上限。请缩短它们。"
                ),
            ));
        };
        self.open_batch.update(|open| {
            open.take_if(|batch| {
                batch.read(|all| bytes(all) > room || all.iter().all(Search::is_settled))
            });
            let batch = open.get_or_insert_with(|| {
                let batch = Shared::default();
                let run = self.clone().run(Shared::clone(&batch));
                tokio::spawn(self.context.shutdown.clone().run_until_cancelled_owned(run));
                batch
            });
            batch.update(|all| all.extend_from_slice(searches));
        });
        Ok(())
    }

    async fn run(self, batch: Shared<Vec<Search>>) {
        let all = || batch.read(Vec::clone);
        let fail = |failure: Failure| all().iter().for_each(|it| it.settle(Err(failure.clone())));
        scopeguard::defer!(fail(self.context.vanished()));
        let mut session = None;
        let search = async {
            let (spec, reporter) = (Spec::of(Kind::Search), Reporter::default());
            let acquire = self.context.unless_held_up(self.sessions.acquire(&spec, &reporter));
            let (acquired, selection) =
                tokio::join!(biased; acquire, async { self.sessions.expect_search() });
            let session = session.insert(acquired?);
            session.lease.seat.set_activity(Activity::Busy);
            session.select(&selection).await?;
            self.open_batch.update(|open| open.take_if(|open| open.is(&batch)));
            let mut wanted: Vec<_> = all().into_iter().filter(|it| !it.is_settled()).collect();
            session.search(&mut wanted).await;
            Ok(())
        };
        let nobody_waits = async {
            while !all().iter().all(Search::is_settled) {
                settled(&all()).await;
            }
        };
        tokio::select! {
            biased;
            () = nobody_waits => {}
            outcome = search => outcome.unwrap_or_else(fail),
        }
        // The model would go on to retell the results.
        if let Some(session) = &mut session {
            session.cancel().await;
        }
    }
}

async fn settled(searches: &[Search]) {
    for search in searches {
        search.outcome.until(|outcome| outcome.as_ref().map(drop)).await;
    }
}
