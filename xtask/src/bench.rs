//! Runs testkit's benchmark on the packed release binary.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{
    host,
    pack::{self, Profile},
    provision, system,
};

/// With no `sections`, runs them all. `page` is a document to put the tables in.
pub(crate) fn bench(sh: &Shell, sections: &[String], page: Option<&str>) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads /proc, so run it on Linux");
    system::require_for_dsh(&[])?;
    provision::node_modules(sh)?;
    provision::engine(sh)?;
    let dsh = provision::dsh(sh, &host::current())?;
    let tarball = pack::pack(sh, Profile::Release)?;
    // The floor pays for the simulator too, so it needs no release build.
    pack::build(sh, Profile::Dev, "sim-server")?;
    let bench = pack::build(sh, Profile::Dev, "bench")?;
    let page = page.map(|page| format!("--page={}", crate::root().join(page).display()));
    cmd!(sh, "{bench} {page...} {sections...}")
        .env("TESTKIT_TARBALL", tarball)
        .env("BENCH_DSH", &dsh[0])
        .quiet()
        .run()?;
    Ok(())
}
