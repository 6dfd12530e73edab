use std::process::Stdio;

use serde_json::json;
use testkit::sim::step::{self, Closed};
use testkit::sim::{Action, Exit, LaunchFailure, Script, Sim};

use crate::client::Client;

#[test]
fn start_up_fails_as_often_as_scripted() {
    let failure = LaunchFailure { stderr: "boom".into(), exit: Exit::Code(3), times: Some(1) };
    let sim = Sim::new(Script { no_ipv6: true, launch_failure: Some(failure), ..Script::new() });
    let run = |args: &[&str]| sim.command().args(args).stdin(Stdio::null()).output().unwrap();
    let flag = ["--enforce_kernel_ipv6_support=false"];

    let aborted = run(&[]);
    assert!(!aborted.status.success());
    assert!(String::from_utf8_lossy(&aborted.stderr).contains("AF_INET6"));
    let failed = run(&flag);
    assert_eq!((failed.status.code(), &*failed.stderr), (Some(3), &b"boom\n"[..]));
    assert!(run(&flag).status.success());
}

#[test]
fn an_intercept_fails_a_request_and_then_lets_it_pass() {
    let sim = Sim::new(Script::new().intercept("session/new", Some(1), Action::internal_error()));
    let mut client = Client::start(&sim);
    assert_eq!(client.try_open()["error"]["message"], "Internal error");
    assert!(client.try_open()["result"]["sessionId"].is_string());
}

#[test]
fn children_outlive_a_killed_server_but_not_the_script() {
    let sim = Sim::new(Script { children: 2, ..Script::new() });
    let mut client = Client::start(&sim);
    client.try_open();
    assert_eq!(sim.alive().len(), 3);
    drop(client);
    sim.wait_until("the server alone to end", |log| sim.alive() == log.children());

    std::fs::remove_file(sim.script_path()).unwrap();
    sim.wait_until_all_gone();
}

#[test]
fn a_hung_turn_ignores_cancel() {
    let sim = Sim::new(Script::new().once("go", [step::text("all of it"), step::hang()]));
    let mut client = Client::start(&sim);
    let session = client.open(json!([]));
    client.send_prompt(&session, "go");
    client.read_until(|message| message["method"] == "session/update");
    client.cancel(&session);
    client.request("initialize", json!({"protocolVersion": 1}));
    let second = client.send_prompt(&session, "again");
    assert_eq!(client.reply(second)["error"]["code"], -32603);
}

#[test]
fn poison_and_a_closed_conversation_last_as_long_as_the_process() {
    for (fault, is_poison) in
        [(step::poison(), true), (step::close_conversation(Closed::Empty), false)]
    {
        let sim = Sim::new(Script::new().once("go", [fault]));
        let mut client = Client::launch(&sim, sim.command().stderr(Stdio::null()));
        let (session, other) = (client.open(json!([])), client.open(json!([])));
        client.ask(&session, "go");
        assert_ne!(client.ask(&session, "again"), "ACP_OK");
        assert_eq!(client.ask(&other, "hi").ends_with("EOF"), is_poison);
        drop(client);

        let mut client = Client::start(&sim);
        client.resume(&session);
        assert_eq!(client.ask(&session, "again"), "ACP_OK");
    }
}

#[test]
fn a_stubborn_server_litters_and_outlives_its_stdin() {
    let script = Script::new().once("go", [step::wait_for("closed"), step::text("still here")]);
    let sim = Sim::new(Script { ignore_eof: true, litter_bytes: 1 << 20, ..script });
    let temp = ["TMPDIR", "TMP"].map(|name| (name, sim.dir()));
    let mut client = Client::launch(&sim, sim.command().envs(temp));
    let session = client.open(json!([]));
    let turn = client.send_prompt(&session, "go");
    client.process.stdin.take();
    sim.wait_until("the model call", |log| log.model_calls().len() == 1);
    sim.open_gate("closed");
    client.reply(turn);
    assert_eq!(client.text(), "still here");
    assert_eq!(sim.log().litter()[0].metadata().unwrap().len(), 1 << 20);
}

#[test]
fn a_noisy_turn_reaches_both_streams() {
    let sim = Sim::new(Script::new().once(
        "go",
        [
            step::stdout("not JSON"),
            step::stderr_flood(100_000),
            step::question("Trust this workspace?", &["Yes", "No"]),
            step::reply_twice(),
            step::api_error(400, "INVALID_ARGUMENT", "API key not valid."),
        ],
    ));
    let stderr = sim.dir().join("stderr");
    let file = std::fs::File::create(&stderr).unwrap();
    let mut client = Client::launch(&sim, sim.command().stderr(file));
    client.choice = "2";
    let session = client.open(json!([]));
    let turn = client.send_prompt(&session, "go");
    assert_eq!(client.reply(turn), client.reply(turn));
    assert_eq!(client.seen[0], "not JSON");
    assert_eq!(client.text(), "API key not valid.");
    assert!(sim.log().permissions()[0].granted);

    let stderr = std::fs::read_to_string(stderr).unwrap();
    assert!(stderr.len() > 100_000);
    assert!(stderr.contains(&format!("SDK error processing prompt for session {session}")));
}
