//! The slash command `/antigravity`.

use agy_runtime::log::Timed;
use dsh_turn::failure::{Code, Failure, Occasion};
use dsh_turn::progress::Progress;
use dsh_turn::text;
use duplex_rpc::Request;
use tokio::sync::mpsc;

use super::protocol::{CommandResult, Place, Update};
use super::{Sidecar, catching_panics};
use crate::adapter::{Command, Event};

impl Sidecar {
    /// A command has one reply. If a sign-in link comes first, that is the reply, and `loginEnded`
    /// tells the rest.
    pub(super) async fn command(self, input: String, place: Option<Place>, request: Request) {
        place.iter().for_each(|place| self.adapter.clear_line(&place.session_id));
        let (timed, adapter) = (Timed::begin("command", input.len()), self.adapter.clone());
        let (links, mut shown) = mpsc::unbounded_channel();
        let outcome = catching_panics(async move {
            let on_event = move |event| {
                if let Event::Progress(Progress::SignIn { link }) = event {
                    let _ = links.send(link);
                }
            };
            adapter.run(parse(&input)?, on_event).await
        });
        let (outcome, request) = tokio::join!(biased; outcome, async {
            let Some(link) = shown.recv().await else { return Some(request) };
            let text = text!(
                "Sign in with Google to go on: {link}\nIf your browser is on another machine, its \
                 last page will fail to load: run `/antigravity login ADDRESS` with that page's address.",
                "请用 Google 登录以继续：{link}\n如果浏览器在另一台机器上，最后一个页面会打不开：请用那个页面的地址运行 `/antigravity login 地址`。"
            );
            let link = Progress::SignIn { link }.to_string();
            request.respond_now(Ok(CommandResult::Success { text, sign_in: Some(link) }));
            None
        });
        timed.end(outcome.as_ref().map_or_else(|failure| failure.code.as_str(), |_| "ok"));
        let result = match &outcome {
            Ok(outcome) => CommandResult::Success { text: outcome.text_with_rows(), sign_in: None },
            Err(failure) => CommandResult::Error { text: failure.words(Occasion::Command) },
        };
        if let Some(Place { session_id, .. }) = place.filter(|it| it.is_blank || request.is_none())
        {
            let adapter = self.adapter.clone();
            let _ =
                tokio::spawn(async move { adapter.show_result(&session_id, outcome).await }).await;
        }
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
            let message = text!(
                "Use /antigravity with status, usage, login, logout, models, restart, \
                doctor or report.",
                "/antigravity 后面可以跟 status、usage、login、logout、models、restart、doctor 或 report。"
            );
            return Err(Failure::new(Code::InvalidRequest, message));
        }
    })
}
