//! What DSH is told about the context's size, and what follows when the server compacts.

use serde_json::json;
use testkit::sim::{Script, step};

use crate::{OK, Rig, bash, reminder, side_call};

#[test]
fn usage_is_the_latest_context_size_and_never_the_turns_total() {
    let script = Script::new().once("first", [step::used(7_000), step::text("Hi.")]);
    let script = script.once("list", [step::used(8_000), bash("ls")]);
    let rig = Rig::new(script.on("Cargo.toml", [step::used(9_000), step::text("Rust.")]));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "first").input_tokens, Some(7_000));
    let asked = chat.ask(&sidecar, "list");
    // The server reports a model call's size at about the time that its tool call arrives.
    assert!(matches!(asked.input_tokens, Some(7_000 | 8_000)), "{asked:?}");
    assert_eq!(chat.give_result(&asked, "Cargo.toml").run(&sidecar).input_tokens, Some(9_000));
    let status = || {
        sidecar
            .command("status")
            .unwrap()
            .split_once("Tokens of the last turn")
            .unwrap()
            .1
            .to_owned()
    };
    let totals = status();
    side_call(&chat, "session-title").run(&sidecar).said();
    assert_eq!(status(), totals);
    let model = sidecar.request("resolveModel", json!({"model": "gemini-3.8-flash"}));
    assert_eq!(model["context"]["contextWindow"], 180_000);
}

#[test]
fn a_silent_compaction_or_an_overflow_makes_dsh_compact_and_go_on() {
    let overflow = "Agent execution error: exceeding \
        cascade_config.checkpoint_config.max_token_limit (256000)";
    for steps in [vec![step::compact(), step::text("Who?")], vec![step::error_text(overflow)]] {
        let rig = Rig::new(Script::new().once("继续", steps).side_calls([step::text("摘要")]));
        let (sidecar, mut chat) = rig.open();
        chat.ask(&sidecar, &"汉".repeat(100_000)).said();
        assert_eq!(chat.ask(&sidecar, "继续").failure().0, "CONTEXT_WINDOW_EXCEEDED");

        let summary = side_call(&chat, "compaction").run(&sidecar);
        assert_eq!(rig.held("汉"), 100_000);
        chat.messages.splice(1..3, [reminder("compact-checkpoint", summary.said())]);
        assert_eq!(chat.run(&sidecar).said(), OK);
        assert_eq!(["汉", "摘要", "继续"].map(|text| rig.held(text)), [0, 1, 1]);
    }
}

#[test]
fn a_compaction_that_a_merged_report_hides_shows_at_the_next_call() {
    let (summary, answer) = (140_000, 20_000);
    let script = Script::new()
        .once("first", [step::used(135_000), step::text("One.")])
        .once("second", [step::used(summary + answer), step::text("Two.")])
        .once("third", [step::used(answer + 100), step::text("Three.")]);
    let rig = Rig::new(script);
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "first").said(), "One.");
    assert_eq!(chat.ask(&sidecar, "second").said(), "Two.");
    assert_eq!(chat.ask(&sidecar, "third").failure().0, "CONTEXT_WINDOW_EXCEEDED");
}

#[test]
fn a_compaction_between_a_call_and_its_result_loses_neither() {
    for rig in Rig::on_both_shapes(Script::new().once("list", [bash("ls -la")])) {
        let (sidecar, mut chat) = rig.open();
        chat.ask(&sidecar, "old news");
        let asked = chat.ask(&sidecar, "list");
        chat.messages.splice(1..4, [reminder("compact-checkpoint", "In short.")]);
        assert_eq!(chat.give_result(&asked, "Cargo.toml").run(&sidecar).said(), OK);
        assert_eq!(
            ["old news", "In short.", "ls -la", "Cargo.toml"].map(|text| rig.held(text)),
            [0, 1, 1, 1]
        );
    }
}
