//! Records what this commit stores, so that later versions are tested on it.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{
    pack::{self, Profile},
    system::cargo,
};

pub(crate) fn pin(sh: &Shell) -> Result<()> {
    // One version number has been on more than one release.
    let commit = cmd!(sh, "git rev-parse --short=7 HEAD").read()?;
    let name = format!("{}-{commit}", env!("CARGO_PKG_VERSION"));
    let recording = crate::root().join("crates/cli/tests/released/recordings").join(&name);
    ensure!(!recording.exists(), "{name} is recorded already");
    pack::build(sh, Profile::Dev, "sim-server")?;
    cargo(sh)
        .args(["test", "--locked", "--workspace", "--test=released", "this_build_can_be_recorded"])
        .env("RECORD_RELEASE_IN", &recording)
        .run()?;
    ensure!(recording.exists(), "the tests recorded nothing");
    Ok(())
}
