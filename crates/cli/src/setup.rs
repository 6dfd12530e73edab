//! Packs the running binary as a plugin and has DSH install it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dsh_adapter::{Home, Package};
use sha2::{Digest, Sha256};

use crate::terminal::print_line;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Setup {
    /// The DSH profile, such as web or headless.
    #[arg(long, value_name = "NAME")]
    profile: String,
    /// The path of DSH's command.
    #[arg(long, value_name = "PATH", default_value = "dsh")]
    dsh: PathBuf,
}

impl Setup {
    pub(crate) fn run(&self) -> Result<()> {
        add_to_profile(&self.profile, &self.dsh)
    }
}

fn add_to_profile(profile: &str, dsh: &Path) -> Result<()> {
    let binary = std::env::current_exe()?;
    // The package manager would take a new build at an old path for the one that it has cached.
    let build = hex::encode(&Sha256::digest(fs_err::read(&binary)?)[..6]);
    let tarball = Package::default()
        .with_native_binary(binary)
        .write(&Home::from_env()?.packages().join(build))?;

    let by_hand = format!("add {} in DSH's plugin manager", tarball.display());
    let dsh = which::which(dsh).ok().with_context(|| {
        format!(
            "DSH's command `{}` was not found. Name it with --dsh, or {by_hand}.",
            dsh.display()
        )
    })?;
    let status = Command::new(&dsh)
        .args(["plugin", "--profile", profile, "add"])
        .arg(&tarball)
        .status()
        .with_context(|| format!("{} could not be started", dsh.display()))?;
    ensure!(
        status.success(),
        "`dsh plugin add` failed ({status}). See its message above (it needs pnpm), or {by_hand}."
    );
    Ok(print_line(format_args!("Added to the profile `{profile}`. Start DSH and type a prompt."))?)
}
