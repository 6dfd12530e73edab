//! Times the import of a conversation from the simulated CLI's terminal into real DSH.

use serde_json::json;
use testkit::sim::{Script, Sim, TerminalConversation};

const SIZES: [usize; 2] = [500, 5_000];
const GOES: usize = 3;
const MOST_MS: f64 = 3_000.0;
const MOST_GROWTH: f64 = 12.0;

pub(crate) fn table() -> String {
    let sim = Sim::new(Script::new());
    let dsh = crate::agent::host().with_settings(json!({"agentCommand": sim.cli()}));
    let id = |turns: usize, go: usize| format!("terminal-{turns}-{go}");
    let stored = |turns, go| TerminalConversation {
        id: id(turns, go),
        cwd: dsh.workspace(),
        title: "A long day".into(),
        turns,
    };
    let all = SIZES.iter().flat_map(|&turns| (0..GOES).map(move |go| (turns, go)));
    let terminal = Vec::from_iter(all.map(|(turns, go)| stored(turns, go)));
    sim.edit(|script| Script { terminal, ..script });

    let sdk = dsh.sdk();
    let [few, many] = SIZES.map(|turns| {
        let mut times: [f64; GOES] =
            std::array::from_fn(|go| sdk.import_timed(&dsh.workspace(), &id(turns, go)));
        times.sort_by(f64::total_cmp);
        times[GOES / 2]
    });
    let (growth, verdict) = (many / few, |is_met| if is_met { "met" } else { "**missed**" });
    format!(
        "| importing from the terminal | time | target |\n|---|---|---|\n\
         | {} turns | {few:.0} ms | under {MOST_MS} ms: {} |\n\
         | {} turns | {many:.0} ms, {growth:.1} times that | at most {MOST_GROWTH} times: {} |",
        SIZES[0],
        verdict(few < MOST_MS),
        SIZES[1],
        verdict(growth <= MOST_GROWTH),
    )
}
