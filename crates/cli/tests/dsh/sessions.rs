//! A conversation keeps its session, and only what is new crosses to the server.

use serde_json::json;
use testkit::engine::Reply;
use testkit::{Shape, wait_for};

use crate::stage::{Stage, assert_agrees, deliver};

crate::on_both_shapes!(
    one_session_outlasts_stops_and_retries,
    one_session_outlasts_a_change_of_model_or_mode,
    a_restarted_dsh_resumes_the_session,
);

/// The most that our markers may add to a message.
const OVERHEAD: usize = 300;

#[track_caller]
fn assert_only_sent(stage: &Stage, message: &str) {
    let prompt = stage.prompts().pop().unwrap();
    assert!(prompt.contains(message) && prompt.len() <= message.len() + OVERHEAD, "{prompt}");
}

fn one_session_outlasts_stops_and_retries(shape: Shape) {
    let stage = Stage::new(shape).with_quick_retries();
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    let assert_goes_on = |prompt: &str| {
        assert_agrees(&chat, &stage.turn(&chat, prompt, []));
        assert_eq!((stage.sessions_used(), stage.count("session/resume")), (1, 0), "{prompt}");
    };

    assert_goes_on("My name is 小明.");
    assert_goes_on("What is my name?");
    assert_only_sent(&stage, "What is my name?");

    stage.queue([Reply::text("Once upon a time").then(Reply::hang())]);
    let turn = chat.start("Tell a story.");
    chat.wait_for_streamed("Once upon a time");
    let stopped = turn.stop();
    assert_eq!(stopped.end()["kind"], "aborted");
    assert_eq!(stopped.texts(), ["Once upon a time"]);
    assert_goes_on("After a stop in mid-stream.");
    assert_only_sent(&stage, "After a stop in mid-stream.");

    stage.queue([deliver("never")]);
    let turn = chat.start("Run the endless tool.");
    stage.wait_for_tool("never");
    assert_eq!(turn.stop().end()["kind"], "aborted");
    wait_for("the parked prompt to be cancelled", || {
        (stage.count("session/cancel") == 2).then_some(())
    });
    assert_goes_on("After a stop in a tool's run.");

    // The engine itself tries each twice.
    stage.queue(vec![Reply::error(429, "Slow down."); 2 * 5]);
    assert_goes_on("Through five retries.");
    assert_eq!(chat.events().of_type("llm/retry").len(), 5);
    assert_eq!(stage.engine.launches(), 1);
    assert!(!chat.events().texts().concat().contains("cancel"), "{:?}", chat.events().texts());
}

fn one_session_outlasts_a_change_of_model_or_mode(shape: Shape) {
    let stage = Stage::new(shape);
    let sdk = stage.dsh.sdk_with(
        json!({"model": "gemini-3.8-flash", "reasoningEffort": "medium", "maxTokens": 100}),
    );
    let chat = sdk.conversation();
    let assert_answered_by = |model: &str, effort: &str| {
        let request = stage.turn(&chat, &format!("Is this {model} on {effort}?"), []);
        assert_eq!((request.model(), &*request.effort()), (model, effort));
        assert_agrees(&chat, &request);
    };
    assert_answered_by("gemini-3.8-flash", "medium");
    for (model, effort) in [("gemini-3.8-flash", "low"), ("gemini-3.1-pro", "high")] {
        chat.select(model, effort);
        assert_answered_by(model, effort);
    }

    for command in ["/plan", "/plan off"] {
        chat.command(command);
        let request = stage.turn(&chat, &format!("That was `{command}`."), []);
        assert!(request.prompt().contains("<dsh-system:"), "{request:?}");
        assert_agrees(&chat, &request);
    }

    chat.select("gemini-0-absent", "high");
    let failure = chat.ask("Is anyone there?").failure();
    assert!(
        failure.starts_with("ACP_INVALID_MODEL") && failure.contains("gemini-3.7-flash"),
        "{failure}"
    );
    chat.select("gemini-3.7-flash", "low");
    assert_answered_by("gemini-3.7-flash", "low");
    assert_eq!((stage.sessions_used(), stage.count("session/resume")), (1, 0));
}

fn a_restarted_dsh_resumes_the_session(shape: Shape) {
    let stage = Stage::new(shape);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    stage.turn(&chat, "Before the restart.", [stage.call_returning("an early result")]);
    let id = chat.id().to_owned();
    sdk.close().answer();
    stage.dsh.assert_no_processes();

    let sdk = stage.dsh.sdk();
    let chat = sdk.resume(&id);
    let request = stage.turn(&chat, "After the restart.", [stage.call_returning("a later result")]);
    assert_eq!((stage.sessions_used(), stage.count("session/resume")), (1, 1));
    assert_only_sent(&stage, "After the restart.");
    assert_agrees(&chat, &request);
    assert_eq!((request.count("Before the restart."), request.count("an early result")), (1, 1));
}

#[test]
fn each_headless_question_costs_one_session_and_one_model_call() {
    let sim = testkit::sim::Sim::new(testkit::sim::Script::new().signed_out());
    let dsh = testkit::dsh::Dsh::new().with_env("GEMINI_API_KEY", "key");
    let mut settings = sim.settings();
    settings["auth"] = "gemini-api-key".into();
    let dsh = dsh.with_settings(settings);
    for number in 0..10 {
        let run = dsh.headless(&format!("Question {number}."));
        assert!(run.answer() == "ACP_OK" && !run.stderr.contains("title"), "{run:?}");
    }
    assert_eq!([sim.log().sessions_opened(), sim.log().model_calls().len()], [10, 10]);
}
