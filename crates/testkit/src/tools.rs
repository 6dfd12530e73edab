//! Where `cargo xtask` puts the real components and the packed plugin.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::platform;

const PROVISION: &str = "cargo xtask provision";

/// The `node_modules` that holds pnpm, the ACP and MCP SDKs and playwright-core.
pub fn node_modules() -> PathBuf {
    existing(target().join("tools/node/node_modules"), PROVISION)
}

/// The browser that `cargo xtask test` found.
pub fn chromium() -> PathBuf {
    let given = env::var_os("TESTKIT_CHROMIUM").map(PathBuf::from);
    given.or_else(|| which::which("chromium").ok()).expect("no Chromium: run `cargo xtask test`")
}

/// The packed plugin.
pub fn tarball() -> PathBuf {
    let name = concat!("pack/dsh-antigravity-acp-", env!("CARGO_PKG_VERSION"), ".tgz");
    let path = env::var_os("TESTKIT_TARBALL").map_or_else(|| target().join(name), PathBuf::from);
    existing(path, "cargo xtask pack --dev")
}

/// The folders to put first on the `PATH` for a major version of pnpm, with a Node that suits it.
pub(crate) fn pnpm_folders(major: u32) -> [PathBuf; 3] {
    let pnpm = target().join("tools/pnpm");
    let programs = existing(pnpm.join(format!("{major}/node_modules/.bin")), PROVISION);
    // These exist only if the system's Node is too old. On Windows, conda has no `bin`.
    [programs, pnpm.join("nodejs/bin"), pnpm.join("nodejs")]
}

pub(crate) fn engine_python() -> PathBuf {
    existing(target().join("tools/engine").join(platform::VENV_PYTHON), PROVISION)
}

/// The program and leading arguments that start a release of DSH.
pub(crate) fn dsh_launch(version: &str) -> Vec<String> {
    let file = target().join(format!("tools/dsh-{version}/launch.txt"));
    let file = existing(file, &format!("{PROVISION} --dsh {version}"));
    fs_err::read_to_string(file).unwrap().lines().map(str::to_owned).collect()
}

/// A file or folder of this crate's.
pub(crate) fn asset(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub(crate) fn target() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.expect("testkit lies under crates/").join("target")
}

fn existing(path: PathBuf, remedy: &str) -> PathBuf {
    assert!(path.exists(), "{} is missing: run `{remedy}`", path.display());
    path
}
