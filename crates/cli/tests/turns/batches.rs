//! The calls of one response reach DSH together, and none runs twice.

use serde_json::json;
use testkit::sidecar::Answer;
use testkit::sim::{Script, step};

use crate::{OK, Rig, bash};

const COMMANDS: [&str; 5] = ["c0", "c1", "c2", "c3", "c4"];

fn five_calls() -> Script {
    Script::new().once("go", COMMANDS.map(bash))
}

fn result(arguments: &str) -> String {
    format!("out-{}", arguments.split('"').nth(3).unwrap())
}

/// Returns how many calls each message held.
fn run_all(rig: &Rig, result: impl Fn(&str) -> String) -> Vec<usize> {
    let (sidecar, mut chat) = rig.open();
    let (mut answer, mut sizes): (Answer, _) = (chat.ask(&sidecar, "go"), Vec::new());
    while answer.reason() == "tool-calls" {
        sizes.push(answer.calls().len());
        answer = chat.give_results(&answer, &result).run(&sidecar);
    }
    assert_eq!(answer.said(), OK);
    assert_eq!(COMMANDS.map(|command| rig.held(&format!("out-{command}"))), [1; 5]);
    sizes
}

#[test]
fn five_calls_are_one_message_and_cost_no_further_model_call() {
    for rig in Rig::on_both_shapes(five_calls()) {
        assert_eq!(run_all(&rig, result), [5]);
        let log = rig.sim.log();
        assert_eq!((log.model_calls().len(), log.calls_sent(), log.prompts().len()), (2, 5, 1));
    }
}

#[test]
fn results_that_must_be_handed_over_go_together() {
    let rig = Rig::new(five_calls());
    assert_eq!(run_all(&rig, |call| result(call) + &".".repeat(50_000)), [5]);
    assert_eq!(rig.sim.log().model_calls().len(), 3);
}

#[test]
fn a_server_that_asks_one_at_a_time_is_answered_one_at_a_time() {
    let rig = Rig::new(Script { asks_one_at_a_time: true, ..five_calls() });
    assert_eq!(run_all(&rig, result), [1; 5]);
    assert_eq!(rig.sim.log().model_calls().len(), 2);
}

#[test]
fn a_call_that_the_engine_skips_has_its_result_handed_over() {
    let mut steps = COMMANDS.map(bash);
    steps[2] = step::call_skipped("bash", json!({"command": "c2"}));
    assert_eq!(run_all(&Rig::new(Script::new().once("go", steps)), result), [5]);
}

#[test]
fn a_batch_outlives_a_stop_a_death_and_a_restart() {
    for accident in ["stop", "restart", "exit"] {
        let rig = Rig::new(five_calls());
        let (mut sidecar, mut chat) = rig.open();
        let asked = chat.ask(&sidecar, "go");
        match accident {
            "stop" => sidecar.abort(asked.id),
            "restart" => drop(sidecar.command("restart")),
            _ => {
                sidecar.kill();
                rig.sim.wait_until_all_gone();
                sidecar = rig.open().0;
            }
        }
        assert_eq!(chat.give_results(&asked, result).run(&sidecar).said(), OK, "{accident}");
        assert_eq!(COMMANDS.map(|command| rig.held(&format!("out-{command}"))), [1; 5]);
        // A session that is handed the results, or a new one that is told the calls have run.
        assert_eq!(rig.held("did reach DSH") + rig.held("already run"), 1, "{accident}");
    }
}
