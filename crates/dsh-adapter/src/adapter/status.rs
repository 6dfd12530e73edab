//! What is known without asking the server.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::Adapter;
use crate::context::{LastSeen, Timing};
use crate::failure::Failure;
use crate::outside::Program;
use crate::pool::Census;
use crate::server::install;
use crate::session::not_signed_in;
use crate::store::{model_catalog, server_settings};

/// The state of the install. `Display` gives it as lines.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// This program's version.
    pub version: &'static str,
    /// Whether a turn could go ahead with nobody there. Only Google can tell whether a sign-in or
    /// a key is still good.
    pub ready: bool,
    /// What would stop that turn.
    pub problem: Option<Failure>,
    /// The server that would be started, if there is one.
    pub server: Option<Program>,
    /// The chosen account.
    pub auth: Option<&'static str>,
    /// The method of the last sign-in.
    pub last_sign_in: Option<String>,
    /// The ids in the stored model catalog.
    pub models: Vec<String>,
    #[serde(skip)]
    running: Option<Running>,
}

/// What only the plugin knows.
#[derive(Clone, Debug)]
struct Running {
    census: Census,
    seen: LastSeen,
    sign_in_link: Option<String>,
}

impl Adapter {
    pub(super) async fn status(&self) -> Status {
        let context = &self.context;
        let stored = context.unblock(|it| {
            let last_sign_in = server_settings::method(&*it.outside, &it.home);
            (it.outside.find_server(), last_sign_in, model_catalog::load(it))
        });
        let (server, last_sign_in, catalog) = stored.await;
        let problem = self.readiness(server.clone()).await.err();
        Status {
            version: crate::VERSION,
            ready: problem.is_none(),
            problem,
            server: server.ok().flatten(),
            auth: context.settings().auth.map(|auth| auth.id()),
            last_sign_in,
            models: catalog.models.into_iter().map(|model| model.id).collect(),
            running: context.host.is_some().then(|| Running {
                census: self.pool.census(),
                seen: context.last_seen.read(LastSeen::clone),
                sign_in_link: context.state.sign_in_link(),
            }),
        }
    }

    async fn readiness(&self, server: Result<Option<Program>, Failure>) -> Result<(), Failure> {
        let (context, settings) = (&self.context, self.context.settings());
        settings.provider_account()?;
        if context.usable_account().await?.uses_a_browser() && !context.is_signed_in().await {
            return Err(not_signed_in(context));
        }
        if server?.is_none() && !settings.auto_install {
            return Err(install::not_installed());
        }
        Ok(())
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { census: Census { processes, sessions, busy, waiting }, seen, sign_in_link } =
            self;
        seen.server_version.iter().try_for_each(|it| writeln!(f, "Server version: {it}"))?;
        sign_in_link.iter().try_for_each(|it| writeln!(f, "Waiting for you to sign in: {it}"))?;
        seen.plan.iter().try_for_each(|plan| writeln!(f, "Plan: {plan}"))?;
        writeln!(
            f,
            "Sessions: {sessions} open, {busy} busy, {waiting} waiting; server processes: {processes}"
        )?;
        seen.answer.iter().try_for_each(|timing| writeln!(f, "{}", timings(timing)))?;
        seen.usage.iter().try_for_each(|it| writeln!(f, "Tokens of the last turn: {}", tokens(it)))
    }
}

fn tokens(usage: &serde_json::Value) -> String {
    let counts = [
        ("inputTokens", "in"),
        ("cachedReadTokens", "cached"),
        ("outputTokens", "out"),
        ("thoughtTokens", "thought"),
    ];
    let count = |(key, label): &(&str, &str)| Some(format!("{} {label}", usage[key].as_u64()?));
    counts.iter().filter_map(count).collect::<Vec<_>>().join(", ")
}

fn timings(timing: &Timing) -> String {
    let moments =
        [("sent", timing.sent), ("first text", timing.first_text), ("done", Some(timing.total))];
    let after = |(label, time): (&str, Option<Duration>)| {
        Some(format!("{label} after {} ms", time?.as_millis()))
    };
    let moments: Vec<_> = moments.into_iter().filter_map(after).collect();
    format!("Last turn ({}): {}", timing.step.unwrap_or("not sent"), moments.join(", "))
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {}", crate::NAME, self.version)?;
        match &self.server {
            Some(server) => {
                writeln!(f, "Server: {} (from {})", server.path.display(), server.source)?
            }
            None => writeln!(f, "Server: not installed yet")?,
        }
        match (self.auth, &self.last_sign_in) {
            (None, _) => writeln!(f, "Sign-in: no account has been chosen")?,
            (Some(auth), Some(method)) if method == auth => writeln!(f, "Sign-in: {method}")?,
            (Some(auth), Some(method)) => {
                writeln!(f, "Sign-in: {method}, changing to {auth} at the next turn")?
            }
            (Some(auth), None) => {
                writeln!(f, "Sign-in: none yet; the first turn signs in by {auth}")?
            }
        }
        match &self.models[..] {
            [] => writeln!(f, "Models: not known until the first session")?,
            models => writeln!(f, "Models: {}", models.join(", "))?,
        }
        self.running.iter().try_for_each(|running| running.fmt(f))?;
        match &self.problem {
            None => write!(f, "Ready: yes"),
            Some(problem) => write!(f, "Ready: no. {}", problem.message),
        }
    }
}
