//! Formatters, linters and type checkers for all three languages, the docs, the dependencies and
//! the workflows.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{
    platform::venv_program,
    provision,
    system::{self, Program, cargo},
};

/// Runs every check, even after one has failed, so that one run shows all there is to fix.
pub(crate) fn lint(sh: &Shell) -> Result<()> {
    system::require(&[Program::PYTHON, Program::NODE, Program::NPM, Program::MICROMAMBA])?;
    let node = Program::NODE.find()?;
    let modules = provision::node_modules(sh)?;
    let eslint = modules.join("eslint/bin/eslint.js");
    let prettier = modules.join("prettier/bin/prettier.cjs");
    let scripts = "{crates/**/*,*}.{js,mjs,cjs,ts}";
    let tsc = modules.join("typescript/bin/tsc");
    let linters = provision::python_linters(sh)?;
    let ruff = venv_program(&linters, "ruff");
    let mypy = venv_program(&linters, "mypy");
    let engine = venv_program(&provision::engine(sh)?, "python");
    let actionlint = provision::checker(sh, "actionlint")?;
    let deny = provision::checker(sh, "cargo-deny")?;
    let shellcheck = provision::checker(sh, "shellcheck")?;

    let checks = [
        ("rustfmt", cmd!(sh, "cargo fmt --all --check")),
        ("prettier", cmd!(sh, "{node} {prettier} --check --log-level=warn {scripts}")),
        ("eslint", cmd!(sh, "{node} {eslint} --max-warnings=0 .")),
        ("tsc", cmd!(sh, "{node} {tsc} --project tsconfig.json")),
        ("ruff check", cmd!(sh, "{ruff} check --quiet")),
        ("ruff format", cmd!(sh, "{ruff} format --check --quiet")),
        ("mypy", cmd!(sh, "{mypy} --python-executable {engine} --no-error-summary")),
        ("shellcheck", cmd!(sh, "{shellcheck} .ci/run")),
        ("actionlint", cmd!(sh, "{actionlint} -shellcheck {shellcheck}")),
        ("cargo deny", cmd!(sh, "{deny} --locked check bans licenses sources")),
        (
            "clippy",
            cargo(sh).args("clippy --locked --workspace --all-targets -- -D warnings".split(' ')),
        ),
        (
            "rustdoc",
            cargo(sh)
                .args("doc --locked --workspace --no-deps --lib".split(' '))
                .env("RUSTDOCFLAGS", "-D warnings"),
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
