use std::io::{Cursor, Read};

use serde_json::json;
use testkit::Shape;
use testkit::sim::{Archive, Entry, Mirror, Script, Sim, step};

use crate::client::Client;

#[test]
fn each_shape_announces_and_honours_its_own_options() {
    for (shape, model, effort_option, effort, system) in [
        (Shape::V1_5_2, "gemini-3.8-flash", "thinking_level", "low", "Be brief."),
        (Shape::V1_3_0, "gemini-3.8-flash-high", "model", "gemini-3.8-flash-low", ""),
    ] {
        let sim = Sim::new(Script::new().shape(shape));
        let mut client = Client::launch(&sim, sim.command().arg("--uid="));
        let hello = client.request("initialize", json!({"protocolVersion": 1}));
        let append = "/result/agentCapabilities/_meta/antigravity/systemPrompt/append";
        assert_eq!(hello.pointer(append).is_some(), shape == Shape::V1_5_2);

        let opened = client.try_open()["result"].take();
        assert_eq!(opened["configOptions"][0]["currentValue"], model);
        assert_eq!(opened["models"]["availableModels"][0]["name"], "Gemini 3.8 Flash (High)");
        let session = opened["sessionId"].as_str().unwrap();
        let mut set = |option: &str, value: &str| {
            let params = json!({"sessionId": session, "configId": option, "value": value});
            client.request("session/set_config_option", params)
        };
        assert_eq!(set("model", "other")["error"]["code"], -32602);
        set(effort_option, effort);

        assert_eq!(client.ask(session, "hi"), "ACP_OK");
        let call = &sim.log().model_calls()[0];
        assert_eq!((&*call.model, &*call.system), ("gemini-3.8-flash-low", system));
        sim.assert_clean();
    }
}

#[test]
fn history_and_rule_counts_carry_over_to_a_new_process() {
    let sim = Sim::new(Script::new().once("hi", [step::text("first")]));
    let mut client = Client::start(&sim);
    let session = client.open(json!([]));
    assert_eq!(client.ask(&session, "hi"), "first");
    drop(client);

    sim.edit(|script| script.on("hi", [step::text("later")]));
    let mut client = Client::start(&sim);
    assert_eq!(client.resume("unknown")["error"]["code"], -32002);
    client.resume(&session);
    assert_eq!(client.ask(&session, "hi again"), "later");
    assert_eq!(sim.log().model_calls()[1].held_text(), "Be brief.\nhi\nfirst\nhi again");
    sim.assert_clean();
}

#[test]
fn the_cache_counts_twice_and_a_compaction_makes_used_fall() {
    let sim = Sim::new(Script::new().on("shrink", [step::compact()]));
    let mut client = Client::start(&sim);
    let session = client.open(json!([]));
    let [first, second, third] = [&"x".repeat(40_000), "shrink", "go on"].map(|prompt| {
        client.ask(&session, prompt);
        client.updates().find_map(|update| update["used"].as_u64()).unwrap()
    });
    assert!(second > first * 19 / 10 && third < first, "{first}, {second}, {third}");
    assert!(matches!(sim.log().model_calls()[2].history[0], Entry::Summary(_)));
}

#[test]
fn the_mirror_serves_an_archive_that_holds_the_server() {
    let archive = Archive::build().unwrap();
    let mirror = Mirror::serve(&archive);
    assert!(testkit::http::get(&mirror.url()).unwrap().body()[..] == archive.bytes[..]);
    assert_eq!(mirror.requests(), 1);

    let mut zip = zip::ZipArchive::new(Cursor::new(&archive.bytes)).unwrap();
    assert_eq!(zip.len(), 2);
    let mut server = Vec::new();
    zip.by_index(0).unwrap().read_to_end(&mut server).unwrap();
    assert!(server == std::fs::read(Sim::executable()).unwrap());
}
