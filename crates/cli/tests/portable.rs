//! One walk through all that differs by system. `cargo xtask cross` runs it under Wine too.

use serde_json::json;
use testkit::dsh::Dsh;
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::{Archive, Mirror, Script, Sim, step};

#[test]
fn the_server_is_installed_runs_a_tool_round_and_dies_with_the_sidecar() {
    let script = Script { ignore_eof: true, children: 2, ..Script::new() };
    let sim = Sim::new(
        script
            .once("list files", [step::call("bash", json!({"command": "ls"}))])
            .on("Cargo.toml", [step::text("A Rust project.")]),
    );
    let archive = Archive::build().unwrap();
    let mirror = Mirror::serve(&archive);
    let dsh = Dsh::new().with_env("SIM_SCRIPT", sim.script_path());
    let sidecar = Sidecar::start(
        dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp")),
        json!({"downloadUrl": mirror.url(), "downloadSha256": archive.sha256}),
    );

    let mut chat = Chat::new("c");
    let asked = chat.ask(&sidecar, "list files");
    assert_eq!(asked.call()["arguments"], r#"{"command":"ls"}"#);
    assert_eq!(chat.give_result(&asked, "Cargo.toml").run(&sidecar).said(), "A Rust project.");
    assert_eq!(mirror.requests(), 1);
    sim.assert_clean();

    // None of the three leaves by itself, and a killed sidecar runs no clean-up.
    sim.wait_until("the server and its children", |_| sim.alive().len() == 3);
    sidecar.kill();
    sim.wait_until_all_gone();
}
