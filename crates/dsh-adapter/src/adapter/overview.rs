//! The state that the web page draws. Reading it starts no agent and downloads nothing.

use std::collections::BTreeMap;

use agy_programs::agent;
use agy_programs::models::ModelCatalog;
use agy_programs::quota::{Group, Limit, group_of};
use agy_runtime::context::Context;
use agy_runtime::home_state::{Job, SignIn, Task};
use agy_runtime::server::cli::{self, Cli};
use agy_runtime::server::proxy::{self, GOOGLE, Route};
use agy_runtime::server::sign_in::is_signed_in;
use agy_runtime::settings::{Question, Settings};
use agy_runtime::store::last_quota::{self, LastQuota};
use agy_runtime::store::{model_catalog, server_settings};
use agy_runtime::system::Executable;
use agy_runtime::window;
use dsh_turn::Text;
use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;
use dsh_turn::request::DEFAULT_MODEL;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Adapter;
use super::configure::{read_field, without_password};

/// With no more than this left of a limit, the user is warned.
const LOW_PERCENT: u8 = 15;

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
    question: Option<Question>,
    allows_only_the_agent: bool,
    /// The one that `agentCommand` names, or else the one on the `PATH`.
    cli: Option<CliOverview>,
    auth: Option<&'static str>,
    /// The variables whose keys are saved in the home.
    saved_keys: Vec<String>,
    has_project: bool,
    /// Whether the server may hold a token, even one that is not in use.
    may_sign_out: bool,
    is_signed_in: bool,
    plan: Option<String>,
    server: Option<Executable>,
    server_version: Option<String>,
    is_running: bool,
    models: Vec<String>,
    quota: Option<Value>,
    is_quota_spent: bool,
    /// The sign-in or the download that is under way, whoever began it.
    progress: Option<Progress>,
    jobs: BTreeMap<Task, Job>,
    check_model_calls: u32,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct CliOverview {
    #[serde(flatten)]
    found: Option<Cli>,
    problem: Option<Failure>,
    is_chosen: bool,
    quota: Option<Value>,
    is_quota_spent: bool,
}

impl Adapter {
    async fn cli_overview(&self) -> Option<CliOverview> {
        let (is_chosen, found) = match self.chosen_cli().await {
            Some(found) => (true, found),
            None => (false, cli::on_path(&self.context).await?),
        };
        Some(CliOverview {
            problem: found.clone().err(),
            found: found.ok(),
            is_chosen,
            quota: self.context.unblock(|context| shown_quota(context, agent::Program::Cli)).await,
            is_quota_spent: self.quota_of(agent::Program::Cli).read(|quota| quota.is_spent),
        })
    }

    pub(crate) async fn overview(&self) -> Overview {
        self.reload().await;
        let (context, state, settings) =
            (&self.context, &self.context.state, self.context.settings());
        // The jobs first: once one is done, the rest has what it did.
        let mut jobs: BTreeMap<_, _> = state
            .jobs
            .read(|all| all.iter().map(|(task, it)| (*task, it.read(Job::clone))).collect());
        let stored = context.unblock(|it| {
            (
                it.system.find_server(),
                model_catalog::load(it),
                shown_quota(it, agent::Program::Server),
            )
        });
        let (server, catalog, quota) = stored.await;
        let has_stored_method =
            context.unblock(|it| server_settings::method(&*it.system, &it.home).is_some()).await;
        let is_signed_in = is_signed_in(context).await;
        // A failure is shown only while it still holds.
        jobs.retain(|task, job| match task {
            Task::Login => !(job.is_done && is_signed_in),
            Task::Install => !(job.is_done && matches!(server, Ok(Some(_)))),
            _ => true,
        });

        let values = Settings::defaults().into_iter().chain(settings.changed.clone());
        let problems = settings.problems.iter();
        let seen = context.last_seen.read(Clone::clone);
        Overview {
            version: crate::VERSION,
            values: values.map(|(name, value)| (name, without_password(value))).collect(),
            wrong: problems.filter_map(|it| Some((it.setting?, it.message.clone()))).collect(),
            warnings: settings.warnings().to_vec(),
            problem: settings.check().err().or(server.clone().err()),
            question: settings.question(),
            allows_only_the_agent: settings.allows_only_the_agent(),
            cli: self.cli_overview().await,
            auth: settings.auth.map(|auth| auth.id()),
            saved_keys: settings.saved_keys.keys().cloned().collect(),
            has_project: settings.project().is_some(),
            may_sign_out: has_stored_method || state.sign_in.get() == SignIn::Lapsed,
            is_signed_in,
            plan: seen.plan,
            server: server.ok().flatten(),
            server_version: seen.server_version,
            is_running: self.sessions.counts().processes > 0,
            models: catalog.models.iter().map(|model| model.name.clone()).collect(),
            quota,
            is_quota_spent: is_signed_in && state.quota.read(|quota| quota.is_spent),
            progress: (state.sign_in_link().map(|link| Progress::SignIn { link }))
                .or_else(|| state.download_progress()),
            jobs,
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

fn shown_quota(context: &Context, program: agent::Program) -> Option<Value> {
    let (settings, catalog) = (context.settings(), model_catalog::of(context, program));
    let default_model = window::meant_by(&settings, &catalog, DEFAULT_MODEL);
    Some(quota(
        &last_quota::load(context, program)?,
        &catalog,
        default_model,
        last_quota::seconds_now(),
    ))
}

fn quota(last: &LastQuota, catalog: &ModelCatalog, default_model: &str, now: u64) -> Value {
    let has_reset = |limit: &Limit| limit.resets_at.is_some_and(|time| time <= now);
    let limit = |limit: &Limit| {
        let mut shown = json!(limit);
        shown["hasReset"] = has_reset(limit).into();
        shown["isLow"] = (limit.percent_left <= LOW_PERCENT && !has_reset(limit)).into();
        shown
    };
    let group = |group: &Group| {
        let ids = catalog.models.iter().map(|model| model.id.as_str());
        let covers = |model: &str| group_of(&last.groups, model) == Some(group);
        let mut models: Vec<_> = ids.filter(|id| covers(id)).collect();
        models.extend(covers(default_model).then_some(DEFAULT_MODEL));
        let tightest = group.limits.iter().min_by_key(|it| (has_reset(it), it.percent_left));
        json!({
            "name": group.name,
            "models": models,
            "limits": group.limits.iter().map(limit).collect::<Vec<_>>(),
            "tightest": tightest.map(limit),
        })
    };
    json!({"askedAt": last.asked_at, "groups": last.groups.iter().map(group).collect::<Vec<_>>()})
}

#[test]
fn the_tightest_limit_warns_until_it_resets() {
    let limit = |period: &str, percent_left, time| Limit {
        period: period.to_owned(),
        percent_left,
        resets_at: Some(time),
    };
    let mut last = LastQuota::default();
    let limits = vec![limit("Weekly", 40, 900), limit("Five Hour", LOW_PERCENT, 100)];
    last.groups.push(Group { name: "Gemini Models".into(), limits });
    for (now, period, is_low) in [(99, "Five Hour", true), (100, "Weekly", false)] {
        let group = &quota(&last, &ModelCatalog::default(), "gemini-4", now)["groups"][0];
        assert_eq!(group["tightest"]["period"], period);
        assert_eq!(group["tightest"]["isLow"], is_low);
        assert_eq!(group["models"], json!([DEFAULT_MODEL]));
    }
}
