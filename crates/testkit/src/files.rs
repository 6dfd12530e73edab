//! Folders and logs on disk.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::platform;

/// The entries of a folder in order of name; none if it does not exist yet.
pub(crate) fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = match fs_err::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listing => listing.unwrap().map(|entry| entry.unwrap().path()).collect(),
    };
    paths.sort();
    paths
}

pub(crate) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs_err::create_dir_all(to)?;
    for entry in fs_err::read_dir(from)? {
        let entry = entry?;
        let (source, copy) = (entry.path(), to.join(entry.file_name()));
        match entry.file_type()? {
            kind if kind.is_symlink() => platform::copy_link(&source, &copy)?,
            kind if kind.is_dir() => copy_tree(&source, &copy)?,
            _ => drop(fs_err::copy(source, copy)?),
        }
    }
    Ok(())
}

/// Parses a JSON-lines log, leaving out a last line that is still being written.
pub(crate) fn json_lines(log: &[u8]) -> Vec<Value> {
    log.split_inclusive(|&byte| byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
        .map(|line| {
            serde_json::from_slice(line)
                .unwrap_or_else(|error| panic!("{error} in {}", String::from_utf8_lossy(line)))
        })
        .collect()
}
