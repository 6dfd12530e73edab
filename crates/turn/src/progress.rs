//! What the user is shown while a turn waits for something other than the model.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::Text;
use crate::failure::Failure;

/// A step on the way to an answer. `Display` gives the line for a terminal, and the web page
/// has its own words for each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "step", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Progress {
    /// Every session is busy.
    Queued,
    /// Another process is installing the server.
    AwaitingInstall,
    /// The server's archive is arriving.
    Downloading {
        /// Bytes so far.
        done: u64,
        /// Bytes in all, if known.
        total: Option<u64>,
    },
    /// The archive is being unpacked.
    Unpacking {
        /// Bytes so far.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// The server is starting.
    Starting,
    /// Google waits for the user to sign in.
    SignIn {
        /// The page to open.
        link: String,
    },
    /// The user has to sign their own Antigravity CLI in.
    CliSignIn,
    /// The server is opening a session.
    Opening,
    /// The turn waits for a command, a subagent, or another conversation's memory.
    Waiting {
        /// A sentence that names it.
        what: Text,
    },
    /// Google's API has failed, and the server waits to try again.
    Retrying {
        /// Why, as the turn would fail if the server gave up.
        #[serde(rename = "detail", serialize_with = "googles_words")]
        cause: Failure,
        /// Until the next attempt.
        #[serde(rename = "seconds", serialize_with = "whole_seconds")]
        wait: Duration,
    },
}

fn googles_words<S: Serializer>(cause: &Failure, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(cause.said.as_deref().unwrap_or_default())
}

fn whole_seconds<S: Serializer>(wait: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(wait.as_secs_f32().ceil() as u64)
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
            Self::SignIn { link } => write!(f, "Sign in with Google to go on: {link}"),
            Self::CliSignIn => write!(f, "Run `agy acp --login` in a terminal to go on."),
            Self::Opening => write!(f, "Opening a session…"),
            Self::Waiting { what } => write!(f, "{what}"),
            Self::Retrying { cause, wait } => {
                let seconds = wait.as_secs_f32().ceil();
                write!(f, "Google's server tries again in {seconds} s.")?;
                cause.said.iter().try_for_each(|said| write!(f, " Google says: {said}"))
            }
        }
    }
}
