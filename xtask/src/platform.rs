//! What differs between Linux, macOS and Windows.

use std::{
    env::consts::EXE_SUFFIX,
    io,
    path::{Path, PathBuf},
};

/// Windows has a `python3` too, but it only opens the Store.
pub(crate) const PYTHON_NAMES: &[&str] =
    if cfg!(windows) { &["py", "python"] } else { &["python3"] };

/// Elsewhere DSH sandboxes commands with what the system provides.
pub(crate) const NEEDS_BUBBLEWRAP: bool = cfg!(target_os = "linux");

/// Picks this system's entry.
pub(crate) const fn choose<T: Copy>(linux: T, macos: T, windows: T) -> T {
    if cfg!(windows) {
        windows
    } else if cfg!(target_os = "macos") {
        macos
    } else {
        linux
    }
}

pub(crate) fn venv_program(venv: &Path, name: &str) -> PathBuf {
    venv.join(choose("bin", "bin", "Scripts")).join(format!("{name}{EXE_SUFFIX}"))
}

/// The folders of a conda environment that hold programs.
pub(crate) const CONDA_FOLDERS: &[&str] = choose(&["bin"], &["bin"], &["", "bin", r"Library\bin"]);

#[cfg(unix)]
pub(crate) fn make_executable(file: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755))
}

#[cfg(windows)]
pub(crate) fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}
