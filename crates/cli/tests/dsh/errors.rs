//! Which failures DSH retries, and that none of them spoils the next turn.

use serde_json::json;
use testkit::dsh::{Dsh, Events};
use testkit::engine::{Engine, Reply};
use testkit::sim::{Script, Sim, step};
use testkit::{QUOTA, Shape, wait_for};

use crate::stage::{Stage, assert_agrees, shorten_retry_pauses};

fn quota() -> String {
    format!("{QUOTA} Your limit will reset in 4 days, 23 hours.")
}

fn retried_codes(turn: &Events) -> Vec<&str> {
    let retries = turn.of_type("llm/retry").into_iter();
    retries.map(|retry| retry["failure"]["code"].as_str().unwrap()).collect()
}

#[test]
fn dsh_retries_what_may_pass_and_shows_the_rest() {
    let limited = step::api_error(429, "RESOURCE_EXHAUSTED", "Slow down.");
    let sim = Sim::new(Script::new());
    let dsh = Dsh::new().with_settings(sim.settings());
    shorten_retry_pauses(&dsh);
    let sdk = dsh.sdk();
    let chat = sdk.conversation();

    for (fault, code) in [(limited.clone(), "RATE_LIMIT"), (step::die(), "ACP_DISCONNECTED")] {
        sim.edit(|script| script.once(code, [step::text("Half an"), fault]));
        let turn = chat.ask(&format!("Recover from {code}."));
        assert_eq!((turn.answer(), retried_codes(&turn)), ("ACP_OK".to_owned(), vec![code]));
    }

    sim.edit(|script| script.once("quota", [step::error_text(quota())]));
    let turn = chat.ask("Use up the quota.");
    let failure = turn.failure();
    assert!(failure.starts_with("ACP_QUOTA_EXHAUSTED: "), "{failure}");
    assert!(failure.contains("reset in 4 days, 23 hours"), "{failure}");
    assert_eq!((turn.texts(), retried_codes(&turn)), (vec![], vec![]));

    sim.edit(|script| script.times(6, "", [limited]));
    let turn = chat.ask("Stay limited.");
    assert!(turn.failure().starts_with("RATE_LIMIT: "), "{}", turn.failure());
    assert_eq!(retried_codes(&turn), ["RATE_LIMIT"; 5]);
    assert_eq!(chat.ask("And now?").answer(), "ACP_OK");
    sim.assert_clean();
}

/// Left to itself, the engine answers with nothing after a failed turn, and then hangs.
#[test]
fn a_conversation_that_the_engine_closed_goes_on() {
    let stage = Stage::with(Shape::V1_5_2, json!({}), Engine::without_rebuild).with_quick_retries();
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    stage.turn(&chat, "All is well.", []);

    for (status, tries) in [(503, 2), (500, 1)] {
        let errors = vec![Reply::error(status, "Not now."); tries];
        assert_agrees(&chat, &stage.turn(&chat, &format!("Meet a {status}."), errors));
    }

    // A 400 shows nothing but its message, so this one reads as the quota: a failure that keeps
    // the closed engine and is not retried. The next message must not vanish in that engine.
    stage.queue([Reply::error(400, quota())]);
    assert!(chat.ask("Meet the quota.").failure().starts_with("ACP_QUOTA_EXHAUSTED"));
    assert_agrees(&chat, &stage.turn(&chat, "After the quota.", []));

    stage.queue([Reply::error(400, "Not like that.")]);
    let failure = chat.ask("Meet a 400.").failure();
    assert!(
        failure.starts_with("ACP_API_ERROR") && failure.contains("Not like that."),
        "{failure}"
    );
    assert_agrees(&chat, &stage.turn(&chat, "After the 400.", []));
}

#[test]
fn an_early_stop_spoils_nothing_if_the_server_keeps_the_closed_engine() {
    stop_early(Engine::without_rebuild);
}

#[test]
fn an_early_stop_spoils_nothing_if_the_server_replaces_it() {
    stop_early(|engine| engine);
}

fn stop_early(tune: fn(Engine) -> Engine) {
    let stage = Stage::with(Shape::V1_5_2, json!({}), tune).with_quick_retries();
    stage.answer_when("Go on now.", Reply::text("Going on."));
    stage.answer_when("Never mind.", Reply::hang());
    // A closed engine costs a retry, whose prompt is our own.
    stage.answer_when("", Reply::text("Going on."));
    let sdk = stage.dsh.sdk();
    // From before the server has started to just after the prompt has reached it.
    for prompts_awaited in [0, 1] {
        let (chat, before) = (sdk.conversation(), stage.count("session/prompt"));
        let turn = chat.start("Never mind.");
        let has_come = || stage.count("session/prompt") >= before + prompts_awaited;
        wait_for("the prompt", || has_come().then_some(()));
        assert_eq!(turn.stop().end()["kind"], "aborted");
        assert_eq!(chat.ask("Go on now.").answer(), "Going on.");
        assert_agrees(&chat, &stage.engine.last_request());
    }
}

#[test]
fn half_an_answer_fails_a_headless_run_and_is_shown_but_not_stored_as_the_models() {
    let half = [step::text("Looks good so f"), step::error_text(quota())];
    let sim = Sim::new(Script::new().side_calls([step::text("A title")]).on("", half));
    let dsh = Dsh::new().with_settings(sim.settings());
    let run = dsh.headless("Review this commit.");
    testkit::assert_says(run.failure(), &["ACP_QUOTA_EXHAUSTED", "Looks good so f"]);
    assert_eq!(dsh.record().texts(), [""; 0]);
}
