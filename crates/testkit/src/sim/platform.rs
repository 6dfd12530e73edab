//! All of the simulator that differs by platform.

pub(super) use imp::{ARCHIVE_MEMBERS, BROWSER_SEPARATOR, die, ignore_sigterm};

#[cfg(unix)]
mod imp {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use tokio::signal::unix::{SignalKind, signal};

    use crate::sim::Exit;

    pub(crate) const ARCHIVE_MEMBERS: [&str; 2] = ["agy_acp_server.par", "localharness_external"];
    pub(crate) const BROWSER_SEPARATOR: char = ':';

    /// Tokio's handler stays installed after its listener is dropped.
    pub(crate) fn ignore_sigterm() -> std::io::Result<()> {
        signal(SignalKind::terminate()).map(drop)
    }

    pub(crate) fn die(exit: Exit) -> ! {
        let signal = match exit {
            Exit::Code(code) => std::process::exit(code),
            Exit::Abort => "ABRT",
            Exit::IllegalInstruction => "ILL",
            Exit::Killed => "KILL",
        };
        // The shell takes over this pid, and can forgo the core dump without unsafe code.
        let suicide = format!("ulimit -c 0; kill -s {signal} $$");
        let error = Command::new("/bin/sh").args(["-c", &suicide]).exec();
        panic!("cannot raise SIG{signal}: {error}")
    }
}

#[cfg(windows)]
mod imp {
    use crate::sim::Exit;

    pub(crate) const ARCHIVE_MEMBERS: [&str; 2] =
        ["agy_acp_server.exe", "localharness_external.exe"];
    pub(crate) const BROWSER_SEPARATOR: char = ';';

    const STATUS_ILLEGAL_INSTRUCTION: u32 = 0xC000_001D;

    /// Windows has no such signal.
    pub(crate) fn ignore_sigterm() -> std::io::Result<()> {
        Ok(())
    }

    pub(crate) fn die(exit: Exit) -> ! {
        std::process::exit(match exit {
            Exit::Code(code) => code,
            Exit::Abort => 3,
            Exit::IllegalInstruction => STATUS_ILLEGAL_INSTRUCTION.cast_signed(),
            Exit::Killed => 1,
        })
    }
}
