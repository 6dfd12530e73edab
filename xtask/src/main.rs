//! The workspace's build system: `cargo xtask --help`.

mod bench;
mod binary;
mod cross;
mod fuzz;
mod host;
mod lint;
mod pack;
mod pin;
mod platform;
mod provision;
mod replay;
mod run;
mod soak;
mod system;
mod target;
mod test;
mod testkit;
#[cfg(test)]
mod tidy;
mod universal;

use std::{
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

use crate::{host::Host, pack::Profile, target::Target};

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
    /// Check the plugin against Google's service, with your account
    #[command(disable_help_flag = true)]
    Smoke {
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Run every test
    Test {
        /// Test on this DSH: 0.2.1rc2 is from PyPI, 0.2.0-rc.2 from npm
        #[arg(long, value_name = "VERSION")]
        dsh: Option<Host>,
        /// Run only the tests whose names contain this
        filter: Option<String>,
    },
    /// Play recordings of Google's server through the sidecar
    Replay {
        /// A folder of recordings, or one file
        #[arg(value_name = "FOLDER")]
        recordings: PathBuf,
    },
    /// Time whole tasks in real DSH, and print the tables of docs/performance.md
    Bench(bench::Options),
    /// Simulate the adapter under random faults, and check its invariants
    Soak {
        /// How many seeds to run
        #[arg(long, default_value_t = 100_000)]
        seeds: u64,
        /// Replay this seed alone, with a trace
        #[arg(long, conflicts_with = "seeds")]
        seed: Option<u64>,
    },
    /// Search for input that breaks a parser, with libFuzzer
    Fuzz {
        /// Run only frames, error_texts or sign_in_links
        target: Option<String>,
        /// How long each target runs
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Check the Rust, JavaScript and Python sources, the docs, dependencies and workflows
    Lint,
    /// Record the files that this commit stores, which later versions must open
    Pin,
    /// From Linux x64: test for Windows under Wine, start on Arm, and lint for macOS and MSVC
    Cross {
        /// Do only this
        only: Option<cross::Part>,
    },
    /// Write the plugin's tarball and print its path
    Pack {
        /// Pack the dev binary, which builds faster
        #[arg(long, conflicts_with = "from")]
        dev: bool,
        /// Pack the binaries of all platforms, from dist's archives in this folder
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
        /// Take only this target's archive; may be repeated
        #[arg(long = "target", value_name = "TRIPLE", requires = "from")]
        targets: Vec<Target>,
    },
    /// Install what the tests need, DSH and Google's engine included, under target/tools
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
        Task::Demo => testkit::run(sh, "demo", &[])?,
        Task::Smoke { args } => testkit::run(sh, "smoke", &args)?,
        Task::Test { dsh, filter } => test::test(sh, dsh.as_ref(), filter.as_deref())?,
        Task::Replay { recordings } => replay::replay(sh, &path::absolute(recordings)?)?,
        Task::Bench(options) => bench::bench(sh, options)?,
        Task::Cross { only } => cross::cross(sh, only)?,
        Task::Soak { seeds, seed } => soak::soak(sh, seeds, seed)?,
        Task::Fuzz { target, seconds } => fuzz::fuzz(sh, target.as_deref(), seconds)?,
        Task::Lint => lint::lint(sh)?,
        Task::Pin => pin::pin(sh)?,
        Task::Pack { from: Some(from), targets, .. } => {
            let targets = if targets.is_empty() { Target::RELEASED } else { &targets };
            println!("{}", universal::pack(sh, &path::absolute(from)?, targets)?.display());
        }
        Task::Pack { dev, .. } => println!("{}", pack::pack(sh, profile(dev))?.display()),
        Task::Provision { dsh } => provision::for_tests(sh, dsh.as_ref())?,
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
