//! A server that has answered `initialize`, and what to make of its failures.

use std::collections::BTreeSet;
use std::process::ExitStatus;
use std::time::Duration;

use acp_driver::{Client, Error};
use agy_programs::diagnosis::{self, Symptom};
use agy_programs::stderr::{Retry, Stderr};
use agy_programs::{dialect, network, sign_in, sign_in_link};
use dsh_turn::conversation::Dialect;
use dsh_turn::failure::{Code, Failure, NextStep};
use dsh_turn::{Text, text};
use serde_json::Value;

use crate::context::Doing;
use crate::settings::AuthMethod;
use crate::shared::Shared;

#[derive(Debug)]
pub struct Server {
    pub client: Client,
    pub(crate) class: super::Class,
    pub build: crate::store::shell_proof::Build,
    pub(crate) dialect: Dialect,
    /// The reply to `initialize`.
    pub(crate) announced: Value,
    /// The account that it was started for.
    pub(crate) auth: Option<AuthMethod>,
    /// Whether the method that it read from its own settings at the start may be another.
    pub(super) may_have_other_method: bool,
    /// An agent's commands inherit its environment, so its key goes with `authenticate`.
    pub(super) key_to_pass: Option<Key>,
    /// How the first session's opening went. It is locked meanwhile, so that turns share a sign-in.
    pub(super) first_session: tokio::sync::Mutex<Option<Result<(), OpenError>>>,
    pub(crate) side_channel: SideChannel,
    pub(crate) running_prompts: Shared<usize>,
    /// The ids of the sessions that provider mode has had open in it.
    pub(crate) past_sessions: Shared<BTreeSet<String>>,
    /// What `Context::launch_changes` had counted when it was started.
    pub(crate) launch_number: u64,
}

pub(super) struct Key(pub(super) String);

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Key")
    }
}

/// What a process tells beside ACP.
#[derive(Clone, Debug, Default)]
pub(crate) struct SideChannel {
    pub(crate) stderr: Shared<Stderr>,
    /// The latest, with a number that tells it from an equal one.
    pub(crate) retry: Shared<Option<(u64, Retry)>>,
    /// The sign-in link that the server waits on.
    pub(super) link: Shared<Option<String>>,
    pub(super) exit: Shared<Option<Option<ExitStatus>>>,
}

#[derive(Clone, Debug)]
pub(crate) enum OpenError {
    Failed(Failure),
    /// This process is of no more use, but another could sign the user in.
    NeedsUser,
    /// The program does not know the session that was to be resumed.
    Gone,
    /// It could not open that session, which may still exist.
    CannotResume(Failure),
}

impl OpenError {
    /// For a caller that does not insist on resuming a session.
    pub(crate) fn into_failure(self, signed_out: impl FnOnce() -> Failure) -> Failure {
        match self {
            Self::Failed(failure) | Self::CannotResume(failure) => failure,
            Self::NeedsUser => signed_out(),
            Self::Gone => Failure::bug(),
        }
    }
}

impl From<Failure> for OpenError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl SideChannel {
    pub(super) fn read(&self, line: &str) {
        if let Some(link) = sign_in_link::link_in(line) {
            tracing::info!("sign-in link");
            self.link.set(Some(link));
        } else if let Some(retry) = self.stderr.update(|stderr| stderr.read(line)) {
            let (status, wait_ms) = (retry.http_status, retry.wait.as_millis());
            tracing::warn!(status, wait_ms, cause = %retry.cause.code.as_str(), "Google retries");
            self.retry.update(|last| *last = Some((last.take().map_or(0, |it| it.0 + 1), retry)));
        }
    }

    pub(crate) async fn exited(&self) -> Option<ExitStatus> {
        self.exit.until(|exit| *exit).await
    }
}

impl Server {
    pub fn announces(&self, capability: &str) -> bool {
        dialect::announces(&self.announced, capability)
    }

    pub(crate) fn is_personal(&self) -> bool {
        self.auth == Some(AuthMethod::Personal)
    }

    /// The failure for a request that went wrong while we were `doing` something.
    pub async fn failure(&self, doing: Doing, error: Error) -> Failure {
        let said = match error {
            Error::Closed => {
                // A server that only closed its output has no status to wait for.
                let exit =
                    tokio::time::timeout(Duration::from_millis(500), self.side_channel.exited());
                return diagnosis::died(exit.await.ok().flatten());
            }
            Error::Agent(error) => match sign_in::failure(&error) {
                Some(failure) => return failure,
                None => sign_in::describe(&error),
            },
            other => other.to_string(),
        };
        if self.side_channel.stderr.read(Stderr::symptom) == Some(Symptom::NoHarness) {
            return Symptom::NoHarness.failure();
        }
        network::failure(&said).unwrap_or_else(|| {
            let Text { en, zh } = doing.words();
            let text = text!("Google's server failed while {en}.", "Google 的服务端{zh}时失败了。");
            Failure::new(Code::SessionFailed, text).advising(NextStep::Diagnose).quoting(&said)
        })
    }
}
