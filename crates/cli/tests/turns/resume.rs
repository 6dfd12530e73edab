//! A conversation outlives the server's process, and DSH's.

use serde_json::json;
use testkit::sim::{Action, Script, step};

use crate::{OK, Rig, bash};

#[test]
fn after_a_restart_only_what_is_new_is_sent_and_the_model_is_set_again() {
    for rig in Rig::on_both_shapes(Script::new().once("list", [bash("ls")])) {
        let (sidecar, mut chat) = rig.open();
        chat.options["model"] = "gemini-3.6-flash-low".into();
        chat.ask(&sidecar, "remember 42");
        sidecar.close();

        let (sidecar, _) = rig.open();
        let asked = chat.ask(&sidecar, "list");
        assert!(rig.last_prompt().len() < 100, "{}", rig.last_prompt());
        chat.give_result(&asked, "Cargo.toml").run(&sidecar).said();
        assert_eq!((rig.held("remember 42"), rig.counts()), (1, [2, 1, 1]));
        assert_eq!(rig.last_model_call().model, "gemini-3.6-flash-low");
    }
}

#[test]
fn an_idle_process_lapses_and_its_conversation_resumes() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open_with(json!({"idleProcessTimeoutMs": 50}));
    chat.ask(&sidecar, "remember 42");
    rig.sim.wait_until_all_gone();
    assert_eq!(chat.ask(&sidecar, "what was it?").said(), OK);
    assert_eq!((rig.held("remember 42"), rig.counts()), (1, [2, 1, 1]));
}

#[test]
fn two_hosts_never_write_to_one_session() {
    let rig = Rig::new(Script::new());
    let (first, mut chat) = rig.open();
    chat.ask(&first, "shared past");
    let ((second, _), mut twin) = (rig.open(), chat.clone());
    twin.ask(&second, "in the second").said();
    chat.ask(&first, "in the first").said();
    assert_eq!((rig.held("in the second"), rig.counts()), (0, [2, 2, 0]));
}

#[test]
fn a_session_that_has_moved_on_or_is_gone_is_built_again() {
    let rig = Rig::new(Script::new().once("crash", [step::text("So"), step::silence()]));
    let (sidecar, mut chat) = rig.open();
    chat.ask(&sidecar, "remember 42");
    chat.clone().say("crash").start(&sidecar).read_until(|so_far| so_far.text == "So");
    sidecar.kill();
    rig.sim.wait_until_all_gone();

    let (sidecar, _) = rig.open();
    chat.ask(&sidecar, "second").said();
    assert_eq!((rig.held("crash"), rig.held("remember 42"), rig.counts()), (0, 1, [2, 2, 0]));
    sidecar.close();

    let gone = json!({"code": -32002, "message": "Session not found in the current GEMINI_HOME"});
    rig.sim.edit(|script| script.intercept("session/resume", None, Action::Fail(gone)));
    let (sidecar, _) = rig.open();
    assert_eq!((chat.ask(&sidecar, "third").said(), chat.retried.len()), (OK, 0));
    assert_eq!((rig.held("remember 42"), rig.counts()), (1, [3, 3, 0]));
}

#[test]
fn a_reload_during_a_tool_run_keeps_its_result() {
    let rig = Rig::new(Script::new().once("deploy", [bash("ship")]));
    let (sidecar, mut chat) = rig.open();
    let asked = chat.ask(&sidecar, "deploy");
    sidecar.close();
    let (sidecar, _) = rig.open();
    assert_eq!(chat.give_result(&asked, "shipped").run(&sidecar).said(), OK);
    assert_eq!((rig.held("shipped"), rig.sim.log().calls_sent()), (1, 1));
}

#[test]
fn restart_replaces_the_server_and_loses_nothing() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open();
    chat.ask(&sidecar, "remember 42");
    sidecar.command("restart").unwrap();
    assert_eq!((chat.ask(&sidecar, "what was it?").said(), chat.retried.len()), (OK, 0));
    assert_eq!((rig.held("remember 42"), rig.counts()), (1, [2, 1, 1]));
}
