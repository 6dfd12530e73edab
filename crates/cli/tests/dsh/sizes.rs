//! The engine cuts what is too long and gives up on what is too late. The model still gets it all.

use serde_json::json;
use testkit::engine::Reply;
use testkit::{Shape, wait_for};

use crate::stage::{Stage, assert_agrees, deliver, filler, held};

crate::on_both_shapes!(
    results_around_each_limit_arrive_whole,
    a_history_of_500_kb_arrives_whole,
    a_result_after_the_deadline_is_handed_over,
);

/// DSH itself neither shortens a result nor compacts.
fn roomy(shape: Shape, reuse_sessions: bool) -> Stage {
    let settings = json!({"contextWindow": 1_000_000, "reuseSessions": reuse_sessions});
    Stage::with(shape, settings, |engine| engine)
        .with_row(json!({"id": "spill-policy", "disabled": true}))
}

fn results_around_each_limit_arrive_whole(shape: Shape) {
    let stage = roomy(shape, true);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    // Our own limit and then the engine's, for a result and then for a message.
    let (limit, engines) = if shape == Shape::V1_3_0 { (4_000, 4_096) } else { (45_000, 49_152) };
    for bytes in [limit, limit + 1, engines + 1, 179_000, 192_001] {
        let result = filler(&format!("结果 of {bytes}"), bytes);
        let request =
            stage.turn(&chat, &format!("Fetch {bytes}."), [stage.call_returning(&result)]);
        assert_eq!(held(&request).matches(&result).count(), 1, "{bytes} bytes");
        assert_eq!(request.new_result().is_some(), bytes <= limit, "{bytes} bytes");
    }

    // The engine has another limit for errors, and DSH puts `Error: ` before them.
    for bytes in [limit - 7, limit - 6] {
        let (file, error) = (format!("error-{bytes}"), filler(&format!("error of {bytes}"), bytes));
        stage.dsh.write(&file, &error);
        let call = Reply::call("deliver", json!({"file": file, "fail": true}));
        let request = stage.turn(&chat, &format!("Fail with {bytes}."), [call]);
        assert_eq!(request.count(&error), 1, "{bytes} bytes");
        assert_eq!(request.new_result().is_some(), bytes == limit - 7, "{bytes} bytes");
    }
    assert_agrees(&chat, &stage.engine.last_request());
    assert_eq!(stage.sessions_used(), 1);
}

fn a_history_of_500_kb_arrives_whole(shape: Shape) {
    let stage = roomy(shape, false);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    for bytes in [179_000, 321_000] {
        stage.turn(&chat, &filler(&format!("消息 of {bytes}"), bytes), []);
    }
    assert_eq!(stage.sessions_used(), 2, "the second session was sent all of it");
    assert_agrees(&chat, &stage.engine.last_request());
    assert_eq!(chat.events().texts().len(), 2, "the OK after each part is not the user's to see");
}

fn a_result_after_the_deadline_is_handed_over(shape: Shape) {
    let stage = Stage::with(shape, json!({"toolTimeoutMs": 500}), |engine| engine);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    stage.queue([deliver("slow"), Reply::text("Worth the wait.")]);
    let turn = chat.start("Run the slow tool.");
    stage.wait_for_tool("slow");
    wait_for("the call to be given up", || (stage.count("session/cancel") == 1).then_some(()));
    stage.dsh.write("slow", "the late result");
    assert_eq!(turn.wait().answer(), "Worth the wait.");

    let request = stage.engine.last_request();
    assert!(request.prompt().contains("the late result"), "{request:?}");
    assert!(!request.results().concat().contains("timed out"), "{request:?}");
    assert_agrees(&chat, &request);
    assert_eq!(stage.engine.requests().len(), 2);
    assert_eq!((stage.dsh.deliveries("slow"), stage.sessions_used()), (1, 1));
}

/// As when the laptop slept through our own deadline.
#[test]
fn a_result_that_the_engine_gave_up_on_is_handed_over() {
    let stage = Stage::with(Shape::V1_5_2, json!({}), |engine| engine.with_call_deadline(4));
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    stage.queue([deliver("slow")]);
    // Whether the engine asks the model again before our cancel lands is a race.
    stage.answer_when("the late result", Reply::text("Worth the wait."));
    stage.queue([Reply::hang()]);
    let turn = chat.start("Run the slow tool.");
    wait_for("the turn to be cancelled", || (stage.count("session/cancel") == 1).then_some(()));
    stage.dsh.write("slow", "the late result");
    assert_eq!(turn.wait().answer(), "Worth the wait.");
    assert_agrees(&chat, &stage.engine.last_request());
    assert_eq!(stage.dsh.deliveries("slow"), 1);
}

#[test]
fn a_greetings_request_is_at_most_1_7_times_that_of_dshs_own_provider() {
    let [own, plugin] = testkit::greeting::request_bytes();
    assert!(plugin * 10 <= own * 17, "{plugin} bytes against {own}");
}
