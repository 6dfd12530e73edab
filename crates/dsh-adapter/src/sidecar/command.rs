//! The slash command `/antigravity`.

use duplex_rpc::Request;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::reply::apart;
use crate::adapter::Adapter;
use crate::failure::{Code, Failure};
use crate::home::Home;
use crate::log::Timed;
use crate::progress::Progress;

const REMOTE_HINT: &str = "If your browser is on another machine, its last page will fail to load: \
    run `/antigravity login ADDRESS` with that page's address.";
const KEY_IS_UNTRIED: &str = "The key is in place. Google checks it only at the first message.";

pub(super) async fn respond(adapter: Result<Adapter, Failure>, request: Request) {
    let params = request.params::<Value>().unwrap_or_default();
    let input = params["input"].as_str().unwrap_or_default().trim();
    let (verb, argument) = input.split_once(char::is_whitespace).unwrap_or((input, ""));
    let timed = Timed::begin("command", input.len());
    let outcome = match (adapter, verb.to_lowercase().as_str(), argument) {
        (Ok(adapter), "login", "") => {
            timed.end("begun");
            return login(adapter, request).await;
        }
        // It must work under wrong settings too.
        (_, "report", "") => report().await,
        (Ok(adapter), verb, argument) => apart(run(adapter, verb.into(), argument.into())).await,
        (Err(failure), ..) => Err(failure),
    };
    timed.end(outcome.as_ref().map_or_else(|failure| failure.code.as_str(), |_| "ok"));
    request.respond(Ok(result(outcome))).await;
}

fn result(outcome: Result<String, Failure>) -> Value {
    match outcome {
        Ok(text) => json!({"kind": "success", "text": text}),
        Err(failure) => json!({"kind": "error", "text": failure.message}),
    }
}

pub(super) async fn report() -> Result<String, Failure> {
    let read = tokio::task::spawn_blocking(|| Ok(crate::report(&Home::from_env()?)));
    read.await.unwrap_or_else(|_| Err(Failure::bug()))
}

async fn run(adapter: Adapter, verb: String, argument: String) -> Result<String, Failure> {
    match (&*verb, &*argument) {
        ("" | "status", "") => adapter.live_status().await,
        ("usage", "") => adapter.usage().await,
        ("login", address) => adapter
            .complete_login(address)
            .await
            .map(|()| "Passed on to Google's server.".to_owned()),
        ("logout", "") => logout(&adapter).await,
        ("models", "") => Ok(adapter
            .models()
            .await?
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("\n")),
        ("doctor", "") => {
            let mut rows = Vec::new();
            adapter.doctor(|_| {}, |check| rows.push(check.to_string())).await;
            Ok(rows.join("\n"))
        }
        ("restart", "") => {
            adapter.restart().await;
            Ok("Google's server has ended. The next turn starts it again.".to_owned())
        }
        _ => Err(Failure::new(
            Code::InvalidRequest,
            "Use /antigravity with status, usage, login, logout, models, restart, doctor or report.",
        )),
    }
}

/// A command has one reply, so it is the link if there is one, and `loginEnded` tells the rest.
async fn login(adapter: Adapter, request: Request) {
    let (link, mut shown) = mpsc::unbounded_channel();
    let signing_in = adapter.clone();
    let signed_in = apart(async move {
        let on_progress =
            |step| drop(matches!(step, Progress::SignIn { .. }).then(|| link.send(step)));
        signing_in.login(on_progress).await?;
        let has_key = signing_in.context.api_key().await.is_some();
        Ok(if has_key { KEY_IS_UNTRIED } else { "You are signed in." }.to_owned())
    });
    let (signed_in, request) = tokio::join!(biased; signed_in, async {
        let Some(link) = shown.recv().await else { return Some(request) };
        let mut reply = result(Ok(format!("{link}\n{REMOTE_HINT}")));
        reply["signIn"] = link.to_string().into();
        request.respond_now(Ok(reply));
        None
    });
    let outcome = result(signed_in);
    match request {
        Some(request) => request.respond(Ok(outcome)).await,
        None => adapter.context.tell_host("loginEnded", outcome).await,
    }
}

/// A key is no sign-in that the server could forget: while it is there, each turn is billed to it.
async fn logout(adapter: &Adapter) -> Result<String, Failure> {
    let context = &adapter.context;
    match (context.settings().auth.key_variable(), context.api_key().await) {
        (Some(name), Some(_)) => Err(Failure::new(
            Code::InvalidRequest,
            format!(
                "Not signed out: the plugin uses the key {name}, and each message is billed to \
                 it. Remove the key under Settings > Antigravity, or from DSH's environment."
            ),
        )),
        _ => adapter.logout().await.map(|()| "Signed out.".to_owned()),
    }
}
