//! Formatters, linters and type checkers for all three languages.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{
    platform::venv_program,
    provision,
    system::{Program, cargo},
};

/// Runs every check, even after one has failed, so that one run shows all there is to fix.
pub(crate) fn lint(sh: &Shell) -> Result<()> {
    let node = Program::NODE.find()?;
    let modules = provision::node_modules(sh)?;
    let eslint = modules.join("eslint/bin/eslint.js");
    let tsc = modules.join("typescript/bin/tsc");
    let linters = provision::python_linters(sh)?;
    let ruff = venv_program(&linters, "ruff");
    let mypy = venv_program(&linters, "mypy");
    let engine = venv_program(&provision::engine(sh)?, "python");

    let checks = [
        ("rustfmt", cmd!(sh, "cargo fmt --all --check")),
        ("eslint", cmd!(sh, "{node} {eslint} --max-warnings=0 .")),
        ("tsc", cmd!(sh, "{node} {tsc} --project tsconfig.json")),
        ("ruff check", cmd!(sh, "{ruff} check --quiet")),
        ("ruff format", cmd!(sh, "{ruff} format --check --quiet")),
        ("mypy", cmd!(sh, "{mypy} --python-executable {engine} --no-error-summary")),
        (
            "clippy",
            cargo(sh).args("clippy --locked --workspace --all-targets -- -D warnings".split(' ')),
        ),
    ];
    let mut failed = Vec::new();
    for (name, check) in checks {
        eprintln!("Checking with {name}");
        if let Err(error) = check.quiet().run() {
            eprintln!("{error}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "these checks failed: {}", failed.join(", "));
    Ok(())
}
