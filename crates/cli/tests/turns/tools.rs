//! Which tools the model has, and which calls reach DSH.

use serde_json::{Value, json};
use testkit::Shape;
use testkit::sim::{Script, step};

use crate::{OK, Rig, bash};

fn tool(name: &str) -> Value {
    json!({"name": name, "description": format!("Does {name}."), "parameters": {}})
}

#[test]
fn calls_of_one_response_reach_dsh_in_order_and_an_error_stays_one() {
    for rig in Rig::on_both_shapes(Script::new().once("both", [bash("a"), bash("b")])) {
        let (sidecar, mut chat) = rig.open();
        let asked = chat.ask(&sidecar, "both");
        let [first, second] = asked.calls()[..] else { panic!("{asked:?}") };
        assert_eq!(second["arguments"], r#"{"command":"b"}"#);
        assert_ne!(first["id"], second["id"]);
        let result =
            |call: &str| if call.contains("\"a\"") { "The user said no." } else { "fine" }.into();
        chat.give_results(&asked, result).messages.iter_mut().nth_back(1).unwrap()["isError"] =
            true.into();
        assert_eq!(chat.run(&sidecar).said(), OK);
        let [denied, fine] = &rig.sim.log().tool_results()[..] else { panic!("two results") };
        assert!(denied.is_error && denied.text.ends_with("The user said no."), "{denied:?}");
        assert!(!fine.is_error && fine.text.ends_with("fine"), "{fine:?}");
    }
}

#[test]
fn odd_names_reach_dsh_as_dsh_spells_them() {
    let names = ["run_command", "mcp__git hub__issues/list", "读取", &"long".repeat(80)];
    for rig in Rig::on_both_shapes(Script::new()) {
        let (sidecar, mut chat) = rig.open();
        chat.options["tools"] = names.map(tool).into();
        chat.ask(&sidecar, "hello").said();
        let published = rig.last_model_call().tools;
        assert_eq!(published.len(), names.len());
        for (name, published) in names.iter().zip(published) {
            rig.sim.edit(|script| script.once("use it", [step::call(&published.name, json!({}))]));
            let asked = chat.ask(&sidecar, "use it");
            assert_eq!(asked.call()["name"], *name);
            chat.give_result(&asked, "done").run(&sidecar).said();
        }
    }
}

#[test]
fn an_unknown_tool_or_a_built_in_fails_for_the_model_and_the_turn_goes_on() {
    let calls = [
        step::call_unlisted("dsh_nope", json!({})),
        step::builtin_asks("run_command", "execute", json!({"CommandLine": "rm -rf ."})),
    ];
    for rig in Rig::on_both_shapes(Script::new().once("try", calls)) {
        let (sidecar, mut chat) = rig.open();
        assert_eq!(chat.ask(&sidecar, "try").said(), OK);
        let failed: Vec<_> =
            rig.sim.log().tool_results().iter().map(|result| result.is_error).collect();
        assert_eq!(failed, [true, true]);
    }
}

#[test]
fn a_changed_tool_list_reaches_the_live_session_even_in_mid_turn() {
    for shape in Shape::ALL {
        let script = Script::new()
            .once("load", [bash("load")])
            .once("loaded", [step::call("fresh", json!({}))]);
        let rig = Rig::new(script.shape(shape));
        let (sidecar, mut chat) = rig.open();
        let asked = chat.ask(&sidecar, "load");
        chat.options["tools"].as_array_mut().unwrap().push(tool("fresh"));
        let asked = chat.give_result(&asked, "loaded").run(&sidecar);
        assert_eq!(asked.call()["name"], "fresh");
        assert_eq!(rig.held("Does fresh."), usize::from(shape == Shape::V1_3_0));

        chat.options["tools"] = json!([tool("fresh")]);
        chat.give_result(&asked, "done").run(&sidecar).said();
        assert_eq!((rig.last_model_call().tools.len(), rig.counts()), (1, [1, 1, 0]));
    }
}

#[test]
fn the_other_policies_hide_the_tools_or_refuse_them() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open_with(json!({"toolPolicy": "text-only"}));
    assert_eq!(chat.ask(&sidecar, "hello").said(), OK);
    assert_eq!(rig.sim.log().messages("session/new")[0].message["params"]["mcpServers"], json!([]));
    assert_eq!(rig.held("You have no tools"), 1);

    let (sidecar, mut chat) = rig.open_with(json!({"toolPolicy": "reject"}));
    assert_eq!(chat.ask(&sidecar, "hello").failure().0, "UNSUPPORTED_OPTION");
    chat.options["tools"] = json!([]);
    assert_eq!(chat.run(&sidecar).said(), OK);
}

#[test]
fn each_session_has_its_own_bearer_and_none_is_in_a_url() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open();
    for id in ["one", "two"] {
        chat.options["sessionId"] = id.into();
        chat.ask(&sidecar, "hello");
    }
    let opened = rig.sim.log().messages("session/new");
    let [one, two] = [0, 1].map(|index| &opened[index].message["params"]["mcpServers"][0]);
    let bearer = one["headers"][0]["value"].as_str().unwrap().strip_prefix("Bearer ").unwrap();
    assert!(!two.to_string().contains(bearer) && !one["url"].to_string().contains(bearer));
}
