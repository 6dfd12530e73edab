//! Times whole tasks in real DSH, with its own provider and with the plugin. Run it with `cargo
//! xtask bench`.

mod agent;
mod measure;
mod report;
mod side;
mod task;

use std::{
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
    /// Only the counts, or only agent mode.
    #[arg(long, value_parser = ["counts", "agent"])]
    only: Option<String>,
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
    if options.only.is_none() {
        let comparisons = compare(&chosen(&options.tasks), &chosen(options.profile.as_slice()));
        println!("{}\n", report::figures(&comparisons));
        tables.push(report::tasks(&comparisons));
    }
    if is_wanted("counts") {
        tables.push(report::counts(
            testkit::greeting::request_bytes(),
            measure::idle(),
            measure::searches(),
        ));
    }
    if is_wanted("agent") {
        tables.push(report::agent(&agent::rows()));
    }
    let report = format!("{}\n\n{machine}", tables.join("\n\n"));
    println!("{report}");
    options.page.map_or(Ok(()), |page| write(&page, &report))
}

fn compare(tasks: &[Task], profiles: &[Profile]) -> Vec<measure::Comparison> {
    let cases = tasks.iter().flat_map(|&task| profiles.iter().map(move |&profile| (task, profile)));
    let (alone, together): (Vec<_>, Vec<_>) =
        cases.partition(|&(task, profile)| task == Task::Headless || profile == Profile::Recorded);
    let mut comparisons = measure::in_running_hosts(&together);
    comparisons.extend(alone.into_iter().map(|(task, profile)| match task {
        Task::Headless => measure::headless(profile),
        _ => measure::alone(task, profile),
    }));
    comparisons.sort_by_key(|it| it.task as u8);
    comparisons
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
