//! The real engine on a small disk of its own, which fills.

use std::io::{self, Read};
use std::path::PathBuf;

use serde_json::json;
use testkit::Shape;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply};
use testkit::sidecar::{Chat, Sidecar};

const DISK_BYTES: u64 = 200_000_000;

#[test]
fn no_turn_is_lost_and_a_full_disk_is_not_blamed_on_google() {
    let (engine, dsh) = (Engine::new(Shape::V1_5_2, |_| Reply::text("Noted.")), Dsh::new());
    let (pid_file, home) = (dsh.workspace().join("pid"), dsh.home());
    let mut sandbox = dsh.command("bwrap");
    sandbox.args(["--dev-bind", "/", "/", "--size", &DISK_BYTES.to_string(), "--tmpfs"]).arg(&home);
    sandbox.args(["sh", "-c", r#"echo $$ > "$0"; exec "$@""#]).arg(&pid_file);
    sandbox.arg(env!("CARGO_BIN_EXE_dsh-antigravity-acp"));
    let sidecar = Sidecar::start(
        sandbox,
        json!({"command": engine.command(), "auth": "oauth-personal", "personalAsProvider": true}),
    );
    let pid = fs_err::read_to_string(pid_file).unwrap();
    let filler = PathBuf::from(format!("/proc/{}/root{}/filler", pid.trim(), home.display()));

    let mut chat = Chat::new("main");
    let mut ask = |number: u8| chat.ask(&sidecar, &format!("Turn {number}.")).said().to_owned();
    ask(1);
    // Bounded, so that a sandbox that went wrong fails the test and leaves the real disk alone.
    let mut zeros = io::repeat(0).take(2 * DISK_BYTES);
    let full = io::copy(&mut zeros, &mut std::fs::File::create(&filler).unwrap());
    assert_eq!(full.unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!([ask(2), ask(3)], ["Noted."; 2]);

    let mut other = Chat::new("other");
    let refused = other.ask(&sidecar, "Hello.");
    assert_eq!((refused.failure().0, other.retried.len()), ("ACP_STORAGE_FAILED", 0));

    fs_err::remove_file(filler).unwrap();
    ask(4);
    sidecar.command("restart").unwrap();
    ask(5);
    let held = [1, 2, 3, 4].map(|number| engine.last_request().count(&format!("Turn {number}.")));
    assert_eq!(held, [1; 4]);
}
