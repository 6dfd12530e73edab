//! Every released key of `--json` is still there, with a value of the same type.

use std::mem::discriminant;

use serde_json::{Value, json};
use testkit::sim::{Archive, Mirror, Script};

use crate::machine::{Machine, write};

#[test]
fn each_report_keeps_its_keys() {
    let archive = Archive::build().unwrap();
    let mirror = Mirror::serve(&archive);
    let mut machine = Machine::new(Script::new().signed_out());
    machine.dsh = (machine.dsh.with_env("AGY_ACP_BIN", ""))
        .with_env("AGY_ACP_DOWNLOAD_URL", mirror.url())
        .with_env("AGY_ACP_DOWNLOAD_SHA256", &archive.sha256);
    let servers = machine.dsh.home().join("cache/antigravity-acp/servers/agy-acp-server");
    write(&servers.join("old.part"), "for `clean` to remove");

    let program = json!({"path": "", "source": ""});
    let check = json!({"step": "", "verdict": "", "milliseconds": 0, "code": null, "detail": ""});
    for (command, released) in [
        ("status", json!({"version": "", "server": null, "lastSignIn": null, "models": []})),
        ("install", program.clone()),
        ("login", json!({"signedIn": true})),
        ("probe", json!({"answer": ""})),
        ("models", json!([{"id": "", "name": "", "efforts": [""]}])),
        ("status", json!({"server": program, "auth": "", "lastSignIn": "", "models": [""]})),
        ("doctor", json!({"ok": true, "checks": [check]})),
        ("clean", json!({"removed": [""], "bytesFreed": 0})),
        ("logout", json!({"signedIn": false})),
        ("probe --command absent", json!({"error": {"code": "", "message": ""}})),
        ("setup --profile web --dsh absent", json!({"error": {"message": ""}})),
    ] {
        let report = if command == "login" { machine.log_in() } else { machine.report(command) };
        assert_shaped_like(&report, &released, command);
    }
}

#[test]
fn doctor_keeps_the_names_of_its_steps_and_verdicts() {
    let report = Machine::new(Script::new().signed_out()).report("doctor");
    let checks = report["checks"].as_array().unwrap();
    let found: Vec<_> =
        checks.iter().map(|it| json!([it["step"], it["verdict"], it["code"]])).collect();
    let passed = ["plugin", "settings", "folders", "proxy", "certificates", "server", "start"];
    let others =
        [json!(["sign-in", "failed", "ACP_AUTH_REQUIRED"]), json!(["web search", "note", null])];
    for released in passed.map(|step| json!([step, "ok", null])).iter().chain(&others) {
        assert!(found.contains(released), "{released} is not in {report:#}");
    }
}

/// The one item of a list in `example` stands for all, and there must be some.
fn assert_shaped_like(found: &Value, example: &Value, path: &str) {
    assert_eq!(discriminant(found), discriminant(example), "{path} is now {found}");
    for (key, example) in example.as_object().into_iter().flatten() {
        let value = found.get(key).unwrap_or_else(|| panic!("{path} has lost `{key}`: {found}"));
        assert_shaped_like(value, example, &format!("{path}.{key}"));
    }
    if let (Some(items), Some(example)) = (found.as_array(), example.get(0)) {
        assert!(!items.is_empty(), "{path} is empty");
        items.iter().for_each(|item| assert_shaped_like(item, example, &format!("{path}[]")));
    }
}
