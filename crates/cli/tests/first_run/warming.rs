//! What nobody asked for, a warm start or a title, never downloads and never shows a sign-in.

use serde_json::json;
use testkit::assert_says;
use testkit::sidecar::Sidecar;
use testkit::sim::{Mirror, Script};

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
