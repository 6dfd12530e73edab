//! The verdicts and the figures behind them, as Markdown.

use crate::measure::Comparison;
use crate::{Profile, agent};

const FIRST: usize = 0;
const REPEAT: usize = 1;
const MAX_BYTES_RATIO: f64 = 1.7;
const MAX_AGENT_RATIO: f64 = 1.02;
const MAX_CLI_EXCESS_MS: f64 = 100.0;

/// The comparisons of one task must be neighbours.
pub(crate) fn tasks(comparisons: &[Comparison]) -> String {
    let header = ["task", "recorded, first time", "slow and quick, first time", "their repeat"];
    table(&header, comparisons.chunk_by(|a, b| a.task == b.task).map(verdicts))
}

fn verdicts(profiles: &[Comparison]) -> Vec<String> {
    let (name, targets) = profiles[0].task.row();
    let cell = |is_recorded: bool, go: usize, target: Option<f64>| {
        let chosen = profiles.iter().filter(|it| (it.profile == Profile::Recorded) == is_recorded);
        let ratios =
            chosen.filter_map(|it| Some(it.plugin.get(go)?.seconds / it.own.get(go)?.seconds));
        ratios.reduce(f64::max).map_or("-".into(), |ratio| judged(ratio, target))
    };
    vec![
        name.into(),
        cell(true, FIRST, targets[0]),
        cell(false, FIRST, targets[1]),
        cell(false, REPEAT, None),
    ]
}

fn judged(ratio: f64, target: Option<f64>) -> String {
    let verdict = target.map(|limit| format!(" ({} {limit:.2})", verdict(ratio <= limit)));
    format!("{ratio:.3} ×{}", verdict.unwrap_or_default())
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "meets" } else { "**misses**" }
}

/// Each cell gives the first time, and then any repeat.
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
    let row = |Comparison { task, profile, own, plugin }: &Comparison| {
        let column = |costs: &[crate::side::Cost], of: fn(&crate::side::Cost) -> String| {
            costs.iter().map(of).collect::<Vec<_>>().join(", ")
        };
        vec![
            task.row().0.into(),
            format!("{profile:?}"),
            column(own, |it| format!("{:.2}", it.seconds)),
            column(own, |it| it.model_calls.to_string()),
            column(plugin, |it| format!("{:.2}", it.seconds)),
            column(plugin, |it| it.model_calls.to_string()),
            column(plugin, |it| it.sessions.to_string()),
            column(plugin, |it| it.launches.to_string()),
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
        let excess = plugin - bare;
        let judgement = match is_judged_by_ratio {
            true => judged(plugin / bare, Some(MAX_AGENT_RATIO)),
            false => format!(
                "{excess:+.0} ms ({} {MAX_CLI_EXCESS_MS})",
                verdict(excess <= MAX_CLI_EXCESS_MS)
            ),
        };
        vec![(*name).into(), format!("{bare:.0} ms"), format!("{plugin:.0} ms"), judgement]
    };
    table(&["agent mode", "bare client", "DSH", "difference"], rows.iter().map(row))
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let head = [header.join(" | "), vec!["---"; header.len()].join(" | ")];
    let lines = head.into_iter().chain(rows.map(|cells| cells.join(" | ")));
    lines.map(|line| format!("| {line} |")).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_first_time_is_judged_on_the_worse_profile() {
    use crate::{side::Cost, task::Task};

    let costs =
        |seconds: [f64; 2]| Vec::from(seconds.map(|seconds| Cost { seconds, ..Cost::default() }));
    let profiles = [
        (Profile::Recorded, [10.5, 20.0]),
        (Profile::Slow, [10.1, 10.2]),
        (Profile::Quick, [12.0, 10.0]),
    ]
    .map(|(profile, ours)| Comparison {
        task: Task::Review,
        profile,
        own: costs([10.0; 2]),
        plugin: costs(ours),
    });
    assert_eq!(
        verdicts(&profiles)[1..],
        ["1.050 × (meets 1.10)", "1.200 × (**misses** 1.05)", "1.020 ×"]
    );
}
