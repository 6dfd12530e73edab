//! Installs the real components and the tools under `target/tools/`, at pinned versions.

use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{
    host::{self, Host},
    platform,
    system::{self, Program},
};

/// One release of each major version of pnpm that users install the plugin with.
const PNPM_VERSIONS: [&str; 4] = ["9.15.9", "10.34.10", "11.29.1", "12.31.0"];
/// For systems whose own Node is too old.
const NODE: &str = "nodejs==24.16.0";

/// Installs everything that `cargo xtask test` uses, and `extra` if given.
pub(crate) fn for_tests(sh: &Shell, extra: Option<&Host>) -> Result<()> {
    node_modules(sh)?;
    engine(sh)?;
    pnpm_versions(sh)?;
    for host in host::supported().iter().chain(extra) {
        dsh(sh, host)?;
    }
    Ok(())
}

/// Installs the JavaScript tools and returns their `node_modules`.
pub(crate) fn node_modules(sh: &Shell) -> Result<PathBuf> {
    let manifest = include_str!("../tools/package.json");
    let lockfile = include_str!("../tools/package-lock.json");
    let dir = install_once(sh, "node", &[manifest, lockfile].concat(), |dir| {
        Program::NODE.find()?;
        let npm = Program::NPM.find()?;
        sh.write_file(dir.join("package.json"), manifest)?;
        sh.write_file(dir.join("package-lock.json"), lockfile)?;
        let _cwd = sh.push_dir(dir);
        Ok(cmd!(sh, "{npm} ci --ignore-scripts --no-audit --no-fund --silent").quiet().run()?)
    })?;
    Ok(dir.join("node_modules"))
}

/// Installs each of [`PNPM_VERSIONS`] under its major number, and a Node that all of them run on.
fn pnpm_versions(sh: &Shell) -> Result<PathBuf> {
    install_once(sh, "pnpm", &format!("{PNPM_VERSIONS:?} {NODE}"), |dir| {
        recent_node(sh, dir)?;
        let npm = Program::NPM.find()?;
        for version in PNPM_VERSIONS {
            let (major, _) = version.split_once('.').context("a version without a dot")?;
            let _cwd = sh.push_dir(sh.create_dir(dir.join(major))?);
            sh.write_file("package.json", r#"{ "private": true }"#)?;
            cmd!(sh, "{npm} install --no-audit --no-fund --silent pnpm@{version}").quiet().run()?;
        }
        Ok(())
    })
}

/// Installs Google's engine and returns its virtual environment.
pub(crate) fn engine(sh: &Shell) -> Result<PathBuf> {
    venv(sh, "engine", include_str!("../tools/engine.txt"))
}

/// Installs ruff and mypy and returns their virtual environment.
pub(crate) fn python_linters(sh: &Shell) -> Result<PathBuf> {
    venv(sh, "lint", include_str!("../tools/lint.txt"))
}

/// Installs actionlint, cargo-deny and shellcheck, and returns the one that is named.
pub(crate) fn checker(sh: &Shell, name: &str) -> Result<PathBuf> {
    conda_program(&conda(sh, "checkers", include_str!("../tools/checkers.txt"))?, name)
}

/// Installs the Rust and the linker that build for other systems, and returns their `bin` folders.
pub(crate) fn cross_toolchain(sh: &Shell) -> Result<[PathBuf; 2]> {
    let rust = conda(sh, "cross", include_str!("../tools/cross.txt"))?;
    let zig = venv(sh, "zig", include_str!("../tools/zig.txt"))?;
    Ok([rust.join("bin"), zig.join("bin")])
}

/// Installs one release of DSH and returns the words that start it.
///
/// The words are also left in `launch.txt`, one to a line, so the tests need not know which
/// registry a release came from.
pub(crate) fn dsh(sh: &Shell, host: &Host) -> Result<Vec<PathBuf>> {
    let name = format!("dsh-{host}");
    let dir = install_once(sh, &name, "launch.txt, format 1", |dir| {
        let words = match host {
            Host::PyPi(version) => {
                pip_install(sh, dir, &format!("deepseek-harness-sdk=={version}\n"))?;
                vec![platform::venv_program(dir, "dsh")]
            }
            Host::Npm(version) => dsh_from_npm(sh, dir, version)?,
        };
        let lines: String = words.iter().map(|word| format!("{}\n", word.display())).collect();
        Ok(sh.write_file(dir.join("launch.txt"), lines)?)
    })?;
    Ok(sh.read_file(dir.join("launch.txt"))?.lines().map(PathBuf::from).collect())
}

/// Uses pnpm, because npm spends many minutes on DSH's web of peer dependencies.
fn dsh_from_npm(sh: &Shell, dir: &Path, version: &str) -> Result<Vec<PathBuf>> {
    let pnpm = node_modules(sh)?.join("pnpm/bin/pnpm.cjs");
    let node = recent_node(sh, dir)?;
    let _cwd = sh.push_dir(dir);
    // Native modules must be built for the Node that will load them.
    let _path =
        sh.push_env("PATH", system::path_with(sh, node.parent().context("a rootless Node")?)?);
    sh.write_file("package.json", r#"{ "private": true }"#)?;
    // A flat layout, with install scripts run: what a user of npm gets.
    sh.write_file("pnpm-workspace.yaml", "nodeLinker: hoisted\ndangerouslyAllowAllBuilds: true\n")?;
    cmd!(sh, "{node} {pnpm} add --loglevel=error @deepseek-ai/dsh@{version}").quiet().run()?;
    let bin = "require('./node_modules/@deepseek-ai/dsh/package.json').bin.dsh";
    let script = cmd!(sh, "{node} --print {bin}").read()?;
    Ok(vec![node, dir.join("node_modules/@deepseek-ai/dsh").join(script)])
}

/// DSH's npm releases and pnpm 11 need a newer Node than many systems have.
fn recent_node(sh: &Shell, dir: &Path) -> Result<PathBuf> {
    let node = Program::NODE.find()?;
    let version = cmd!(sh, "{node} --print process.versions.node").read()?;
    if host::runs_on_node(&version) {
        return Ok(node);
    }
    let prefix = dir.join("nodejs");
    conda_install(sh, &prefix, NODE).with_context(|| {
        format!(
            "Node 22.19 or 24 is needed, not {version}: upgrade it, or let micromamba fetch one"
        )
    })?;
    conda_program(&prefix, "node")
}

fn conda_program(prefix: &Path, name: &str) -> Result<PathBuf> {
    let folders =
        env::join_paths(platform::CONDA_FOLDERS.iter().map(|folder| prefix.join(folder)))?;
    which::which_in(name, Some(folders), prefix)
        .with_context(|| format!("{} has no {name}", prefix.display()))
}

fn conda(sh: &Shell, name: &str, packages: &str) -> Result<PathBuf> {
    // micromamba refuses a folder that it did not make.
    let prefix = |dir: &Path| dir.join("env");
    Ok(prefix(&install_once(sh, name, packages, |dir| conda_install(sh, &prefix(dir), packages))?))
}

fn conda_install(sh: &Shell, prefix: &Path, packages: &str) -> Result<()> {
    let micromamba = Program::MICROMAMBA.find()?;
    let packages = packages.lines().filter(|line| !line.starts_with('#'));
    cmd!(sh, "{micromamba} create --yes --quiet --prefix {prefix} --channel conda-forge")
        .args(packages)
        .quiet()
        .run()?;
    Ok(())
}

fn venv(sh: &Shell, name: &str, requirements: &str) -> Result<PathBuf> {
    install_once(sh, name, requirements, |dir| pip_install(sh, dir, requirements))
}

fn pip_install(sh: &Shell, dir: &Path, requirements: &str) -> Result<()> {
    let python = Program::PYTHON.find()?;
    let recent = cmd!(sh, "{python} -c 'import sys; print(sys.version_info >= (3, 11))'").read()?;
    ensure!(recent == "True", "Python is older than 3.11. {}", Program::PYTHON.advice());
    cmd!(sh, "{python} -m venv {dir}").quiet().run().with_context(|| {
        format!("Python cannot make a virtual environment. {}", Program::PYTHON.advice())
    })?;
    let list = dir.join("requirements.txt");
    sh.write_file(&list, requirements)?;
    let python = platform::venv_program(dir, "python");
    cmd!(sh, "{python} -m pip install --quiet --disable-pip-version-check --requirement {list}")
        .quiet()
        .run()?;
    Ok(())
}

/// Fills `target/tools/<name>` with `install`, unless it already holds what `recipe` describes.
///
/// The stamp is written last, so an interrupted install starts over. It names the folder's real
/// path too, because a virtual environment does not survive a move.
fn install_once(
    sh: &Shell,
    name: &str,
    recipe: &str,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let tools = sh.create_dir(crate::target().join("tools"))?;
    let dir = tools.join(name);
    let lock = File::create(tools.join(format!(".{name}.lock")))?;
    lock.lock()?;

    let stamp = dir.join(".stamp");
    let wanted = format!("{}\n{recipe}", tools.canonicalize()?.join(name).display());
    if sh.read_file(&stamp).is_ok_and(|found| found == wanted) {
        return Ok(dir);
    }
    eprintln!("Installing target/tools/{name}");
    sh.remove_path(&dir)?;
    sh.create_dir(&dir)?;
    install(&dir).with_context(|| format!("cannot install target/tools/{name}"))?;
    sh.write_file(&stamp, wanted)?;
    Ok(dir)
}
