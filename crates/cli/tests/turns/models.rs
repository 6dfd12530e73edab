//! The picker's list, and the model and effort that a session gets.

use serde_json::json;
use testkit::dsh::text;
use testkit::sim::{Action, Model, Script};

use crate::{OK, Rig, bash};

#[test]
fn the_list_comes_from_the_stored_catalog_and_follows_the_servers() {
    let nova = Model::family("nova", "Nova", &["high", "low"]);
    for rig in Rig::on_both_shapes(Script { models: nova.clone(), ..Script::new() }) {
        let (sidecar, mut chat) = rig.open();
        assert_eq!(
            (sidecar.listed_models(), rig.counts()),
            (vec!["server-default".into()], [0, 0, 0])
        );
        chat.ask(&sidecar, "hello");
        sidecar.close();

        let (sidecar, mut chat) = rig.open_with(json!({"warmStart": false}));
        assert_eq!(sidecar.listed_models(), ["server-default", "nova"]);
        let efforts = json!([{"id": "low", "name": "Low"}, {"id": "high", "name": "High"}]);
        let nova_info = sidecar.request("resolveModel", json!({"model": "nova"}));
        assert_eq!(nova_info["reasoning"], json!({"efforts": efforts, "defaultEffort": "high"}));
        assert_eq!(rig.counts()[0], 1);

        rig.sim.edit(|script| Script { models: Model::family("vega", "Vega", &[]), ..script });
        assert_eq!(chat.ask(&sidecar, "hello").said(), OK);
        assert_eq!(sidecar.listed_models(), ["server-default", "vega"]);
        assert_eq!(sidecar.notified("modelsChanged").len(), 1);
    }
}

#[test]
fn a_switch_of_model_effort_or_system_prompt_keeps_the_session() {
    for rig in Rig::on_both_shapes(Script::new()) {
        let (sidecar, mut chat) = rig.open();
        for (model, effort, expected) in [
            ("server-default", None, "gemini-3.8-flash-high"),
            ("gemini-3.8-flash", Some("low"), "gemini-3.8-flash-low"),
            ("gemini-3.1-pro", Some("high"), "gemini-pro-agent"),
            ("gemini-3.7-flash-medium", None, "gemini-3.7-flash-medium"),
            ("server-default", None, "gemini-3.8-flash-high"),
        ] {
            (chat.options["model"], chat.options["reasoningEffort"]) =
                (model.into(), effort.into());
            chat.messages.push(json!({"role": "system", "content": [text("Plan first.")]}));
            chat.ask(&sidecar, "hello").said();
            assert_eq!(rig.last_model_call().model, expected);
        }
        assert_eq!((rig.held("Plan first."), rig.counts()), (5, [1, 1, 0]));
    }
}

#[test]
fn a_switch_during_a_tool_run_applies_to_its_result() {
    let rig = Rig::new(Script::new().once("list", [bash("ls")]));
    let (sidecar, mut chat) = rig.open();
    let asked = chat.ask(&sidecar, "list");
    chat.options["model"] = "gemini-3.6-flash-low".into();
    chat.give_result(&asked, "Cargo.toml").run(&sidecar).said();
    assert_eq!(
        (&*rig.last_model_call().model, rig.held("Cargo.toml")),
        ("gemini-3.6-flash-low", 1)
    );
}

#[test]
fn stop_is_heard_while_the_server_switches_the_model() {
    const SWITCH: &str = "session/set_config_option";
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open();
    chat.ask(&sidecar, "hello").said();
    let switches = rig.sim.log().messages(SWITCH).len();
    rig.sim.edit(|script| script.intercept(SWITCH, None, Action::WaitFor("switch".into())));

    chat.options["model"] = "gemini-3.7-flash-medium".into();
    let stopped = chat.say("never mind").start(&sidecar);
    rig.sim.wait_until("the switch", |log| log.messages(SWITCH).len() > switches);
    sidecar.abort(stopped.id());
    assert_eq!(stopped.wait().reason(), "aborted");

    rig.sim.open_gate("switch");
    assert_eq!(chat.ask(&sidecar, "next").said(), OK);
    assert_eq!(rig.last_model_call().model, "gemini-3.7-flash-medium");
    // A Stop that had waited for the switch to time out would have cost the process.
    assert_eq!((rig.sim.log().model_calls().len(), rig.counts()), (2, [1, 1, 0]));
}

#[test]
fn a_model_that_is_not_offered_fails_with_those_that_are() {
    for rig in Rig::on_both_shapes(Script::new()) {
        let (sidecar, mut chat) = rig.open_with(json!({"defaultModel": "gemini-1"}));
        let answer = chat.ask(&sidecar, "hello");
        let (code, message) = answer.failure();
        assert_eq!(code, "ACP_INVALID_MODEL");
        assert!(
            message.contains("`gemini-1`") && message.contains("gemini-3.8-flash, "),
            "{message}"
        );
        chat.options["model"] = "gemini-3.8-flash".into();
        assert_eq!((chat.run(&sidecar).said(), rig.counts()), (OK, [1, 1, 0]));
    }
}

#[test]
fn a_model_that_appears_later_can_be_picked_in_an_open_conversation() {
    for rig in Rig::on_both_shapes(Script::new()) {
        let (sidecar, mut chat) = rig.open();
        chat.ask(&sidecar, "hello");
        rig.sim.edit(|script| {
            let models = [script.models.clone(), Model::family("nova", "Nova", &["high"])].concat();
            Script { models, ..script }
        });
        sidecar.command("models").unwrap();
        chat.options["model"] = "nova".into();
        chat.ask(&sidecar, "again").said();
        assert_eq!((&*rig.last_model_call().model, rig.held("hello")), ("nova-high", 1));
    }
}
