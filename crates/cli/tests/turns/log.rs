//! The log, and the report that is made of it.

use serde_json::json;
use testkit::assert_says;
use testkit::sidecar::Chat;
use testkit::sim::{Action, Script, Step, browse, step};

use crate::{BINARY, OK, Rig, bash, side_call};

const MARKER: &str = "ZEBRA";

fn report(rig: &Rig) -> String {
    rig.dsh.spawn(rig.command(BINARY).arg("report")).wait().stdout
}

#[test]
fn the_report_tells_what_happened_also_after_dsh_has_exited() {
    let overloaded = "Error 503, Message: Busy, Status: UNAVAILABLE";
    let script = Script::new().once("list", [step::retry("2s", overloaded), bash("ls")]);
    let rig = Rig::new(script.once("crash", [step::die()]));
    let (sidecar, mut chat) = rig.open_with(json!({"timeoutMs": 70_000, "gcpProject": "mine"}));
    let asked = chat.ask(&sidecar, "list");
    chat.give_result(&asked, &"x".repeat(50_000)).run(&sidecar).said();
    chat.ask(&sidecar, "crash").said();
    assert_says(&sidecar.command("report").unwrap(), &["- Google's server: 1.5.2"]);
    sidecar.close();
    assert_says(
        &report(&rig),
        &[
            "`gcpProject` is set, `timeoutMs: 70000`",
            "launch source=AGY_ACP_BIN",
            "session/new ms=",
            "Google retries status=503 wait_ms=2000",
            "ending=tool-calls",
            "session/prompt bytes=",
            r#"plan step="hand over" why="the result is too large"#,
            "ending=ACP_DISCONNECTED",
            r#"plan step="new session" why="the process died""#,
            "was_asked=true",
        ],
    );
    #[cfg(unix)]
    for path in ["cache/antigravity-acp/logs", "cache/antigravity-acp/logs/plugin.log"] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(rig.dsh.home().join(path).metadata().unwrap().permissions().mode() & 0o77, 0);
    }
}

#[test]
fn a_log_that_cannot_be_written_fails_no_turn() {
    let rig = Rig::new(Script::new());
    let logs = rig.dsh.home().join("cache/antigravity-acp/logs");
    fs_err::create_dir_all(&logs).unwrap();
    #[cfg(target_os = "linux")]
    std::os::unix::fs::symlink("/dev/full", logs.join("plugin.log")).unwrap();
    #[cfg(not(target_os = "linux"))]
    fs_err::create_dir(logs.join("plugin.log")).unwrap();
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "hello").said(), OK);
    assert!(sidecar.close().success());
}

#[test]
fn nothing_of_the_users_reaches_the_log_or_the_report() {
    for seed in 0..8 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let rig = Rig::new(Script::new().signed_out());
        let auth = if seed % 2 == 0 { "gemini-api-key" } else { "oauth-personal" };
        let folder = rig.dsh.workspace().join(MARKER);
        fs_err::create_dir(&folder).unwrap();
        let settings = json!({"auth": auth, "openBrowser": false, "warmStart": false,
            "downloadUrl": folder, "gcpProject": MARKER, MARKER: MARKER,
            "proxy": format!("http://me:{MARKER}@127.0.0.1:9"), "models": [MARKER]});
        let (sidecar, _) = rig.open_with(settings);
        sidecar.set_credential("GEMINI_API_KEY", MARKER);
        let mut chat = Chat::new(MARKER);
        (chat.options["cwd"], chat.options["tools"][0]["name"]) = (json!(folder), MARKER.into());

        let first = chat.say(MARKER).start(&sidecar);
        if auth == "oauth-personal" {
            browse(&sidecar.link_shown_in(&first)).unwrap();
        }
        chat.keep(first).said();
        for _ in 0..12 {
            let steps: Vec<_> = (0..3).map(|_| leak(&mut rng)).collect();
            let refusal = json!({"code": -32603, "message": MARKER, "data": {"details": MARKER}});
            let script = Script::new().signed_out().once("", steps);
            let refused = rng.choice(["session/new", "session/prompt", "nothing"]).unwrap();
            rig.sim.set(script.intercept(refused, Some(rng.u32(..2)), Action::Fail(refusal)));
            let mut answer = chat.ask(&sidecar, &format!("{MARKER}\n{MARKER}"));
            while answer.reason() == "tool-calls" {
                answer = chat.give_result(&answer, MARKER).run(&sidecar);
            }
        }
        side_call(&chat, MARKER).run(&sidecar);
        sidecar.command(&format!("login http://127.0.0.1/?code={MARKER}")).unwrap_err();
        sidecar.close();

        let file = rig.dsh.home().join("cache/antigravity-acp/logs/plugin.log");
        let written = fs_err::read_to_string(file).unwrap() + &report(&rig);
        assert!(written.matches("generate").count() > 24, "{written}");
        for secret in
            [MARKER, "://", rig.dsh.home().to_str().unwrap(), rig.sim.dir().to_str().unwrap()]
        {
            assert!(!written.contains(secret), "seed {seed}: {secret} in {written}");
        }
    }
}

/// A way for the server to say the marker.
fn leak(rng: &mut fastrand::Rng) -> Step {
    let error = format!("Error 429, Message: {MARKER}, Status: {MARKER}");
    let steps = [
        step::text(MARKER),
        step::thought(MARKER),
        step::call(MARKER, json!({MARKER: MARKER})),
        step::builtin_asks(MARKER, "read", json!({"path": MARKER})),
        step::stdout(MARKER),
        step::stderr(format!("RAW WS MSG: {error}")),
        step::stderr(format!("Traceback: /home/{MARKER}/file token={MARKER}")),
        step::retry("1s", &error),
        step::api_error(400, MARKER, MARKER),
        step::error_text(format!("Agent execution error: {MARKER}")),
        step::update(json!({"sessionUpdate": MARKER, "used": MARKER})),
        step::request(MARKER, json!({})),
        step::stop(MARKER),
        step::die(),
    ];
    rng.choice(steps).unwrap()
}
