//! The shim's `search` request, which `abort` stops like a generation. With `webSearch` off it finds
//! nothing, and the shim hands the search back to DSH.

use std::collections::BTreeMap;

use duplex_rpc::Request;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::adapter::Adapter;
use crate::conversation::GenerationId;
use crate::failure::Failure;
use crate::shared::Shared;

#[derive(Clone, Default)]
pub(super) struct Searches(Shared<BTreeMap<GenerationId, CancellationToken>>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    generation: GenerationId,
    queries: Vec<String>,
    max_results: Option<usize>,
}

impl Searches {
    pub(super) fn begin(&self, adapter: Result<Adapter, Failure>, request: Request) {
        let Params { generation, queries, max_results } = match request.params() {
            Ok(params) => params,
            Err(error) => return request.respond_now(Err::<(), _>(error)),
        };
        if adapter.as_ref().is_ok_and(|adapter| !adapter.context.settings.web_search) {
            return request.respond_now(Ok(json!({"found": []})));
        }
        let (running, stop) = (self.0.clone(), CancellationToken::new());
        running.update(|running| running.insert(generation, stop.clone()));
        // In a task of its own, so that a panic is answered too.
        let search = tokio::spawn(async move {
            adapter?.search(&queries, max_results.unwrap_or(usize::MAX), &stop).await
        });
        tokio::spawn(async move {
            let reply = match search.await.unwrap_or_else(|_| Err(Failure::bug())) {
                Ok(found) => json!({"found": found}),
                Err(failure) => json!({"failure": failure}),
            };
            running.update(|running| running.remove(&generation));
            request.respond(Ok(reply)).await;
        });
    }

    pub(super) fn abort(&self, generation: GenerationId) {
        self.0.read(|running| running.get(&generation).map(CancellationToken::cancel));
    }
}
