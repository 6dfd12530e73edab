//! Times the import of a conversation from the simulated CLI's terminal into real DSH.

use serde_json::json;
use testkit::sim::{Script, Sim, TerminalConversation};

use crate::report::{millis, targets};
use crate::spread::Spread;

const SIZES: [usize; 2] = [500, 5_000];
const GOES: usize = 3;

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
        let times = (0..GOES).map(|go| sdk.import_timed(&dsh.workspace(), &id(turns, go)));
        Spread::of(times).expect("at least one go")
    });
    let growth = many.median / few.median;
    let rows = vec![
        ("500 turns", millis(few), "3000", few.median < 3_000.0),
        ("5,000 turns ÷ 500", format!("{growth:.1} ×"), "12", growth <= 12.0),
    ];
    targets("importing from the terminal", rows)
}
