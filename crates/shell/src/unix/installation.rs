//! The files and variables by which a caller finds the stand-in.
//!
//! There are two ways, so that either can fail: a folder of links at the head of `PATH`, and a
//! start-up file by which a real shell hands over its line.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{env, iter};

use crate::SHELLS;

/// Holds the socket's path.
pub(super) const SOCKET: &str = "SUPERVISED_SHELL_SOCKET";
/// Each of these two holds the name of one of the [`Markers`].
pub(super) const COMMAND_MARKER: &str = "SUPERVISED_SHELL_COMMAND_MARKER";
pub(super) const OWNER_MARKER: &str = "SUPERVISED_SHELL_OWNER_MARKER";
/// The variables that we replace, each with the one that keeps the user's value.
pub(super) const REPLACED: [(&str, &str); 2] =
    [("BASH_ENV", "SUPERVISED_SHELL_BASH_ENV"), ("ZDOTDIR", "SUPERVISED_SHELL_ZDOTDIR")];

/// The names of two variables that the caller sets for its commands.
#[derive(Clone, Copy, Debug)]
pub struct Markers {
    /// Only a command has it. Whatever else the caller starts through a shell gets the real one.
    pub command: &'static str,
    /// Says whose command it is.
    pub owner: &'static str,
}

/// The stand-in's files in one folder. Whoever can write there decides how commands run.
#[derive(Debug)]
pub struct Installation {
    folder: PathBuf,
    markers: Markers,
    /// Each file, as it was when it was made.
    stamps: Vec<(PathBuf, Stamp)>,
}

/// A file's inode, mode, size and time of writing.
type Stamp = (u64, u32, u64, i64, i64);

impl Installation {
    /// Fills the empty `folder`, so that `executable` stands in for the shells, and listens there.
    pub fn create(
        folder: &Path,
        executable: &Path,
        markers: Markers,
    ) -> io::Result<(Self, UnixListener)> {
        let mut installation = Self { folder: folder.to_owned(), markers, stamps: Vec::new() };
        let listener = UnixListener::bind(installation.socket())?;
        let mut files = vec![installation.socket()];
        fs_err::create_dir(installation.links())?;
        for link in SHELLS.map(|shell| installation.links().join(shell)) {
            fs_err::os::unix::fs::symlink(executable, &link)?;
            files.push(link);
        }
        for (name, script) in start_up_files(executable, markers.command)? {
            fs_err::write(folder.join(name), script)?;
            files.push(folder.join(name));
        }
        for file in files {
            installation.stamps.push((file.clone(), stamp(&file)?));
        }
        Ok((installation, listener))
    }

    /// The changes to make to the caller's environment, which is taken to be this process's own.
    pub fn variables(&self) -> io::Result<Vec<(&'static str, Option<OsString>)>> {
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let path = env::join_paths(iter::once(self.links()).chain(env::split_paths(&inherited)));
        let mut variables = vec![
            ("PATH", Some(path.map_err(io::Error::other)?)),
            ("BASH_ENV", Some(self.folder.join("bashenv").into())),
            ("ZDOTDIR", Some(self.folder.clone().into())),
            (SOCKET, Some(self.socket().into())),
            (COMMAND_MARKER, Some(self.markers.command.into())),
            (OWNER_MARKER, Some(self.markers.owner.into())),
            // Inherited, it would make a command of all that the caller starts.
            (self.markers.command, None),
        ];
        variables.extend(REPLACED.map(|(name, kept)| (kept, env::var_os(name))));
        Ok(variables)
    }

    /// A file that is gone or has changed, if there is one. The executable is checked through its links.
    pub fn damaged_file(&self) -> Option<&Path> {
        let differs = |(file, made): &&(PathBuf, Stamp)| stamp(file).ok() != Some(*made);
        self.stamps.iter().find(differs).map(|(file, _)| file.as_path())
    }

    fn links(&self) -> PathBuf {
        self.folder.join("bin")
    }

    /// The name is short because a socket's whole path may have only about 100 bytes.
    fn socket(&self) -> PathBuf {
        self.folder.join("s")
    }
}

fn stamp(file: &Path) -> io::Result<Stamp> {
    let it = fs_err::metadata(file)?;
    Ok((it.ino(), it.mode(), it.size(), it.mtime(), it.mtime_nsec()))
}

/// Each hands a command to `executable`. Any other shell goes on with the user's own file.
fn start_up_files(executable: &Path, marker: &str) -> io::Result<[(&'static str, String); 2]> {
    let path = executable.to_str().ok_or_else(|| io::Error::other("its path is not UTF-8"))?;
    let executable = shlex::try_quote(path).map_err(io::Error::other)?;
    let hand_over = |shell: &str, line: &str| {
        format!(
            "if [ -n \"${{{marker}-}}\" ] && [ -n \"${{{line}-}}\" ]; then\n  \
             exec -a {shell} {executable} -c \"${line}\"\n  exit 126\nfi\n"
        )
    };
    let [(_, bash_env), (_, zdotdir)] = REPLACED;
    let bash = format!("if [ -r \"${{{bash_env}-}}\" ]; then . \"${bash_env}\"; fi\n");
    let zsh = format!(
        "if [ -n \"${{{zdotdir}-}}\" ]; then ZDOTDIR=${zdotdir}; else unset ZDOTDIR; fi\n\
         if [ -r \"${{ZDOTDIR:-$HOME}}/.zshenv\" ]; then . \"${{ZDOTDIR:-$HOME}}/.zshenv\"; fi\n"
    );
    Ok([
        ("bashenv", hand_over("bash", "BASH_EXECUTION_STRING") + &bash),
        (".zshenv", hand_over("zsh", "ZSH_EXECUTION_STRING") + &zsh),
    ])
}
