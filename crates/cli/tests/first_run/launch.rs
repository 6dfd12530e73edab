//! Each way in which the server fails to start has its cause and cure, in a turn and in `doctor`.

use serde_json::json;
use testkit::sim::{Action, Exit, LaunchFailure, Script};

use crate::machine::*;

const AT_START: (&str, &str) = ("start", "ACP_LAUNCH_FAILED");
const NO_IPV6_FLAG: &str = "--enforce_kernel_ipv6_support=false";

fn dying(stderr: &str, exit: Exit) -> Machine {
    let failure = LaunchFailure { stderr: stderr.into(), exit, times: None };
    Machine::new(Script { launch_failure: Some(failure), ..Script::new() })
}

#[test]
fn each_known_death_is_explained_and_not_retried() {
    for (stderr, exit, phrases) in [
        ("", Exit::IllegalInstruction, ["processor with AVX", "CPU type"]),
        ("Error relocating ./agy: symbol not found", Exit::Code(127), ["musl", "glibc system"]),
        ("Could not find default localharness binary", Exit::Code(1), ["engine", "one folder"]),
        ("Compile-time page size does not match", Exit::Abort, ["page size", "4 KiB"]),
        ("KeyError: 'getpwuid(): uid not found: 7'", Exit::Code(255), ["user id", "/etc/passwd"]),
    ] {
        let machine = dying(stderr, exit);
        machine.assert_diagnosed(json!({}), AT_START, &phrases);
        assert_eq!(machine.sim.log().launches().len(), 2, "{stderr}");
    }
}

#[test]
fn without_ipv6_the_server_is_started_again_with_the_flag() {
    let machine = Machine::new(Script { no_ipv6: true, ..Script::new() });
    let mut chat = new_chat();
    assert_eq!(chat.run(&machine.plugin()).said(), "ACP_OK");
    assert_eq!(chat.retried, [""; 0]);
    let launches = machine.sim.log().launches();
    let flagged: Vec<_> =
        launches.iter().map(|it| it.args.contains(&NO_IPV6_FLAG.into())).collect();
    assert_eq!(flagged, [false, true]);
    assert_eq!(machine.report(&["doctor"])["ok"], true);
}

#[test]
fn if_the_flag_does_not_help_ipv6_is_named() {
    let machine = dying("Check failed: socket(AF_INET6)", Exit::Abort);
    machine.assert_diagnosed(json!({}), AT_START, &["needs IPv6", "Turn IPv6 on"]);
    assert_eq!(machine.sim.log().launches().len(), 4);
}

#[test]
fn an_unknown_death_shows_the_status_and_a_scrubbed_tail() {
    let noise = "an early line\n".to_owned() + &"a later line\n".repeat(50);
    let machine = dying(&format!("{noise}Boom for me@example.com, token=abc123"), Exit::Code(42));
    let phrases = ["ended while starting", "42", "a later line\nBoom for [hidden] [hidden]"];
    machine.assert_diagnosed(json!({}), ("start", "ACP_DISCONNECTED"), &phrases);
    assert_omits(&machine.diagnosis()[2], &["an early line", "Run `dsh-antigravity-acp doctor`"]);
}

#[test]
fn a_missing_harness_is_found_before_the_start() {
    let machine = Machine::bare(Script::new().signed_out());
    let settings = json!({"command": machine.unpack_server("alone")});
    machine.assert_diagnosed(settings, AT_START, &["localharness_external", "in one folder"]);
    assert_eq!(machine.sim.log().launches().len(), 0);
}

#[test]
fn a_wrong_command_is_an_error_and_no_reason_to_download() {
    let machine = Machine::bare(Script::new());
    let agy = copy_program(&machine.dsh.workspace().join("agy"));
    for (command, phrases) in [
        (json!(agy), ["the Antigravity CLI", "`agentCommand`"]),
        (json!("agy"), ["the Antigravity CLI", "`agentCommand`"]),
        (json!("no/such/file"), ["`command` names no/such/file", "Correct it, or unset it"]),
    ] {
        machine.assert_diagnosed(json!({"command": command}), ("server", AT_START.1), &phrases);
    }
    assert_eq!(machine.dsh.outbound_requests(), [""; 0]);
}

#[test]
fn a_program_that_refuses_acp_is_named() {
    let refusal = Action::Fail(json!({"code": -32601, "message": "Method not found"}));
    let machine = Machine::new(Script::new().intercept("initialize", None, refusal));
    let phrases = ["refused to start", "Method not found", "Check that it is Google's ACP server"];
    machine.assert_diagnosed(json!({}), AT_START, &phrases);
}

#[test]
fn the_start_has_its_own_deadline() {
    let machine = Machine::new(Script::new().intercept("initialize", None, Action::Hang));
    let phrases = ["did not start within 0.2 s", "virus scanner", "`startupTimeoutMs`"];
    machine.assert_diagnosed(json!({"startupTimeoutMs": 200}), ("start", "ACP_TIMEOUT"), &phrases);
    machine.dsh.assert_no_processes();
}

#[test]
fn the_server_has_a_home_and_a_temp_folder_of_its_own() {
    let machine = Machine::new(Script::new()).with_env("GEMINI_HOME", "the user's own");
    machine.run(&["probe"]).answer();
    let launch = &machine.sim.log().launches()[0];
    assert_eq!(machine.dsh.home().join("antigravity-acp"), launch.env["GEMINI_HOME"]);
    assert_eq!(launch.env["AGY_ACP_FORCE_FILE_STORAGE"], "1");
    assert_eq!(launch.args.contains(&"--uid=".into()), cfg!(target_os = "linux"));
    let temp = std::path::Path::new(&launch.env["TMPDIR"]);
    assert!(temp.starts_with(machine.dsh.home()) && !temp.exists(), "{temp:?}");
}
