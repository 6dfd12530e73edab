//! The workspace's build system: `cargo xtask --help`.

mod demo;
mod host;
mod lint;
mod pack;
mod platform;
mod provision;
mod run;
mod system;
mod test;
#[cfg(test)]
mod tidy;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

use crate::{host::Host, pack::Profile};

/// Builds, packs and tests dsh-antigravity-acp. Each task installs what it needs under target/.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the plugin in a DSH of its own and answer a prompt
    Run {
        /// What to ask
        prompt: String,
        /// Use the dev binary, which builds faster
        #[arg(long)]
        dev: bool,
    },
    /// Show real DSH running tools for Google's real engine, with a scripted model
    Demo,
    /// Run the lints and every test
    Test {
        /// Test on this DSH, and skip the lints: 0.2.1rc2 is from PyPI, 0.2.0-rc.2 from npm
        #[arg(long, value_name = "VERSION")]
        dsh: Option<Host>,
        /// Run only the tests whose names contain this, and skip the lints
        filter: Option<String>,
    },
    /// Check the Rust, JavaScript and Python sources
    Lint,
    /// Write the plugin's tarball to target/pack and print its path
    Pack {
        /// Pack the dev binary, which builds faster
        #[arg(long)]
        dev: bool,
    },
    /// Install DSH, Google's engine and the linters under target/tools
    Provision {
        /// Install this DSH too
        #[arg(long, value_name = "VERSION")]
        dsh: Option<Host>,
    },
}

fn main() -> ExitCode {
    perform(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn perform(task: Task) -> Result<ExitCode> {
    let sh = &Shell::new()?;
    sh.change_dir(root());
    let profile = |dev| if dev { Profile::Dev } else { Profile::Release };
    match task {
        Task::Run { prompt, dev } => return run::run(sh, profile(dev), &prompt),
        Task::Demo => demo::demo(sh)?,
        Task::Test { dsh, filter } => test::test(sh, dsh.as_ref(), filter.as_deref())?,
        Task::Lint => lint::lint(sh)?,
        Task::Pack { dev } => println!("{}", pack::pack(sh, profile(dev))?.display()),
        Task::Provision { dsh } => provision::everything(sh, dsh.as_ref())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

/// Where tools and tarballs go, wherever cargo puts its own output.
fn target() -> PathBuf {
    root().join("target")
}
