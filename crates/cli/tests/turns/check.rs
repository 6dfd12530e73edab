//! `check` against a server that keeps every assumption, and against one that breaks each.

use serde_json::{Value, json};
use testkit::assert_says;
use testkit::dsh::Dsh;
use testkit::sim::{Action, Ignored, Script, Sim, Step, step};

use crate::{BINARY, Rig};

/// The steps that failed.
fn failures(script: Script) -> Vec<String> {
    // Not a `Rig`, which would take what is broken here for the plugin's fault.
    let (dsh, sim) = (Dsh::new(), Sim::new(script.obeying_check()));
    let run = dsh.spawn(dsh.command(BINARY).envs(sim.env()).args(["check", "--json"])).wait();
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap_or_else(|| panic!("{run:?}"));
    let failed = checks.iter().filter(|check| check["verdict"] == "failed");
    let failed: Vec<String> = failed.map(|check| check["step"].as_str().unwrap().into()).collect();
    assert_eq!(run.status.success(), failed.is_empty(), "{run:?}");
    failed
}

#[test]
fn every_assumption_holds_in_as_many_model_calls_as_it_says() {
    for rig in Rig::on_both_shapes(Script::new().obeying_check()) {
        let file = rig.dsh.workspace().join("traffic.ndjson");
        let run = rig.dsh.spawn(rig.command(BINARY).args(["check", "--record"]).arg(&file)).wait();
        assert_says(&run.stdout, &["asks for all at once", "Every assumption holds."]);
        let calls = rig.sim.log().model_calls().len();
        assert!(run.stderr.starts_with(&format!("This spends {calls} model calls")), "{run:?}");

        let recording = fs_err::read_to_string(file).unwrap();
        assert_says(&recording, &[r#""dir":"out","srv":2"#, "session/resume", "usage_update"]);
        let endpoint = &rig.sim.log().messages("session/new")[0].message["params"]["mcpServers"][0];
        let bearer = endpoint["headers"][0]["value"].as_str().unwrap();
        for secret in [&bearer["Bearer ".len()..], rig.dsh.home().to_str().unwrap(), "127.0.0.1"] {
            assert!(!recording.contains(secret), "{secret}");
        }
    }
}

#[test]
fn each_broken_assumption_fails_its_own_line() {
    let on = |when, steps: &[Step]| Script::new().on(when, steps.to_vec());
    let ignoring = |option| Script { ignores: Some(option), ..Script::new() };
    let (asks, runs) = (step::builtin_asks, step::builtin_unasked);
    let gone = Action::Fail(json!({"code": -32002, "message": "Session not found"}));
    for (line, script) in [
        ("system prompt", ignoring(Ignored::SystemPrompt)),
        ("built-in tools off", on("built-in tool", &[asks("list_dir", "read", json!({}))])),
        ("built-in tools off", on("built-in tool", &[runs("list_dir", "read", json!({}))])),
        ("tool names", on("named exactly", &[step::call_unlisted("page", json!({}))])),
        ("a large result", ignoring(Ignored::ResultLimit)),
        ("an image", ignoring(Ignored::Images)),
        ("token counts", on("[image]", &[step::used(90_000), step::text("Purple.")])),
        ("token counts", on("[image]", &[step::used(300), step::text("Purple.")])),
        ("resume", Script::new().intercept("session/resume", None, gone)),
        ("a search", on("example domain", &[step::text("NONE")])),
        ("Stop", on("from 1 to", &[step::text("1 "), step::hang()])),
    ] {
        assert_eq!(failures(script), [line]);
    }
}

#[test]
fn it_says_when_a_server_asks_for_one_call_at_a_time() {
    let rig = Rig::new(Script { asks_one_at_a_time: true, ..Script::new() }.obeying_check());
    let run = rig.dsh.spawn(rig.command(BINARY).arg("check")).wait();
    assert_says(&run.stdout, &["came one at a time", "Every assumption holds."]);
}
