//! The shim's `search` request, which `abort` stops like a generation. With `webSearch` off it finds
//! nothing, and the shim hands the search back to DSH.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::adapter::Adapter;
use crate::conversation::GenerationId;
use crate::failure::Failure;
use crate::shared::Shared;

#[derive(Clone, Default)]
pub(super) struct Searches(Shared<BTreeMap<GenerationId, CancellationToken>>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params {
    generation: GenerationId,
    queries: Vec<String>,
    max_results: Option<usize>,
}

impl Searches {
    pub(super) fn begin(
        &self,
        adapter: Result<Adapter, Failure>,
        Params { generation, queries, max_results }: Params,
    ) -> impl Future<Output = Result<Value, Failure>> + use<> {
        let (running, stop) = (self.0.clone(), CancellationToken::new());
        running.update(|running| running.insert(generation, stop.clone()));
        async move {
            scopeguard::defer!(running.update(|running| running.remove(&generation)););
            let (adapter, max_results) = (adapter?, max_results.unwrap_or(usize::MAX));
            if !adapter.context.settings().web_search {
                return Ok(json!({"found": []}));
            }
            Ok(json!({"found": adapter.search(&queries, max_results, &stop).await?}))
        }
    }

    pub(super) fn abort(&self, generation: GenerationId) {
        self.0.read(|running| running.get(&generation).map(CancellationToken::cancel));
    }
}
