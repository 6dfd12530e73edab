//! What the user is shown while a turn waits for something other than the model.

use std::fmt;
use std::time::Duration;

use agy_installer::Progress as Install;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::shared::Shared;

const TERMS_NOTICE: &str = "This plugin is unofficial. Other clients report that Google's terms \
    (https://antigravity.google/terms) forbid third-party software on a personal sign-in, and that \
    accounts have been suspended for it. They recommend an API key or Gemini Enterprise: set \
    `auth` to `gemini-api-key` or `oauth-business`.";

/// A step on the way to an answer. `Display` gives the line for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Every session is busy.
    Queued,
    /// Another process is installing the server.
    AwaitingInstall,
    /// The server's archive is arriving.
    #[non_exhaustive]
    Downloading {
        /// Bytes so far.
        done: u64,
        /// Bytes in all, if known.
        total: Option<u64>,
    },
    /// The archive is being unpacked.
    #[non_exhaustive]
    Unpacking {
        /// Bytes so far.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// The server is starting.
    Starting,
    /// Google waits for the user to sign in.
    #[non_exhaustive]
    SignIn {
        /// The page to open.
        link: String,
        /// Whether this is a personal account, to which the notice about Google's terms applies.
        personal: bool,
    },
    /// The server is opening a session.
    Opening,
    /// Google's API has failed, and the server waits to try again.
    #[non_exhaustive]
    Retrying {
        /// Why, as the turn would fail if the server gave up.
        cause: Failure,
        /// Until the next attempt.
        wait: Duration,
    },
}

/// Holds the latest step; a slow reader skips the ones between.
pub(crate) type Reporter = Shared<Option<Progress>>;

/// Awaits `work`, passing on what it tells `reporter`.
pub(crate) async fn reporting<T>(
    reporter: &Reporter,
    mut on_progress: impl FnMut(Progress),
    work: impl Future<Output = T>,
) -> T {
    let (mut work, mut shown) = (std::pin::pin!(work), None);
    loop {
        tokio::select! {
            biased;
            outcome = &mut work => return outcome,
            step = reporter.next(&mut shown) => step.into_iter().for_each(&mut on_progress),
        }
    }
}

impl Progress {
    pub(crate) fn of_install(progress: Install) -> Self {
        match progress {
            Install::Downloading { done, total, .. } => Self::Downloading { done, total },
            Install::Unpacking { done, total, .. } => Self::Unpacking { done, total },
            _ => Self::AwaitingInstall,
        }
    }

    /// The web page has its own words for each step, in the user's language.
    pub(crate) fn for_page(&self) -> Value {
        match self {
            Self::Queued => json!({"step": "queued"}),
            Self::AwaitingInstall => json!({"step": "awaitingInstall"}),
            Self::Downloading { done, total } => {
                json!({"step": "downloading", "done": done, "total": total})
            }
            Self::Unpacking { done, total } => {
                json!({"step": "unpacking", "done": done, "total": total})
            }
            Self::Starting => json!({"step": "starting"}),
            Self::SignIn { link, personal } => {
                json!({"step": "signIn", "link": link, "personal": personal})
            }
            Self::Opening => json!({"step": "opening"}),
            Self::Retrying { cause, wait } => {
                let seconds = wait.as_secs_f32().ceil();
                json!({"step": "retrying", "seconds": seconds, "detail": cause.googles_words()})
            }
        }
    }
}

/// Figures move in coarse steps, so that a log which drops repeated lines stays short.
impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MB: u64 = 1_000_000;
        match self {
            Self::Queued => write!(f, "Waiting for a free Antigravity session…"),
            Self::AwaitingInstall => write!(f, "Waiting for another download of Google's server…"),
            Self::Downloading { done, total: Some(total) } => {
                let percent = done * 10 / total.max(&1) * 10;
                write!(f, "Downloading Google's server: {percent}% of {} MB", total.div_ceil(MB))
            }
            Self::Downloading { done, total: None } => {
                write!(f, "Downloading Google's server: {} MB", done / (25 * MB) * 25)
            }
            Self::Unpacking { .. } => write!(f, "Unpacking Google's server…"),
            Self::Starting => write!(f, "Starting Google's server…"),
            Self::SignIn { link, personal } => {
                if *personal {
                    writeln!(f, "{TERMS_NOTICE}")?;
                }
                write!(f, "Sign in with Google to go on: {link}")
            }
            Self::Opening => write!(f, "Opening a session…"),
            Self::Retrying { cause, wait } => {
                let seconds = wait.as_secs_f32().ceil();
                write!(f, "Google's server tries again in {seconds} s. {}", cause.googles_words())
            }
        }
    }
}
