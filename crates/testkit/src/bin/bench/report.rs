//! The verdicts and the figures behind them, as Markdown.

use crate::measure::Comparison;
use crate::side::Cost;
use crate::spread::Spread;
use crate::{Profile, agent, commands};

const MAX_BYTES_RATIO: f64 = 1.7;
const MAX_AGENT_RATIO: f64 = 1.02;
const MAX_CLI_EXCESS_MS: f64 = 100.0;

/// The comparisons of one task must be neighbours, and have the same profiles as the first task's.
pub(crate) fn tasks(comparisons: &[Comparison]) -> String {
    let tasks = || comparisons.chunk_by(|a, b| a.case.task == b.case.task);
    let columns = tasks().take(1).flatten().flat_map(|Comparison { case, repeat, .. }| {
        let (profile, runs) = (format!("{:?}", case.profile).to_lowercase(), case.runs);
        let first = format!("{profile}, first time, {runs} runs");
        [first].into_iter().chain((!repeat.is_empty()).then(|| format!("{profile}, its repeat")))
    });
    let columns = Vec::from_iter(columns);
    let header = Vec::from_iter(["task"].into_iter().chain(columns.iter().map(String::as_str)));
    let rows = tasks().map(|profiles| {
        let mut cells = vec![profiles[0].case.task.row().0.to_owned()];
        cells.extend(profiles.iter().flat_map(verdicts));
        cells.resize(header.len(), "-".into());
        cells
    });
    table(&header, rows)
}

/// For the first time, and for any repeat.
fn verdicts(Comparison { case, own, first, repeat }: &Comparison) -> Vec<String> {
    let target = case.task.row().1[usize::from(case.profile != Profile::Recorded)];
    [ratio(first, own, target), ratio(repeat, own, None)].into_iter().flatten().collect()
}

/// The median of the runs' ratios, with their range. `None` if there was no run.
fn ratio(plugin: &[Cost], own: &[Cost], target: Option<f64>) -> Option<String> {
    let ratios = plugin.iter().zip(own).map(|(a, b)| a.seconds / b.seconds);
    let Spread { median, least, most } = Spread::of(ratios)?;
    Some(format!("{}, from {least:.2} to {most:.2}", judged(median, target)))
}

fn judged(ratio: f64, target: Option<f64>) -> String {
    let verdict = target.map(|limit| format!(" ({} {limit:.2})", verdict(ratio <= limit)));
    format!("{ratio:.3} ×{}", verdict.unwrap_or_default())
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "meets" } else { "**misses**" }
}

/// Each cell lists the runs, and then any repeats.
pub(crate) fn figures(comparisons: &[Comparison]) -> String {
    let header = [
        "task",
        "profile",
        "own: seconds",
        "calls",
        "plugin: seconds",
        "calls",
        "sessions",
        "launches",
    ];
    let row = |Comparison { case, own, first, repeat }: &Comparison| {
        let column = |groups: &[&Vec<Cost>], of: fn(&Cost) -> String| {
            let groups = groups.iter().filter(|costs| !costs.is_empty());
            let lists = groups.map(|costs| Vec::from_iter(costs.iter().map(of)).join(", "));
            Vec::from_iter(lists).join("; ")
        };
        vec![
            case.task.row().0.into(),
            format!("{:?}", case.profile),
            column(&[own], |it| format!("{:.2}", it.seconds)),
            column(&[own], |it| it.model_calls.to_string()),
            column(&[first, repeat], |it| format!("{:.2}", it.seconds)),
            column(&[first, repeat], |it| it.model_calls.to_string()),
            column(&[first, repeat], |it| it.sessions.to_string()),
            column(&[first, repeat], |it| it.launches.to_string()),
        ]
    };
    table(&header, comparisons.iter().map(row))
}

pub(crate) fn counts(
    [own, plugin]: [usize; 2],
    [servers, sessions]: [usize; 2],
    found: usize,
) -> String {
    let bytes = format!(
        "{plugin} against {own}: {}",
        judged(plugin as f64 / own as f64, Some(MAX_BYTES_RATIO))
    );
    let rows = [
        ["bytes of a greeting's request, on the real engine".into(), bytes],
        [
            "servers and sessions that idle after one turn, recorded profile".into(),
            format!("{servers} and {sessions}"),
        ],
        ["eight subagents' searches that succeed, slow profile".into(), format!("{found} of 8")],
    ];
    table(&["count", "measured"], rows.into_iter().map(Vec::from))
}

pub(crate) fn agent(rows: &[agent::Row]) -> String {
    let row = |agent::Row { name, is_judged_by_ratio, bare, plugin }: &agent::Row| {
        let excess = plugin.median - bare.median;
        let judgement = match is_judged_by_ratio {
            true => judged(plugin.median / bare.median, Some(MAX_AGENT_RATIO)),
            false => format!(
                "{excess:+.0} ms ({} {MAX_CLI_EXCESS_MS})",
                verdict(excess <= MAX_CLI_EXCESS_MS)
            ),
        };
        vec![(*name).into(), millis(*bare), millis(*plugin), judgement]
    };
    table(&["agent mode", "bare client", "DSH", "difference"], rows.iter().map(row))
}

pub(crate) fn millis(Spread { median, least, most }: Spread) -> String {
    format!("{median:.0} ms, from {least:.0} to {most:.0}")
}

pub(crate) fn targets(title: &str, rows: Vec<commands::Row>) -> String {
    let row = |(name, figure, target, is_met): commands::Row| {
        vec![name.into(), format!("{figure} ({} {target})", verdict(is_met))]
    };
    table(&[title, "measured"], rows.into_iter().map(row))
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let head = [header.join(" | "), vec!["---"; header.len()].join(" | ")];
    let lines = head.into_iter().chain(rows.map(|cells| cells.join(" | ")));
    lines.map(|line| format!("| {line} |")).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_task_is_judged_by_the_median_of_its_runs() {
    use crate::{measure::Case, task::Task};

    let costs = |seconds: &[f64]| {
        Vec::from_iter(seconds.iter().map(|&seconds| Cost { seconds, ..Cost::default() }))
    };
    let compared = |task, profile, first: &[f64], repeat| Comparison {
        case: Case { task, profile, runs: first.len() },
        own: costs(&[10.0, 10.0, 20.0]),
        first: costs(first),
        repeat: costs(repeat),
    };
    let table = tasks(&[
        compared(Task::Review, Profile::Recorded, &[19.0, 10.0, 21.0], &[]),
        compared(Task::Review, Profile::Slow, &[10.0, 12.0], &[10.2, 10.2]),
        compared(Task::Headless, Profile::Recorded, &[15.0], &[]),
    ]);
    assert_eq!(
        Vec::from_iter(table.lines()),
        [
            "| task | recorded, first time, 3 runs | slow, first time, 2 runs | slow, its repeat |",
            "| --- | --- | --- | --- |",
            "| five tool calls with auto-review | 1.050 × (meets 1.10), from 1.00 to 1.90 \
             | 1.100 × (**misses** 1.05), from 1.00 to 1.20 | 1.020 ×, from 1.02 to 1.02 |",
            "| a whole headless run of one question | 1.500 ×, from 1.50 to 1.50 | - | - |",
        ]
    );
}
