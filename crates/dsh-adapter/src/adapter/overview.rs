//! The state that the web page draws. Reading it starts no agent and downloads nothing.

use std::collections::BTreeMap;

use agy_programs::agent::Program;
use agy_runtime::server::cli::{self, Cli};
use agy_runtime::server::proxy::{self, GOOGLE, Route};
use agy_runtime::settings::{Question, Settings};
use agy_runtime::store::sign_ins::{self, Standing};
use agy_runtime::system::Executable;
use dsh_turn::Text;
use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Adapter;
use super::circumstances::Circumstances;
use super::configure::read_field;
use super::jobs::{JobView, Task};
use super::panel::PanelView;
use super::password;
use super::quota::{QuotaView, Quotas};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Overview {
    version: &'static str,
    /// Every setting as it was read, with no password.
    values: Map<String, Value>,
    /// A message for each setting that has a wrong value.
    wrong: BTreeMap<&'static str, Text>,
    warnings: Vec<Text>,
    /// What fails every turn: a wrong setting, or a `command` that names no server.
    problem: Option<Failure>,
    defaults_notice: Text,
    question: Option<Question>,
    allows_only_the_agent: bool,
    /// The one that `agentCommand` names, or else the one on the `PATH`.
    cli: Option<CliOverview>,
    auth: Option<&'static str>,
    /// The variables whose keys are saved in the home.
    saved_keys: Vec<String>,
    has_project: bool,
    /// Whether somebody is signed in, even by a method that is not the chosen one.
    may_sign_out: bool,
    is_signed_in: bool,
    /// Whether Google turns away the account that has signed in.
    is_refused: bool,
    plan: Option<String>,
    server: Option<Executable>,
    server_version: Option<String>,
    is_running: bool,
    /// Whether a sign-out or a stop would end some work, even between two of DSH's requests.
    is_busy: bool,
    models: Vec<String>,
    #[serde(flatten)]
    quota: QuotaView,
    /// The sign-in or the download that is under way, whoever began it.
    progress: Option<Progress>,
    jobs: BTreeMap<Task, JobView>,
    /// By conversation.
    panels: BTreeMap<String, PanelView>,
    check_model_calls: u32,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct CliOverview {
    #[serde(flatten)]
    found: Option<Cli>,
    problem: Option<Failure>,
    is_chosen: bool,
    #[serde(flatten)]
    quota: QuotaView,
}

impl Adapter {
    async fn cli_overview(&self, now: &Circumstances, quotas: &Quotas) -> Option<CliOverview> {
        let (is_chosen, found) = match now.cli.clone() {
            Some(found) => (true, found),
            None => (false, cli::on_path(&self.context).await?),
        };
        let quota = quotas.of(Program::Cli).view();
        Some(CliOverview { problem: found.clone().err(), found: found.ok(), is_chosen, quota })
    }

    pub(crate) async fn overview(&self) -> Overview {
        self.reload().await;
        self.remembered.unnoted_endings.until(|count| (*count == 0).then_some(())).await;
        // The past is read first, so that the present has all that it did.
        let (jobs, panels) = (self.jobs(), self.remembered.panels.read(Clone::clone));
        let now = self.circumstances().await;
        let (context, present) = (&self.context, now.clone());
        let stored =
            context.unblock(move |it| (Quotas::load(it, &present), sign_ins::is_any_held(it)));
        let (quotas, may_sign_out) = stored.await;

        let Circumstances { settings, server, chosen, .. } = &now;
        let values = Settings::defaults().into_iter().chain(settings.changed.clone());
        let problems = settings.problems.iter();
        let counts = self.sessions.counts();
        let is_running = counts.processes > 0;
        let offered = &quotas.of(Program::Server).catalog.models;
        Overview {
            version: crate::VERSION,
            values: values
                .map(|(name, value)| (name.clone(), password::hide(&name, value)))
                .collect(),
            wrong: problems.filter_map(|it| Some((it.setting?, it.message.clone()))).collect(),
            warnings: settings.warnings().to_vec(),
            problem: settings.check().err().or(server.clone().err()),
            defaults_notice: settings.defaults_notice(),
            question: settings.question(),
            allows_only_the_agent: settings.allows_only_the_agent(),
            cli: self.cli_overview(&now, &quotas).await,
            auth: settings.auth.map(|auth| auth.id()),
            saved_keys: settings.saved_keys.keys().cloned().collect(),
            has_project: settings.project().is_some(),
            may_sign_out,
            is_signed_in: now.is_signed_in(),
            is_refused: chosen.standing == Standing::Refused,
            plan: chosen.plan.clone().filter(|_| now.is_signed_in()),
            server: server.clone().ok().flatten(),
            server_version: context
                .last_seen
                .read(|seen| seen.server_version.clone())
                .filter(|_| is_running),
            is_running,
            is_busy: counts.busy > 0,
            models: offered.iter().map(|model| model.name.clone()).collect(),
            quota: quotas.of(Program::Server).view(),
            progress: (now.sign_in_link.clone().map(|link| Progress::SignIn { link }))
                .or_else(|| context.state.download_progress()),
            jobs: jobs
                .into_iter()
                .filter_map(|(task, job)| Some((task, job.view(task, &now)?)))
                .collect(),
            panels: self.view_panels(panels, &now, &quotas).await,
            check_model_calls: Self::CHECK_MODEL_CALLS,
        }
    }

    /// Tries `typed` in the place of the setting `proxy`.
    pub(crate) async fn test_proxy(&self, typed: String) -> Result<Text, Failure> {
        let setting = read_field("proxy", typed.into(), &self.context.settings())?;
        let route = Route::choose(setting.as_str())?;
        proxy::explain(
            self.context.unblock(move |it| it.system.reach_google(route.proxy_for(GOOGLE))).await,
        )
    }
}
