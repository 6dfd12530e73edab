//! The ways in which Gemini ends a response without an answer, as the real engine takes them.

use serde_json::json;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply};
use testkit::sidecar::{Chat, Sidecar};
use testkit::{Shape, assert_says};

fn sidecar(engine: &Engine) -> (Sidecar, Dsh) {
    let dsh = Dsh::new().with_server(engine.command());
    let binary = dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"));
    (Sidecar::start(binary, json!({"cancelGraceMs": 60_000})), dsh)
}

#[test]
fn each_is_one_clear_error_that_is_not_retried() {
    let nothing = Reply::default;
    let cases = [
        ("blocked", nothing().finish("SAFETY"), "ACP_REFUSED"),
        ("recited", nothing().finish("RECITATION"), "ACP_REFUSED"),
        ("malformed", nothing().finish("MALFORMED_FUNCTION_CALL"), "ACP_MODEL_OUTPUT"),
        ("misnamed", Reply::function("read", json!({})), "ACP_MODEL_OUTPUT"),
        ("empty", nothing(), "ACP_MODEL_OUTPUT"),
    ];
    let replies = cases.clone();
    let engine = Engine::new(Shape::V1_5_2, move |request| {
        let case = replies.iter().find(|(name, ..)| request.prompt().contains(name));
        // As slow as the quickest real call, or the engine's reports would merge.
        let pause = Reply::pause(std::time::Duration::from_millis(150));
        case.map_or(Reply::text("Fine."), |(_, reply, _)| reply.clone().then(pause))
    });
    let (sidecar, _dsh) = sidecar(&engine);
    for (name, _, code) in cases {
        let (mut chat, before) = (Chat::new(name), engine.requests().len());
        let answer = chat.ask(&sidecar, name);
        assert_eq!(
            (answer.failure().0, &*answer.text, chat.retried.len()),
            (code, "", 0),
            "{name}"
        );
        assert_eq!(chat.ask(&sidecar, "Something else.").said(), "Fine.");
        let calls = engine.requests().len() - before;
        assert!(calls <= 12, "{name}: {calls} model calls");
    }
}

#[test]
fn the_engines_silent_retries_are_shown_and_a_spent_quota_ends_them() {
    let spent = "Individual quota reached. Resets in 71h15m27s.";
    let engine =
        Engine::new(Shape::V1_5_2, move |request| match request.prompt().contains("busy") {
            true => Reply::error(503, "No capacity available."),
            false => Reply::error(429, spent),
        })
        .patient();
    let (sidecar, _dsh) = sidecar(&engine);
    let mut generation = Chat::new("one").say("busy").start(&sidecar);
    let shown = &generation.read_until(|answer| answer.reasoning.contains("again")).reasoning;
    assert_says(shown, &["Google's server tries again in", "No capacity available."]);
    sidecar.abort(generation.id());

    let answer = Chat::new("two").ask(&sidecar, "spent");
    assert_says(&format!("{:?}", answer.failure()), &["ACP_QUOTA_EXHAUSTED", "71h15m27s"]);
}
