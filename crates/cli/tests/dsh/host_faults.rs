//! DSH or the sidecar ends in the middle of a turn.

use testkit::Shape;
use testkit::dsh::{Dsh, Signal};
use testkit::engine::Reply;
use testkit::sim::{Script, Sim, step};

use crate::stage::{Stage, assert_agrees, deliver};

/// Returns DSH's exit code. The server is the worst kind: it has children, and leaves only by
/// force.
fn signal_in_mid_turn(signal: Signal) -> Option<i32> {
    let mut script = Script::new().on("Take your time.", [step::text("Well"), step::hang()]);
    (script.ignore_eof, script.ignore_sigterm, script.children) = (true, true, 2);
    let sim = Sim::new(script);
    let dsh = Dsh::new().with_settings(sim.settings());
    let running = dsh.start_headless("Take your time.");
    sim.wait_until("the model is called", |log| !log.model_calls().is_empty());
    assert!(sim.alive().len() >= 3, "{:?}", sim.alive());
    running.signal(signal);
    let code = running.wait().status.code();
    dsh.assert_no_processes();
    sim.wait_until_all_gone();
    code
}

#[test]
fn nothing_outlives_a_killed_dsh() {
    signal_in_mid_turn(Signal::Kill);
}

#[cfg(unix)]
#[test]
fn nothing_outlives_an_interrupted_or_terminated_dsh() {
    assert_eq!(signal_in_mid_turn(Signal::Interrupt), Some(130));
    assert_eq!(signal_in_mid_turn(Signal::Term), Some(0));
}

#[test]
fn no_engine_outlives_a_dsh_killed_with_a_call_parked() {
    let stage = Stage::new(Shape::V1_5_2);
    stage.queue([deliver("never")]);
    let running = stage.dsh.start_headless("Run the endless tool.");
    stage.wait_for_tool("never");
    let processes = stage.dsh.processes();
    assert!(
        processes.iter().any(|process| process.command.contains("localharness")),
        "{processes:#?}"
    );
    running.signal(Signal::Kill);
    stage.dsh.assert_no_processes();
}

fn kill_sidecar(dsh: &Dsh) {
    let mut sidecars = dsh.processes();
    sidecars.retain(|process| process.command.ends_with(" sidecar"));
    assert_eq!(sidecars.len(), 1, "{:#?}", dsh.processes());
    sidecars[0].signal(Signal::Kill);
}

#[test]
fn a_turn_outlives_the_sidecar_and_runs_no_tool_twice() {
    let stage = Stage::new(Shape::V1_5_2).with_quick_retries();
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();

    stage.queue([deliver("running"), Reply::text("Recovered once.")]);
    let turn = chat.start("Lose it while the tool runs.");
    stage.wait_for_tool("running");
    kill_sidecar(&stage.dsh);
    stage.dsh.write("running", "the result of the first tool");
    assert_eq!(turn.wait().answer(), "Recovered once.");
    assert_agrees(&chat, &stage.engine.last_request());

    stage.dsh.write("done", "the result of the second tool");
    let streaming = Reply::text("Half an answer").then(Reply::hang());
    stage.queue([deliver("done"), streaming, Reply::text("Recovered twice.")]);
    let turn = chat.start("Lose it while the answer streams.");
    chat.wait_for_streamed("Half an answer");
    kill_sidecar(&stage.dsh);
    assert_eq!(turn.wait().texts(), ["", "Recovered twice."]);
    assert_agrees(&chat, &stage.engine.last_request());

    assert_eq!((stage.dsh.deliveries("running"), stage.dsh.deliveries("done")), (1, 1));
    sdk.close().answer();
    stage.dsh.assert_no_processes();
}
