//! What is known without asking the server.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::Adapter;
use crate::context::{Context, LastSeen, Timing};
use crate::failure::Failure;
use crate::outside::Program;
use crate::store::{model_catalog, server_settings};

/// The state of the install. `Display` gives it as lines.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// This program's version.
    pub version: &'static str,
    /// The server that would be started, if there is one.
    pub server: Option<Program>,
    /// The `auth` setting.
    pub auth: &'static str,
    /// The method of the last sign-in. Only the server can tell whether that is still good.
    pub last_sign_in: Option<String>,
    /// The ids in the stored model catalog.
    pub models: Vec<String>,
}

impl Adapter {
    /// Starts nothing and downloads nothing.
    pub fn status(&self) -> Result<Status, Failure> {
        Status::read(&self.context)
    }

    /// The status, with what only a running plugin knows.
    pub(crate) async fn live_status(&self) -> Result<String, Failure> {
        let mut lines = vec![self.context.unblock(Status::read).await?.to_string()];
        let (census, seen) = (self.pool.census(), self.context.last_seen.read(LastSeen::clone));
        lines
            .extend(seen.server_version.iter().map(|version| format!("Server version: {version}")));
        lines.extend(
            self.context
                .sign_in_link
                .get()
                .iter()
                .map(|link| format!("Waiting for you to sign in: {link}")),
        );
        lines.push("Account: Google's server does not name it".to_owned());
        lines.extend(seen.plan.iter().map(|plan| format!("Plan: {plan}")));
        lines.push(format!(
            "Sessions: {} open, {} busy, {} waiting; server processes: {}",
            census.sessions, census.busy, census.waiting, census.processes
        ));
        lines.extend(seen.answer.iter().map(timings));
        lines.extend(seen.usage.iter().map(|usage| {
            let counts = [
                ("inputTokens", "in"),
                ("cachedReadTokens", "cached"),
                ("outputTokens", "out"),
                ("thoughtTokens", "thought"),
            ];
            let counts: Vec<_> = counts
                .iter()
                .filter_map(|(key, label)| Some(format!("{} {label}", usage[key].as_u64()?)))
                .collect();
            format!("Tokens of the last turn: {}", counts.join(", "))
        }));
        Ok(lines.join("\n"))
    }
}

impl Status {
    fn read(context: &Context) -> Result<Self, Failure> {
        Ok(Self {
            version: crate::VERSION,
            server: context.outside.find_server()?,
            auth: context.settings().auth.id(),
            last_sign_in: server_settings::method(&*context.outside, &context.home),
            models: model_catalog::load(context).models.into_iter().map(|model| model.id).collect(),
        })
    }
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
        match &self.last_sign_in {
            Some(method) if method == self.auth => writeln!(f, "Sign-in: {method}")?,
            Some(method) => {
                writeln!(f, "Sign-in: {method}, changing to {} at the next turn", self.auth)?
            }
            None => writeln!(f, "Sign-in: none yet; the first turn signs in by {}", self.auth)?,
        }
        match &self.models[..] {
            [] => write!(f, "Models: not known until the first session"),
            models => write!(f, "Models: {}", models.join(", ")),
        }
    }
}
