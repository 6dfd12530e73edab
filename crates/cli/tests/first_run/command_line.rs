//! The commands' output, their exit statuses, and the settings that they use.

use serde_json::json;
use testkit::sim::{Mirror, Script, step};
use testkit::{QUOTA, assert_says};

use crate::machine::*;

#[test]
fn status_models_logout_and_clean_download_nothing() {
    let mirror = Mirror::serve(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new().signed_out(), &mirror.url());
    assert_says(machine.run(&["status"]).answer(), &["not installed yet", "none yet"]);
    assert!(!machine.dsh.home().join("cache").exists());
    assert_says(machine.run(&["models"]).failure(), &["not signed in"]);
    assert_says(machine.run(&["logout"]).failure(), &["dsh-antigravity-acp install"]);
    machine.run(&["clean"]).answer();
    assert_eq!(mirror.requests(), 0);

    machine.run(&["install"]).answer();
    assert_says(machine.run(&["status"]).answer(), &["(from cache)"]);
    assert_eq!(machine.sim.log().launches().len(), 0);
    let models = machine.run(&["models"]);
    assert_says(models.failure(), &["not signed in"]);
    assert_omits(models.failure(), &[LINK_LEAD]);
}

#[test]
fn each_report_is_json_on_request_with_progress_apart() {
    let mirror = Mirror::serve(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new(), &mirror.url());
    assert_eq!(machine.report(&["install"])["source"], "cache");
    assert_eq!(machine.report(&["login"]), json!({"signedIn": true}));
    assert_eq!(machine.report(&["probe"]), json!({"answer": "ACP_OK"}));
    assert_eq!(machine.report(&["models"])[0]["id"], "gemini-3.8-flash");
    assert_says(machine.run(&["usage"]).answer(), &["Weekly Limit Remaining: 87%"]);
    assert_eq!(machine.report(&["usage"])["groups"][0]["limits"][0]["percentLeft"], 87);
    assert_eq!(machine.report(&["status"])["models"][0], "gemini-3.8-flash");
    assert_eq!(machine.report(&["doctor"])["checks"][0]["step"], "plugin");
    assert_eq!(machine.report(&["clean"]), json!({"removed": [], "bytesFreed": 0}));
    assert_eq!(machine.report(&["logout"]), json!({"signedIn": false}));
    let failure = machine.report(&["probe", "--command", "absent"]);
    assert_eq!(failure["error"]["code"], "ACP_LAUNCH_FAILED");
    machine.dsh.assert_no_processes();
}

#[test]
fn probe_asks_the_model_that_is_named_and_fails_when_it_does() {
    let machine = Machine::new(Script::new());
    assert_eq!(machine.run(&["probe", "--model", "gemini-3.7-flash-low"]).answer(), "ACP_OK");
    assert_eq!(machine.sim.log().model_calls()[0].model, "gemini-3.7-flash-low");
    let unknown = machine.run(&["probe", "--model", "gpt"]);
    assert_says(unknown.failure(), &["ACP_INVALID_MODEL", "gemini-3.8-flash"]);

    machine.sim.edit(|script| script.on("", [step::error_text(QUOTA)]));
    let run = machine.run(&["probe"]);
    assert_eq!(run.status.code(), Some(1));
    assert_says(&run.stderr, &["error: ACP_QUOTA_EXHAUSTED"]);
}

#[test]
fn wrong_usage_is_status_2_and_a_wrong_setting_is_named() {
    let machine = Machine::new(Script::new());
    for args in [&["docter"][..], &["status", "--set", "proxy"], &["completions", "x"]] {
        assert_eq!(machine.run(args).status.code(), Some(2), "{args:?}");
    }
    let wrong = machine.run(&["status", "--auth", "password"]);
    assert_eq!(wrong.status.code(), Some(1));
    assert_says(&wrong.stderr, &["`auth` accepts one of oauth-personal, oauth-business"]);
    let unknown = machine.run(&["status", "--set", "server_version=1.3.0"]);
    assert_says(unknown.answer(), &["Server: "]);
    assert_says(&unknown.stderr, &["warning: `server_version`", "`serverVersion`?"]);
}

#[test]
fn in_the_plugin_a_wrong_setting_fails_the_turn_and_an_unknown_one_warns() {
    let machine = Machine::new(Script::new());
    let answer = first_turn(&machine.plugin_with(json!({"serverVersion": "2"})));
    assert_failed(&answer, "ACP_INVALID_SETTING", &["`serverVersion` accepts one of", "1.3.0"]);
    let plugin = machine.plugin_with(json!({"colour": "red"}));
    assert_eq!(plugin.warnings, ["`colour` is not a setting and is ignored."]);
    assert_eq!(first_turn(&plugin).said(), "ACP_OK");
}

#[test]
fn the_command_line_starts_from_the_settings_that_dsh_last_gave() {
    let machine = Machine::new(Script::new());
    drop(machine.plugin_with(json!({"defaultModel": "gemini-3.7-flash-low", "warmStart": true})));
    assert_eq!(machine.run(&["probe"]).answer(), "ACP_OK");
    machine.run(&["probe", "--set", "defaultModel=null"]).answer();
    drop(machine.plugin());
    machine.run(&["probe"]).answer();
    let models = machine.sim.log().model_calls().into_iter().map(|call| call.model);
    let usual = "gemini-3.8-flash-high";
    assert_eq!(Vec::from_iter(models), ["gemini-3.7-flash-low", usual, usual]);
}

#[test]
fn a_patch_that_has_a_removed_setting_still_loads() {
    let machine = Machine::new(Script::new());
    let plugin = machine.plugin_with(json!({"ignoreUnsupportedOptions": false}));
    assert_eq!(first_turn(&plugin).said(), "ACP_OK");
}

#[test]
fn completions_offer_the_commands() {
    let machine = Machine::bare(Script::new());
    for shell in ["bash", "zsh", "fish", "PowerShell"] {
        let run = machine.run(&["completions", shell]);
        assert_says(run.answer(), &["doctor", "setup", "dsh-antigravity-acp"]);
        assert_omits(run.answer(), &["sidecar", "ignore-link"]);
    }
}

#[test]
fn setup_without_dsh_says_how_to_go_on() {
    let machine = Machine::bare(Script::new());
    let run = machine.run(&["setup", "--profile", "web", "--dsh", "no-such-dsh"]);
    assert_says(run.failure(), &["`no-such-dsh` was not found", "--dsh", ".tgz"]);
}

#[test]
fn setup_does_not_pretend_to_store_a_setting() {
    let run =
        Machine::bare(Script::new()).run(&["setup", "--profile=web", "--set=warmStart=false"]);
    assert_eq!(run.status.code(), Some(2));
    assert_says(&run.stderr, &["stores only auth", "cordis.patch.yml"]);
}
