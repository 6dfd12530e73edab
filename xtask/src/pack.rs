//! Builds the binary and has it pack the plugin's tarball.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::system::cargo;

pub(crate) const BINARY: &str = "dsh-antigravity-acp";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Profile {
    Dev,
    Release,
}

/// Returns the path of the tarball.
pub(crate) fn pack(sh: &Shell, profile: Profile) -> Result<PathBuf> {
    let binary = build(sh, profile, BINARY)?;
    let out = crate::target().join("pack");
    Ok(cmd!(sh, "{binary} pack --out {out}").read()?.into())
}

/// Builds one of the workspace's binaries and returns its path.
pub(crate) fn build(sh: &Shell, profile: Profile, name: &str) -> Result<PathBuf> {
    let selection: &[&str] = match profile {
        // Cargo unifies features over the selected packages, and counts dev-dependencies only if
        // tests or examples are among the targets. This way it shares its builds with `cargo test`.
        Profile::Dev => &["--workspace", "--bin", name, "--examples"],
        Profile::Release => &["--release", "--package", BINARY],
    };
    let messages = cargo(sh)
        .args(["build", "--locked", "--message-format=json-render-diagnostics"])
        .args(selection)
        .read()?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name && message["profile"]["test"] == false)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no binary named {name}"))
}
