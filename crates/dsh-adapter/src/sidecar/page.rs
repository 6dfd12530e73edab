//! What the web page asks for. It draws the state, and long work is a job that shows there.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::command::report;
use super::fields;
use super::reply::apart;
use crate::adapter::{Adapter, Check};
use crate::failure::{Code, Failure};
use crate::host::chunk::Finish;
use crate::progress::Progress;
use crate::shared::Shared;
use crate::time;

/// Each question about the quota costs a session, which can't be closed.
const QUOTA_KEEPS: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Default)]
pub(super) struct Page(Shared<State>);

#[derive(Default)]
struct State {
    /// The latest, and what stops it.
    job: Option<(Shared<Job>, DropGuard)>,
    is_quota_spent: bool,
    quota_asked: Option<Instant>,
}

#[derive(Deserialize)]
#[serde(tag = "intent", rename_all = "camelCase")]
pub(super) enum Intent {
    State,
    Start { task: Task },
    Cancel,
    CompleteLogin { address: String },
    Validate { fields: Map<String, Value> },
    TestProxy { proxy: String },
    Report,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Task {
    Login,
    Logout,
    Install,
    Restart,
    Usage,
    Doctor,
    Check,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    task: Task,
    progress: Option<Value>,
    checks: Vec<Check>,
    is_done: bool,
    failure: Option<Failure>,
}

impl Page {
    /// The quota is asked for after a turn, when the server is up and signed in anyway.
    pub(super) fn after_turn(&self, adapter: &Adapter, finish: &Finish) {
        let is_spent = match finish {
            Finish::Stop => false,
            Finish::Error { failure } if failure.code == Code::Quota => true,
            _ => return,
        };
        let is_due = self.0.update(|state| {
            let has_changed = std::mem::replace(&mut state.is_quota_spent, is_spent) != is_spent;
            let is_due =
                has_changed || state.quota_asked.is_none_or(|at| time::now() > at + QUOTA_KEEPS);
            state.quota_asked = if is_due { Some(time::now()) } else { state.quota_asked };
            is_due
        });
        if is_due {
            let adapter = adapter.clone();
            tokio::spawn(async move { adapter.refresh_quota().await });
        }
    }

    /// Wrong settings leave what it takes to mend and to report them.
    pub(super) async fn carry_out(
        self,
        adapter: Result<Adapter, Failure>,
        intent: Intent,
    ) -> Result<Value, Failure> {
        match intent {
            Intent::State => return Ok(self.state(&adapter?).await),
            Intent::Start { task } => self.start(adapter?, task),
            Intent::Cancel => self.0.update(|state| state.job = None),
            Intent::CompleteLogin { address } => adapter?.complete_login(&address).await?,
            Intent::Validate { fields } => return Ok(fields::validate(fields)),
            Intent::TestProxy { proxy } => {
                let (settings, _) = fields::read("proxy", proxy.into())?;
                return Ok(json!(adapter?.reach_google(settings.proxy.as_deref()).await?));
            }
            Intent::Report => return Ok(json!({"report": report().await?})),
        }
        Ok(json!({}))
    }

    async fn state(&self, adapter: &Adapter) -> Value {
        // The job first: once it is done, the overview has what it did.
        let (job, is_quota_spent) = self.0.read(|state| {
            (state.job.as_ref().map(|(job, _)| job.read(|job| json!(job))), state.is_quota_spent)
        });
        let mut shown = adapter.overview().await;
        shown["job"] = job.into();
        shown["isQuotaSpent"] = (is_quota_spent && shown["isSignedIn"] == true).into();
        shown["checkModelCalls"] = Adapter::CHECK_MODEL_CALLS.into();
        shown
    }

    /// It takes the place of the job before it.
    fn start(&self, adapter: Adapter, task: Task) {
        let job = Job { task, progress: None, checks: Vec::new(), is_done: false, failure: None };
        let (job, stop) = (Shared::new(job), adapter.context.shutdown.child_token());
        self.0.update(|state| {
            state.job = Some((job.clone(), stop.clone().drop_guard()));
            state.is_quota_spent &= !matches!(task, Task::Logout | Task::Usage);
        });
        tokio::spawn(async move {
            let outcome = apart(run(adapter, task, job.clone(), stop)).await;
            job.update(|job| (job.is_done, job.failure) = (true, outcome.err()));
        });
    }
}

async fn run(
    adapter: Adapter,
    task: Task,
    job: Shared<Job>,
    stop: CancellationToken,
) -> Result<(), Failure> {
    let on_progress = |step: Progress| job.update(|job| job.progress = Some(step.for_page()));
    let on_check = |check| {
        job.update(|job| {
            job.progress = None;
            job.checks.push(check);
        });
    };
    let work = async {
        match task {
            Task::Login => adapter.login(on_progress).await?,
            Task::Logout => adapter.logout().await?,
            Task::Install => drop(adapter.install(on_progress).await?),
            Task::Restart => adapter.restart().await,
            Task::Usage => drop(adapter.usage().await?),
            Task::Doctor => _ = adapter.doctor(on_progress, on_check).await,
            Task::Check => drop(adapter.check(None, on_progress, on_check).await?),
        }
        Ok(())
    };
    stop.run_until_cancelled(work).await.unwrap_or(Ok(()))
}
