//! From the tarball to the first answer, and what a damaged install does.

use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply};
use testkit::sim::{Script, Sim};
use testkit::{Shape, tools};

#[test]
fn the_tarball_alone_makes_antigravity_answer() {
    let engine = Engine::new(Shape::V1_5_2, |_| Reply::text("ACP_").then(Reply::text("OK")));
    let dsh = Dsh::new().with_server(engine.command());
    dsh.run(["plugin", "--profile", "headless", "add", tools::tarball().to_str().unwrap()])
        .answer();

    let prompt = "Reply exactly with ACP_OK. Do not use tools.";
    assert_eq!(dsh.headless(prompt).answer(), "ACP_OK");
    assert_eq!(engine.last_request().count(prompt), 1);
    dsh.assert_no_processes();
    let patch = fs_err::read_to_string(dsh.home().join("profiles/headless/cordis.patch.yml"));
    let patch = patch.unwrap();
    assert_eq!(patch.lines().filter(|line| !line.starts_with('#')).collect::<String>(), "[]");
    assert_eq!(dsh.outbound_requests(), [""; 0]);
}

#[test]
fn a_damaged_binary_fails_turns_with_advice_until_it_is_back() {
    let sim = Sim::new(Script::new());
    let dsh = Dsh::new().with_settings(sim.settings());
    let (binary, intact) = (binary(&dsh), dsh.workspace().join("intact"));
    fs_err::rename(&binary, &intact).unwrap();
    let sdk = dsh.sdk();
    let chat = sdk.conversation();
    let assert_fails = |cause: &str| {
        let turn = chat.ask("Hello");
        let failure = turn.failure();
        assert!(failure.starts_with("ACP_LAUNCH_FAILED: ") && failure.contains(cause), "{failure}");
        assert!(failure.ends_with("add the tarball of a release again."), "{failure}");
        assert_eq!(turn.of_type("llm/retry"), [&Value::Null; 0]);
    };
    assert_fails("has no binary for");

    // A new file has no run bit, which the plugin must mend each time.
    let program = fs_err::read(&intact).unwrap();
    for damaged in [&program[..4096], b"not a program", b""] {
        fs_err::write(&binary, damaged).unwrap();
        assert_fails("does not run");
        fs_err::remove_file(&binary).unwrap();
    }
    fs_err::write(&binary, program).unwrap();
    assert_eq!(chat.ask("Hello").answer(), "ACP_OK");
}

#[test]
fn a_wrong_setting_fails_the_turn_and_not_the_boot() {
    let dsh = Dsh::new().with_settings(json!({"toolPolicy": 7}));
    let run = dsh.headless("Hello");
    for expected in ["dsh: ACP_INVALID_SETTING: ", "`toolPolicy`", "text-only"] {
        assert!(run.failure().contains(expected), "no {expected} in {run:?}");
    }
    assert!(dsh.record().failure().starts_with("ACP_INVALID_SETTING"));
    dsh.assert_no_processes();
}

fn binary(dsh: &Dsh) -> PathBuf {
    let only_entry =
        |folder| fs_err::read_dir::<PathBuf>(folder).unwrap().next().unwrap().unwrap().path();
    only_entry(only_entry(dsh.plugin_dir("sdk").join("vendor")))
}
