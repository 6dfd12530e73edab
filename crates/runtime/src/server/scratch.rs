//! A temp folder for each server process. It can be large, so a sweep removes it after the exit.

use std::io;
use std::path::{Path, PathBuf};

use crate::home::Home;

/// The folder is ours for as long as the file beside it is locked.
#[derive(Debug)]
pub(crate) struct Scratch {
    folder: PathBuf,
    lock: fs_err::File,
}

impl Scratch {
    pub(crate) fn create(home: &Home) -> io::Result<Self> {
        home.create_folders()?;
        // A short name, since Unix sockets in it have a limit on their path.
        let folder = home.scratch().join(format!("{:08x}", fastrand::u32(..)));
        let lock = fs_err::File::create_new(folder.with_extension("lock"))?;
        lock.file().lock()?;
        fs_err::create_dir(&folder)?;
        Ok(Self { folder, lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Scratch {
    /// Closing is not enough while a child that another thread has forked shares the file.
    fn drop(&mut self) {
        let _ = self.lock.file().unlock();
    }
}

/// Removes the folders whose owners are gone.
pub(crate) fn sweep(home: &Home) {
    let files =
        fs_err::read_dir(home.scratch()).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "lock")) {
        // Without its folder, a lock file may be one that its owner is about to lock.
        let folder = file.with_extension("");
        if folder.exists()
            && let Ok(lock) = fs_err::File::open(&file)
            && lock.file().try_lock().is_ok()
            && fs_err::remove_dir_all(&folder).is_ok()
        {
            // It goes last, so that a folder which resists is found again.
            let _ = fs_err::remove_file(&file);
        }
    }
}
