//! `doctor`'s report. Its diagnoses are tested beside the turns that fail the same way.

use serde_json::json;
use testkit::assert_says;
use testkit::sim::{Exit, LaunchFailure, Mirror, Script};

use crate::machine::*;

#[test]
fn it_is_the_default_and_walks_every_step_without_asking_the_model() {
    let mirror = Mirror::serve(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new(), &mirror.url());
    let run = machine.run(&[]);
    let steps = ["settings", "account", "folders", "proxy", "certificates", "server", "start"];
    let mut rows = run.answer().lines().skip(2);
    assert_says(rows.next().unwrap(), &["note", "sandbox", "commands ask first"]);
    for (row, step) in rows.zip(steps) {
        assert_says(row, &["ok ", step, " ms "]);
    }
    let rest = ["oauth-personal", "version 1.5.2", "gemini-3.8-flash", "web search", "All is well"];
    assert_says(run.answer(), &rest);
    assert_eq!(machine.sim.log().prompts().len(), 0);
    machine.dsh.assert_no_processes();
}

#[test]
fn it_shows_no_sign_in_link() {
    let machine = Machine::new(Script::new().signed_out());
    let run = machine.run(&["doctor"]);
    assert_eq!(run.status.code(), Some(1));
    assert_says(&run.stdout, &["FAILED sign-in", "ACP_AUTH_REQUIRED", "dsh-antigravity-acp login"]);
    assert_omits(&format!("{run:?}"), &["accounts.google.com"]);
    machine.dsh.assert_no_processes();
}

#[test]
fn its_output_is_safe_to_paste() {
    let machine = Machine::new(Script::new());
    let user = machine.dsh.workspace().join("jane-doe");
    let stderr = format!(
        "jane@example.com in {}\nAuthorization: Bearer hunter2\nkey=AIzaHunter ya29.hunter\n\
         RAW WS MSG: my diary\nGET https://example.com/cb?code=hunter2\nthe real cause",
        user.display()
    );
    let failure = LaunchFailure { stderr, exit: Exit::Code(1), times: None };
    machine.sim.set(Script { launch_failure: Some(failure), ..Script::new() });
    let machine = (machine.with_env("HOME", &user).with_env("USERPROFILE", &user))
        .with_env("DSH_HOME", "")
        .with_env("GEMINI_API_KEY", "AIzaHunter");
    let host = machine.dsh.proxy_url().replace("http://", "");
    let proxy = format!("http://jane:hunter2@{host}");
    drop(
        machine
            .plugin_with(json!({"auth": "gemini-api-key", "proxy": proxy, "gcpProject": "jane"})),
    );

    for args in [&["doctor"][..], &["doctor", "--json"]] {
        let output = format!("{:?}", machine.run(args));
        assert_says(&output, &["~", &format!("http://{host}"), "the real cause"]);
        assert_omits(&output.to_lowercase(), &["jane", "hunter", "diary"]);
    }
}

#[test]
fn a_home_that_cannot_be_written_is_named() {
    let machine = Machine::new(Script::new());
    machine.dsh.write("a file", "");
    let home = machine.dsh.workspace().join("a file");
    let phrases = ["a file", "is writable"];
    let machine = machine.with_env("DSH_HOME", home);
    let account = json!({"auth": "oauth-personal", "personalAsProvider": true});
    assert_failed(&first_turn(&machine.plugin_with(account)), "ACP_STORAGE_FAILED", &phrases);
    let doctor = machine.run(&["doctor", "--auth=gemini-api-key"]);
    assert_says(&doctor.stdout, &["FAILED folders", "ACP_STORAGE_FAILED", phrases[1]]);
}

#[test]
fn a_proxy_that_is_not_there_and_a_misspelt_default_model_each_fail_their_row() {
    let machine = Machine::new(Script::new());
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let with_tls = machine.dsh.proxy_url().replace("http:", "https:");
    for (setting, says) in [
        (format!("proxy=http://{closed}"), ["FAILED proxy", "Nothing answers"]),
        (format!("proxy={with_tls}"), ["FAILED proxy", "with http://"]),
        ("defaultModel=gemni-pro".to_owned(), ["FAILED defaultModel", "gemini-3.1-pro"]),
    ] {
        let run = machine.run(&["doctor", "--set", &setting]);
        assert!(!run.status.success(), "{run:?}");
        assert_says(&run.stdout, &says);
    }
}
