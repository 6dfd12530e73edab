//! What needs run bits, scripts or signals.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;
use testkit::dsh::Signal;
use testkit::sim::{Mirror, Script, Sim};
use testkit::wait_for;

use crate::machine::*;

const FAILED: &str = "ACP_LAUNCH_FAILED";

fn set_mode(path: &Path, mode: u32) {
    fs_err::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn write_program(machine: &Machine, name: &str, text: &str) -> PathBuf {
    machine.dsh.write(name, text);
    let path = machine.dsh.workspace().join(name);
    set_mode(&path, 0o755);
    path
}

#[test]
fn a_program_without_its_run_bit_is_named() {
    let machine = Machine::bare(Script::new().signed_out());
    let server = machine.unpack_both("unzipped");
    for (name, step) in [(HARNESS, "start"), (SERVER, "server")] {
        set_mode(&server.with_file_name(name), 0o644);
        let phrases = [name, "not executable", "chmod +x"];
        machine.assert_diagnosed(json!({"command": server}), (step, FAILED), &phrases);
    }
}

#[test]
fn a_missing_loader_is_put_down_to_musl() {
    let machine = Machine::bare(Script::new());
    let server = write_program(&machine, "server", "#!/no/such/ld-linux.so\n");
    let phrases = ["exists, but its loader", "musl", "glibc system"];
    machine.assert_diagnosed(json!({"command": server}), ("start", FAILED), &phrases);
}

#[test]
fn a_link_to_the_server_and_a_wrapper_around_it_both_work() {
    let machine = Machine::bare(Script::new());
    let (server, link) = (machine.unpack_both("real"), machine.dsh.workspace().join(SERVER));
    fs_err::os::unix::fs::symlink(&server, &link).unwrap();
    let wrapper = format!("#!/bin/sh\nexec '{}' \"$@\"\n", Sim::executable().display());
    for command in [link, write_program(&machine, "agy_acp_server", &wrapper)] {
        assert_eq!(first_turn(&machine.plugin_with(json!({"command": command}))).said(), "ACP_OK");
    }
    let harness = &machine.sim.log().launches()[0].env["ANTIGRAVITY_HARNESS_PATH"];
    assert_eq!(server.with_file_name(HARNESS), *harness);
}

#[test]
fn the_browser_is_opened_once_and_only_by_a_sign_in() {
    let machine = Machine::new(Script::new().signed_out());
    write_program(&machine, "browser", "#!/bin/sh\necho \"$1\" >> \"$0.log\"\n");
    machine.dsh.write("browser.log", "");
    for command in ["status", "doctor", "models"] {
        machine.run(&[command]);
    }
    turn_with_sign_in(&machine.plugin_with(json!({"openBrowser": false}))).said();
    machine.sim.expire_tokens();

    let plugin = machine.plugin();
    let [link, _] = [(); 2].map(|()| shown_link(&mut new_chat().start(&plugin)));
    wait_for("the browser", || machine.dsh.read("browser.log").contains(&link).then_some(()));
    plugin.close();
    machine.dsh.assert_no_processes();
    assert_eq!(machine.dsh.read("browser.log"), format!("{link}\n"));
    machine.sim.assert_clean();
}

#[test]
fn only_the_user_can_enter_the_servers_home_and_ours() {
    let machine = Machine::new(Script::new().signed_out());
    let homes = ["antigravity-acp", "dsh-antigravity-acp"].map(|it| machine.dsh.home().join(it));
    for home in &homes {
        fs_err::create_dir_all(home).unwrap();
        set_mode(home, 0o755);
    }
    machine.log_in();
    assert_eq!(homes.map(|it| it.metadata().unwrap().permissions().mode() & 0o777), [0o700; 2]);
}

#[test]
fn ctrl_c_ends_a_download_or_a_sign_in_with_status_130() {
    let mirror = Mirror::held(&ARCHIVE);
    for (machine, waiting) in [
        (Machine::with_mirror(Script::new().signed_out(), &mirror.url()), "50%"),
        (Machine::new(Script::new().signed_out()), LINK_LEAD),
    ] {
        let login = machine.start(&["login"]);
        wait_for(waiting, || login.stderr().contains(waiting).then_some(()));
        login.signal(Signal::Interrupt);
        assert_eq!(login.wait().status.code(), Some(130));
        machine.dsh.assert_no_processes();
    }
}

#[test]
fn the_command_that_an_error_names_runs_as_it_is_written() {
    let machine = Machine::new(Script::new()).without_account();
    let user = machine.dsh.workspace().join("user");
    let folder = user.join("it's 我的 $HOME");
    fs_err::create_dir_all(&folder).unwrap();
    let binary = folder.join("dsh-antigravity-acp");
    // A file that we had open for writing could be busy in a child that another test has forked.
    let mut copy = machine.dsh.command("cp");
    machine.dsh.spawn(copy.arg(machine.binary().get_program()).arg(&binary)).wait().answer();
    let machine = machine.with_env("HOME", &user);

    let probe = machine.dsh.spawn(machine.dsh.command(binary).arg("probe")).wait();
    let advice = probe.failure().split('`').find(|it| it.ends_with("METHOD")).unwrap();
    assert!(advice.starts_with("~/"), "{advice}");
    let line = advice.replace("METHOD", "oauth-personal");
    machine.dsh.spawn(machine.dsh.command("sh").args(["-c", &line])).wait().answer();
    assert_eq!(machine.report(&["status"])["auth"], "oauth-personal");
}

#[test]
fn bash_completes_the_flags_of_a_command() {
    let machine = Machine::bare(Script::new());
    let press_tab = r#"COMP_WORDS=(dsh-antigravity-acp setup --pro) COMP_CWORD=2
        _dsh__antigravity__acp dsh-antigravity-acp --pro setup; echo "${COMPREPLY[@]}""#;
    let script = format!("{}\n{press_tab}", machine.run(&["completions", "bash"]).answer());
    let bash = machine.dsh.spawn(machine.dsh.command("bash").args(["-c", &script]));
    assert_eq!(bash.wait().answer(), "--profile");
}
