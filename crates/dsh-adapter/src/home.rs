//! Where the plugin keeps its files. The plugin and the CLI share them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failure::{Code, Failure};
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
                "Your home folder is unknown. Set DSH_HOME to DSH's home folder.",
            )
        })?;
        std::path::absolute(folder).map(Self).map_err(Failure::storage)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0
    }

    /// What can be fetched again.
    fn cache(&self) -> PathBuf {
        self.0.join("cache").join("antigravity-acp")
    }

    pub(crate) fn servers(&self) -> PathBuf {
        self.cache().join("servers")
    }

    pub(crate) fn model_catalog(&self) -> PathBuf {
        self.cache().join("models.json")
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

    /// Where `setup` keeps its tarballs: DSH's package manager reads them again later.
    pub fn packages(&self) -> PathBuf {
        self.private().join("packages")
    }

    /// Google's `GEMINI_HOME`, which also holds what we store about its sessions.
    pub(crate) fn private(&self) -> PathBuf {
        self.0.join("antigravity-acp")
    }

    /// Where the server keeps its token, settings and transcripts.
    pub(crate) fn server_data(&self) -> PathBuf {
        self.private().join("antigravity-acp")
    }

    pub(crate) fn remembered_settings(&self) -> PathBuf {
        self.private().join("dsh-settings.json")
    }

    pub(crate) fn ledger(&self) -> PathBuf {
        self.private().join("dsh-sessions")
    }

    pub(crate) fn refused_images(&self) -> PathBuf {
        self.private().join("dsh-refused-images.json")
    }

    pub(crate) fn spare_recipe(&self) -> PathBuf {
        self.private().join("dsh-spare.json")
    }

    pub(crate) fn create_folders(&self) -> io::Result<()> {
        [self.private(), self.ledger(), self.workspace(), self.scratch()]
            .iter()
            .try_for_each(|folder| platform::create_private_folder(folder))
    }
}

pub(crate) fn expand_tilde(path: &Path) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(std::env::home_dir()?.join(rest)),
        Err(_) => Some(path.to_owned()),
    }
}

/// The envelope of everything that we store.
#[derive(Serialize, Deserialize)]
pub(crate) struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl<T> Versioned<T> {
    const CURRENT: u32 = 1;

    pub(crate) fn new(content: T) -> Self {
        Self { version: Self::CURRENT, content }
    }

    /// What a later release stored reads as absent: all of it can be made again.
    pub(crate) fn current(self) -> Option<T> {
        (self.version == Self::CURRENT).then_some(self.content)
    }
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_slice::<Versioned<T>>(bytes).ok()?.current()
}

pub(crate) fn load<T: DeserializeOwned>(file: &Path) -> Option<T> {
    decode(&fs_err::read(file).ok()?)
}

pub(crate) fn store<T: Serialize>(file: &Path, content: &T) -> io::Result<()> {
    replace(file, &serde_json::to_vec(&Versioned::new(content))?)
}

/// Readers see the old content or the new, and only the user can read either.
pub(crate) fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.persist(file)?;
    Ok(())
}
