//! The ways in which Gemini ends a response without an answer, as the real engine takes them.

use std::time::Duration;

use serde_json::json;
use testkit::engine::{Engine, Reply};
use testkit::sidecar::Chat;
use testkit::{Shape, assert_says};

use crate::stage::sidecar;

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
        let pause = Reply::pause(Duration::from_millis(150));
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

/// The failure of a turn in which Google always gives `reply`, and how often the engine asked.
fn failure_on_the_engine(reply: Reply) -> (String, usize) {
    let engine = Engine::new(Shape::V1_5_2, move |_| reply.clone());
    let (sidecar, _dsh) = sidecar(&engine);
    let mut chat = Chat::new("main");
    let answer = chat.ask(&sidecar, "my question");
    let (code, message) = answer.failure();
    assert_eq!(chat.retried, [""; 0], "{message}");
    (format!("{code}: {message}"), engine.requests().len())
}

#[test]
fn a_spending_cap_is_not_retried() {
    let cap = "Your project has exceeded its monthly spending cap.";
    let (failure, requests) = failure_on_the_engine(Reply::error(429, cap));
    assert_says(&failure, &["ACP_QUOTA_EXHAUSTED", "billing", cap]);
    assert!(requests <= 2 && !failure.contains("Wait"), "{requests} requests: {failure}");
}

#[test]
fn the_verification_link_in_an_errors_details_is_shown() {
    let link =
        "https://accounts.google.com/signin/continue?sarp=1&plt=AKgnsbs0123456789abcdefghijklm";
    let details = json!({"reason": "VALIDATION_REQUIRED", "metadata": {"validation_url": link}});
    for said in ["Verify your account to continue.", "Verify your account.\nThen go on."] {
        let (failure, _) =
            failure_on_the_engine(Reply::detailed_error(403, said, vec![details.clone()]));
        assert!(failure.starts_with("ACP_INELIGIBLE"), "{failure}");
        assert!(failure.split_whitespace().any(|word| word == link), "{failure}");
    }
}

#[test]
fn too_many_tools_are_sent_once_and_the_limit_is_named() {
    let limit = "The GenerateContentRequest proto is invalid:\n  * tools[0].function_declarations: \
        [FIELD_INVALID] At most 512 function declarations can be specified.";
    let (failure, requests) = failure_on_the_engine(Reply::error(400, limit));
    assert_says(&failure, &["ACP_TOOL_CATALOG_INVALID", "At most 512"]);
    assert!(requests == 1 && !failure.contains("`bash`"), "{requests} requests: {failure}");
}

#[test]
fn a_schema_that_is_refused_in_several_lines_is_sent_once_and_its_tool_is_named() {
    let fault = "* GenerateContentRequest.tools[0].function_declarations[1].parameters: bad type";
    for line_break in ["\n", "\\n"] {
        let refusal = ["The request is invalid:", fault, fault, ""].join(line_break);
        let (failure, requests) = failure_on_the_engine(Reply::error(400, refusal));
        assert_says(&failure, &["ACP_TOOL_CATALOG_INVALID", "the tool `bash`", "bad type"]);
        assert!(requests == 1 && !failure.contains('\\'), "{requests} requests: {failure}");
    }
}

#[test]
fn a_model_that_repeats_itself_is_said_to_meet_the_output_limit() {
    let endless = Reply::text("The same line.\n".repeat(20)).finish("MAX_TOKENS");
    let (failure, _) = failure_on_the_engine(endless);
    assert_says(&failure, &["ACP_MODEL_OUTPUT", "output limit"]);
    assert!(!failure.contains("tool call"), "{failure}");
}

#[test]
fn an_empty_stream_is_asked_for_only_a_few_times() {
    let slowly = Reply::pause(Duration::from_millis(100)).then(Reply::empty_stream());
    let (failure, requests) = failure_on_the_engine(slowly);
    assert!(failure.starts_with("ACP_MODEL_OUTPUT") && requests <= 20, "{requests}: {failure}");
}
