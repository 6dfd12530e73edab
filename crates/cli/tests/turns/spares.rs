//! Sessions are ready before subagents, reviews, compactions and a headless run ask for them.

use serde_json::json;
use testkit::dsh::text;
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::{Action, Script, step};
use testkit::wait_for;

use crate::{BINARY, OK, Rig, side_call};

fn running_host(rig: &Rig) -> Sidecar {
    Sidecar::start_for_good(rig.command(BINARY), json!({}))
}

/// Waits until this many sessions are open, and lets no other open. What is answered from then on
/// has waited for none.
fn freeze_at(rig: &Rig, sessions: usize) {
    rig.sim.wait_until("the spares", |log| log.sessions_opened() >= sessions);
    rig.sim.edit(|script| script.intercept("session/new", None, Action::Hang));
    assert_eq!(rig.counts()[1], sessions);
}

fn review(sidecar: &Sidecar, call: &str) -> String {
    let messages = [json!({"role": "user", "content": [text(call)]})];
    let request = json!({"model": "server-default", "system": "Judge it.", "messages": messages});
    sidecar.generate(request).wait().said().to_owned()
}

#[test]
fn a_burst_of_subagents_finds_as_many_sessions_the_next_time() {
    let rig = Rig::new(Script::new().slow_to_open());
    let sidecar = running_host(&rig);
    Chat::new("parent").ask(&sidecar, "hello").said();
    let burst = |name: &str| {
        let children = [0, 1, 2].map(|number| {
            let mut child = Chat::new(&format!("{name}{number}"));
            child.options["origin"] = "subagent".into();
            child.say("count").start(&sidecar)
        });
        assert_eq!(children.map(|child| child.wait().said().to_owned()), [OK; 3]);
    };
    burst("first");
    // The parent's, the children's, theirs again and the next conversation's.
    freeze_at(&rig, 1 + 3 + 3 + 1);
    burst("second");
}

#[test]
fn a_first_burst_of_eight_subagents_waits_for_no_second_server() {
    let rig = Rig::new(Script::new().on("count", [step::wait_for("all"), step::text(OK)]));
    let (sidecar, _) = rig.open_with(json!({"warmStart": false}));
    for name in ["first", "second", "parent"] {
        Chat::new(name).ask(&sidecar, "hello").said();
    }
    let children = [0, 1, 2, 3, 4, 5, 6, 7].map(|number| {
        let mut child = Chat::new(&format!("child{number}"));
        child.options["origin"] = "subagent".into();
        child.say("count").start(&sidecar)
    });
    rig.sim.wait_until("every child's prompt", |log| log.prompts().len() == 3 + 8);
    assert_eq!(rig.counts(), [1, 3 + 8, 0]);
    rig.sim.open_gate("all");
    assert_eq!(children.map(|child| child.wait().said().to_owned()), [OK; 8]);
}

#[test]
fn a_spare_goes_with_the_system_prompt_that_it_was_opened_for() {
    let rig = Rig::new(Script::new().slow_to_open());
    let sidecar = running_host(&rig);
    Chat::new("old").ask(&sidecar, "hello").said();
    rig.sim.wait_until("a spare", |log| log.sessions_opened() == 2);
    for id in ["new", "newer"] {
        let mut chat = Chat::new(id);
        chat.messages[0]["content"] = json!([text("Other instructions.")]);
        chat.ask(&sidecar, "hello").said();
        assert_eq!(["Other instructions.", "You are in DSH."].map(|text| rig.held(text)), [1, 0]);
    }
}

#[test]
fn a_review_has_a_session_to_itself_that_is_ready_and_answers_in_bare_json() {
    let fenced = [step::text("```json\n{\"risk\":"), step::text(" \"low\"}\n```\n")];
    let rig = Rig::new(
        Script::new()
            .slow_to_open()
            .on("code", [step::text("```sh\nls\n```")])
            .on(" call\n", fenced),
    );
    let (sidecar, mut chat) = rig.open();
    chat.ask(&sidecar, "the conversation").said();
    for call in ["first call", "second call"] {
        assert_eq!(review(&sidecar, call), r#"{"risk": "low"}"#);
    }
    freeze_at(&rig, 1 + 2 + 2);
    review(&sidecar, "third call");
    let held = ["Judge it.", " call\n", "the conversation"].map(|text| rig.held(text));
    assert_eq!(held, [1, 1, 0]);
    assert_eq!(review(&sidecar, "some code"), "```sh\nls\n```");
}

#[test]
fn a_compaction_and_the_turn_after_it_wait_for_no_session() {
    let rig = Rig::new(
        Script::new()
            .slow_to_open()
            .on("Sum this up", [step::wait_for("opened"), step::text("Short.")]),
    );
    let (sidecar, mut chat) = rig.open();
    chat.ask(&sidecar, &"word ".repeat(80_000)).said();
    rig.sim.wait_until("the compaction's session", |log| log.sessions_opened() == 2);
    let summary = side_call(&chat, "compaction").start(&sidecar);
    freeze_at(&rig, 3);
    rig.sim.open_gate("opened");
    assert_eq!(summary.wait().said(), "Short.");
    chat.messages.truncate(1);
    assert_eq!(chat.ask(&sidecar, "go on").said(), OK);
}

#[test]
fn a_models_own_window_decides_when_a_compaction_is_near() {
    let rig = Rig::new(Script::new().slow_to_open());
    let settings = json!({"contextWindows": {"server-default": 20_000}});
    let sidecar = Sidecar::start(rig.command(BINARY), settings);
    Chat::new("main").ask(&sidecar, &"word ".repeat(10_000)).said();
    rig.sim.wait_until("the compaction's session", |log| log.sessions_opened() == 2);
}

#[test]
fn a_headless_run_has_its_session_opened_at_its_start() {
    let rig = Rig::new(Script::new().slow_to_open().signed_out());
    let run = |is_first: bool| {
        let mut binary = rig.command(BINARY);
        binary.env("GEMINI_API_KEY", "key");
        let (sidecar, mut chat) =
            (Sidecar::start(binary, json!({"auth": "gemini-api-key"})), Chat::new("c"));
        if is_first {
            chat.ask(&sidecar, "hello").said();
        } else {
            freeze_at(&rig, 2);
            chat.ask(&sidecar, "hello").said();
        }
        sidecar.close();
    };
    run(true);
    assert_eq!(rig.counts(), [1, 1, 0]);
    run(false);
    assert_eq!(rig.counts(), [2, 2, 0]);
}

#[test]
fn typing_resumes_the_session_before_the_message_comes() {
    for (system, resumes) in [("You are in DSH.", 1), ("A wrong guess.", 2)] {
        let rig = Rig::new(Script::new().slow_to_open());
        let (sidecar, mut chat) = rig.open();
        let state = chat.ask(&sidecar, "hello").finish["replayState"].clone();
        sidecar.close();
        let (sidecar, _) = rig.open();
        sidecar
            .notify("wake", json!({"sessionId": "main", "replayState": state, "system": system}));
        rig.sim.wait_until("the resume", |log| log.sessions_resumed() == 1);
        assert_eq!(chat.ask(&sidecar, "again").said(), OK);
        let held = ["You are in DSH.", "A wrong guess.", "hello"].map(|text| rig.held(text));
        assert_eq!((held, rig.counts()), ([1, 0, 1], [2, 1, resumes]));
    }
}

#[test]
fn typing_while_the_server_starts_goes_ahead_of_the_spare_whichever_came_first() {
    for is_typing_first in [true, false] {
        let rig = Rig::new(Script::new().slow_to_open());
        let (sidecar, mut chat) = (running_host(&rig), Chat::new("main"));
        let state = chat.ask(&sidecar, "hello").finish["replayState"].clone();
        freeze_at(&rig, 2);
        sidecar.close();

        rig.sim.edit(|script| script.intercept("initialize", None, Action::WaitFor("go".into())));
        let sidecar = running_host(&rig);
        for (is_typing, seats) in [(is_typing_first, 1), (!is_typing_first, 2)] {
            if is_typing {
                let system = "You are in DSH.";
                let typing = json!({"sessionId": "main", "replayState": state, "system": system});
                sidecar.notify("wake", typing);
            } else {
                // No spare is ordered until a sign-in is on record.
                let stored = rig.dsh.home().join("antigravity-acp/antigravity-acp/settings.json");
                fs_err::write(stored, r#"{"auth": {"type": "oauth-personal"}}"#).unwrap();
                sidecar.notify("wake", json!({"sessionId": "new"}));
            }
            let line = format!("Sessions: {seats} open");
            wait_for(&line, || sidecar.command("status").unwrap().contains(&line).then_some(()));
        }
        rig.sim.open_gate("go");
        rig.sim.wait_until("the resume", |log| log.sessions_resumed() == 1);
        assert_eq!(chat.ask(&sidecar, "again").said(), OK);
        assert_eq!((rig.held("hello"), rig.counts()), (1, [2, 2, 1]));
    }
}

#[test]
fn a_server_that_opens_sessions_quickly_keeps_no_spare_and_needs_no_second_process() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = (running_host(&rig), Chat::new("main"));
    chat.ask(&sidecar, "hello").said();
    assert!(sidecar.command("status").unwrap().contains("Sessions: 1 open, 0 busy"));
    review(&sidecar, "a call");
    chat.ask(&sidecar, "again").said();
    assert_eq!(rig.counts(), [1, 2, 0]);
}

#[test]
fn with_auto_review_on_the_first_review_finds_its_session_ready() {
    let rig = Rig::new(Script::new().slow_to_open());
    let (sidecar, mut chat) = rig.open();
    chat.options["isReviewed"] = true.into();
    chat.ask(&sidecar, "hello").said();
    freeze_at(&rig, 3);
    assert_eq!(review(&sidecar, "first call"), OK);
}

#[test]
fn the_first_review_takes_the_spare_that_waits_for_no_new_process() {
    let rig = Rig::new(Script::new().slow_to_open());
    let (sidecar, mut chat) = rig.open();
    sidecar.request("configure", json!({"settings": {}, "isUnattended": true}));
    chat.ask(&sidecar, "hello").said();
    rig.sim.edit(|script| script.intercept("initialize", None, Action::Hang));
    chat.options["isReviewed"] = true.into();
    chat.ask(&sidecar, "go on").said();
    assert_eq!(review(&sidecar, "first call"), OK);
}
