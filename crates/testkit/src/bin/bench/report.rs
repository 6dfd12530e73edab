//! The verdicts and the figures behind them, as Markdown.

use crate::{measure::Comparison, task::Target};

const FIRST: usize = 0;
const REPEAT: usize = 1;
/// What a headless run may take beyond its parts.
const HEADLESS_MARGIN: f64 = 1.05;

/// The comparisons of one task must be neighbours.
pub(crate) fn tables(comparisons: &[Comparison]) -> String {
    let verdicts = table(
        &["task", "target", "first time", "repeat", "verdict"],
        comparisons.chunk_by(|a, b| a.task == b.task).map(verdict),
    );
    let figures = table(
        &[
            "task",
            "profile",
            "own: seconds",
            "model calls",
            "plugin: seconds",
            "model calls",
            "sessions",
            "launches",
        ],
        comparisons.iter().map(figures),
    );
    format!("{verdicts}\n\nEach cell below gives the first time, then the repeat.\n\n{figures}")
}

fn verdict(profiles: &[Comparison]) -> Vec<String> {
    let (name, target) = profiles[0].task.row();
    let worse = |go| {
        let by_excess = |a: &&Comparison, b: &&Comparison| a.excess(go).total_cmp(&b.excess(go));
        profiles.iter().max_by(by_excess).expect("a task has a profile")
    };
    let target = match target {
        Target::Ratio(limit) => format!("at most {limit:.2} ×"),
        Target::OneMoreCall => "at most one more model call".into(),
        Target::OverlappedStart => "the model's time and the longer start, plus 5 %".into(),
    };
    let verdict = if worse(REPEAT).excess(REPEAT) <= 1.0 { "met" } else { "**missed**" };
    // The profile that is furthest from a target need not be the one with the larger ratio.
    let ratio = |go| profiles.iter().map(|it| it.ratio(go)).fold(0.0, f64::max);
    let [first, repeat] =
        [FIRST, REPEAT].map(|go| format!("{:.3} ×{}", ratio(go), worse(go).detail(go)));
    vec![name.into(), target, first, repeat, verdict.into()]
}

fn figures(comparison: &Comparison) -> Vec<String> {
    let Comparison { task, profile, own, plugin } = comparison;
    vec![
        task.row().0.into(),
        profile.to_string(),
        own.map(|cost| format!("{:.2}", cost.seconds)).join(", "),
        own.map(|cost| cost.model_calls.to_string()).join(", "),
        plugin.map(|cost| format!("{:.2}", cost.seconds)).join(", "),
        plugin.map(|cost| cost.model_calls.to_string()).join(", "),
        plugin.map(|cost| cost.sessions.to_string()).join(", "),
        plugin.map(|cost| cost.launches.to_string()).join(", "),
    ]
}

impl Comparison {
    /// What was measured, over what the target allows.
    fn excess(&self, go: usize) -> f64 {
        let (own, plugin) = (self.own[go], self.plugin[go]);
        match self.task.row().1 {
            Target::Ratio(limit) => self.ratio(go) / limit,
            Target::OneMoreCall => plugin.model_calls as f64 / (own.model_calls + 1) as f64,
            Target::OverlappedStart => plugin.seconds / self.headless_limit(go),
        }
    }

    fn ratio(&self, go: usize) -> f64 {
        self.plugin[go].seconds / self.own[go].seconds
    }

    /// What a target that is no ratio is judged on.
    fn detail(&self, go: usize) -> String {
        let (own, plugin) = (self.own[go], self.plugin[go]);
        match self.task.row().1 {
            Target::Ratio(_) => String::new(),
            Target::OneMoreCall => {
                format!("; {} model calls against {}", plugin.model_calls, own.model_calls)
            }
            Target::OverlappedStart => {
                let (profile, limit) = (self.profile, self.headless_limit(go));
                format!("; {profile}: {:.1} s, with {limit:.1} s allowed", plugin.seconds)
            }
        }
    }

    /// DSH's start is all of a run with its own provider but the model's time.
    fn headless_limit(&self, go: usize) -> f64 {
        let latency = self.profile.latency();
        let model = latency.model_call_ms as f64 / 1e3;
        let server = (latency.start_ms + latency.new_session_ms) as f64 / 1e3;
        HEADLESS_MARGIN * (model + server.max(self.own[go].seconds - model))
    }
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let head = [header.join(" | "), vec!["---"; header.len()].join(" | ")];
    let lines = head.into_iter().chain(rows.map(|cells| cells.join(" | ")));
    lines.map(|line| format!("| {line} |")).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_larger_ratio_is_shown_whatever_the_target() {
    use crate::{Profile, side::Cost, task::Task};
    let cost = |seconds| [Cost { seconds, ..Cost::default() }; 2];
    for task in [Task::Edit, Task::BigReads, Task::Headless] {
        let profiles =
            [(Profile::Slow, 8.0, 19.0), (Profile::Quick, 5.0, 9.0)].map(|(profile, own, ours)| {
                Comparison { task, profile, own: cost(own), plugin: cost(ours) }
            });
        assert!(verdict(&profiles)[3].starts_with("2.375 ×"));
    }
}
