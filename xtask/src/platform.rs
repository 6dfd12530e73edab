//! What differs between Linux, macOS and Windows.

use std::{
    env::consts::EXE_SUFFIX,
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

pub(crate) fn conda_program(prefix: &Path, name: &str) -> PathBuf {
    prefix.join(choose("bin", "bin", "")).join(format!("{name}{EXE_SUFFIX}"))
}
