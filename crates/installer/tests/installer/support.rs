//! Archives to install, and checks on what came of it.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use agy_installer::{Archive, DEFAULT_VERSION, Error, Installation, Installer, Target};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub(crate) const SERVER: &str = "agy_acp_server.par";
pub(crate) const HARNESS: &str = "localharness_external";

/// Bytes that don't compress, and take several chunks.
pub(crate) fn program(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 400_000];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub(crate) fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, SimpleFileOptions::default().unix_permissions(0o644)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub(crate) fn good_zip() -> Vec<u8> {
    zip_of(&[(SERVER, &program(1)), (HARNESS, &program(2))])
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The pinned archive, from a mirror.
pub(crate) fn pinned_at(url: &str) -> Archive {
    Archive::pinned(DEFAULT_VERSION, Target::LinuxX64).unwrap().with_url(url).unwrap()
}

/// Another build, which must be `zip`.
pub(crate) fn build_at(url: &str, zip: &[u8]) -> Archive {
    pinned_at(url).with_sha256(&sha256(zip)).unwrap()
}

/// A scratch folder with a cache in it.
pub(crate) struct Home {
    pub(crate) folder: TempDir,
    pub(crate) installer: Installer,
}

impl Home {
    pub(crate) fn new() -> Self {
        let folder = TempDir::with_prefix("用户 home ").unwrap();
        Self { installer: Installer::new(folder.path().join("cache")), folder }
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    pub(crate) fn builds(&self) -> PathBuf {
        self.cache().join("agy-acp-server")
    }

    pub(crate) fn install(&self, archive: &Archive) -> Result<Installation, Error> {
        self.installer.install(archive, |_| {})
    }

    /// Saves a zip beside the cache, and names it as another build.
    pub(crate) fn local(&self, zip: &[u8]) -> Archive {
        let path = self.folder.path().join(format!("{:.8} 本地.zip", sha256(zip)));
        fs::write(&path, zip).unwrap();
        build_at(path.to_str().unwrap(), zip)
    }

    /// What the cache holds, apart from its lock.
    pub(crate) fn entries(&self) -> Vec<String> {
        names_in(&self.builds()).into_iter().filter(|name| name != ".lock").collect()
    }

    /// Checks the message and the hint of a failed install, and that it left nothing.
    #[track_caller]
    pub(crate) fn assert_refuses(&self, archive: &Archive, cause: &str, hint: &str) {
        assert_says(&self.install(archive).unwrap_err(), cause, hint);
        assert_eq!(self.entries(), [""; 0]);
    }
}

pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(|e| name(e).unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
pub(crate) fn assert_says(error: &Error, cause: &str, hint: &str) {
    assert!(error.to_string().contains(cause), "{error}");
    assert!(error.hint().contains(hint), "{error}: {}", error.hint());
}

/// Checks that the programs are those of [`good_zip`].
#[track_caller]
pub(crate) fn assert_whole(installation: &Installation) {
    for (path, seed) in [(&installation.server, 1), (&installation.harness, 2)] {
        assert!(fs::read(path).unwrap() == program(seed), "{} differs", path.display());
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o755);
    }
}
