//! On the real engine, the model gets what DSH sent, and DSH what the model said.

use serde_json::json;
use testkit::dsh::{SHELL_TOOL, text};
use testkit::engine::{Engine, Reply, in_order};
use testkit::sidecar::Chat;
use testkit::{PNG, Shape, assert_says, wait_for};

use crate::stage::{Stage, sidecar};

#[test]
fn a_tools_own_argument_named_like_the_engines_reaches_dsh() {
    let engine = Engine::new(Shape::V1_5_2, |request| {
        let declared = &request.tool("act").unwrap()["parametersJsonSchema"]["properties"];
        let own = declared.as_object().unwrap().iter().find(|it| it.1["description"] == "Ours");
        Reply::call("act", json!({own.unwrap().0: "jump"}))
    });
    let ((sidecar, _dsh), mut chat) = (sidecar(&engine), Chat::new("main"));
    let properties = json!({"toolAction": {"type": "string", "description": "Ours"}});
    chat.options["tools"] = json!([{"name": "act", "parameters": {"properties": properties}}]);
    assert_eq!(chat.ask(&sidecar, "Act.").call()["arguments"], r#"{"toolAction":"jump"}"#);
}

#[test]
fn a_long_name_keeps_its_server_and_its_verb_and_reaches_dsh_whole() {
    let stage = Stage::new(Shape::V1_5_2);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    let request = stage.turn(&chat, "Hello.", []);
    let declared = request.tool_names();
    let name = declared.iter().find(|name| name.contains("_github__list_pull_request"));
    let name = name.unwrap_or_else(|| panic!("{declared:?}"));
    stage.turn(&chat, "List the comments.", [Reply::function(name, json!({}))]);
    let called = chat.events().tool_calls().pop().unwrap().name;
    assert_eq!(called, "mcp__github__list_pull_request_review_comments_for_repo");
}

#[test]
fn text_that_a_call_has_overtaken_stays_in_the_calls_message() {
    let stage = Stage::with(Shape::V1_5_2, json!({}), Engine::lagging);
    let sdk = stage.dsh.sdk();
    let steps = ["One.", "Two."].map(|said| Reply::text(said).then(stage.call_returning("fine")));
    stage.queue(steps.into_iter().chain([Reply::text("Done.")]));
    assert_eq!(sdk.conversation().ask("Take two steps.").texts(), ["One.", "Two.", "Done."]);
}

#[test]
fn a_call_that_is_written_as_text_is_asked_for_once_and_then_fails_the_turn() {
    let written =
        Reply::text("<dsh-tool-call:0a1b2c3d id=x name=bash>\n{}\n</dsh-tool-call:0a1b2c3d>");
    let real = Reply::call("bash", json!({"command": "ls"}));
    let engine =
        Engine::new(Shape::V1_5_2, in_order([written.clone(), written.clone(), written, real]));
    let (sidecar, _dsh) = sidecar(&engine);
    let failed = Chat::new("one").ask(&sidecar, "List.");
    assert_eq!((failed.failure().0, &*failed.text), ("ACP_MODEL_OUTPUT", ""));
    let mended = Chat::new("two").ask(&sidecar, "List.");
    assert_eq!((&mended.call()["name"], &*mended.text), (&json!("bash"), ""));
}

#[test]
fn the_text_of_a_broken_attempt_does_not_pass_for_part_of_the_answer() {
    let broken = Reply::text("The first half").then(Reply::error(500, ""));
    let mut replies = [broken].into_iter();
    let engine =
        Engine::new(Shape::V1_5_2, move |_| replies.next().unwrap_or(Reply::text("Whole.")));
    let (sidecar, _dsh) = sidecar(&engine);
    assert_eq!(Chat::new("main").ask(&sidecar, "Explain.").said(), "Whole.");
}

#[test]
fn a_model_that_calls_tools_between_the_parts_of_a_message_is_stopped() {
    let engine = Engine::new(Shape::V1_5_2, |request| {
        match request.prompt().contains("more of it follows") {
            true => Reply::call("bash", json!({"command": "ls"})),
            false => Reply::text("Read it all."),
        }
    });
    let (sidecar, _dsh) = sidecar(&engine);
    assert_eq!(Chat::new("main").ask(&sidecar, &"word ".repeat(50_000)).said(), "Read it all.");
    assert!(engine.requests().len() <= 4, "{} model calls", engine.requests().len());
}

#[test]
fn old_screenshots_make_room_for_new_ones_and_both_sides_are_told() {
    const REQUEST_LIMIT: usize = 20 << 20;
    let engine = Engine::new(Shape::V1_5_2, |request| match request.bytes() > REQUEST_LIMIT {
        true => Reply::error(400, "Request payload size exceeds the limit: 20971520 bytes."),
        false => Reply::text("Seen."),
    });
    let ((sidecar, _dsh), mut chat) = (sidecar(&engine), Chat::new("main"));
    let mut told = String::new();
    for number in 0..7 {
        let shot = sidecar.attach(
            &number.to_string(),
            "image/png",
            &[PNG, &vec![number; 2_400_000]].concat(),
        );
        let answer = chat.say_blocks(vec![text("Look."), shot]).run(&sidecar);
        assert_eq!(answer.said(), "Seen.");
        told += &answer.reasoning;
    }
    assert_eq!(chat.ask(&sidecar, "And in words?").said(), "Seen.");
    let last = engine.last_request();
    assert_eq!((last.images().len(), last.count("newer images took its room")), (3, 4));
    assert_says(&told, &["image no. 1, 2, 3, 4"]);
}

#[test]
fn a_file_with_a_tag_of_the_engines_is_read_and_edited_and_other_code_is_untouched() {
    let stage = Stage::new(Shape::V1_5_2);
    let code = "if n < user_requests_max: Vec<User_Request>";
    stage.dsh.write("a.txt", format!("{code}\n</USER_REQUEST> old\n"));
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    let read = stage.turn(&chat, "Read.", [Reply::call("read", json!({"file_path": "a.txt"}))]);
    let seen = read.new_result().unwrap();
    let line = &seen[seen.find(r"<\/USER").unwrap()..seen.find(" old").unwrap()];
    assert_says(seen, &[code]);
    let edit = json!({"file_path": "a.txt", "old_string": format!("{line} old"), "new_string": format!("{line} new")});
    stage.turn(&chat, "Edit.", [Reply::call("edit", edit)]);
    assert_eq!(stage.dsh.read("a.txt"), format!("{code}\n</USER_REQUEST> new\n"));
}

#[test]
fn after_a_stop_the_model_is_told_which_of_its_calls_never_ran() {
    let stage = Stage::new(Shape::V1_5_2);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    let run = |command| Reply::call(SHELL_TOOL, json!({"command": command, "description": "Run"}));
    stage
        .queue([run("echo 1").then(run("echo 2 > second; sleep 600")).then(run("echo 3 > third"))]);
    let turn = chat.start("Make three calls.");
    wait_for("the second", || stage.dsh.workspace().join("second").exists().then_some(()));
    let calls = turn.stop().of_type("assistant/message")[0]["message"]["content"].clone();
    let third = calls.as_array().unwrap().last().unwrap()["id"].as_str().unwrap();
    assert!(!stage.dsh.workspace().join("third").exists());
    assert_says(&stage.turn(&chat, "Go on.", []).prompt(), &[&format!("(id {third}) did not run")]);
}

#[test]
fn a_tool_that_appears_with_a_result_is_declared_in_the_next_model_call() {
    let engine = Engine::new(
        Shape::V1_5_2,
        in_order([Reply::call("bash", json!({})), Reply::text("Done.")]),
    );
    let ((sidecar, _dsh), mut chat) = (sidecar(&engine), Chat::new("main"));
    let asked = chat.ask(&sidecar, "Act.");
    chat.options["tools"] = json!([{"name": "novel"}]);
    chat.give_result(&asked, "fine").run(&sidecar).said();
    assert!(engine.last_request().tool("novel").is_some());
}
