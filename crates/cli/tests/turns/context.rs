//! What DSH is told about the context's size, and what follows when the server compacts.

use serde_json::json;
use testkit::Shape;
use testkit::sidecar::Answer;
use testkit::sim::{Script, step};

use crate::{OK, Rig, bash, reminder, side_call};

#[test]
fn a_growing_conversation_stays_in_one_session_and_dsh_is_told_its_size() {
    for (auth, shape) in [
        ("oauth-personal", Shape::V1_5_2),
        ("oauth-personal", Shape::V1_3_0),
        ("gemini-api-key", Shape::V1_5_2),
    ] {
        let script = Script::new().shape(shape).on("list", [bash("ls")]);
        let rig = Rig::new(if auth == "oauth-personal" { script } else { script.signed_out() });
        let (sidecar, mut chat) = rig.open_with(json!({"auth": auth, "warmStart": false}));
        sidecar.set_credential("GEMINI_API_KEY", "key");
        let assert_near = |answer: &Answer| {
            let ratio =
                answer.input_tokens.unwrap() as f64 / rig.last_model_call().context() as f64;
            assert!((0.9..=1.35).contains(&ratio), "{auth}, {shape:?}: {ratio} in {answer:?}");
        };
        for turn in 0..30 {
            assert_near(&chat.ask(&sidecar, &"word ".repeat([90, 10_000, 60][turn % 3])));
            let asked = chat.ask(&sidecar, "list");
            assert_near(&asked);
            assert_near(&chat.give_result(&asked, &"file ".repeat(700)).run(&sidecar));
            if turn == 3 {
                // In a new process, nothing is cached and `used` halves.
                sidecar.command("restart").unwrap();
            }
        }
        assert_eq!((rig.counts(), chat.retried.len()), ([2, 1, 1], 0));
    }
}

#[test]
fn the_servers_own_sums_reach_dsh_and_the_status() {
    let rig = Rig::new(Script::new().on("second", [step::text("word".repeat(500))]));
    let (sidecar, mut chat) = rig.open();
    let first = chat.ask(&sidecar, "first").input_tokens.unwrap();
    let (usage, context) = (chat.ask(&sidecar, "second").usage, rig.last_model_call().context());
    let cached = first * 92 / 100;
    let counts = ["inputTokens", "cacheReadTokens", "outputTokens"].map(|name| &usage[name]);
    assert_eq!(counts, [context - cached, cached, 500]);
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
fn no_fall_in_used_is_taken_for_a_compaction() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open();
    for used in [135_000, 270_000, 20_000, 1] {
        rig.sim.set(Script::new().on("", [step::used(used), step::text("Fine.")]));
        assert_eq!(chat.ask(&sidecar, "go on").said(), "Fine.");
    }
    assert_eq!(rig.counts(), [1, 1, 0]);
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

#[test]
fn the_steps_of_a_turn_with_tools_add_up_to_the_servers_sums_on_a_key() {
    let script = Script::new().signed_out().on("list", [bash("ls")]).on("first", [bash("cat")]);
    let rig = Rig::new(script);
    let (sidecar, mut chat) = rig.open_with(json!({"auth": "gemini-api-key"}));
    sidecar.set_credential("GEMINI_API_KEY", "key");
    let mut steps = vec![chat.ask(&sidecar, &"list ".repeat(4_000))];
    for result in ["first", "second"] {
        steps.push(chat.give_result(steps.last().unwrap(), result).run(&sidecar));
    }
    let [input, cached] = ["inputTokens", "cacheReadTokens"]
        .map(|name| steps.iter().map(|step| step.usage[name].as_u64().unwrap()).sum::<u64>());
    let contexts = Vec::from_iter(rig.sim.log().model_calls().iter().map(|call| call.context()));
    assert_eq!(input + cached, contexts.iter().sum::<u64>());
    // This server's transcript has no figures, so only the last step can be told of the cache.
    assert!((contexts[1] * 9 / 10..contexts[0] + contexts[1]).contains(&cached), "{cached}");
}

#[test]
fn without_sums_dsh_is_told_what_the_server_reported_and_no_more() {
    let script = Script::new()
        .shape(Shape::V1_3_0)
        .on("list", [step::used(13_000), bash("ls")])
        .on("first", [step::used(13_200), step::text("There is one file.")]);
    let rig = Rig::new(script);
    let (sidecar, mut chat) = rig.open();
    let asked = chat.ask(&sidecar, &"list ".repeat(7_000));
    let answered = chat.give_result(&asked, "first").run(&sidecar);
    let told = [asked, answered].map(|Answer { usage, .. }| {
        let count = |name: &str| usage[name].as_u64().unwrap();
        (count("inputTokens") + count("outputTokens"), count("cacheReadTokens"))
    });
    assert_eq!(told, [(13_000, 0), (13_200, 0)]);
}

#[test]
fn a_session_whose_transcript_cannot_be_read_is_trusted_only_while_it_is_small() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open();
    chat.ask(&sidecar, "first").said();
    fs_err::remove_dir_all(rig.dsh.home().join("antigravity-acp/antigravity-acp/brain")).unwrap();
    let text = "word ".repeat(30_000);
    let codes =
        [(); 5].map(|()| chat.ask(&sidecar, &text).finish["reason"]["failure"]["code"].take());
    assert_eq!(json!(codes), json!([null, null, null, null, "CONTEXT_WINDOW_EXCEEDED"]));
}
