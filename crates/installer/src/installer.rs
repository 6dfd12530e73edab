use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::cache::{self, Cache};
use crate::http::{Client, Route};
use crate::receipt::{Program, Receipt};
use crate::stop::Stop;
use crate::{Archive, Cleaned, Error, Reach, download, platform, reach, unpack};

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
    /// Another installer is at work in the same cache, and not on this download.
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

    /// Gives an install up once `is_stopped` says so. What was downloaded is kept.
    #[must_use]
    pub fn stop_when(mut self, is_stopped: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.client.stop = Stop(Arc::new(is_stopped));
        self
    }

    /// Connects to the host of an `https` URL as a download would, and tells how far that gets.
    pub fn reach(&self, url: &str) -> Reach {
        reach::reach(&self.client, url)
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
        self.clean_but(keep, |_| false)
    }

    /// Like [`clean`](Self::clean), for what has not been [used](Self::mark_used) for that long. It
    /// removes nothing until `keep` is installed.
    ///
    /// # Errors
    /// An install is running, or something can't be removed.
    pub fn clean_unused(&self, keep: &Archive, unused_for: Duration) -> Result<Cleaned, Error> {
        if self.find(keep).is_none() {
            return Ok(Cleaned::default());
        }
        self.clean_but(keep, |path| {
            let stamp = if path.is_dir() { Receipt::path(path) } else { path.to_owned() };
            let age = stamp.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
            age.is_ok_and(|age| !age.is_ok_and(|age| age > unused_for))
        })
    }

    /// Keeps an install from [`clean_unused`](Self::clean_unused) for a while.
    pub fn mark_used(&self, archive: &Archive) {
        let receipt = Receipt::path(&self.cache.slot(archive).installed);
        // A cache that can't be written can't be cleaned either.
        let _ = std::fs::File::options()
            .append(true)
            .open(receipt)
            .and_then(|file| file.set_modified(SystemTime::now()));
    }

    fn clean_but(
        &self,
        keep: &Archive,
        is_spared: impl Fn(&Path) -> bool,
    ) -> Result<Cleaned, Error> {
        if !self.cache.root.exists() {
            return Ok(Cleaned::default());
        }
        let lock = self.cache.lock(|| Err(Error::Busy(self.cache.root.clone())))?;
        let slot = self.cache.slot(keep);
        let mut kept = vec![slot.installed.as_path()];
        if self.find(keep).is_none() {
            kept.push(&slot.download);
        }
        self.cache
            .remove_all_but(&lock, |path| kept.contains(&path) || is_spared(path))
            .map_err(Error::disk)
    }

    fn install_missing(
        &self,
        archive: &Archive,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<Installation, Error> {
        let slot = self.cache.slot(archive);
        let (mut seen, mut since) = (None, Instant::now());
        let lock = self.cache.lock(|| {
            let done = slot.download.metadata().map(|file| file.len()).ok();
            let activity = Some((done, cache::disk_usage(&self.cache.root).ok()));
            if std::mem::replace(&mut seen, activity) != activity {
                since = Instant::now();
                let total = archive.size();
                on_progress(
                    done.map_or(Progress::Waiting, |done| Progress::Downloading { done, total }),
                );
            }
            // The other installer's own limit comes first, unless it has been suspended.
            if since.elapsed() > self.client.stall_timeout.saturating_mul(2) {
                return Err(Error::Busy(self.cache.root.clone()));
            }
            self.client.stop.check()
        })?;
        if let Some(installation) = self.find(archive).or_else(|| self.restore_run_bits(archive)) {
            return Ok(installation);
        }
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
