//! The server tells failures as assistant text: what the user sees, and whether DSH retries.

use testkit::QUOTA;
use testkit::sim::step::{self, Closed};
use testkit::sim::{Rule, Script, Step};

use crate::{OK, Rig};

const RATE_LIMIT: &str = "Error 429, Message: You have exhausted your capacity on this model., \
    Status: RESOURCE_EXHAUSTED";

fn unreachable(detail: &str) -> Step {
    step::error_text(format!("Agent execution error: model unreachable: {detail}"))
}

/// Fails every model call, after some real text.
#[track_caller]
fn check(failure: Step, code: &str, retries: usize, says: &[&str]) {
    let rig = Rig::new(Script::new().on("", [step::text("Well, "), failure]));
    let (sidecar, mut chat) = rig.open();
    let answer = chat.ask(&sidecar, "my question");
    let (seen, message) = answer.failure();
    assert_eq!((seen, chat.retried.len()), (code, retries), "{message}");
    assert!(says.iter().all(|part| message.contains(part)), "{message}");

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
        &["Words never seen"],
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
