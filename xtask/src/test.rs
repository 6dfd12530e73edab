//! Runs the workspace's tests against the real components.

use anyhow::Result;
use xshell::Shell;

use crate::{
    host::{self, Host},
    pack::{self, Profile},
    provision,
    system::{self, Program},
};

pub(crate) fn test(sh: &Shell, dsh: Option<&Host>, filter: Option<&str>) -> Result<()> {
    let with_shell = [Program::CHROMIUM, Program::GIT, Program::ZSH];
    system::require_for_dsh(if cfg!(unix) { &with_shell } else { &[Program::CHROMIUM] })?;
    provision::for_tests(sh, dsh)?;
    let tarball = pack::pack(sh, Profile::Dev)?;

    // An end-to-end test keeps several large processes busy, so few run at once.
    system::cargo(sh)
        .args(["test", "--locked", "--workspace", "--no-fail-fast", "--", "--test-threads=3"])
        .args(filter)
        .env("TESTKIT_TARBALL", tarball)
        .env("TESTKIT_DSH", dsh.unwrap_or(&host::current()).to_string())
        .env("TESTKIT_CHROMIUM", Program::CHROMIUM.find()?)
        .run()?;
    Ok(())
}
