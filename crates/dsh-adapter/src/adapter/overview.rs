//! The state that the web page draws. Reading it starts nothing and downloads nothing.

use std::collections::BTreeMap;

use agy_programs::models::ModelCatalog;
use agy_programs::quota::{Group, Limit};
use agy_runtime::home_state::{Job, SignIn, Task};
use agy_runtime::server::proxy::{self, GOOGLE, Route};
use agy_runtime::settings::{Question, Settings};
use agy_runtime::store::last_quota::{self, LastQuota};
use agy_runtime::store::{model_catalog, server_settings};
use agy_runtime::system::Program;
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
    auth: Option<&'static str>,
    /// The variables whose keys are saved in the home.
    saved_keys: Vec<String>,
    has_project: bool,
    /// Whether the server may hold a token, even one that is not in use.
    may_sign_out: bool,
    is_signed_in: bool,
    plan: Option<String>,
    server: Option<Program>,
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

impl Adapter {
    pub(crate) async fn overview(&self) -> Overview {
        self.reload().await;
        let (context, state, settings) =
            (&self.context, &self.context.state, self.context.settings());
        // The jobs first: once one is done, the rest has what it did.
        let mut jobs: BTreeMap<_, _> = state
            .jobs
            .read(|all| all.iter().map(|(task, it)| (*task, it.read(Job::clone))).collect());
        let stored = context
            .unblock(|it| (it.system.find_server(), model_catalog::load(it), last_quota::load(it)));
        let (server, catalog, last_quota) = stored.await;
        let has_stored_method =
            context.unblock(|it| server_settings::method(&*it.system, &it.home).is_some()).await;
        let is_signed_in = context.is_signed_in().await;
        // A failure is shown only while it still holds.
        jobs.retain(|task, job| match task {
            Task::Login => !(job.is_done && is_signed_in),
            Task::Install => !(job.is_done && matches!(server, Ok(Some(_)))),
            _ => true,
        });
        let default_model = window::meant_by(&settings, &catalog, DEFAULT_MODEL);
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
            quota: last_quota
                .map(|it| quota(&it, &catalog, default_model, last_quota::seconds_now())),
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
        let mut models: Vec<_> = ids.filter(|id| group.covers(id)).collect();
        models.extend(group.covers(default_model).then_some(DEFAULT_MODEL));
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
