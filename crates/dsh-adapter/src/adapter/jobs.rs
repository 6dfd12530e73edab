//! Slow commands, as the settings page shows them wherever they were begun.

use std::collections::BTreeMap;

use agy_programs::agent::Program;
use agy_runtime::home_state::SignIn;
use agy_runtime::server::install;
use agy_runtime::shared::Shared;
use dsh_turn::Text;
use dsh_turn::failure::{Failure, Occasion};
use dsh_turn::progress::Progress;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::circumstances::Circumstances;
use super::{Adapter, Check, Command, Event};

/// A command that takes long enough to be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Task {
    Login,
    Logout,
    Install,
    Stop,
    Usage,
    CliUsage,
    Doctor,
    Check,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Job {
    progress: Option<Progress>,
    checks: Vec<Check>,
    /// Its failure, if any, and the circumstances of its end.
    pub(super) ending: Option<(Option<Failure>, Circumstances)>,
    pub(super) stop: CancellationToken,
}

/// A job as the page draws it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct JobView {
    progress: Option<Progress>,
    checks: Vec<Check>,
    is_done: bool,
    failure: Option<Text>,
}

impl Job {
    pub(super) fn note(&mut self, event: Event) {
        match event {
            Event::Progress(step) => self.progress = Some(step),
            Event::Checked(check) => {
                self.progress = None;
                self.checks.push(check);
            }
        }
    }

    /// `None` once what it found is no longer so.
    pub(super) fn view(self, task: Task, now: &Circumstances) -> Option<JobView> {
        let program = if task == Task::CliUsage { Program::Cli } else { Program::Server };
        let is_true = match &self.ending {
            None => true,
            Some((None, then)) => now.are_as(then),
            Some((Some(failure), then)) => now.still_cause(failure.code, program, then),
        };
        let Self { progress, checks, ending, .. } = self;
        let is_done = ending.is_some();
        let failure = ending.and_then(|(failure, _)| Some(failure?.words(Occasion::Command)));
        is_true.then_some(JobView { progress, checks, is_done, failure })
    }
}

impl Adapter {
    pub(super) fn jobs(&self) -> BTreeMap<Task, Job> {
        self.remembered
            .jobs
            .read(|all| all.iter().map(|(task, it)| (*task, it.read(Job::clone))).collect())
    }

    /// Takes the place of the last job of its kind, until the guard is dropped with no ending noted.
    pub(super) fn show_job(&self, task: Task, job: Shared<Job>) -> impl Drop + use<> {
        self.remembered.jobs.update(|jobs| jobs.insert(task, job.clone()));
        scopeguard::guard(self.remembered.jobs.clone(), move |jobs| {
            if job.read(|job| job.ending.is_none()) {
                jobs.update(|jobs| jobs.retain(|_, shown| !shown.is(&job)));
            }
        })
    }

    pub(super) fn forget_ended_job(&self, task: Task) {
        let is_kept =
            |it: &Task, job: &mut Shared<Job>| *it != task || job.read(|job| job.ending.is_none());
        self.remembered.jobs.update(|jobs| jobs.retain(is_kept));
    }

    /// Stops the job of that kind. A sign-in or a download is given up even if a turn began it.
    pub(crate) fn cancel(&self, task: Task) {
        if let Some(job) = self.remembered.jobs.update(|jobs| jobs.remove(&task)) {
            job.read(|job| job.stop.cancel());
        }
        match task {
            Task::Login => self.context.state.sign_in.set(SignIn::Idle),
            Task::Install => install::cancel_download(&self.context),
            _ => {}
        }
    }
}

impl Command {
    pub(super) fn task(&self) -> Option<Task> {
        Some(match self {
            Self::Login => Task::Login,
            Self::Logout => Task::Logout,
            Self::Install => Task::Install,
            Self::Stop => Task::Stop,
            Self::Usage => Task::Usage,
            Self::CliUsage => Task::CliUsage,
            Self::Doctor => Task::Doctor,
            Self::Check { .. } => Task::Check,
            _ => return None,
        })
    }
}

impl From<Task> for Command {
    fn from(task: Task) -> Self {
        match task {
            Task::Login => Self::Login,
            Task::Logout => Self::Logout,
            Task::Install => Self::Install,
            Task::Stop => Self::Stop,
            Task::Usage => Self::Usage,
            Task::CliUsage => Self::CliUsage,
            Task::Doctor => Self::Doctor,
            Task::Check => Self::Check { model: None },
        }
    }
}
