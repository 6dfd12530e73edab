//! All that differs between Unix and Windows.

pub(crate) use imp::{is_executable, make_executable, rename};

#[cfg(unix)]
mod imp {
    use std::fs::{Metadata, Permissions};
    use std::io;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    pub(crate) fn is_executable(metadata: &Metadata) -> bool {
        metadata.permissions().mode() & 0o100 != 0
    }

    pub(crate) fn make_executable(path: &Path) -> io::Result<()> {
        fs_err::set_permissions(path, Permissions::from_mode(0o755))
    }

    pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
        fs_err::rename(from, to)
    }
}

#[cfg(not(unix))]
mod imp {
    use std::fs::Metadata;
    use std::path::Path;
    use std::time::Duration;
    use std::{io, thread};

    pub(crate) fn is_executable(_: &Metadata) -> bool {
        true
    }

    pub(crate) fn make_executable(_: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Virus scanners hold new programs open for a while, so this keeps trying for 13 seconds.
    pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
        for doublings in 0..8 {
            match fs_err::rename(from, to) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    thread::sleep(Duration::from_millis(50 << doublings));
                }
                outcome => return outcome,
            }
        }
        fs_err::rename(from, to)
    }
}
