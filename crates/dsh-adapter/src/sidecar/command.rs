//! The slash command `/antigravity`.

use duplex_rpc::Request;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::adapter::Adapter;
use crate::failure::{Code, Failure};
use crate::progress::Progress;

pub(super) async fn respond(adapter: Result<Adapter, Failure>, request: Request) {
    let params = request.params::<Value>().unwrap_or_default();
    let outcome = match adapter {
        Ok(adapter) => run(adapter, params["input"].as_str().unwrap_or_default()).await,
        Err(failure) => Err(failure),
    };
    let result = match outcome {
        Ok(text) => json!({"kind": "success", "text": text}),
        Err(failure) => json!({"kind": "error", "text": failure.message}),
    };
    request.respond(Ok(result)).await;
}

async fn run(adapter: Adapter, input: &str) -> Result<String, Failure> {
    let (verb, argument) =
        input.trim().split_once(char::is_whitespace).unwrap_or((input.trim(), ""));
    match (verb.to_lowercase().as_str(), argument) {
        ("" | "status", "") => adapter.live_status().await,
        ("usage", "") => adapter.usage().await,
        ("login", "") => login(adapter).await,
        ("login", address) => adapter
            .complete_login(address)
            .await
            .map(|()| "Passed on to Google's server.".to_owned()),
        ("logout", "") => adapter.logout().await.map(|()| "Signed out.".to_owned()),
        ("models", "") => Ok(adapter
            .models()
            .await?
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("\n")),
        ("restart", "") => {
            adapter.restart().await;
            Ok("Google's server has ended. The next turn starts it again.".to_owned())
        }
        _ => Err(Failure::new(
            Code::InvalidRequest,
            "Use /antigravity with status, usage, login, logout, models or restart.",
        )),
    }
}

/// A command has one reply, so it is the link if there is one, and the sign-in goes on behind it.
async fn login(adapter: Adapter) -> Result<String, Failure> {
    let (sender, mut replies) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let on_progress = |progress| {
            if matches!(progress, Progress::SignIn { .. }) {
                let remote = "If your browser is on another machine, its last page will fail to load: run \
                    `/antigravity login ADDRESS` with that page's address.";
                let _ = sender.send(Ok(format!("{progress}\n{remote}")));
            }
        };
        let outcome = adapter.login(on_progress).await;
        let _ = sender.send(outcome.map(|()| "You are signed in.".to_owned()));
    });
    replies.recv().await.unwrap_or_else(|| Err(Failure::disposed()))
}
