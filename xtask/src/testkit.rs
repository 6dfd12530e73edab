//! Runs one of testkit's programs on the packed dev binary.

use std::process::Command;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{
    host,
    pack::{self, Profile},
    provision, system,
};

pub(crate) fn run(sh: &Shell, name: &str, args: &[String]) -> Result<()> {
    system::require_for_dsh(&[])?;
    provision::node_modules(sh)?;
    provision::engine(sh)?;
    provision::dsh(sh, &host::current())?;
    let tarball = pack::pack(sh, Profile::Dev)?;
    let program = pack::build(sh, Profile::Dev, name)?;
    // Unlike xshell's own `run`, this leaves it the keyboard, which a sign-in over SSH needs.
    let status =
        Command::from(cmd!(sh, "{program} {args...}")).env("TESTKIT_TARBALL", tarball).status()?;
    ensure!(status.success(), "{name} failed");
    Ok(())
}
