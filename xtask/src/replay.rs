//! Plays recordings of Google's server through the dev binary.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{
    pack::{self, BINARY, Profile},
    provision,
    system::{self, Program},
};

pub(crate) fn replay(sh: &Shell, recordings: &Path) -> Result<()> {
    ensure!(recordings.exists(), "{} does not exist", recordings.display());
    // The scratch home that testkit gives the binary has these on its PATH.
    system::require(&[Program::NODE, Program::NPM])?;
    provision::node_modules(sh)?;
    let binary = pack::build(sh, Profile::Dev, BINARY)?;
    pack::build(sh, Profile::Dev, "replay-server")?;
    let replay = pack::build(sh, Profile::Dev, "replay")?;
    Ok(cmd!(sh, "{replay} {binary} {recordings}").quiet().run()?)
}
