use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cache::{self, Cache};
use crate::http::{Client, Route};
use crate::receipt::{Program, Receipt};
use crate::{Archive, Cleaned, Error, download, platform, unpack};

/// Installs [`Archive`]s in a cache folder, which any number of threads and processes may share.
#[derive(Clone, Debug)]
pub struct Installer {
    cache: Cache,
    client: Client,
}

/// The two programs of a whole install.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Installation {
    /// The ACP server, as an absolute path.
    pub server: PathBuf,
    /// The engine that the server starts, beside it.
    pub harness: PathBuf,
}

/// How far [`Installer::install`] has come. It is reported for every chunk, so throttle a display.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Another installer is at work in the same cache.
    Waiting,
    /// The zip is arriving.
    #[non_exhaustive]
    Downloading {
        /// Bytes on disk. It falls back to zero if the download can't be resumed.
        done: u64,
        /// Bytes in all, if the pin or the source says.
        total: Option<u64>,
    },
    /// The zip is verified, and the programs are being written.
    #[non_exhaustive]
    Unpacking {
        /// Bytes written.
        done: u64,
        /// Bytes in both programs.
        total: u64,
    },
}

impl Installer {
    /// Uses the subfolder `agy-acp-server` of `cache_dir`, and touches nothing else there.
    pub fn new(cache_dir: impl Into<PathBuf>) -> Self {
        Self { cache: Cache::new(cache_dir.into()), client: Client::default() }
    }

    /// Sets how long a download may go without a byte; 60 seconds by default. Nothing limits a slow
    /// download that keeps moving.
    #[must_use]
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.client.stall_timeout = timeout;
        self
    }

    /// Uses this HTTP or SOCKS proxy, whatever the environment says. Loopback is never proxied.
    #[must_use]
    pub fn proxy(mut self, proxy: &str) -> Self {
        self.client.route = Route::Proxy(proxy.trim().to_owned());
        self
    }

    /// Connects directly, whatever the environment says.
    #[must_use]
    pub fn without_proxy(mut self) -> Self {
        self.client.route = Route::Direct;
        self
    }

    /// The web address that `link` redirects to, asked for as a download would be, and not followed.
    pub fn redirect_target(&self, link: &str) -> Option<String> {
        self.client.redirect_target(link)
    }

    /// Finds an install by its receipt, sizes and run bits, with no network, hashing or lock.
    pub fn find(&self, archive: &Archive) -> Option<Installation> {
        let (installation, receipt) = self.recorded(archive)?;
        let looks_whole = |(path, program): (&Path, &Program)| {
            path.metadata()
                .is_ok_and(|file| program.has_size(&file) && platform::is_executable(&file))
        };
        let whole = programs(&installation, &receipt).into_iter().all(looks_whole);
        whole.then_some(installation)
    }

    /// Returns the install that [`find`](Self::find) sees, or else makes or repairs it.
    ///
    /// # Errors
    /// The archive can't be fetched, is not what it must be, or can't be written. Nothing is
    /// published then, and a partial download is kept for the next attempt.
    pub fn install(
        &self,
        archive: &Archive,
        mut on_progress: impl FnMut(Progress),
    ) -> Result<Installation, Error> {
        match self.find(archive) {
            Some(installation) => Ok(installation),
            None => self.install_missing(archive, &mut on_progress),
        }
    }

    /// Hashes both programs against the receipt. If one differs, the install is no longer found, so
    /// the next [`install`](Self::install) repairs it.
    ///
    /// # Errors
    /// The archive is not installed, or is damaged.
    pub fn verify(&self, archive: &Archive) -> Result<Installation, Error> {
        let folder = self.cache.slot(archive).installed;
        let Some((installation, receipt)) = self.recorded(archive) else {
            return Err(if folder.exists() {
                Error::Damaged(Receipt::path(&folder))
            } else {
                Error::NotInstalled(folder)
            });
        };
        for (path, program) in programs(&installation, &receipt) {
            if !program.has_content(path) {
                cache::remove(&Receipt::path(&folder)).map_err(Error::disk)?;
                return Err(Error::Damaged(path.to_owned()));
            }
            if !path.metadata().is_ok_and(|file| platform::is_executable(&file)) {
                return Err(Error::Damaged(path.to_owned()));
            }
        }
        Ok(installation)
    }

    /// Removes every other build, and whatever interrupted installs left behind. A partial download
    /// of `keep` stays for as long as it is needed.
    ///
    /// # Errors
    /// An install is running, or something can't be removed.
    pub fn clean(&self, keep: &Archive) -> Result<Cleaned, Error> {
        if !self.cache.root.exists() {
            return Ok(Cleaned::default());
        }
        let lock = self.cache.lock(|| Err(Error::Busy(self.cache.root.clone())))?;
        let slot = self.cache.slot(keep);
        let mut kept = vec![slot.installed.as_path()];
        if self.find(keep).is_none() {
            kept.push(&slot.download);
        }
        self.cache.remove_all_but(&lock, &kept).map_err(Error::disk)
    }

    fn install_missing(
        &self,
        archive: &Archive,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<Installation, Error> {
        let lock = self.cache.lock(|| {
            on_progress(Progress::Waiting);
            Ok(())
        })?;
        if let Some(installation) = self.find(archive).or_else(|| self.restore_run_bits(archive)) {
            return Ok(installation);
        }
        let slot = self.cache.slot(archive);
        cache::remove(&slot.staging).map_err(Error::disk)?;
        let zip = download::fetch(&self.client, archive, &slot.download, on_progress)?;
        if let Err(error) = unpack::unpack(&zip, archive, &slot.staging, on_progress) {
            // The first error is the one to report, and `clean` removes what these can't.
            let _ = cache::remove(&slot.staging);
            if !matches!(error, Error::DiskFull(_) | Error::Io(_)) {
                let _ = cache::remove(&slot.download);
            }
            return Err(error);
        }
        slot.publish(&lock).map_err(Error::disk)?;
        Ok(installation_in(&slot.installed, archive))
    }

    /// Backups and copies often lose the run bits alone, which is not worth a download.
    fn restore_run_bits(&self, archive: &Archive) -> Option<Installation> {
        let (installation, receipt) = self.recorded(archive)?;
        let restored = programs(&installation, &receipt).into_iter().all(|(path, program)| {
            program.has_content(path) && platform::make_executable(path).is_ok()
        });
        restored.then_some(installation)
    }

    fn recorded(&self, archive: &Archive) -> Option<(Installation, Receipt)> {
        let folder = self.cache.slot(archive).installed;
        Some((installation_in(&folder, archive), Receipt::read(&folder, archive)?))
    }
}

fn installation_in(folder: &Path, archive: &Archive) -> Installation {
    Installation {
        server: folder.join(archive.target().server_name()),
        harness: folder.join(archive.target().harness_name()),
    }
}

fn programs<'a>(paths: &'a Installation, receipt: &'a Receipt) -> [(&'a Path, &'a Program); 2] {
    [(&paths.server, &receipt.server), (&paths.harness, &receipt.harness)]
}
