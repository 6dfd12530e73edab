//! What differs between Unix and Windows.

pub(crate) use imp::*;

#[cfg(unix)]
mod imp {
    use std::{
        fs::Permissions,
        io,
        os::unix::fs::PermissionsExt,
        path::{Path, PathBuf},
    };

    pub(crate) const VENV_PYTHON: &str = "bin/python";
    pub(crate) const SHELL_TOOL: &str = "bash";
    /// What a program can't do without, and so the only variables that DSH inherits.
    pub(crate) const INHERITED_VARIABLES: &[&str] = &["LANG", "SHELL", "USER"];

    /// Writes a program that runs `words`, followed by its own arguments.
    pub(crate) fn write_launcher(stem: &Path, words: &[String]) -> io::Result<PathBuf> {
        let quoted: Vec<_> =
            words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
        fs_err::write(stem, format!("#!/bin/sh\nexec {} \"$@\"\n", quoted.join(" ")))?;
        fs_err::set_permissions(stem, Permissions::from_mode(0o755))?;
        Ok(stem.to_owned())
    }

    /// The path as DSH will report it: on macOS the temp folder is behind a link.
    pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
        fs_err::canonicalize(path)
    }

    pub(crate) fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
        fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to)
    }
}

#[cfg(windows)]
mod imp {
    use std::{
        io,
        path::{Path, PathBuf},
    };

    pub(crate) const VENV_PYTHON: &str = r"Scripts\python.exe";
    pub(crate) const SHELL_TOOL: &str = "pwsh";
    pub(crate) const INHERITED_VARIABLES: &[&str] =
        &["ComSpec", "PATHEXT", "PROCESSOR_ARCHITECTURE", "ProgramFiles", "SystemRoot", "windir"];

    pub(crate) fn write_launcher(stem: &Path, words: &[String]) -> io::Result<PathBuf> {
        let quoted: Vec<_> =
            words.iter().map(|word| format!("\"{}\"", word.replace('%', "%%"))).collect();
        let path = stem.with_extension("cmd");
        fs_err::write(&path, format!("@{} %*\r\n", quoted.join(" ")))?;
        Ok(path)
    }

    /// Canonical paths start with `\\?\`, which Node does not expect.
    pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
        std::path::absolute(path)
    }

    /// Making a link takes a privilege, so its target is copied.
    pub(crate) fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
        if from.is_dir() {
            crate::files::copy_tree(from, to)
        } else {
            fs_err::copy(from, to).map(drop)
        }
    }
}
