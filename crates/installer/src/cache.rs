//! The cache folder: its layout, its lock and its cleaning.
//!
//! ```text
//! agy-acp-server/
//!   .lock             held by whoever changes anything here
//!   <build>/          both programs and receipt.json; it appears with one rename
//!   <build>.part      the zip, as far as it has come
//!   <build>.staging/  the next <build>/, while it is unpacked
//!   <build>.old/      a damaged <build>/ on its way out
//! ```

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::stop::POLL;
use crate::{Archive, Error, platform};

const LOCK_NAME: &str = ".lock";

/// What [`Installer::clean`](crate::Installer::clean) did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cleaned {
    /// The folders and files that are gone, sorted.
    pub removed: Vec<PathBuf>,
    /// The sum of their sizes.
    pub bytes_freed: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    pub(crate) root: PathBuf,
}

/// The paths that belong to one archive.
pub(crate) struct Slot {
    pub(crate) installed: PathBuf,
    pub(crate) download: PathBuf,
    pub(crate) staging: PathBuf,
    old: PathBuf,
}

/// The right to change the cache. The system releases it if the process dies.
pub(crate) struct Lock(File);

impl Cache {
    pub(crate) fn new(folder: PathBuf) -> Self {
        // The programs are run from other working folders, so their paths must not depend on ours.
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        Self { root: folder.join("agy-acp-server") }
    }

    pub(crate) fn slot(&self, archive: &Archive) -> Slot {
        let build = format!("{}-{}-{:.12}", archive.version(), archive.target(), archive.sha256());
        let path = |suffix| self.root.join(format!("{build}{suffix}"));
        Slot {
            installed: path(""),
            download: path(".part"),
            staging: path(".staging"),
            old: path(".old"),
        }
    }

    /// Takes the lock. While someone else holds it, `when_busy` decides whether to go on waiting.
    pub(crate) fn lock(
        &self,
        mut when_busy: impl FnMut() -> Result<(), Error>,
    ) -> Result<Lock, Error> {
        fs_err::create_dir_all(&self.root).map_err(Error::disk)?;
        let mut options = fs_err::OpenOptions::new();
        let opened = options.create(true).write(true).open(self.root.join(LOCK_NAME));
        let (file, path) = opened.map_err(Error::disk)?.into_parts();
        let locked = loop {
            match file.try_lock() {
                Ok(()) => break Ok(()),
                Err(TryLockError::WouldBlock) => when_busy().map(|()| std::thread::sleep(POLL))?,
                Err(TryLockError::Error(error)) => break Err(error),
            }
        };
        locked.map(|()| Lock(file)).map_err(|error| {
            let message = format!("failed to lock `{}`: {error}", path.display());
            Error::Io(io::Error::new(error.kind(), message))
        })
    }

    pub(crate) fn remove_all_but(
        &self,
        _: &Lock,
        is_kept: impl Fn(&Path) -> bool,
    ) -> io::Result<Cleaned> {
        let mut cleaned = Cleaned::default();
        for entry in fs_err::read_dir(&self.root)? {
            let path = entry?.path();
            if !path.ends_with(LOCK_NAME) && !is_kept(&path) {
                cleaned.bytes_freed += disk_usage(&path)?;
                remove(&path)?;
                cleaned.removed.push(path);
            }
        }
        cleaned.removed.sort();
        Ok(cleaned)
    }
}

impl Slot {
    /// Puts the staged folder in place, and removes what led up to it.
    pub(crate) fn publish(&self, _: &Lock) -> io::Result<()> {
        if self.installed.symlink_metadata().is_ok() {
            remove(&self.old)?;
            platform::rename(&self.installed, &self.old)?;
        }
        platform::rename(&self.staging, &self.installed)?;
        // The install is whole. What can't be removed now is left to `clean`.
        let _ = remove(&self.old);
        let _ = remove(&self.download);
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread has forked shares the file.
        let _ = self.0.unlock();
    }
}

/// Removes a file or a folder, if it is there. Links are not followed.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match fs_err::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs_err::remove_dir_all(path),
        Ok(_) => fs_err::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

pub(crate) fn disk_usage(path: &Path) -> io::Result<u64> {
    let metadata = fs_err::symlink_metadata(path)?;
    if metadata.is_dir() {
        fs_err::read_dir(path)?.map(|entry| disk_usage(&entry?.path())).sum()
    } else {
        Ok(metadata.len())
    }
}
