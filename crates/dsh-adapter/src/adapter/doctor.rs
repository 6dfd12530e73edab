//! Walks the way to a first answer, short of a sign-in and a model call, and reports each step.

use std::fmt;

use serde::Serialize;
use tokio::time::Instant;

use super::Adapter;
use crate::env::inherited;
use crate::failure::{Code, Failure};
use crate::google::diagnosis::RUN_DOCTOR;
use crate::google::network;
use crate::platform;
use crate::pool::Purpose;
use crate::progress::{Progress, Reporter, reporting};
use crate::scrub::scrub;
use crate::server::install::{self, Download};
use crate::server::proxy;

/// One step of [`Adapter::doctor`] or [`Adapter::check`]. It holds no secret, address or home
/// folder. `Display` gives it as a row, and takes a width for the step's column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was checked.
    pub step: &'static str,
    /// How it went.
    pub verdict: Verdict,
    /// How long it took.
    pub milliseconds: u64,
    /// The failure's code.
    pub code: Option<Code>,
    /// What was found, or the cause and the cure.
    pub detail: String,
}

/// How a [`Check`] went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing to do.
    Ok,
    /// Worth knowing, but no obstacle.
    Note,
    /// A turn would fail here.
    Failed,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Ok => "ok",
            Verdict::Note => "note",
            Verdict::Failed => "FAILED",
        };
        let code = self.code.map(|code| format!("{}: ", code.as_str())).unwrap_or_default();
        let detail = self.detail.replace('\n', "\n       ");
        let width = f.width().unwrap_or(12);
        write!(f, "{verdict:<6} {:<width$} {:>6} ms  {code}{detail}", self.step, self.milliseconds)
    }
}

pub(super) struct Report<F> {
    on_check: F,
    since: Instant,
    pub(super) is_healthy: bool,
}

impl<F: FnMut(Check)> Report<F> {
    pub(super) fn new(on_check: F) -> Self {
        Self { on_check, since: Instant::now(), is_healthy: true }
    }

    pub(super) fn add(
        &mut self,
        step: &'static str,
        verdict: Verdict,
        code: Option<Code>,
        detail: &str,
    ) {
        let milliseconds =
            std::mem::replace(&mut self.since, Instant::now()).elapsed().as_millis() as u64;
        self.is_healthy &= verdict != Verdict::Failed;
        let detail = detail.replace(RUN_DOCTOR, "If it persists, put this output in a bug report.");
        let mut scrubbed = scrub(&detail);
        if code == Some(Code::Ineligible) && scrubbed != detail {
            scrubbed.push_str(" (`login` prints the link in full.)");
        }
        (self.on_check)(Check { step, verdict, milliseconds, code, detail: scrubbed });
    }

    /// Returns whether the step passed.
    fn step(&mut self, step: &'static str, outcome: Result<String, Failure>) -> bool {
        match &outcome {
            Ok(detail) => self.add(step, Verdict::Ok, None, detail),
            Err(failure) => self.add(step, Verdict::Failed, Some(failure.code), &failure.message),
        }
        outcome.is_ok()
    }
}

impl Adapter {
    /// Returns whether every step passed. It may download, but opens no browser and spends no
    /// quota.
    pub async fn doctor(
        &self,
        on_progress: impl FnMut(Progress),
        on_check: impl FnMut(Check),
    ) -> bool {
        let mut report = Report::new(on_check);
        let context = &self.context;
        report.step(
            "plugin",
            Ok(format!("{} {} on {}", crate::NAME, crate::VERSION, platform::node_platform())),
        );
        report.step("settings", Ok(self.changed_settings()));
        let folders = context.probe_disk().await.map_err(Failure::storage);
        let mut can_go_on =
            report.step("folders", folders.map(|()| context.home.private().display().to_string()));
        can_go_on &= report.step("proxy", self.check_proxy());
        report.step(
            "certificates",
            network::check_certificates(inherited).map(|()| "found".to_owned()),
        );

        let reporter = Reporter::default();
        can_go_on = can_go_on
            && report.step(
                "server",
                reporting(&reporter, on_progress, self.check_install(&reporter)).await,
            )
            && report.step("start", self.check_start().await);
        if can_go_on {
            // Only a session shows whether the sign-in is good, and it can fail in other ways.
            let outcome = self.check_sign_in().await;
            let code = outcome.as_ref().err().map(|failure| failure.code);
            let is_other = matches!(
                code,
                Some(Code::SessionFailed | Code::Disconnected | Code::LaunchFailed | Code::Timeout)
            );
            report.step(if is_other { "session" } else { "sign-in" }, outcome);
        }
        report.add("web search", Verdict::Note, None, "`check` tries it, since that spends quota.");
        report.is_healthy
    }

    /// Names only: a value may be private.
    fn changed_settings(&self) -> String {
        let settings = self.context.settings();
        let names: Vec<_> = settings.changed.keys().map(String::as_str).collect();
        match &names[..] {
            [] => "the defaults".to_owned(),
            names => format!("the defaults, but for {}", names.join(", ")),
        }
    }

    fn check_proxy(&self) -> Result<String, Failure> {
        let variables = proxy::variables(self.context.settings().proxy.as_deref(), inherited)?;
        if variables.is_empty() {
            return Ok("none is named, so the system's applies, if it has one".to_owned());
        }
        let proxy = variables
            .into_iter()
            .find(|(name, _)| name == "HTTPS_PROXY")
            .and_then(|(_, proxy)| proxy);
        Ok(proxy.unwrap_or_else(|| "none".to_owned()))
    }

    async fn check_install(&self, reporter: &Reporter) -> Result<String, Failure> {
        if self.context.download.get().is_some() {
            return self.unless_held_up(std::future::pending()).await;
        }
        let program = install::obtain(&self.context, Download::IfMissing, reporter).await?;
        let is_damaged = install::repair(&self.context, &program, reporter).await?.is_some();
        Ok(format!(
            "{} (from {}{})",
            program.path.display(),
            program.source,
            if is_damaged { ", repaired" } else { "" }
        ))
    }

    async fn check_start(&self) -> Result<String, Failure> {
        let reporter = Reporter::default();
        // A server that waits for a sign-in has started.
        if self.context.sign_in_link.get().is_none() {
            self.unless_held_up(self.pool.seat(Purpose::SideCall, &reporter)).await?;
        }
        let version = self.context.last_seen.read(|seen| seen.server_version.clone());
        Ok(format!("version {}", version.as_deref().unwrap_or("unknown")))
    }

    async fn check_sign_in(&self) -> Result<String, Failure> {
        let ids: Vec<_> = self.models().await?.into_iter().map(|model| model.id).collect();
        let plan = self.context.last_seen.read(|seen| seen.plan.clone());
        let plan = plan.map(|plan| format!(", {plan}")).unwrap_or_default();
        Ok(format!("{}{plan}; models: {}", self.context.settings().auth.id(), ids.join(", ")))
    }
}
