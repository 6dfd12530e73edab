//! What is going on in the home, as every front end shows it.

use std::collections::BTreeMap;
use std::time::Instant;

use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::{Text, text};
use serde::{Deserialize, Serialize, Serializer};
use tokio_util::sync::CancellationToken;

use crate::progress::Reporter;
use crate::shared::Shared;
use crate::system::Executable;

/// Its clones share it.
#[derive(Clone, Debug, Default)]
pub struct HomeState {
    pub sign_in: Shared<SignIn>,
    /// How often the user has signed out of the account in use.
    pub sign_outs: Shared<u64>,
    pub download: Shared<Option<Download>>,
    pub quota: Shared<Quota>,
    /// The CLI has an account of its own.
    pub cli_quota: Shared<Quota>,
    /// The latest of each kind.
    pub jobs: Shared<BTreeMap<Task, Shared<Job>>>,
}

/// What Google's server has shown of the browser sign-in.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum SignIn {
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
pub struct Download {
    pub(crate) progress: Reporter,
    pub(crate) outcome: Shared<Option<Result<Executable, Failure>>>,
    pub stop: CancellationToken,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Quota {
    /// Whether the last turn failed for the lack of it.
    pub is_spent: bool,
    pub asked_at: Option<Instant>,
}

/// A command that takes long enough to be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    Login,
    Logout,
    Install,
    Restart,
    Usage,
    CliUsage,
    Doctor,
    Check,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub progress: Option<Progress>,
    pub checks: Vec<Check>,
    pub is_done: bool,
    pub failure: Option<Failure>,
    #[serde(skip)]
    pub stop: CancellationToken,
}

/// One step of `doctor` or `check`. It holds no secret, address or home folder.
#[derive(Clone, Debug)]
pub struct Check {
    /// What was checked.
    pub step: Text,
    /// How it went.
    pub verdict: Verdict,
    /// How long it took.
    pub milliseconds: u64,
    /// The failure's code.
    pub code: Option<Code>,
    /// What was found, or the cause and the cure.
    pub detail: Text,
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

impl Check {
    /// As a row, whose column for the step is `width` wide.
    pub fn row(&self, width: usize) -> Text {
        let verdict = match self.verdict {
            Verdict::Ok => text!("ok", "正常"),
            Verdict::Note => text!("note", "提示"),
            Verdict::Failed => text!("FAILED", "失败"),
        };
        let code = self.code.map(|code| format!("{}: ", code.as_str())).unwrap_or_default();
        let row = |verdict: &str, step: &str, detail: &str| {
            let detail = detail.replace('\n', "\n       ");
            format!("{verdict:<6} {step:<width$} {:>6} ms  {code}{detail}", self.milliseconds)
        };
        let Self { step, detail, .. } = self;
        Text {
            en: row(&verdict.en, &step.en, &detail.en),
            zh: row(&verdict.zh, &step.zh, &detail.zh),
        }
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { step, verdict, milliseconds, code, detail } = self;
        let fields = serde_json::json!({
            "step": step.en, "verdict": verdict, "milliseconds": milliseconds, "code": code,
            "detail": detail.en, "zh": {"step": step.zh, "detail": detail.zh},
        });
        fields.serialize(serializer)
    }
}

impl HomeState {
    pub fn sign_in_link(&self) -> Option<String> {
        self.sign_in.read(SignIn::link)
    }

    pub fn download_progress(&self) -> Option<Progress> {
        self.download.read(|download| download.as_ref()?.progress.get())
    }

    /// The next account has its own quota, and what was found of the last says nothing of it.
    pub fn forget_account(&self) {
        self.quota.set(Quota::default());
        self.jobs.update(|jobs| jobs.retain(|_, job| !job.read(|job| job.is_done)));
    }
}

impl SignIn {
    pub fn link(&self) -> Option<String> {
        match self {
            Self::Waiting(link) => Some(link.clone()),
            _ => None,
        }
    }
}
