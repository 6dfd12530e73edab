//! Nothing waits for another's answer.

use serde_json::json;
use testkit::engine::{Gate, Reply, TITLE};
use testkit::{Shape, wait_for};

use crate::stage::{Stage, assert_agrees, delegate, deliver};

#[test]
fn conversations_a_subagent_and_titles_run_at_once() {
    let gate = Gate::default();
    let held_back = |text: &str| Reply::wait(&gate).then(Reply::text(text));
    // With the default settings, so that a spare session joins in.
    let stage =
        Stage::with(Shape::V1_5_2, json!({}), |engine| engine.with_titles(held_back(TITLE)))
            .with_row(json!({"id": "session-title-llm", "disabled": false}));
    let sdk = stage.dsh.sdk();
    let [parked, streaming, parent] = [(); 3].map(|()| sdk.conversation());

    stage.queue([deliver("slow")]);
    let parked_turn = parked.start("Alpha runs a tool.");
    stage.wait_for_tool("slow");
    stage.answer_when("Beta thinks.", held_back("Beta's answer."));
    let streaming_turn = streaming.start("Beta thinks.");
    stage.turn(
        &parent,
        "Gamma delegates.",
        [delegate(&stage, "Delta helps.", held_back("Delta's answer."))],
    );
    for waiting in ["Beta thinks.", ">\nDelta helps."] {
        stage.engine.wait_for_request(|request| request.prompt().contains(waiting));
    }
    wait_for("a title call", || stage.engine.title_requests().pop());

    stage.queue([Reply::text("Alpha's answer.")]);
    stage.dsh.write("slow", "Alpha's result");
    assert_eq!(parked_turn.wait().answer(), "Alpha's answer.");
    assert_agrees(&parked, &stage.engine.last_request());

    stage.queue([Reply::text("Gamma's answer.")]);
    gate.open();
    assert_eq!(streaming_turn.wait().answer(), "Beta's answer.");
    sdk.request("session/wait", json!({"sessionId": parent.id()}));
    assert_eq!(parent.events().answer(), "Gamma's answer.");
    assert_agrees(&parent, &stage.engine.last_request());
    assert_eq!(stage.engine.last_request().count("Delta's answer."), 1);
    wait_for("Alpha's title", || {
        parked
            .events()
            .of_type("session/title")
            .iter()
            .any(|event| event["title"] == TITLE)
            .then_some(())
    });

    for request in stage.engine.requests() {
        let mentioned = ["Alpha", "Beta", "Gamma"].iter().filter(|name| request.count(name) > 0);
        assert!(mentioned.count() <= 1, "conversations are mixed up in {request:?}");
    }
    sdk.close().answer();
    stage.dsh.assert_no_processes();
}
