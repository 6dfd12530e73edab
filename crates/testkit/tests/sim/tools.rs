use serde_json::{Value, json};
use testkit::Shape;
use testkit::sim::{Script, Sim, Step, Violation, step};

use crate::client::Client;
use crate::mcp::Mcp;

fn make(text: &str) -> Step {
    step::call("make", json!({"content": [{"type": "text", "text": text}]}))
}

fn park() -> Step {
    step::call("park", json!({}))
}

fn is_usage(message: &Value) -> bool {
    message["params"]["update"]["sessionUpdate"] == "usage_update"
}

#[test]
fn a_tool_round_follows_the_recorded_order() {
    for (shape, title) in [(Shape::V1_5_2, "Run dsh_make?"), (Shape::V1_3_0, "bridge_dsh_make")] {
        let script = Script::new().shape(shape).on("go", [make("made")]).on("made", [step::echo()]);
        let (sim, (mcp, servers)) = (Sim::new(script), Mcp::start());
        let mut client = Client::start(&sim);
        let session = client.open(servers);
        assert!(mcp.requests.lock().unwrap().is_empty(), "the first prompt connects");

        assert_eq!(client.ask(&session, "go"), "made");
        let kind = |message: &Value| {
            let update = message["params"]["update"]["sessionUpdate"].as_str();
            update.or(message["method"].as_str()).unwrap().to_owned()
        };
        assert_eq!(
            client.seen.iter().map(kind).collect::<Vec<_>>().join(" "),
            "tool_call session/request_permission tool_call_update usage_update tool_call_update \
             agent_message_chunk usage_update"
        );
        assert_eq!(client.seen[1]["params"]["toolCall"]["title"], title);
        assert_eq!(
            mcp.requests.lock().unwrap().join(" "),
            "server/discover initialize /mcp notifications/initialized \
             /.well-known/oauth-protected-resource/mcp /.well-known/oauth-protected-resource \
             tools/list tools/call"
        );

        mcp.add_tool();
        sim.wait_until("a second listing", |log| {
            log.mcp_methods().last().is_some_and(|method| method == "tools/list")
        });
        client.ask(&session, "next");
        let tools = sim.log().model_calls().pop().unwrap().tools;
        assert_eq!(tools[2].name, "dsh_new");
        assert_eq!(tools[2].schema.is_some(), shape == Shape::V1_5_2);
        sim.assert_clean();
    }
}

#[test]
fn a_result_over_the_shapes_limit_is_lost() {
    for (shape, limit) in [(Shape::V1_5_2, 45_000), (Shape::V1_3_0, 4096)] {
        let calls = [limit, limit + 1].map(|bytes| make(&"x".repeat(bytes)));
        let sim = Sim::new(Script::new().shape(shape).once("go", calls));
        let mut client = Client::start(&sim);
        let session = client.open(Mcp::start().1);
        client.ask(&session, "go");
        let log = sim.log();
        assert_eq!(log.tool_results()[0].text.len(), limit);
        assert!(log.tool_results()[1].text.starts_with("The output was large"));
        assert!(matches!(log.violations()[..], [(Violation::ResultLost, _)]));
    }
}

#[test]
fn the_turn_goes_on_after_the_call_deadline() {
    let script = Script::new().once("go", [park()]).on("timed out", [step::text("too slow")]);
    let sim = Sim::new(Script { call_deadline_ms: 20, ..script });
    let mut client = Client::start(&sim);
    let session = client.open(Mcp::start().1);
    assert_eq!(client.ask(&session, "go"), "too slow");
    sim.wait_until("the notice of cancellation", |log| {
        log.mcp_methods().contains(&"notifications/cancelled".into())
    });
}

#[test]
fn a_cancel_ends_the_parked_call_and_the_one_behind_it() {
    let sim = Sim::new(Script::new().once("go", [park(), make("never")]));
    let mut client = Client::start(&sim);
    let session = client.open(Mcp::start().1);
    let turn = client.send_prompt(&session, "go");
    client.read_until(is_usage);
    client.cancel(&session);
    assert_eq!(client.reply(turn)["result"]["stopReason"], "cancelled");
    assert_eq!(client.text(), "The request was cancelled by the client.");

    assert_eq!(client.ask(&session, "next"), "ACP_OK");
    let log = sim.log();
    assert_eq!(log.calls_sent(), 1);
    assert_eq!(log.model_calls()[1].held_text().matches("Step was canceled").count(), 2);
    sim.assert_clean();
}

#[test]
fn a_lost_engine_shakes_hands_again_and_retries_the_turn() {
    let script = Script::new().once("go", [park(), step::lose_engine()]).once("go", [make("made")]);
    let sim = Sim::new(script);
    let mut client = Client::start(&sim);
    let session = client.open(Mcp::start().1);
    assert_eq!(client.ask(&session, "go"), "ACP_OK");
    let log = sim.log();
    assert_eq!(log.mcp_methods().iter().filter(|method| *method == "initialize").count(), 2);
    assert_eq!(log.calls_sent(), 2);
}

#[test]
fn a_call_parked_at_a_death_is_still_running_after_a_resume() {
    let sim = Sim::new(Script::new().once("go", [park(), step::die()]));
    let mut client = Client::start(&sim);
    let session = client.open(Mcp::start().1);
    client.send_prompt(&session, "go");
    client.read_until(|message| message["method"] == "session/request_permission");
    sim.wait_until_all_gone();

    let mut client = Client::start(&sim);
    client.resume(&session);
    client.ask(&session, "next");
    assert!(sim.log().model_calls()[1].held_text().ends_with("Step is still running\nnext"));
}

#[test]
fn a_call_can_come_between_turns() {
    let sim = Sim::new(Script::new().once("go", [step::after_turn([make("late")])]));
    let mut client = Client::start(&sim);
    let session = client.open(Mcp::start().1);
    client.ask(&session, "go");
    client.read_until(|message| message["params"]["update"]["status"] == "completed");
    client.ask(&session, "next");
    assert_eq!(sim.log().model_calls()[1].held_text(), "Be brief.\ngo\nnext");
}
