//! Each way in which a request reaches the model.

use serde_json::json;
use testkit::sidecar::Chat;
use testkit::sim::{Script, step};

use crate::Bench;

#[test]
fn a_tool_round_is_one_prompt() {
    let bench = Bench::new(
        Script::new()
            .once("list files", [step::call("bash", json!({"command": "ls"}))])
            .on("Cargo.toml", [step::text("A Rust project.")]),
    );
    let (sidecar, mut chat) = (bench.start(), Chat::new("c"));
    let asked = chat.ask(&sidecar, "list files");
    assert_eq!(asked.call()["arguments"], r#"{"command":"ls"}"#);
    assert_eq!(chat.give_result(&asked, "Cargo.toml").run(&sidecar).said(), "A Rust project.");
    assert_eq!(bench.sim.log().sessions_opened(), 1);
    bench.sim.assert_clean();
}
