//! Times whole tasks in real DSH, with its own provider and with the plugin. Run it with `cargo
//! xtask bench`.

mod agent;
mod commands;
mod import;
mod measure;
mod report;
mod side;
mod spread;
mod steering;
mod task;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use sysinfo::{CpuRefreshKind, RefreshKind, System};
use testkit::sim::Latency;

use crate::measure::Case;
use crate::task::Task;

const OPENING: &str = "<!-- `cargo xtask bench --write` replaces from here. -->\n";
const CLOSING: &str = "<!-- It stops here. -->\n";

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    tasks: Vec<Task>,
    /// In place of the recorded and the slow one.
    #[arg(long)]
    profile: Option<Profile>,
    /// Only the counts, agent mode, its commands, or an import.
    #[arg(long, value_parser = ["counts", "agent", "steering", "commands", "import"])]
    only: Option<String>,
    /// How often each task is timed.
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// A document to put the tables in.
    #[arg(long, hide = true)]
    page: Option<PathBuf>,
}

/// The times in a recording on an API key, and those that other clients report from Windows and
/// from macOS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Profile {
    Recorded,
    Slow,
    Quick,
}

impl Profile {
    fn latency(self) -> Latency {
        let (start_ms, session_ms, model_call_ms) = match self {
            Profile::Recorded => (2400, 170, 900),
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

fn main() -> Result<()> {
    let options = Options::parse();
    let machine = machine()?;
    let is_whole = options.tasks.is_empty() && options.profile.is_none() && options.only.is_none();
    let is_wanted = |part: &str| is_whole || options.only.as_deref() == Some(part);
    let mut tables = Vec::new();
    let cases = if options.only.is_none() { cases(&options) } else { Vec::new() };
    // The counts need no quiet machine, so they are taken while the tasks' hosts start.
    let (hosts, counts) = thread::scope(|scope| {
        let counts = is_wanted("counts").then(|| scope.spawn(counts));
        (measure::start(&cases), counts.map(|it| it.join().expect("the counts are taken")))
    });
    if !cases.is_empty() {
        let comparisons = hosts.measure();
        println!("{}\n", report::figures(&comparisons));
        tables.push(report::tasks(&comparisons));
    }
    tables.extend(counts);
    let providers_tables = std::mem::take(&mut tables);
    if is_wanted("agent") {
        tables.push(report::agent(&agent::rows()));
    }
    if is_wanted("steering") {
        tables.push(report::targets("conversations and steering", steering::rows()));
    }
    if is_wanted("import") {
        tables.push(import::table());
    }
    if is_wanted("commands") && cfg!(target_os = "linux") {
        tables
            .push(report::targets("commands in the sandbox, on the real engine", commands::rows()));
    }
    tables.extend(providers_tables);
    let report = format!("{}\n\n{machine}", tables.join("\n\n"));
    println!("{report}");
    options.page.map_or(Ok(()), |page| write(&page, &report))
}

/// Naming no task chooses all.
fn cases(Options { tasks, profile, runs, .. }: &Options) -> Vec<Case> {
    /// Each of these runs needs a DSH of its own, and at such latencies they hardly differ.
    const MOST_LONG_RUNS: usize = 3;
    let mut cases = Vec::new();
    for &task in Task::value_variants().iter().filter(|it| tasks.is_empty() || tasks.contains(it)) {
        let profiles = match profile {
            Some(profile) => &[*profile][..],
            // Nothing can run beside a headless run, so slow ones would add minutes.
            None if task == Task::Headless => &[Profile::Recorded],
            None => &[Profile::Recorded, Profile::Slow],
        };
        cases.extend(profiles.iter().map(|&profile| {
            let most = if profile == Profile::Recorded { usize::MAX } else { MOST_LONG_RUNS };
            Case { task, profile, runs: runs.get().min(most) }
        }));
    }
    cases
}

fn counts() -> String {
    thread::scope(|scope| {
        let searches = scope.spawn(measure::searches);
        let (bytes, idle) = (testkit::greeting::request_bytes(), measure::idle());
        report::counts(bytes, idle, searches.join().expect("the searches end"))
    })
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
