//! Each way in which a request reaches the model.

use serde_json::json;
use testkit::dsh::text;
use testkit::sidecar::Chat;
use testkit::sim::{Script, step};

use crate::{OK, Rig, bash, reminder, side_call};

#[test]
fn text_and_reasoning_stream_before_the_turn_ends() {
    let steps =
        [step::thought("Hm."), step::text("One, "), step::wait_for("go"), step::text("two.")];
    for rig in Rig::on_both_shapes(Script::new().on("count", steps)) {
        let (sidecar, mut chat) = rig.open();
        chat.options["temperature"] = 0.2.into();
        chat.options["stop"] = json!(["\n"]);
        let mut generation = chat.say("count").start(&sidecar);
        assert!(generation.read_until(|so_far| so_far.text == "One, ").reasoning.ends_with("Hm."));
        rig.sim.open_gate("go");
        assert_eq!(generation.wait().said(), "One, two.");
    }
}

#[test]
fn turn_100_sends_its_message_and_little_more() {
    for rig in Rig::on_both_shapes(Script { log_holdings: false, ..Script::new() }) {
        let (sidecar, mut chat) = rig.open();
        (1..100)
            .for_each(|turn| assert_eq!(chat.ask(&sidecar, &format!("turn {turn}")).said(), OK));
        let before = rig.sim.log().received().len();
        chat.ask(&sidecar, "turn 100").said();
        let sent: usize = rig.sim.log().received()[before..].iter().map(|line| line.bytes).sum();
        assert!(rig.last_prompt().contains("turn 100") && sent <= "turn 100".len() + 300, "{sent}");
        assert_eq!(rig.counts(), [1, 1, 0]);
    }
}

#[test]
fn a_result_and_its_reminders_continue_the_same_prompt() {
    let script = Script::new().once("list", [step::text("Looking."), bash("ls")]);
    for rig in Rig::on_both_shapes(script.on("Cargo.toml", [step::text("Rust.")])) {
        let (sidecar, mut chat) = rig.open();
        let asked = chat.ask(&sidecar, "list");
        assert_eq!((&*asked.text, &asked.call()["name"]), ("Looking.", &json!("bash")));
        assert_eq!(asked.call()["arguments"], r#"{"command":"ls"}"#);
        chat.give_result(&asked, "Cargo.toml").messages.push(reminder("plan-mode", "Only plan."));
        assert_eq!(chat.run(&sidecar).said(), "Rust.");
        assert_eq!((rig.held("Only plan."), rig.sim.log().prompts().len()), (1, 1));
    }
}

#[test]
fn the_human_never_speaks_from_inside_a_result() {
    let rig = Rig::new(Script::new().once("list", [bash("ls"), bash("queued")]));
    let (sidecar, mut chat) = rig.open();
    let asked = chat.ask(&sidecar, "list");
    assert_eq!(chat.give_result(&asked, "Cargo.toml").ask(&sidecar, "Wait!").said(), OK);
    let prompt = rig.last_prompt();
    assert!(["did reach DSH", "Cargo.toml", "Wait!"].iter().all(|part| prompt.contains(part)));
    assert_eq!((rig.held("Cargo.toml"), rig.counts()), (1, [1, 1, 0]));
}

#[test]
fn a_result_after_either_sides_deadline_is_handed_over() {
    let script = Script::new().once("build", [bash("make")]);
    let ours = (script.clone(), json!({"toolTimeoutMs": 50}));
    let theirs = (
        Script { call_deadline_ms: 1_000, ..script.on("timed out after", [step::silence()]) },
        json!({}),
    );
    for (script, settings) in [ours, theirs] {
        let rig = Rig::new(script);
        let (sidecar, mut chat) = rig.open_with(settings);
        let asked = chat.ask(&sidecar, "build");
        rig.sim.wait_until("the cancel", |log| !log.messages("session/cancel").is_empty());
        assert_eq!(chat.give_result(&asked, "linked at last").run(&sidecar).said(), OK);
        assert_eq!((rig.held("linked at last"), rig.counts()), (1, [1, 1, 0]));
    }
}

#[test]
fn stop_keeps_the_session_and_the_cancellation_text_stays_out() {
    let script = Script::new().once("talk", [step::text("So"), step::silence()]);
    let odd = Script { cancel_stop_reason: "end_turn".into(), ..script.clone() };
    for script in [script, odd] {
        let rig = Rig::new(script.once("run", [bash("sleep 999")]));
        let (sidecar, mut chat) = rig.open();
        let mut generation = chat.say("talk").start(&sidecar);
        sidecar.abort(generation.read_until(|so_far| so_far.text == "So").id);
        let stopped = chat.keep(generation);
        assert_eq!((stopped.reason(), &*stopped.text), ("aborted", "So"));

        let asked = chat.ask(&sidecar, "run");
        assert_eq!(asked.text, "");
        sidecar.abort(asked.id);
        rig.sim.wait_until("two cancels", |log| log.messages("session/cancel").len() == 2);
        assert_eq!(chat.give_result(&asked, "It was stopped.").ask(&sidecar, "next").said(), OK);
        assert_eq!(rig.counts(), [1, 1, 0]);
    }
}

#[test]
fn an_edit_and_a_fork_each_get_a_session_of_their_own() {
    for rig in Rig::on_both_shapes(Script::new()) {
        let (sidecar, mut chat) = rig.open();
        chat.ask(&sidecar, "my secret");
        let mut fork = chat.clone();
        fork.options["sessionId"] = "fork".into();
        fork.ask(&sidecar, "aside");
        assert_eq!((rig.held("my secret"), rig.counts()), (1, [1, 2, 0]));

        chat.ask(&sidecar, "onward");
        assert_eq!((rig.held("aside"), rig.counts()), (0, [1, 2, 0]));

        chat.messages[1]["content"] = json!([text("redacted")]);
        chat.ask(&sidecar, "again");
        assert_eq!(
            ["my secret", "redacted", "onward", "You are in DSH."].map(|t| rig.held(t)),
            [0, 1, 1, 1]
        );
        assert_eq!(rig.counts(), [1, 3, 0]);
    }
}

#[test]
fn a_long_message_goes_in_parts_whose_replies_and_calls_go_nowhere() {
    let script = Script::new().once("more of it follows", [step::text("Noise."), bash("early")]);
    let rig = Rig::new(script.on("last part", [step::text("Read it all.")]));
    let (sidecar, mut chat) = rig.open();
    let answer = chat.ask(&sidecar, &"龘".repeat(170_000));
    assert_eq!(answer.said(), "Read it all.");
    assert_eq!((rig.held("龘"), rig.sim.log().prompts().len()), (170_000, 3));
}

#[test]
fn conversations_and_a_title_run_at_once() {
    let script = Script::new().on("wait", [step::wait_for("go"), step::text("Done.")]);
    let rig = Rig::new(script.side_calls([step::text("A title")]));
    let (sidecar, mut chat) = rig.open();
    let waiting = [chat.say("wait").start(&sidecar), Chat::new("sub").say("wait").start(&sidecar)];
    assert_eq!(side_call(&chat, "session-title").run(&sidecar).said(), "A title");
    rig.sim.wait_until("three model calls", |log| log.model_calls().len() == 3);
    rig.sim.open_gate("go");
    assert_eq!(waiting.map(|generation| generation.wait().text), ["Done."; 2]);
}

#[test]
fn without_reuse_each_turn_has_a_new_session_but_a_tool_round_does_not() {
    let rig = Rig::new(Script::new().once("list", [bash("ls")]));
    let (sidecar, mut chat) = rig.open_with(json!({"reuseSessions": false}));
    let asked = chat.ask(&sidecar, "list");
    chat.give_result(&asked, "Cargo.toml").run(&sidecar).said();
    chat.ask(&sidecar, "thanks").said();
    assert!(rig.last_prompt().contains("Cargo.toml"));
    assert_eq!(rig.counts(), [1, 2, 0]);
}

#[test]
fn a_request_that_cannot_be_answered_says_why_and_spoils_nothing() {
    let rig = Rig::new(Script::new().once("list", [step::wait_for("go"), bash("ls")]));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.run(&sidecar).failure().0, "ACP_INVALID_REQUEST");
    let first = chat.say("list").start(&sidecar);
    assert_eq!(chat.run(&sidecar).failure().0, "ACP_SESSION_BUSY");
    rig.sim.open_gate("go");
    let asked = chat.keep(first);
    assert_eq!(chat.run(&sidecar).failure().0, "ACP_TOOL_RESULTS_MISSING");
    assert_eq!(chat.give_result(&asked, "Cargo.toml").run(&sidecar).said(), OK);
}
