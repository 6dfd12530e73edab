//! Where the plugin keeps its files. The plugin and the CLI share them.

use std::io;
use std::path::{Path, PathBuf};

use agy_programs::agent::Program;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use sha2::{Digest, Sha256};

use crate::platform;

/// DSH's home folder.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `$DSH_HOME`, else `~/.dsh`, as DSH resolves it.
    pub fn from_env() -> Result<Self, Failure> {
        let named =
            std::env::var_os("DSH_HOME").filter(|home| !home.to_string_lossy().trim().is_empty());
        Self::at(named.unwrap_or_else(|| "~/.dsh".into()))
    }

    /// The home at `folder`, which may begin with `~`.
    pub fn at(folder: impl AsRef<Path>) -> Result<Self, Failure> {
        let folder = expand_tilde(folder.as_ref()).ok_or_else(|| {
            Failure::new(
                Code::Storage,
                text!(
                    "Your home folder is unknown. Set DSH_HOME to DSH's home folder.",
                    "无法确定你的主目录。请把 DSH_HOME 设为 DSH 的主目录。"
                ),
            )
        })?;
        std::path::absolute(folder).map(Self).map_err(Failure::storage)
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// What can be fetched again.
    fn cache(&self) -> PathBuf {
        self.0.join("cache").join("antigravity-acp")
    }

    pub(crate) fn servers(&self) -> PathBuf {
        self.cache().join("servers")
    }

    pub(crate) fn model_catalog(&self, program: Program) -> PathBuf {
        self.cache().join(format!("{}models.json", program.file_prefix()))
    }

    pub(crate) fn agent_commands(&self, program: Program) -> PathBuf {
        self.cache().join(format!("{}commands.json", program.file_prefix()))
    }

    /// Where DSH keeps the keys of its own providers, and perhaps ours.
    pub(crate) fn credentials_of_dsh(&self) -> [PathBuf; 2] {
        [".credentials.yaml", ".env"].map(|name| self.folder().join(name))
    }

    pub(crate) fn last_quota(&self, program: Program) -> PathBuf {
        self.cache().join(format!("{}quota.json", program.file_prefix()))
    }

    /// The empty folder that the server takes for its workspace.
    pub(crate) fn workspace(&self) -> PathBuf {
        self.cache().join("workspace")
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.cache().join("logs")
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.cache().join("tmp")
    }

    /// What can't be fetched again. It is outside Google's home, which the agent reads unasked.
    pub fn data(&self) -> PathBuf {
        self.0.join(crate::NAME)
    }

    /// Where `setup` keeps its tarballs: DSH's package manager reads them again later.
    pub fn packages(&self) -> PathBuf {
        self.data().join("packages")
    }

    /// Where earlier releases kept them. Each stays there until no profile names it.
    pub fn former_packages(&self) -> PathBuf {
        self.google().join("packages")
    }

    /// Google's `GEMINI_HOME`.
    pub fn google(&self) -> PathBuf {
        self.0.join("antigravity-acp")
    }

    /// Where the server keeps its token, settings and transcripts.
    pub fn server_data(&self) -> PathBuf {
        self.google().join("antigravity-acp")
    }

    pub(crate) fn choice(&self) -> PathBuf {
        self.data().join("account.json")
    }

    pub(crate) fn sign_ins(&self) -> PathBuf {
        self.data().join("sign-ins.json")
    }

    pub(crate) fn last_host(&self) -> PathBuf {
        self.cache().join("host.json")
    }

    pub(crate) fn remembered_settings(&self) -> PathBuf {
        self.data().join("settings.json")
    }

    pub(crate) fn session_records(&self) -> PathBuf {
        self.data().join("sessions")
    }

    pub(crate) fn agent_records(&self) -> PathBuf {
        self.data().join("agents")
    }

    pub(crate) fn trusted_projects(&self) -> PathBuf {
        self.data().join("trusted-projects.json")
    }

    pub(crate) fn grants(&self, conversation: &str) -> PathBuf {
        self.data().join("grants").join(file_of(conversation))
    }

    pub(crate) fn last_sandbox(&self) -> PathBuf {
        self.cache().join("sandbox.json")
    }

    pub(crate) fn shell_proofs(&self) -> PathBuf {
        self.data().join("shell-proofs.json")
    }

    /// Written to see whether the disk is full.
    pub(crate) fn disk_probe(&self) -> PathBuf {
        self.scratch().join("probe")
    }

    pub(crate) fn refused_images(&self) -> PathBuf {
        self.data().join("refused-images.json")
    }

    pub(crate) fn create_folders(&self) -> io::Result<()> {
        [self.google(), self.data(), self.session_records(), self.workspace(), self.scratch()]
            .iter()
            .try_for_each(|folder| platform::create_private_folder(folder))
    }
}

/// A conversation's id is DSH's to choose, so it is no file name.
pub(crate) fn file_of(conversation: &str) -> String {
    format!("{}.json", hex::encode(&Sha256::digest(conversation)[..16]))
}

pub(crate) fn expand_tilde(path: &Path) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(std::env::home_dir()?.join(rest)),
        Err(_) => Some(path.to_owned()),
    }
}
