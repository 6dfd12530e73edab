//! Runs testkit's `demo` on the packed dev binary.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{
    host,
    pack::{self, Profile},
    provision, system,
};

pub(crate) fn demo(sh: &Shell) -> Result<()> {
    system::require_for_dsh(&[])?;
    provision::node_modules(sh)?;
    provision::engine(sh)?;
    provision::dsh(sh, &host::current())?;
    let tarball = pack::pack(sh, Profile::Dev)?;
    let demo = pack::build(sh, Profile::Dev, "demo")?;
    Ok(cmd!(sh, "{demo}").env("TESTKIT_TARBALL", tarball).quiet().run()?)
}
