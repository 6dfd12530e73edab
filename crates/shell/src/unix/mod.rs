//! The two processes, and the files that lead a caller to them.

mod command;
mod front;
pub(crate) mod installation;
mod keeper;
mod output;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use crate::{NOT_RUN, SHELLS};

/// The name under which the front starts the keeper.
const KEEPER: &str = "supervised-shell-keeper";

pub(crate) fn run_if_invoked_as_shell() -> Option<ExitCode> {
    let mut arguments = std::env::args_os();
    let invoked_as = arguments.next()?;
    let name = Path::new(&invoked_as).file_name()?.to_str()?;
    let arguments: Vec<OsString> = arguments.collect();
    let outcome = match name {
        KEEPER => keeper::run(&arguments).map(|()| 0),
        shell if SHELLS.contains(&shell) => front::run(shell, &arguments),
        _ => return None,
    };
    Some(ExitCode::from(outcome.unwrap_or_else(|error: io::Error| {
        eprintln!("{name}: {error}");
        NOT_RUN
    })))
}
