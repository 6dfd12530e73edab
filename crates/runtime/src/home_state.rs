//! What is under way in the home, whoever began it. What has been learnt is in the store.

use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;
use tokio_util::sync::CancellationToken;

use crate::mcp_rows::McpServers;
use crate::progress::Reporter;
use crate::shared::Shared;
use crate::system::Executable;

/// Its clones share it.
#[derive(Clone, Debug, Default)]
pub struct HomeState {
    pub(crate) mcp_servers: Shared<McpServers>,
    pub sign_in: Shared<SignIn>,
    /// How often the user has signed out of the account in use.
    pub sign_outs: Shared<u64>,
    /// How often the user has stopped the server, meaning the answers under way to end with it.
    pub stops: Shared<u64>,
    /// How often the user has restarted it, meaning them to be tried again.
    pub restarts: Shared<u64>,
    pub download: Shared<Option<Download>>,
    /// Held while a stored file is read, changed and written back.
    pub(crate) amending: Shared<()>,
}

/// The one browser sign-in.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum SignIn {
    #[default]
    Idle,
    /// The user is asked to follow this link. Meanwhile no other sign-in starts.
    Waiting(String),
}

/// The one download, which all who need the server wait for.
#[derive(Clone, Debug, Default)]
pub struct Download {
    pub(crate) progress: Reporter,
    pub(crate) ending: Shared<Option<DownloadEnding>>,
    pub(crate) stop: CancellationToken,
}

#[derive(Clone, Debug)]
pub(crate) enum DownloadEnding {
    Done(Result<Executable, Failure>),
    /// The settings now ask for another archive, or another way to it.
    Outdated,
}

impl HomeState {
    pub fn sign_in_link(&self) -> Option<String> {
        self.sign_in.read(SignIn::link)
    }

    pub fn download_progress(&self) -> Option<Progress> {
        self.download.read(|download| download.as_ref()?.progress.get())
    }
}

impl SignIn {
    pub fn link(&self) -> Option<String> {
        match self {
            Self::Waiting(link) => Some(link.clone()),
            Self::Idle => None,
        }
    }
}
