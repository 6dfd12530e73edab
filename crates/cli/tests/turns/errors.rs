//! The server tells failures as assistant text: what the user sees, and whether DSH retries.

use serde_json::json;
use testkit::sidecar::Chat;
use testkit::sim::step::{self, Closed};
use testkit::sim::{Rule, Script, Step};
use testkit::{QUOTA, assert_says};

use crate::{OK, Rig};

const RATE_LIMIT: &str = "Error 429, Message: You have exhausted your capacity on this model., \
    Status: RESOURCE_EXHAUSTED";

fn unreachable(detail: &str) -> Step {
    step::error_text(format!("Agent execution error: model unreachable: {detail}"))
}

/// Fails every model call.
#[track_caller]
fn check(failure: Step, code: &str, retries: usize, says: &[&str]) {
    let rig = Rig::new(Script::new().on("", [failure]));
    let (sidecar, mut chat) = rig.open();
    let answer = chat.ask(&sidecar, "my question");
    let (seen, message) = answer.failure();
    assert_eq!((seen, chat.retried.len()), (code, retries), "{message}");
    assert!(says.iter().all(|part| message.contains(part)), "{message}");
    assert!(!message.contains("map["), "{message}");

    rig.sim.set(Script::new());
    assert_eq!(chat.ask(&sidecar, "and now?").said(), OK);
    assert_eq!(rig.held("my question"), 1);
}

#[test]
fn a_used_up_quota_is_shown_with_its_reset_time() {
    for reset in [
        "",
        " Your limit will reset in 4 days, 23 hours.",
        " Your limit will reset on Jan 2, 2027 10:00 UTC.",
    ] {
        check(
            step::error_text(format!("{QUOTA}{reset}")),
            "ACP_QUOTA_EXHAUSTED",
            0,
            &["quota is used up", reset],
        );
    }
}

#[test]
fn a_spent_quota_in_the_apis_words_is_sent_once() {
    let limit = |code, words| format!("Error {code}, Message: {words}, Status: RESOURCE_EXHAUSTED");
    let reason = ", Details: [map[metadata:map[quotaResetDelay:3h2m1s] reason:QUOTA_EXHAUSTED]]";
    for (error, reset) in [
        (limit(429, "Individual quota reached. Resets in 71h15m27s."), "71h15m27s"),
        (limit(429, "Resource has been exhausted.") + reason, "3h2m1s"),
        (limit(429, "Limit of 20 requests per day. Please retry in 13h11m31.9s."), "13h11m31.9s"),
        (limit(402, "You have hit your usage limit."), "usage limit"),
    ] {
        check(unreachable(&error), "ACP_QUOTA_EXHAUSTED", 0, &[reset]);
    }
}

#[test]
fn half_an_answer_before_the_quota_is_a_failure() {
    let rig = Rig::new(Script::new().once("", [step::text("Half of it"), step::error_text(QUOTA)]));
    let (sidecar, mut chat) = rig.open();
    let answer = chat.ask(&sidecar, "my question");
    assert_eq!((answer.failure().0, &*answer.text), ("ACP_QUOTA_EXHAUSTED", "Half of it"));
    assert_eq!((chat.ask(&sidecar, "go on").said(), rig.held("Half of it")), (OK, 1));
}

#[test]
fn the_servers_own_retries_are_shown_and_a_spent_quota_ends_them() {
    let spent = "Error 429, Message: Individual quota reached. Resets in 2h5m., Status: X";
    let waiting = [step::retry("4s", RATE_LIMIT), step::wait_for("seen"), step::text("At last.")];
    let script = Script::new().once("first", waiting);
    let rig = Rig::new(script.once("second", [step::retry("4s", spent), step::silence()]));
    let (sidecar, mut chat) = rig.open();
    let mut generation = chat.say("first").start(&sidecar);
    let shown = &generation.read_until(|answer| answer.reasoning.contains("again")).reasoning;
    assert_says(shown, &["tries again in 4 s", "exhausted your capacity"]);
    rig.sim.open_gate("seen");
    assert_eq!(chat.keep(generation).said(), "At last.");

    let answer = chat.ask(&sidecar, "second");
    assert_says(&format!("{:?}", answer.failure()), &["ACP_QUOTA_EXHAUSTED", "2h5m"]);
    rig.sim.wait_until("the cancel", |log| log.messages("session/cancel").len() == 1);
}

#[test]
fn the_status_of_an_earlier_retry_is_not_blamed_for_a_later_failure() {
    let steps = [step::retry("1s", RATE_LIMIT), step::api_error(400, "INVALID_ARGUMENT", "Odd.")];
    let rig = Rig::new(Script::new().on("", steps));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "my question").failure().0, "ACP_API_ERROR");
}

#[test]
fn a_refused_schema_is_put_down_to_its_tool() {
    let refusal = "* GenerateContentRequest.tools[0].function_declarations[0].parameters.\
        required[1]: property is not defined";
    let failure = step::api_error(400, "INVALID_ARGUMENT", refusal);
    check(failure, "ACP_TOOL_CATALOG_INVALID", 0, &["the tool `bash`", "Turn off"]);
    let refusal = "FunctionDeclaration 'mcp_dsh-bridge_dsh_bash' in the request exceeds the \
        maximum allowed nesting depth";
    let failure = step::api_error(400, "INVALID_ARGUMENT", refusal);
    check(failure, "ACP_TOOL_CATALOG_INVALID", 0, &["the tool `bash`", "Turn off", refusal]);
}

#[test]
fn a_rate_limit_is_retried() {
    check(unreachable(RATE_LIMIT), "RATE_LIMIT", 5, &["Wait a moment", "exhausted your capacity"]);
}

#[test]
fn a_lack_of_capacity_is_retried() {
    let detail = "Error 503, Message: No capacity available for model m on the server, Status: \
        UNAVAILABLE, Details: [map[reason:MODEL_CAPACITY_EXHAUSTED]]";
    check(unreachable(detail), "SERVER", 5, &["no capacity now"]);
    let demand =
        "This model is currently experiencing high demand. Spikes in demand are usually temporary.";
    check(step::api_error(503, "UNAVAILABLE", demand), "SERVER", 5, &["no capacity now"]);
}

#[test]
fn a_network_failure_is_retried() {
    for detail in [
        "Error 502, Message: Bad Gateway: Failed to connect to backend API",
        "Error 502, Message: Bad Gateway, Status: 502 Bad Gateway",
        "Error 502, Message: <html>\n<h1>Bad Gateway</h1>\n</html>, Status: 502 Bad Gateway",
        "doRequest: error sending request: Post \"http://127.0.0.1:1/v1\": EOF",
    ] {
        check(unreachable(detail), "TRANSPORT", 5, &["could not reach Google", "`proxy`"]);
    }
}

#[test]
fn a_lost_engine_is_retried() {
    let lost = "Agent connection was lost and could not be re-established: WS close code 1011";
    check(step::error_text(lost), "TRANSPORT", 5, &["lost its engine"]);
}

#[test]
fn an_mcp_failure_is_shown() {
    let failed = "The MCP server 'dsh-bridge' failed to initialize: 403. Fix the MCP server, or \
        remove it from your configuration and start a new session, to continue.";
    check(step::error_text(failed), "ACP_MCP_UNSUPPORTED", 0, &["127.0.0.1", "firewall"]);
}

#[test]
fn a_bare_api_error_is_told_by_stderr() {
    let api = |code, status, message| step::api_error(code, status, message);
    check(
        api(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
        "ACP_AUTH_REQUIRED",
        0,
        &["API key"],
    );
    check(
        api(400, "INVALID_ARGUMENT", "Words never seen before."),
        "ACP_API_ERROR",
        0,
        &["Words never seen", "/antigravity report"],
    );
    check(
        api(404, "NOT_FOUND", "Requested entity was not found."),
        "ACP_INVALID_MODEL",
        0,
        &["Pick another"],
    );
    check(
        api(400, "FAILED_PRECONDITION", "User location is not supported."),
        "ACP_INELIGIBLE",
        0,
        &["region"],
    );
}

#[test]
fn an_answer_that_quotes_an_error_stays_an_answer() {
    let quote = format!("Agent execution error: model unreachable: {RATE_LIMIT}");
    for chunks in [
        vec![format!("You saw this: {quote}")],
        vec![quote.clone(), " means that you should wait.".into()],
        vec![format!("{QUOTA}\n\nThat is what you would see.")],
        vec![quote.clone()],
        vec!["The API returned: ".into(), "API key not valid. Please pass a valid API key.".into()],
        vec!["Unable to process input image.".into()],
        vec!["Python 2 is no longer supported. Please upgrade to Python 3.".into()],
    ] {
        let rig = Rig::new(Script::new().on("", chunks.iter().map(step::text)));
        let (sidecar, mut chat) = rig.open();
        assert_eq!(chat.ask(&sidecar, "explain").said(), chunks.concat());
    }
}

#[test]
fn five_retries_open_no_session_and_send_the_question_once() {
    for rig in Rig::on_both_shapes(Script::new().times(5, "", [unreachable(RATE_LIMIT)])) {
        let (sidecar, mut chat) = rig.open();
        assert_eq!(chat.ask(&sidecar, "my question").said(), OK);
        assert_eq!((chat.retried.len(), rig.held("my question"), rig.counts()), (5, 1, [1, 1, 0]));
    }
}

#[test]
fn a_conversation_that_the_engine_closed_is_resumed_in_a_new_process() {
    for then in [Closed::Empty, Closed::Raises, Closed::Hangs] {
        let rig = Rig::new(Script::new().once("", [step::close_conversation(then)]));
        let (sidecar, mut chat) = rig.open();
        assert_eq!(chat.ask(&sidecar, "my question").said(), OK);
        assert_eq!((rig.held("my question"), rig.counts()), (1, [2, 1, 1]));
    }
}

#[test]
fn a_refusal_a_cut_and_silence_each_end_truthfully() {
    let script = Script::new()
        .once("refuse", [step::stop("refusal")])
        .once("quota", [step::text(QUOTA), step::stop("refusal")])
        .once("cut", [step::text("Half"), step::stop("max_tokens")]);
    let rig = Rig::new(script.rule(Rule::new("", [])));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "refuse").failure().0, "ACP_REFUSED");
    assert_eq!(chat.ask(&sidecar, "quota").failure().0, "ACP_QUOTA_EXHAUSTED");
    let cut = chat.ask(&sidecar, "cut");
    assert_eq!((cut.reason(), &*cut.text), ("max-tokens", "Half"));
    assert_eq!(chat.ask(&sidecar, "hello?").failure().0, "EMPTY_RESPONSE");
    assert_eq!(chat.retried, ["EMPTY_RESPONSE"; 5]);
}

#[test]
fn a_stop_that_no_wait_cures_ends_the_servers_own_retries() {
    for said in [
        "Your project has exceeded its monthly spending cap.",
        "Your prepayment credits are depleted.",
        "Quota exceeded for metric: free_tier_requests, limit: 0, model: m. Please retry in 9s.",
    ] {
        let error = format!("Error 429, Message: {said}, Status: RESOURCE_EXHAUSTED");
        let rig = Rig::new(Script::new().on("", [step::retry("4s", &error), step::silence()]));
        let (sidecar, mut chat) = rig.open_with(json!({"timeoutMs": 10_000}));
        let answer = chat.ask(&sidecar, "my question");
        assert_says(&format!("{:?}", answer.failure()), &["ACP_QUOTA_EXHAUSTED", "billing", said]);
    }
}

#[test]
fn a_notice_in_the_place_of_an_answer_is_an_error() {
    let version = "This version of Antigravity is no longer supported. Please upgrade to receive \
        the latest features.";
    check(step::error_text(version), "ACP_NO_LONGER_SUPPORTED", 0, &["`serverVersion`", version]);
    let model = "Gemini 3.5 Flash is no longer available. Please switch to Gemini 3.7 Flash.";
    check(step::error_text(model), "ACP_NO_LONGER_SUPPORTED", 0, &["Pick another", model]);
    let old = "Your Antigravity is out of date. Please visit antigravity.google/download.";
    check(step::error_text(old), "ACP_NO_LONGER_SUPPORTED", 0, &["upgrade the plugin", old]);
}

#[test]
fn a_proxys_password_is_shown_neither_in_a_retry_nor_in_the_error() {
    let detail = "doRequest: proxyconnect http://jane:hunter2@proxy.invalid:8080 refused";
    let steps = [step::retry("1s", detail), step::wait_for("seen"), unreachable(detail)];
    let rig = Rig::new(Script::new().on("", steps));
    let (sidecar, mut chat) = rig.open();
    let mut generation = chat.say("my question").start(&sidecar);
    generation.read_until(|answer| answer.reasoning.contains("refused"));
    rig.sim.open_gate("seen");
    let answer = generation.wait();
    for shown in [&answer.reasoning, answer.failure().1] {
        assert!(shown.contains("proxy.invalid:8080") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_429_that_no_quota_explains_is_googles_refusal_on_a_personal_sign_in_alone() {
    let refusal = "Error 429, Message: Resource has been exhausted (e.g. check quota)., Status: \
        RESOURCE_EXHAUSTED, Details: []";
    let rig = Rig::new(Script::new().on("", [step::retry("4s", refusal), step::silence()]));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(
        (chat.ask(&sidecar, "hello").failure().0, chat.retried.len()),
        ("ACP_USE_REFUSED", 0)
    );
    assert_eq!(rig.sim.log().model_calls().len(), 1);

    rig.sim.set(Script::new().on("", [unreachable(refusal)]));
    sidecar.set_credential("GEMINI_API_KEY", "key");
    sidecar.configure(json!({"auth": "gemini-api-key"}));
    assert_eq!(chat.ask(&sidecar, "hello").failure().0, "RATE_LIMIT");
}

#[test]
fn a_spent_quota_fails_no_other_conversation_that_thinks_in_silence() {
    let spent = "Error 429, Message: Individual quota reached. Resets in 2h5m., Status: X";
    let thinking = [step::wait_for("done"), step::text("At last.")];
    let failing = [step::retry("4s", spent), step::pause(1_500), step::error_text(QUOTA)];
    let rig = Rig::new(Script::new().on("think", thinking).on("spend", failing));
    let (sidecar, mut chat) = rig.open();
    let generation = chat.say("think").start(&sidecar);
    rig.sim.wait_until("the first model call", |log| log.model_calls().len() == 1);
    assert_eq!(Chat::new("other").ask(&sidecar, "spend").failure().0, "ACP_QUOTA_EXHAUSTED");
    rig.sim.open_gate("done");
    let answer = generation.wait();
    assert!(answer.said() == "At last." && !answer.reasoning.contains("quota"), "{answer:?}");
}

#[test]
fn a_failure_that_repeats_gets_a_new_session_once() {
    let broken =
        "Agent execution error: agent executor error: could not find doneCh for checkpoint";
    let rig = Rig::new(Script::new().times(2, "", [step::error_text(broken)]));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "my question").said(), OK);
    assert_eq!((rig.held("my question"), rig.counts()[1]), (1, 2));

    // DSH does not retry a 400, so the second in a row is tried again for the same request.
    rig.sim.set(Script::new().times(2, "", [step::api_error(400, "INVALID_ARGUMENT", "Odd.")]));
    assert_eq!(chat.ask(&sidecar, "next").failure().0, "ACP_API_ERROR");
    assert_eq!((chat.ask(&sidecar, "again").said(), rig.counts()[1]), (OK, 3));
}
