//! Walks the way to a first answer, short of a sign-in and a model call, and reports each step.

use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use super::{Adapter, Event};
use crate::env::inherited;
use crate::failure::{Code, Failure};
use crate::google::diagnosis::RUN_DOCTOR;
use crate::google::network;
use crate::home_state::{Check, Verdict};
use crate::platform;
use crate::pool::Purpose;
use crate::progress::{Reporter, reporting};
use crate::scrub::scrub;
use crate::server::install::{self, Download};
use crate::server::proxy;
use crate::store::last_host::{self, HostReport};

/// The releases of DSH that the tests run on.
const TESTED_HOSTS: [&str; 2] = ["0.1.5-rc.1", "0.2.1-rc.2"];

/// The steps of `doctor` or `check`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// Whether none has failed.
    #[serde(rename = "ok")]
    pub is_ok: bool,
    /// In their order.
    pub checks: Vec<Check>,
}

pub(super) struct Report<F> {
    pub(super) on_event: F,
    since: Instant,
    pub(super) findings: Findings,
}

impl<F: FnMut(Event)> Report<F> {
    pub(super) fn new(on_event: F) -> Self {
        let findings = Findings { is_ok: true, checks: Vec::new() };
        Self { on_event, since: Instant::now(), findings }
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
        self.findings.is_ok &= verdict != Verdict::Failed;
        let detail = detail.replace(RUN_DOCTOR, "If it persists, put this output in a bug report.");
        let mut scrubbed = scrub(&detail);
        if code == Some(Code::Ineligible) && scrubbed != detail {
            scrubbed.push_str(" (`login` prints the link in full.)");
        }
        if verdict == Verdict::Failed {
            tracing::warn!(step, code = code.map(Code::as_str), "a check failed");
        }
        let check = Check { step, verdict, milliseconds, code, detail: scrubbed };
        self.findings.checks.push(check.clone());
        (self.on_event)(Event::Checked(check));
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
    pub(super) async fn doctor(&self, on_event: impl FnMut(Event)) -> Findings {
        let mut report = Report::new(on_event);
        let context = &self.context;
        report.step(
            "plugin",
            Ok(format!("{} {} on {}", crate::NAME, crate::VERSION, platform::node_platform())),
        );
        let (verdict, host) = describe_host(self.host_report().await);
        report.add("DSH", verdict, None, &host);
        let checked = context.settings().check();
        let mut can_go_on = report.step("settings", checked.map(|()| self.changed_settings()))
            && report.step("account", self.check_account().await);
        let folders = context.probe_disk().await.map_err(Failure::storage);
        can_go_on &=
            report.step("folders", folders.map(|()| context.home.private().display().to_string()));
        can_go_on &= report.step("proxy", self.check_proxy());
        report.step(
            "certificates",
            network::check_certificates(inherited).map(|()| "found".to_owned()),
        );

        let reporter = Reporter::default();
        if can_go_on {
            let on_progress = |step| (report.on_event)(Event::Progress(step));
            let server = reporting(&reporter, on_progress, self.check_install(&reporter)).await;
            can_go_on =
                report.step("server", server) && report.step("start", self.check_start().await);
        }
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
        report.findings
    }

    /// What the shim finds of DSH now or, on the command line, what it last found.
    pub(crate) async fn host_report(&self) -> Option<HostReport> {
        let found: Option<HostReport> = self.context.ask_host("describeHost", json!({})).await;
        let stored = self.context.unblock(|context| match found {
            Some(found) => Some(found).inspect(|found| last_host::save(context, found)),
            None => last_host::load(context),
        });
        stored.await
    }

    async fn check_account(&self) -> Result<String, Failure> {
        self.context.settings().provider_account()?;
        Ok(self.context.usable_account().await?.id().to_owned())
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
        if self.context.state.download.read(Option::is_some) {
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
        if self.context.state.sign_in_link().is_none() {
            self.unless_held_up(self.pool.seat(Purpose::SideCall, &reporter)).await?;
        }
        let version = self.context.last_seen.read(|seen| seen.server_version.clone());
        Ok(format!("version {}", version.as_deref().unwrap_or("unknown")))
    }

    async fn check_sign_in(&self) -> Result<String, Failure> {
        let ids: Vec<_> = self.models().await?.into_iter().map(|model| model.id).collect();
        let plan = self.context.last_seen.read(|seen| seen.plan.clone());
        let plan = plan.map(|plan| format!("{plan}; ")).unwrap_or_default();
        Ok(format!("{plan}models: {}", ids.join(", ")))
    }
}

fn describe_host(report: Option<HostReport>) -> (Verdict, String) {
    let Some(HostReport { dsh_version, missing }) = report else {
        return (Verdict::Note, "it has not run a turn with the plugin yet".to_owned());
    };
    let version = dsh_version.as_deref().unwrap_or("an unknown version");
    let is_tested = TESTED_HOSTS.contains(&version);
    let standing =
        if is_tested { "a tested release" } else { "accepted, but not a tested release" };
    let lacks = missing.iter().map(|service| {
        format!("\nIts service `{service}` is missing or fails, so {}.", cost_of_lacking(service))
    });
    let verdict = if is_tested && missing.is_empty() { Verdict::Ok } else { Verdict::Note };
    (verdict, format!("{version}, {standing}{}", lacks.collect::<String>()))
}

fn cost_of_lacking(service: &str) -> &'static str {
    match service {
        "loader" => "a headless run opens a session that it does not need",
        "launchEnvironment" => "the plugin reads the project's .env itself, to leave it out",
        "sessions" | "workingDirectory" => "the model may not learn the working directory",
        "attachments" => "images cannot be sent",
        "web" => "there is no search through Google",
        "agents" | "agentDefaultModel" => "a search may go to DSH's own provider",
        "connection" => "there is no settings page",
        "commands" => "there is no /antigravity",
        "settings" => "the page saves only the account, the proxy and the mirror",
        "credentials" => "a key in DSH's credentials is not used",
        "sessionQuery" => "a stored conversation is not resumed while you type",
        _ => "a feature is left out",
    }
}
