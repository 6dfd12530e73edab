//! What nobody asked for, a warm start or a title, never downloads and never shows a sign-in.

use serde_json::json;
use testkit::sidecar::{AgentChat, Generation, Sidecar};
use testkit::sim::{Mirror, Script, browse};
use testkit::{assert_says, wait_for};

use crate::machine::*;

fn start_with_dsh(machine: &Machine) -> Sidecar {
    Sidecar::start_for_good(machine.binary(), json!({}))
}

fn ask_for_a_title(plugin: &Sidecar) -> testkit::sidecar::Answer {
    let mut chat = new_chat();
    chat.options["purpose"] = json!("session-title");
    chat.run(plugin)
}

#[test]
fn nothing_is_downloaded_before_the_first_turn() {
    let mirror = Mirror::serve(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new().signed_out(), &mirror.url());
    machine.log_in();
    fs_err::remove_file(machine.installed().unwrap()).unwrap();

    let plugin = start_with_dsh(&machine);
    assert_says(&plugin.command("status").unwrap(), &["server processes: 0"]);
    assert_failed(&ask_for_a_title(&plugin), "ACP_INSTALL_FAILED", &["not installed"]);
    assert_eq!(mirror.requests(), 1);
    assert_eq!(first_turn(&plugin).said(), "ACP_OK");
    assert_eq!(mirror.requests(), 2);
}

#[test]
fn nothing_is_shown_before_the_first_sign_in() {
    let machine = Machine::new(Script::new().signed_out());
    let plugin = start_with_dsh(&machine);
    assert_says(&plugin.command("status").unwrap(), &["server processes: 0"]);
    let title = ask_for_a_title(&plugin);
    assert_failed(&title, "ACP_AUTH_REQUIRED", &["not signed in"]);
    assert_omits(&title.reasoning, &[LINK_LEAD]);
    assert_eq!(plugin.sign_in_cards().len(), 0);
    machine.sim.wait_until_all_gone();
}

#[test]
fn a_link_during_warming_ends_that_process_and_the_next_turn_signs_in() {
    let machine = Machine::new(Script::new().slow_to_open().signed_out());
    let plugin = start_with_dsh(&machine);
    turn_with_sign_in(&plugin).said();
    machine.sim.wait_until("a spare session", |log| log.sessions_opened() == 2);
    plugin.close();
    machine.sim.expire_tokens();

    let plugin = start_with_dsh(&machine);
    let unseen = machine.link(1);
    machine.sim.wait_until_all_gone();
    assert_eq!(plugin.sign_in_cards().len(), 0);
    assert_omits(&plugin.command("status").unwrap(), &[&unseen]);

    assert_eq!(turn_with_sign_in(&plugin).said(), "ACP_OK");
    machine.sim.assert_clean();
}

/// The second turn has a session on its way that nobody had asked for, and so shows no link itself.
#[track_caller]
fn assert_both_see_the_link(
    plugin: &Sidecar,
    first: Generation,
    start_second: impl FnOnce() -> Generation,
) {
    let link = plugin.link_shown_in(&first);
    let second = start_second();
    assert_eq!(plugin.link_shown_in(&second), link);
    browse(&link).unwrap();
    for turn in [first, second] {
        assert_eq!(turn.wait().text, "ACP_OK");
    }
}

#[test]
fn a_spare_does_not_keep_the_link_from_its_turn() {
    let machine = Machine::new(Script::new().signed_out());
    let plugin = machine.plugin();
    assert_both_see_the_link(&plugin, new_chat().start(&plugin), || {
        // A compaction orders a spare for the turn after it.
        let mut compaction = new_chat();
        compaction.options["purpose"] = json!("compaction");
        compaction.start(&plugin);
        let is_queued = || plugin.command("status").unwrap().contains("1 waiting");
        wait_for("the compaction", || is_queued().then_some(()));
        new_chat().start(&plugin)
    });
}

#[test]
fn a_session_that_typing_resumes_does_not_keep_the_link_from_its_turn() {
    let machine = Machine::new(Script::new());
    let (plugin, mut chat) = (machine.plugin(), new_chat());
    let state = chat.run(&plugin).finish["replayState"].clone();
    plugin.close();
    machine.sim.edit(Script::signed_out);

    let plugin = machine.plugin();
    assert_both_see_the_link(&plugin, new_chat().start(&plugin), || {
        let (id, system) = (&chat.options["sessionId"], "You are in DSH.");
        plugin.notify("wake", json!({"sessionId": id, "replayState": state, "system": system}));
        chat.say("Go on.").start(&plugin)
    });
}

#[test]
fn an_agent_that_typing_wakes_does_not_keep_the_link_from_its_turn() {
    let machine = Machine::new(Script::new());
    let (plugin, project) = (machine.plugin(), machine.dsh.workspace());
    AgentChat::new("second", &project).say(&plugin, "Hello");
    plugin.close();
    machine.sim.edit(Script::signed_out);

    let plugin = machine.plugin();
    let say = |id| AgentChat::new(id, &project).step(&plugin, "person", json!([{"text": "Hi"}]));
    assert_both_see_the_link(&plugin, say("first"), || {
        plugin.notify("wakeAgent", json!({"sessionId": "second", "cwd": project}));
        say("second")
    });
}
