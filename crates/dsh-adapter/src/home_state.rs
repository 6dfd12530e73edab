//! What is going on in the home, as every front end shows it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::failure::{Code, Failure};
use crate::outside::Program;
use crate::progress::{Progress, Reporter};
use crate::shared::Shared;

/// Its clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct HomeState {
    pub(crate) sign_in: Shared<SignIn>,
    pub(crate) download: Shared<Option<Download>>,
    pub(crate) quota: Shared<Quota>,
    /// The latest of each kind.
    pub(crate) jobs: Shared<BTreeMap<Task, Shared<Job>>>,
}

/// What Google's server has shown of the browser sign-in.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum SignIn {
    /// It has not been tried, so the method that the server has stored is all that is known.
    #[default]
    Untried,
    /// The user is asked to follow this link. Meanwhile no other sign-in starts.
    Waiting(String),
    Accepted,
    /// It has expired, or was given up or turned down.
    Lapsed,
}

/// The one download, which all who need the server wait for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Download {
    pub(crate) progress: Reporter,
    pub(crate) outcome: Shared<Option<Result<Program, Failure>>>,
    pub(crate) stop: CancellationToken,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Quota {
    /// Whether the last turn failed for the lack of it.
    pub(crate) is_spent: bool,
    pub(crate) asked_at: Option<Instant>,
}

/// A command that takes long enough to be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Task {
    Login,
    Logout,
    Install,
    Restart,
    Usage,
    Doctor,
    Check,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Job {
    pub(crate) progress: Option<Progress>,
    pub(crate) checks: Vec<Check>,
    pub(crate) is_done: bool,
    pub(crate) failure: Option<Failure>,
    #[serde(skip)]
    pub(crate) stop: CancellationToken,
}

/// One step of `doctor` or `check`. It holds no secret, address or home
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

impl HomeState {
    pub(crate) fn sign_in_link(&self) -> Option<String> {
        self.sign_in.read(SignIn::link)
    }

    pub(crate) fn download_progress(&self) -> Option<Progress> {
        self.download.read(|download| download.as_ref()?.progress.get())
    }

    /// The next account has its own quota, and what was found of the last says nothing of it.
    pub(crate) fn forget_account(&self) {
        self.quota.set(Quota::default());
        self.jobs.update(|jobs| jobs.retain(|_, job| !job.read(|job| job.is_done)));
    }
}

impl SignIn {
    pub(crate) fn link(&self) -> Option<String> {
        match self {
            Self::Waiting(link) => Some(link.clone()),
            _ => None,
        }
    }
}
