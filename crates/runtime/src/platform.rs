//! All that differs between operating systems.

use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io;
use std::path::Path;

/// This machine as Node names it, which is how the shim finds its binary.
pub fn node_platform() -> String {
    use std::env::consts::{ARCH, OS};
    let system = match OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    };
    let processor = match ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{system}-{processor}")
}

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};

    use super::*;

    pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
        fs_err::create_dir_all(folder)?;
        fs_err::set_permissions(folder, std::fs::Permissions::from_mode(0o700))
    }

    pub(crate) fn private_file() -> OpenOptions {
        OpenOptions::new().mode(0o600).clone()
    }

    pub(crate) fn is_executable(file: &Path) -> bool {
        file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
    }

    pub(crate) fn link_count(file: &Path) -> io::Result<u64> {
        Ok(fs_err::metadata(file)?.nlink())
    }

    /// A `BROWSER` that opens nothing and succeeds, so that Python tries no other.
    pub(crate) fn idle_browser() -> Option<OsString> {
        Some("true".into())
    }
}

#[cfg(windows)]
mod windows {
    use super::*;

    /// The user's profile folder hands its access list down.
    pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
        fs_err::create_dir_all(folder)
    }

    pub(crate) fn private_file() -> OpenOptions {
        OpenOptions::new()
    }

    pub(crate) fn is_executable(file: &Path) -> bool {
        file.is_file()
    }

    pub(crate) fn link_count(file: &Path) -> io::Result<u64> {
        Ok(winapi_util::file::information(fs_err::File::open(file)?.file())?.number_of_links())
    }

    /// Windows has no `true`, so our binary stands in; under another program, the server opens the
    /// link itself. Python splits the value like a POSIX shell.
    pub(crate) fn idle_browser() -> Option<OsString> {
        let is_ours =
            |program: &std::path::PathBuf| program.file_stem() == Some(crate::NAME.as_ref());
        let program = std::env::current_exe().ok().filter(is_ours)?;
        Some(format!("\"{}\" ignore-link %s", program.to_string_lossy().replace('\\', "/")).into())
    }
}

/// On Windows a console program would open a window of its own.
pub(crate) fn hide_window(command: &mut tokio::process::Command) {
    #[cfg(windows)]
    command.creation_flags(0x0800_0000);
    #[cfg(not(windows))]
    let _ = command;
}

/// A command and its arguments that run `command` in `folder`, for a caller that can't name one.
/// Windows has no shell that would pass every argument on unchanged.
pub(crate) fn in_folder(
    folder: &std::path::Path,
    command: &str,
    args: &[String],
) -> (String, Vec<String>) {
    if cfg!(windows) {
        return (command.to_owned(), args.to_vec());
    }
    let front = ["-c", r#"cd -- "$0" && exec "$@""#, &folder.to_string_lossy(), command];
    ("/bin/sh".to_owned(), front.map(str::to_owned).into_iter().chain(args.to_vec()).collect())
}
