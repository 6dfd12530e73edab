//! The process that the caller starts, waits for, and may kill.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, thread};

use rustix::termios::{self, OptionalActions};

use super::KEEPER;
use super::installation::{COMMAND_MARKER, OWNER_MARKER, REPLACED, SOCKET};

pub(super) fn run(shell: &str, arguments: &[OsString]) -> io::Result<u8> {
    let is_command = env::var_os(COMMAND_MARKER).and_then(env::var_os).is_some();
    match arguments {
        [flag, line] if is_command && flag == "-c" => relay(shell, line),
        _ => Err(real_shell(shell)?.args(arguments).exec()),
    }
}

/// The shell that the caller would have found without us, in the environment it would have had.
fn real_shell(shell: &str) -> io::Result<Command> {
    let ours = env::current_exe()?.canonicalize()?;
    let path = env::var_os("PATH").unwrap_or_default();
    let others = env::split_paths(&path)
        .filter(|folder| !folder.join(shell).canonicalize().is_ok_and(|found| found == ours));
    let mut command = Command::new(shell);
    command.env("PATH", env::join_paths(others).map_err(io::Error::other)?);
    if env::var_os(SOCKET).is_some() {
        for (name, kept) in REPLACED {
            command.env_remove(name).env_remove(kept);
            command.envs(env::var_os(kept).map(|value| (name, value)));
        }
    }
    command.env_remove(SOCKET).env_remove(COMMAND_MARKER).env_remove(OWNER_MARKER);
    Ok(command)
}

fn relay(shell: &str, line: &OsStr) -> io::Result<u8> {
    // A descriptor that the caller has leaked could lead out of a sandbox.
    close_fds::set_fds_cloexec(3, &[]);
    let (from_keeper, keepers_end) = UnixStream::pair()?;
    let (keepers_input, mut to_keeper) = io::pipe()?;
    let size = termios::tcgetwinsize(io::stdout()).ok();
    Command::new(env::current_exe()?)
        .arg0(KEEPER)
        .arg(shell)
        .arg(line)
        .args(size.iter().flat_map(|size| [size.ws_row.to_string(), size.ws_col.to_string()]))
        .stdin(keepers_input)
        .stdout(OwnedFd::from(keepers_end))
        .stderr(Stdio::null())
        .spawn()?;

    // The command's own terminal echoes input and translates line ends, so this one must not.
    let settings = termios::tcgetattr(io::stdout()).ok();
    if let Some(mut raw) = settings.clone() {
        raw.make_raw();
        termios::tcsetattr(io::stdout(), OptionalActions::Now, &raw)?;
    }
    thread::spawn(move || io::copy(&mut io::stdin(), &mut to_keeper));
    let code = copy_output(from_keeper);
    if let Some(settings) = settings {
        termios::tcsetattr(io::stdout(), OptionalActions::Now, &settings)?;
    }
    code.map_err(|error| io::Error::other(format!("the command's keeper has gone: {error}")))
}

/// Reads what [`Front`] writes: chunks after their lengths, then a length of 0 and the exit code.
fn copy_output(mut keeper: UnixStream) -> io::Result<u8> {
    let (mut stdout, mut chunk) = (io::stdout().lock(), Vec::new());
    loop {
        let mut length = [0; size_of::<usize>()];
        keeper.read_exact(&mut length)?;
        let length = usize::from_ne_bytes(length);
        chunk.resize(length.max(1), 0);
        keeper.read_exact(&mut chunk)?;
        if length == 0 {
            return Ok(chunk[0]);
        }
        stdout.write_all(&chunk)?;
        stdout.flush()?;
    }
}

/// The keeper's line to the front. Writes to a front that was killed are dropped.
pub(super) struct Front(pub(super) UnixStream);

impl Front {
    pub(super) fn print(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let _ = self.0.write_all(&[&bytes.len().to_ne_bytes(), bytes].concat());
        }
    }

    pub(super) fn exit(mut self, code: u8) {
        let _ = self.0.write_all(&[&0usize.to_ne_bytes()[..], &[code]].concat());
    }
}
