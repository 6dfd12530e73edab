//! Finding the server, fetching it, and mending it.

use serde_json::json;
use testkit::dsh::{Running, Signal};
use testkit::sim::{Exit, LaunchFailure, Mirror, Script, Sim};
use testkit::{assert_says, wait_for};

use crate::machine::*;

const HALFWAY: &str = "Downloading Google's server: 50%";

fn mirrored() -> (Machine, Mirror) {
    let mirror = Mirror::serve(&ARCHIVE);
    (Machine::with_mirror(Script::new(), &mirror.url()), mirror)
}

fn wait_to_show(running: &Running, line: &str) {
    wait_for(line, || running.stderr().contains(line).then_some(()));
}

#[test]
fn the_server_is_looked_for_in_the_documented_order() {
    let (mut machine, mirror) = mirrored();
    let source = |machine: &Machine, flags: &[&str]| {
        machine.report(&[&["status"], flags].concat())["server"]["source"].take()
    };
    assert_eq!(source(&machine, &[]), json!(null));
    machine.run(&["install"]).answer();
    assert_eq!(source(&machine, &[]), "cache");

    let on_path = machine.unpack_both("bin");
    machine = machine.with_env("PATH", on_path.parent().unwrap());
    assert_eq!(source(&machine, &[]), "PATH");
    assert_eq!(machine.run(&["probe"]).answer(), "ACP_OK");
    let harness = &machine.sim.log().launches()[0].env["ANTIGRAVITY_HARNESS_PATH"];
    assert_eq!(on_path.with_file_name(HARNESS), *harness);

    machine = machine.with_env("AGY_ACP_BIN", Sim::executable());
    assert_eq!(source(&machine, &[]), "AGY_ACP_BIN");
    assert_eq!(source(&machine, &["--command", on_path.to_str().unwrap()]), "command");
    assert_eq!(mirror.requests(), 1);
}

#[test]
fn progress_is_shown_and_never_sent_to_the_model() {
    let mirror = Mirror::held(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new().signed_out(), &mirror.url());
    let (plugin, mut chat) = (machine.plugin_with(json!({"reuseSessions": false})), new_chat());
    let mut turn = chat.start(&plugin);
    turn.read_until(|answer| answer.reasoning.contains(HALFWAY));
    mirror.release();
    testkit::sim::browse(&shown_link(&mut turn)).unwrap();
    let answer = chat.keep(turn);
    assert_eq!(answer.said(), "ACP_OK");
    assert_says(&answer.reasoning, &[HALFWAY, "Starting Google's server", LINK_LEAD]);

    // Without reuse the whole history goes to a new session, progress and all if it could.
    assert_eq!(chat.ask(&plugin, "Again").said(), "ACP_OK");
    let held = machine.sim.log().model_calls().pop().unwrap().held_text();
    assert_says(&held, &["Hello", "ACP_OK", "Again"]);
    assert_omits(&held, &["Downloading", "Starting", "Sign in", "accounts.google.com"]);
    machine.sim.assert_clean();
}

#[test]
fn two_processes_share_one_download() {
    let mirror = Mirror::held(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new(), &mirror.url());
    let install = machine.start(&["install"]);
    wait_to_show(&install, HALFWAY);

    let plugin = machine.plugin();
    let turn = new_chat().start(&plugin);
    testkit::wait_for("the other's progress", || {
        plugin
            .notified("progress")
            .iter()
            .find_map(|it| it["progress"]["done"].as_u64().filter(|done| *done > 0))
    });
    mirror.release();
    assert_eq!(turn.wait().said(), "ACP_OK");
    assert_says(install.wait().answer(), &["Installed: ", SERVER]);
    assert_eq!(mirror.offsets(), [0]);
}

#[test]
fn a_kill_in_mid_download_installs_nothing_and_the_next_turn_resumes() {
    let mirror = Mirror::held(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new(), &mirror.url());
    let install = machine.start(&["install"]);
    wait_to_show(&install, HALFWAY);
    install.signal(Signal::Kill);
    install.wait().failure();
    assert_eq!(machine.installed(), None);

    mirror.release();
    assert_eq!(first_turn(&machine.plugin()).said(), "ACP_OK");
    let [0, resumed_at] = mirror.offsets()[..] else { panic!("{:?}", mirror.offsets()) };
    assert!(resumed_at >= ARCHIVE.bytes.len() / 2);
}

#[test]
fn stop_ends_the_turn_and_the_download_serves_the_next() {
    let mirror = Mirror::held(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new(), &mirror.url());
    let (plugin, mut chat) = (machine.plugin(), new_chat());
    let mut turn = chat.start(&plugin);
    turn.read_until(|answer| answer.reasoning.contains(HALFWAY));
    plugin.abort(turn.id());
    assert_eq!(chat.keep(turn).reason(), "aborted");

    let mut turn = chat.say("Go on").start(&plugin);
    turn.read_until(|answer| answer.reasoning.contains(HALFWAY));
    mirror.release();
    assert_eq!(turn.wait().said(), "ACP_OK");
    assert_eq!((mirror.offsets().len(), machine.sim.log().prompts().len()), (1, 1));
}

#[test]
fn a_download_does_not_keep_the_plugin_from_ending() {
    let mirror = Mirror::held(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new(), &mirror.url());
    let plugin = machine.plugin_with(json!({"installTimeoutMs": i32::MAX}));
    new_chat().start(&plugin).read_until(|answer| answer.reasoning.contains(HALFWAY));
    assert!(plugin.close().success());
    machine.dsh.assert_no_processes();
}

#[test]
fn a_damaged_install_is_repaired() {
    let (machine, mirror) = mirrored();
    machine.run(&["install"]).answer();
    let server = machine.installed().unwrap();
    let harness = server.with_file_name(HARNESS);
    let overwrite = |program: &std::path::Path| {
        fs_err::write(program, vec![0; program.metadata().unwrap().len() as usize]).unwrap();
    };

    fs_err::remove_file(&harness).unwrap();
    assert_eq!(first_turn(&machine.plugin()).said(), "ACP_OK");
    assert_eq!(mirror.requests(), 2);

    // With the right size, only a failed start or a check of the hashes can tell.
    overwrite(&server);
    assert_eq!(first_turn(&machine.plugin()).said(), "ACP_OK");
    assert_eq!(mirror.requests(), 3);

    overwrite(&harness);
    assert_says(machine.run(&["doctor"]).answer(), &["(from cache, repaired)"]);
    overwrite(&harness);
    machine.run(&["install"]).answer();
    assert_eq!(mirror.requests(), 5);
}

#[test]
fn a_whole_install_that_fails_to_start_is_not_fetched_again() {
    let (machine, mirror) = mirrored();
    let failure =
        LaunchFailure { stderr: "No.".into(), exit: Exit::IllegalInstruction, times: None };
    machine.sim.set(Script { launch_failure: Some(failure), ..Script::new() });
    assert_failed(&first_turn(&machine.plugin()), "ACP_LAUNCH_FAILED", &["AVX"]);
    assert_eq!((mirror.requests(), machine.sim.log().launches().len()), (1, 1));
}

#[test]
fn a_bad_download_names_its_setting_and_nothing_is_run() {
    let (machine, mirror) = (Machine::bare(Script::new()), Mirror::serve(&ARCHIVE));
    machine.dsh.write("page.zip", "<!doctype html><title>Log in</title>");
    let url = mirror.url();
    for (settings, phrases) in [
        (json!({"downloadUrl": url}), ["but the pinned archive has", "`downloadSha256`"]),
        (
            json!({"downloadUrl": url, "downloadSha256": "0".repeat(64)}),
            ["has the SHA-256", "`downloadSha256`"],
        ),
        (json!({"downloadUrl": url, "downloadSha256": "abc"}), ["64 hex", "`downloadSha256`"]),
        (json!({"downloadUrl": "page.zip"}), ["is a web page", "`downloadUrl`"]),
        (json!({"downloadUrl": "absent.zip"}), ["can't read the local archive", "`downloadUrl`"]),
        (json!({"autoInstall": false}), ["is not installed", "dsh-antigravity-acp install"]),
        (json!({}), ["through the proxy 127.0.0.1", "`proxy`"]),
    ] {
        machine.assert_diagnosed(settings, ("server", "ACP_INSTALL_FAILED"), &phrases);
    }
    assert_eq!(machine.sim.log().launches().len(), 0);
}

#[test]
fn the_version_picks_the_archive_and_the_proxy_setting_carries_it() {
    // Another fixture, for its proxy, which refuses all that it is asked.
    let (machine, other) = (Machine::bare(Script::new()), testkit::dsh::Dsh::new());
    let command = other.command("unused");
    let (_, proxy) = command.get_envs().find(|(name, _)| *name == "HTTPS_PROXY").unwrap();
    let proxy = format!("proxy={}", proxy.unwrap().display());
    for (flags, version) in [(&[][..], "1.5.2"), (&["--set", "serverVersion=1.3.0"], "1.3.0")] {
        let run = machine.run(&[&["install", "--set", &proxy], flags].concat());
        assert_says(
            run.failure(),
            &["https://dl.google.com/", &format!("agy-acp-server-{version}-")],
        );
    }
    assert_eq!(other.outbound_requests(), ["CONNECT dl.google.com:443 HTTP/1.1"; 2]);
    assert_eq!(machine.dsh.outbound_requests(), [""; 0]);
}

#[test]
fn clean_keeps_the_plugins_server_and_removes_the_others() {
    let machine = Machine::bare(Script::new());
    machine.dsh.write("server.zip", &ARCHIVE.bytes);
    let settings = |version| json!({"serverVersion": version, "downloadUrl": "server.zip", "downloadSha256": ARCHIVE.sha256});
    let [old, current] = ["1.4.5", "1.3.0"].map(|version| {
        assert_eq!(first_turn(&machine.plugin_with(settings(version))).said(), "ACP_OK");
        machine.installed().unwrap()
    });
    assert_eq!(machine.report(&["clean"])["removed"], json!([old.parent()]));
    assert_eq!((old.exists(), current.exists()), (false, true));
    assert_eq!(machine.run(&["clean"]).answer(), "There is no other server to remove.");
}
