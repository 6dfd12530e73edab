//! What a user of DSH's web UI sees, in Chromium, and the shim that stands between.

mod account;
mod agent;
mod broken_config;
mod browser;
mod composer;
mod conversation;
mod daily;
#[cfg(target_os = "linux")]
mod dev_server;
mod first_visit;
mod new_user;
#[cfg(target_os = "linux")]
mod sandbox;
mod settings;
mod shim;
mod tabs;
mod ui;
mod uninstall;
mod waking;

use serde_json::{Value, json};
use testkit::dsh::Dsh;
use testkit::sidecar::Sidecar;
use testkit::sim::{Script, Sim, step};

/// A script whose rules DSH's title call leaves alone.
fn script() -> Script {
    Script::new().side_calls([step::text("A title")])
}

/// No test opens a browser of this machine's.
fn with_quiet_sign_in(mut settings: Value) -> Value {
    settings["openBrowser"] = false.into();
    settings
}

fn dsh_on(sim: &Sim) -> Dsh {
    let dsh = Dsh::new().with_settings(with_quiet_sign_in(json!({})));
    sim.env().into_iter().fold(dsh, |dsh, (name, value)| dsh.with_env(name, value))
}

/// The row that the picker leaves in the user's patch.
fn saved_choice(model: &str, effort: &str) -> Value {
    let config = json!({"provider": "antigravity-acp", "model": model, "reasoningEffort": effort});
    json!({"id": "agent-default-model", "config": config})
}

fn sidecar_in(dsh: &Dsh) -> Sidecar {
    let binary = dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"));
    Sidecar::start(binary, with_quiet_sign_in(json!({})))
}

/// The model and effort that answered the newest message of a conversation.
fn last_model(sim: &Sim) -> String {
    let calls = sim.log().model_calls();
    calls.into_iter().rfind(|call| !call.tools.is_empty()).expect("the model was called").model
}
