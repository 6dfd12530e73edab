//! The slash command `/antigravity`.

use duplex_rpc::Request;
use tokio::sync::mpsc;

use super::protocol::{CommandResult, Update};
use super::{Sidecar, catching_panics};
use crate::adapter::{Command, Event, Outcome};
use crate::failure::{Code, Failure};
use crate::log::Timed;
use crate::progress::Progress;

const REMOTE_HINT: &str = "If your browser is on another machine, its last page will fail to load: \
    run `/antigravity login ADDRESS` with that page's address.";

impl Sidecar {
    /// A command has one reply. If a sign-in link comes first, that is the reply, and `loginEnded`
    /// tells the rest.
    pub(super) async fn command(self, input: String, request: Request) {
        let (timed, adapter) = (Timed::begin("command", input.len()), self.adapter.clone());
        let (links, mut shown) = mpsc::unbounded_channel();
        let outcome = catching_panics(async move {
            let on_event = move |event| {
                if let Event::Progress(link @ Progress::SignIn { .. }) = event {
                    let _ = links.send(link.to_string());
                }
            };
            adapter.run(parse(&input)?, on_event).await
        });
        let (outcome, request) = tokio::join!(biased; outcome, async {
            let Some(link) = shown.recv().await else { return Some(request) };
            let text = format!("{link}\n{REMOTE_HINT}");
            request.respond_now(Ok(CommandResult::Success { text, sign_in: Some(link) }));
            None
        });
        timed.end(outcome.as_ref().map_or_else(|failure| failure.code.as_str(), |_| "ok"));
        let result = match outcome {
            Ok(outcome) => CommandResult::Success { text: lines(&outcome), sign_in: None },
            Err(failure) => CommandResult::Error { text: failure.message },
        };
        match request {
            Some(request) => request.respond(Ok(result)).await,
            None => drop(self.tell(Update::LoginEnded(result)).await),
        }
    }
}

fn parse(input: &str) -> Result<Command, Failure> {
    let input = input.trim();
    let (verb, argument) = input.split_once(char::is_whitespace).unwrap_or((input, ""));
    Ok(match (verb.to_lowercase().as_str(), argument) {
        ("" | "status", "") => Command::Status,
        ("usage", "") => Command::Usage,
        ("login", "") => Command::Login,
        ("login", address) => Command::CompleteLogin { address: address.to_owned() },
        ("logout", "") => Command::Logout,
        ("models", "") => Command::Models,
        ("restart", "") => Command::Restart,
        ("doctor", "") => Command::Doctor,
        ("report", "") => Command::Report,
        _ => {
            let message = "Use /antigravity with status, usage, login, logout, models, restart, \
                doctor or report.";
            return Err(Failure::new(Code::InvalidRequest, message));
        }
    })
}

fn lines(outcome: &Outcome) -> String {
    let checks = outcome.findings().into_iter().flat_map(|findings| &findings.checks);
    checks.map(|check| format!("{check}\n")).chain([outcome.to_string()]).collect()
}
