//! Gives the benchmark in `bench/` a scratch DSH and the real engine. Run it with `cargo xtask
//! bench`.

use std::{env, path::Path, process::ExitCode};

use serde_json::json;
use testkit::{
    Shape,
    dsh::Dsh,
    engine::{Engine, Reply, Request},
    sim::Sim,
};

fn main() -> ExitCode {
    let dsh = Dsh::new();
    let engine = Engine::new(Shape::V1_5_2, reply);
    let status = dsh
        .command("node")
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("bench/main.mjs"))
        .args(env::args_os().skip(1))
        .envs(env::var_os("BENCH_DSH").map(|program| ("BENCH_DSH", program)))
        .env("BENCH_PLUGIN", dsh.plugin_dir("headless"))
        .env("BENCH_SIM", Sim::executable())
        .env("BENCH_ENGINE", engine.command())
        .status()
        .expect("Node starts");
    if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The model of `bench/server.mjs`, as far as the engine's section needs it.
fn reply(request: &Request) -> Reply {
    if request.new_result().is_none() && request.prompt().contains("[call]") {
        Reply::call("bash", json!({"command": "ls"}))
    } else {
        Reply::text("The answer.")
    }
}
