//! What the runtime needs of DSH.

use std::fmt::Debug;
use std::future::ready;
use std::path::Path;

use dsh_turn::agent::{Access, SandboxMode};
use dsh_turn::history::Image;
use serde::{Deserialize, Serialize};

use crate::system::Later;

/// A question resolves to `None` if DSH has no answer. Await it through `Context::ask_host`, which
/// sets the deadline.
pub trait Host: Debug + Send + Sync {
    /// Whether there is a DSH at all.
    fn is_present(&self) -> bool;
    fn describe(&self) -> Later<Option<HostReport>>;
    fn credential(&self, name: &str) -> Later<Option<String>>;
    /// The image's bytes, in base64.
    fn read_image(&self, image: &Image) -> Later<Option<String>>;
    fn access_mode(&self, conversation: &str) -> Later<Option<Access>>;
    /// What DSH puts in front of a command to confine it.
    fn confine(&self, mode: SandboxMode, project: &Path) -> Later<Option<Confined>>;

    fn note_models_changed(&self) -> Later<()>;
    fn note_commands_changed(&self, conversation: &str) -> Later<()>;
    /// Names the conversation, unless the person has.
    fn offer_title(&self, conversation: &str, title: &str) -> Later<()>;
    /// Has DSH begin a turn in the conversation, with no message of the person's.
    fn open_turn(&self, conversation: &str) -> Later<()>;
    fn show_job(&self, conversation: &str, job: u64, event: JobEvent) -> Later<()>;
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Confined {
    pub(crate) argv: Vec<String>,
    pub(crate) enforcement: Enforcement,
    pub(crate) denial_signatures: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum JobEvent {
    Started {
        label: String,
    },
    Output {
        text: String,
    },
    /// A job that ran in the background stays in DSH's list, with its output.
    Ended {
        status: JobStatus,
        detail: Option<String>,
        stays_listed: bool,
    },
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum JobStatus {
    Completed,
    Failed,
    Killed,
}

/// What the shim has found of DSH.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostReport {
    pub dsh_version: Option<String>,
    /// The services that this profile should have, and that are absent or have thrown.
    pub missing: Vec<String>,
}

/// How much of what a command writes the sandbox confines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Enforcement {
    Full,
    Absent,
    #[serde(other)]
    Partial,
}

/// The command line runs with no DSH.
#[derive(Debug)]
pub(crate) struct NoHost;

impl Host for NoHost {
    fn is_present(&self) -> bool {
        false
    }

    fn describe(&self) -> Later<Option<HostReport>> {
        Box::pin(ready(None))
    }

    fn credential(&self, _: &str) -> Later<Option<String>> {
        Box::pin(ready(None))
    }

    fn read_image(&self, _: &Image) -> Later<Option<String>> {
        Box::pin(ready(None))
    }

    fn access_mode(&self, _: &str) -> Later<Option<Access>> {
        Box::pin(ready(None))
    }

    fn confine(&self, _: SandboxMode, _: &Path) -> Later<Option<Confined>> {
        Box::pin(ready(None))
    }

    fn show_job(&self, _: &str, _: u64, _: JobEvent) -> Later<()> {
        Box::pin(ready(()))
    }

    fn note_commands_changed(&self, _: &str) -> Later<()> {
        Box::pin(ready(()))
    }

    fn offer_title(&self, _: &str, _: &str) -> Later<()> {
        Box::pin(ready(()))
    }

    fn note_models_changed(&self) -> Later<()> {
        Box::pin(ready(()))
    }

    fn open_turn(&self, _: &str) -> Later<()> {
        Box::pin(ready(()))
    }
}
