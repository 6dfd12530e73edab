//! The first run in real DSH.

use serde_json::json;
use testkit::sim::{Mirror, Script};
use testkit::{assert_says, tools};

use crate::machine::*;

#[cfg(unix)]
#[test]
fn one_prompt_downloads_signs_in_and_answers_and_the_next_only_answers() {
    let mirror = Mirror::serve(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new().signed_out(), &mirror.url());
    let steps = ["Downloading Google's server", LINK_LEAD];

    let mut headless = machine.dsh.profile_command("headless", Vec::new());
    let first = machine.follow_link(machine.dsh.spawn_in_terminal(headless.arg("Hello")));
    assert_says(first.answer(), &[steps[0], steps[1], "ACP_OK"]);
    let receipt = machine.installed().unwrap().with_file_name("receipt.json");
    assert_says(&fs_err::read_to_string(receipt).unwrap(), &[&ARCHIVE.sha256]);

    let second = machine.dsh.headless("Hello again");
    assert_eq!(second.answer(), "ACP_OK");
    assert_omits(&second.stderr, &steps);
    let log = machine.sim.log();
    assert_eq!(
        (mirror.requests(), log.links().len(), log.messages("authenticate").len()),
        (1, 1, 1)
    );
    assert_eq!(machine.dsh.outbound_requests(), [""; 0]);
    machine.sim.assert_clean();
    machine.dsh.assert_no_processes();
}

#[test]
fn the_binary_alone_sets_up_a_profile() {
    let machine = Machine::new(Script::new());
    let dsh = machine.dsh.executable();
    let setup = machine.run(&["setup", "--profile", "headless", "--dsh", dsh.to_str().unwrap()]);
    assert_says(setup.answer(), &["Added to the profile `headless`"]);
    assert!(machine.dsh.home().join("profiles/headless/node_modules/dsh-antigravity-acp").is_dir());
    assert_eq!(machine.dsh.headless("Hello").answer(), "ACP_OK");
}

#[cfg(unix)]
#[test]
fn paths_may_have_spaces_and_chinese_characters() {
    let mirror = Mirror::serve(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new().signed_out(), &mirror.url());
    let home = machine.dsh.workspace().join("张 三/我的 dsh");
    let machine = machine.with_env("DSH_HOME", &home);
    let tarball = tools::tarball();
    machine.dsh.run(["plugin", "--profile", "headless", "add", tarball.to_str().unwrap()]).answer();
    testkit::dsh::choose_personal_account(&home);
    let mut headless = machine.dsh.command(machine.dsh.executable());
    headless.args(["--profile", "headless", "Hello"]);
    assert_says(
        machine.follow_link(machine.dsh.spawn_in_terminal(&headless)).answer(),
        &["ACP_OK"],
    );
    assert!(machine.installed().unwrap().starts_with(&home));

    let (profile, command) = (home.join("profiles/headless"), machine.unpack_both("谷歌 服务器"));
    let patch = json!([{"id": "llm-antigravity-acp", "config": {"command": command}}]);
    fs_err::write(profile.join("cordis.patch.yml"), patch.to_string()).unwrap();
    assert_eq!(machine.dsh.headless("Hello").answer(), "ACP_OK");
    let harness = &machine.sim.log().launches().pop().unwrap().env["ANTIGRAVITY_HARNESS_PATH"];
    assert_eq!(command.with_file_name(HARNESS), *harness);

    // The package's `bin` is the command line, and knows what DSH gave the plugin.
    let bin = which::which_in("dsh-antigravity-acp", Some(profile.join("node_modules/.bin")), ".");
    let status = machine.dsh.spawn(machine.dsh.command(bin.unwrap()).arg("status")).wait();
    assert_says(status.answer(), &["谷歌 服务器", "(from command)"]);
}
