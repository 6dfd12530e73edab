//! Records what this version promises, so that later versions are held to it.

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::{
    api,
    pack::{self, Profile},
    system::cargo,
};

pub(crate) fn pin(sh: &Shell) -> Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    let recording = crate::root().join("crates/cli/tests/released/recordings").join(version);
    ensure!(!recording.exists(), "{version} is pinned already: set the new version first");
    api::check(sh)?;
    pack::build(sh, Profile::Dev, "sim-server")?;
    cargo(sh)
        .args(["test", "--locked", "--workspace", "--test", "released"])
        .env("RECORD_RELEASE_IN", &recording)
        .run()?;
    ensure!(recording.exists(), "the tests recorded nothing");
    api::pin(sh)
}
