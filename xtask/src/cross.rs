//! Builds for other systems on Linux x64, with the minimum Rust version, and runs what can be run.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::{
    binary::{self, GLIBC},
    pack::BINARY,
    provision,
    system::{self, Program, cargo},
    target::Target,
};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Part {
    /// Run tests for Windows x64 under Wine
    Windows,
    /// Start the release binary for Linux arm64 under QEMU
    Arm,
    /// Run clippy for macOS and MSVC
    Lint,
}

pub(crate) fn cross(sh: &Shell, only: Option<Part>) -> Result<()> {
    let linux_x64 = cfg!(all(target_os = "linux", target_arch = "x86_64"));
    ensure!(linux_x64, "this task needs Linux on x64; `cargo xtask test` tests this system");
    system::require(&[
        Program::PYTHON,
        Program::MICROMAMBA,
        Program::MINGW,
        Program::WINE,
        Program::QEMU,
        Program::ARM_LOADER,
    ])?;
    let dir = sh.create_dir(crate::target().join("cross"))?;
    for programs in provision::cross_toolchain(sh)? {
        sh.set_var("PATH", system::path_with(sh, &programs)?);
    }
    sh.set_var("CARGO_TARGET_DIR", &dir);
    // Lets Cargo build the one standard library that conda-forge lacks. Set for every part,
    // because build scripts watch it.
    sh.set_var("RUSTC_BOOTSTRAP", "1");

    for part in only.as_ref().map_or(Part::value_variants(), std::slice::from_ref) {
        match part {
            Part::Windows => windows(sh, &dir)?,
            Part::Arm => arm(sh, &dir)?,
            Part::Lint => lint(sh)?,
        }
    }
    Ok(())
}

fn windows(sh: &Shell, dir: &Path) -> Result<()> {
    provision::node_modules(sh)?;
    prepare_wine(sh, &dir.join("wine"))?;
    cargo(sh)
        .args(["test", "--locked", "-Zbuild-std", "--target=x86_64-pc-windows-gnu", "--workspace"])
        .args(["--no-fail-fast", "--test=console", "--test=installer", "--test=portable"])
        // Its tests are also what makes Cargo build the simulated server.
        .arg("--test=sim")
        .args(["--", "--test-threads=2"])
        // Each takes minutes under Wine.
        .args(["--skip=a_kill_at_a_random_moment", "--skip=an_archive_past_its_limit"])
        .env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", Program::WINE.find()?)
        .run()?;
    Ok(())
}

fn prepare_wine(sh: &Shell, prefix: &Path) -> Result<()> {
    sh.set_var("WINEPREFIX", prefix);
    sh.set_var("WINEDEBUG", "-all");
    // Or Wine offers to download .NET and a browser engine.
    sh.set_var("WINEDLLOVERRIDES", "mscoree,mshtml=");
    let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !library.exists() {
        let (wine, gcc) = (Program::WINE.find()?, Program::MINGW.find()?);
        cmd!(sh, "{wine} wineboot --init").run()?;
        // This driver needs no display, yet lets a program tell whether it has a window.
        let drivers = r"HKCU\Software\Wine\Drivers";
        cmd!(sh, "{wine} reg add {drivers} /v Graphics /d null /f").run()?;
        cmd!(sh, "wineserver --wait").run()?;
        cmd!(sh, "{gcc} -shared -o {library} xtask/tools/bcryptprimitives.c -ladvapi32").run()?;
    }
    Ok(())
}

fn arm(sh: &Shell, dir: &Path) -> Result<()> {
    let target = Target::LINUX_ARM64.triple;
    cargo(sh)
        .args(["zigbuild", "--locked", "--release", "--package", BINARY])
        .arg(format!("--target={target}.{GLIBC}"))
        .run()?;
    let program = dir.join(target).join("release").join(BINARY);
    binary::check(&sh.read_binary_file(&program)?, &Target::LINUX_ARM64)?;
    let home = sh.create_temp_dir()?;
    let qemu = Program::QEMU.find()?;
    cmd!(sh, "{qemu} -L /usr/aarch64-linux-gnu {program} status")
        .env("DSH_HOME", home.path())
        .run()?;
    Ok(())
}

fn lint(sh: &Shell) -> Result<()> {
    for target in ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"] {
        // Skips ring's C code, which needs that system's headers.
        let without_c = format!("target.{target}.ring_core_0_17_14_.rustc-link-lib=[]");
        cargo(sh)
            .args(["clippy", "--locked", "--workspace", "--all-targets", "--keep-going"])
            .args(["--target", target, "--config", &without_c, "--", "-D", "warnings"])
            .run()?;
    }
    Ok(())
}
