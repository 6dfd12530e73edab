//! After DSH has compacted, the model holds what DSH holds.

use serde_json::json;
use testkit::Shape;
use testkit::dsh::{Conversation, Sdk};
use testkit::engine::{Gate, Reply};

use crate::stage::{SUMMARY, Stage, assert_agrees, delegate, filler, is_compaction};

crate::on_both_shapes!(a_compaction_may_fall_between_a_call_and_its_result);

fn compactions(chat: &Conversation<'_>) -> usize {
    chat.events().of_type("compaction/summary").len()
}

fn a_compaction_may_fall_between_a_call_and_its_result(shape: Shape) {
    let stage = Stage::new(shape);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    let (old, recent) = (filler("old", 150_000), filler("recent", 130_000));
    stage.turn(&chat, &old, []);
    stage.crowd();
    // The engine reports a model call's usage by the next call at the latest.
    let calls =
        ["the first result", "the second result"].map(|result| stage.call_returning(result));
    let request = stage.turn(&chat, &recent, calls);

    let events = chat.events();
    let kinds: Vec<_> = events.0.iter().map(|event| event["type"].as_str().unwrap()).collect();
    let compacted = kinds.iter().position(|kind| *kind == "compaction/summary");
    let before = &kinds[..compacted.expect("DSH did not compact")];
    let last = before.iter().rfind(|kind| ["tool/result", "assistant/message"].contains(kind));
    assert_eq!(last, Some(&"tool/result"), "{kinds:?}");
    assert_agrees(&chat, &request);
    assert_eq!((request.count("old at byte"), request.count(SUMMARY)), (0, 1));
    assert_eq!(events.tool_calls().len(), 2);

    let side_call = stage.engine.wait_for_request(is_compaction);
    assert_eq!(side_call.count(&old), 1);
    assert!(side_call.tool("read").is_none(), "{:?}", side_call.tool_names());

    chat.command("/compact");
    let request = stage.turn(&chat, "After a compaction by hand.", []);
    assert_agrees(&chat, &request);
    assert_eq!(request.count("recent at byte"), 0);
}

/// Nothing is staged here: the usage is what the requests weigh, and DSH's own estimate of Chinese
/// text is a third of that.
#[test]
fn a_conversation_grows_past_two_compactions_with_a_subagent_on_the_way() {
    let stage = Stage::new(Shape::V1_5_2);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    // DSH may compact twice in one round, so the later compaction is counted from the subagent.
    let mut before_subagent = None;
    for round in 0.. {
        assert!(round < 20, "only {} compactions", compactions(&chat));
        let message =
            filler(&format!("第{round}条消息：{}", "天地玄黄，宇宙洪荒。".repeat(9)), 90_000);
        let result = filler(&format!("第{round}个结果"), 6_000);
        let request = stage.turn(&chat, &message, [stage.call_returning(&result)]);
        assert_agrees(&chat, &request);
        // Past this the engine would drop history by itself.
        assert!(request.transcript().len() < 700_000, "DSH compacts too late");
        match (before_subagent, compactions(&chat)) {
            (None, so_far @ 1..) => {
                before_subagent = Some(so_far);
                run_subagent(&stage, &sdk, &chat);
            }
            (Some(before), so_far) if so_far > before => break,
            _ => {}
        }
    }
    assert_eq!(stage.engine.last_request().count("第0条消息"), 0);
}

fn run_subagent(stage: &Stage, sdk: &Sdk, chat: &Conversation<'_>) {
    let gate = Gate::default();
    let childs = Reply::wait(&gate).then(Reply::text("一共四十二。"));
    stage.queue([delegate(stage, "数一数。", childs), Reply::text("Delegated.")]);
    assert_eq!(chat.ask("Hand this to a subagent.").answer(), "Delegated.");
    stage.queue([Reply::text("The child has reported.")]);
    gate.open();
    sdk.request("session/wait", json!({"sessionId": chat.id()}));
    let request = stage.engine.last_request();
    assert_eq!(request.count("一共四十二。"), 1, "{request:.3000?}");
    assert_agrees(chat, &request);
}

/// With a window that large, the engine drops history before DSH sees a need to.
#[test]
fn a_silent_compaction_by_the_engine_makes_dsh_compact_too() {
    let stage = Stage::with(Shape::V1_5_2, json!({"contextWindow": 1_000_000}), |engine| engine);
    // The engine's own request for a summary gets this reply too.
    stage.answer_when("", Reply::text("Noted."));
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    for round in 0..4 {
        assert_eq!(chat.ask(&filler(&format!("message {round}"), 170_000)).answer(), "Noted.");
        assert_agrees(&chat, &stage.engine.last_request());
    }
    assert_eq!(chat.ask(&filler("one too many", 170_000)).answer(), "Noted.");
    assert_agrees(&chat, &stage.engine.last_request());
    assert_eq!(compactions(&chat), 1);
}

#[test]
fn an_overflow_at_google_makes_dsh_compact_and_go_on() {
    let stage = Stage::new(Shape::V1_5_2);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    stage.turn(&chat, &filler("old", 20_000), []);
    let overflow = "The input token count exceeds the maximum number of tokens allowed.";
    let request = stage.turn(&chat, "One too many.", [Reply::error(400, overflow)]);
    assert_eq!((compactions(&chat), request.count("old at byte")), (1, 0));
    assert_agrees(&chat, &request);
}
