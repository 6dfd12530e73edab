//! Times whole tasks in real DSH, with its own provider and with the plugin. Run it with `cargo
//! xtask bench`.

mod measure;
mod report;
mod side;
mod task;

use std::{
    fmt,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use sysinfo::{CpuRefreshKind, RefreshKind, System};
use testkit::sim::Latency;

use crate::task::Task;

const OPENING: &str = "<!-- `cargo xtask bench --write` replaces from here. -->\n";
const CLOSING: &str = "<!-- It stops here. -->\n";

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    tasks: Vec<Task>,
    #[arg(long)]
    profile: Option<Profile>,
    /// A document to put the tables in.
    #[arg(long, hide = true)]
    page: Option<PathBuf>,
}

/// The times that other clients report from Windows and from macOS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Profile {
    Slow,
    Quick,
}

impl Profile {
    fn latency(self) -> Latency {
        let (start_ms, session_ms, model_call_ms) = match self {
            Profile::Slow => (8000, 5000, 5000),
            Profile::Quick => (1300, 3000, 3000),
        };
        Latency {
            start_ms,
            new_session_ms: session_ms,
            resume_ms: session_ms,
            model_call_ms,
            ..Latency::default()
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Profile::Slow => "slow",
            Profile::Quick => "quick",
        })
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let machine = machine()?;
    let profiles = chosen(options.profile.as_slice());
    let (headless, running): (Vec<_>, Vec<_>) = (chosen(&options.tasks).into_iter())
        .flat_map(|task| profiles.iter().map(move |&profile| (task, profile)))
        .partition(|&(task, _)| task == Task::Headless);

    let mut comparisons = measure::in_running_hosts(&running);
    comparisons.extend(headless.into_iter().map(|(_, profile)| measure::headless(profile)));

    let report = format!("{}\n\n{machine}", report::tables(&comparisons));
    println!("{report}");
    options.page.map_or(Ok(()), |page| write(&page, &report))
}

/// Naming none chooses all.
fn chosen<T: ValueEnum + PartialEq>(named: &[T]) -> Vec<T> {
    let all = T::value_variants().iter();
    all.filter(|value| named.is_empty() || named.contains(value)).cloned().collect()
}

fn machine() -> Result<String> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    Ok(format!(
        "Machine: {}, {} cores, load {:.1} at the start.",
        system.cpus().first().context("no processor is listed")?.brand(),
        thread::available_parallelism()?,
        System::load_average().one,
    ))
}

fn write(page: &Path, report: &str) -> Result<()> {
    let text = fs_err::read_to_string(page)?;
    let lacks = |marker: &str| format!("{} lacks the line {}", page.display(), marker.trim_end());
    let (before, rest) = text.split_once(OPENING).with_context(|| lacks(OPENING))?;
    let (_, after) = rest.split_once(CLOSING).with_context(|| lacks(CLOSING))?;
    Ok(fs_err::write(page, format!("{before}{OPENING}\n{report}\n\n{CLOSING}{after}"))?)
}
