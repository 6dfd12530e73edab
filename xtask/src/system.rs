//! The programs that the user must install, each with the way to do so.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use xshell::{Cmd, Shell};

use crate::platform::{self, choose};

pub(crate) struct Program {
    title: &'static str,
    /// Names on `PATH`, or absolute paths, best first.
    names: &'static [&'static str],
    install: &'static str,
}

impl Program {
    pub(crate) const PYTHON: Program = Program {
        title: "Python 3.11 or later",
        names: platform::PYTHON_NAMES,
        install: choose(
            "sudo apt install python3 python3-venv",
            "brew install python",
            "winget install Python.Python.3.13",
        ),
    };
    pub(crate) const NODE: Program = Program {
        title: "Node.js 20.19 or later",
        names: &["node"],
        install: choose(
            "sudo apt install nodejs npm",
            "brew install node",
            "winget install OpenJS.NodeJS.LTS",
        ),
    };
    pub(crate) const NPM: Program = Program { title: "npm", names: &["npm"], ..Program::NODE };
    pub(crate) const BUBBLEWRAP: Program = Program {
        title: "bubblewrap, the sandbox for DSH's commands,",
        names: &["bwrap"],
        install: "sudo apt install bubblewrap",
    };
    pub(crate) const GIT: Program =
        Program { title: "git", names: &["git"], install: "sudo apt install git" };
    pub(crate) const ZSH: Program =
        Program { title: "zsh", names: &["zsh"], install: "sudo apt install zsh" };
    pub(crate) const CHROMIUM: Program = Program {
        title: "Chromium or Chrome",
        names: choose(
            &["chromium", "chromium-browser", "google-chrome"],
            &["chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"],
            &["chrome", r"C:\Program Files\Google\Chrome\Application\chrome.exe"],
        ),
        install: choose(
            "sudo apt install chromium",
            "brew install --cask google-chrome",
            "winget install Google.Chrome",
        ),
    };
    pub(crate) const MICROMAMBA: Program = Program {
        title: "micromamba",
        names: &["micromamba"],
        install: choose(
            "conda install --channel conda-forge micromamba",
            "brew install micromamba",
            "winget install Mamba.Micromamba",
        ),
    };
    pub(crate) const MINGW: Program = Program {
        title: "MinGW's C compiler",
        names: &["x86_64-w64-mingw32-gcc"],
        install: "sudo apt install gcc-mingw-w64-x86-64-win32",
    };
    pub(crate) const WINE: Program =
        Program { title: "Wine", names: &["wine"], install: "sudo apt install wine wine64" };
    pub(crate) const QEMU: Program =
        Program { title: "QEMU", names: &["qemu-aarch64"], install: "sudo apt install qemu-user" };
    pub(crate) const ARM_LOADER: Program = Program {
        title: "glibc for Arm",
        names: &["/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1"],
        install: "sudo apt install libc6-arm64-cross libgcc-s1-arm64-cross",
    };

    pub(crate) fn find(&self) -> Result<PathBuf> {
        let found = self.names.iter().find_map(|name| which::which(name).ok());
        found.with_context(|| format!("{} is missing. {}", self.title, self.advice()))
    }

    pub(crate) fn advice(&self) -> String {
        format!("Install it with `{}`, or your system's equivalent.", self.install)
    }
}

/// Checks for all that a run of DSH needs, and for `more`.
pub(crate) fn require_for_dsh(more: &[Program]) -> Result<()> {
    let always = [Program::PYTHON, Program::NODE, Program::NPM];
    let sandbox = platform::NEEDS_BUBBLEWRAP.then_some(Program::BUBBLEWRAP);
    require(always.iter().chain(&sandbox).chain(more))
}

/// Names every missing program at once.
pub(crate) fn require<'a>(programs: impl IntoIterator<Item = &'a Program>) -> Result<()> {
    let missing: Vec<String> = programs
        .into_iter()
        .filter_map(|program| Some(program.find().err()?.to_string()))
        .collect();
    if !missing.is_empty() {
        bail!("{}", missing.join("\n"));
    }
    Ok(())
}

/// Cargo, without the variables that describe xtask itself: build scripts that watch them would
/// run again whenever one switches between `cargo` and `cargo xtask`.
pub(crate) fn cargo(sh: &Shell) -> Cmd<'_> {
    let is_ours = |name: &OsString| {
        name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        })
    };
    env::vars_os().map(|(name, _)| name).filter(is_ours).fold(sh.cmd("cargo"), Cmd::env_remove)
}

/// The shell's `PATH` with `dir` in front.
pub(crate) fn path_with(sh: &Shell, dir: &Path) -> Result<OsString> {
    let inherited = sh.var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([dir.to_owned()].into_iter().chain(env::split_paths(&inherited)))?)
}
