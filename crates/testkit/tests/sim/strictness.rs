//! `assert_clean` must be able to fail.

use serde_json::json;
use testkit::sim::{Script, Sim, Violation, step};

use crate::client::Client;

#[test]
fn each_message_is_held_to_its_own_methods_schema() {
    let read = step::request("fs/read_text_file", json!({"path": "/a"}));
    let sim = Sim::new(Script::new().on("go", [read]));
    let mut client = Client::start(&sim);
    client.request("initialize", json!({"protocolVersion": "one"}));
    client.write(json!({"method": "session/cancel", "params": {}}));
    let session = client.open(json!([]));
    client.request("session/cancel", json!({"sessionId": session}));
    let turn = client.send_prompt(&session, "go");
    let request = client.read_until(|message| message["method"] == "fs/read_text_file");
    client.write(json!({"id": request["id"], "result": {"outcome": {"outcome": "cancelled"}}}));
    client.write(json!({"id": 7, "error": {"message": "no code"}}));
    client.reply(turn);
    client.try_open();

    let problems = sim.problems();
    let subjects: Vec<_> = problems.iter().map(|text| text.split(':').next().unwrap()).collect();
    assert_eq!(
        subjects,
        [
            "InitializeRequest/protocolVersion",
            "CancelNotification",
            "ACP v1 lets a client send no Request for session/cancel",
            "ReadTextFileResponse",
            "Error",
        ]
    );
}

#[test]
fn a_careless_client_is_caught_at_every_step() {
    let builtin = step::builtin_asks("run_command", "execute", json!({}));
    let sim = Sim::new(Script::new().once("run", [builtin]).once("wait", [step::silence()]));
    let mut client = Client::start(&sim);
    let mut params = client.session_params(json!([]));
    params["cwd"] = json!(sim.dir());
    params["_meta"]["agy"].take();
    let opened = client.request("session/new", params);
    let session = opened["result"]["sessionId"].as_str().unwrap();
    client.request("session/set_mode", json!({"sessionId": session, "modeId": "yolo"}));
    client.choice = "allow_always";
    client.ask(session, "run");
    client.ask(session, &"字".repeat(64_000));

    let mut rival = Client::start(&sim);
    rival.resume(session);
    rival.ask(session, "mine");
    client.send_prompt(session, "wait");
    client.ask(session, "hurry");

    let found: Vec<_> = sim.log().violations().into_iter().map(|(kind, _)| kind).collect();
    assert_eq!(
        found,
        [
            Violation::MissingToolFilter,
            Violation::WorkspaceNotEmpty,
            Violation::UnsafeMode,
            Violation::AllowAlways,
            Violation::ForeignGrant,
            Violation::MessageCut,
            Violation::SharedSession,
            Violation::BusySession,
        ]
    );
    assert!(std::panic::catch_unwind(|| sim.assert_clean()).is_err());
}
