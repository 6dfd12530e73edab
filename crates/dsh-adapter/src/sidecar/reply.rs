//! Slow requests of the shim's, each of which is answered whatever becomes of its work.

use duplex_rpc::Request;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::failure::Failure;

/// `work` is called at once, so that no later message overtakes what it does before its future.
pub(super) fn when_done<P, F>(request: Request, work: impl FnOnce(P) -> F)
where
    P: DeserializeOwned,
    F: Future<Output = Result<Value, Failure>> + Send + 'static,
{
    let outcome = match request.params() {
        Ok(params) => apart(work(params)),
        Err(error) => return request.respond_now(Err::<(), _>(error)),
    };
    tokio::spawn(async {
        let reply = outcome.await.unwrap_or_else(|failure| json!({"failure": failure}));
        request.respond(Ok(reply)).await;
    });
}

/// In a task of its own, so that a panic is answered too.
pub(super) async fn apart<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    tokio::spawn(work).await.unwrap_or_else(|_| Err(Failure::bug()))
}
