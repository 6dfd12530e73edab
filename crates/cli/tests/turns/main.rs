//! Turns through the real binary, against the simulated server.

mod agent;
mod agent_cli;
#[cfg(target_os = "linux")]
mod agent_engine;
mod agent_guards;
mod batches;
mod check;
mod commands;
mod context;
mod daily;
#[cfg(unix)]
mod engines_commands;
mod errors;
mod faults;
mod images;
mod limits;
mod log;
mod models;
mod planning;
mod pool;
mod resume;
#[cfg(target_os = "linux")]
mod sandbox;
mod search;
mod spares;
mod text;
mod tools;

use std::process::Command;

use serde_json::{Value, json};
use testkit::Shape;
use testkit::dsh::{Dsh, text};
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::{ModelCall, Script, Sim, Step, step};

const BINARY: &str = env!("CARGO_BIN_EXE_dsh-antigravity-acp");
/// What the simulated model says when no rule matches.
const OK: &str = "ACP_OK";

/// A scratch home and a simulated server, for as many sidecars as a test starts.
///
/// Dropping it asserts that the server saw no misbehaviour, and no message outside ACP's schema.
struct Rig {
    dsh: Dsh,
    sim: Sim,
}

impl Rig {
    fn new(script: Script) -> Self {
        Self { dsh: Dsh::new(), sim: Sim::new(script) }
    }

    fn on_both_shapes(script: Script) -> [Self; 2] {
        Shape::ALL.map(|shape| Self::new(script.clone().shape(shape)))
    }

    /// A sidecar at default settings, and a conversation.
    fn open(&self) -> (Sidecar, Chat) {
        self.open_with(json!({}))
    }

    fn open_with(&self, settings: Value) -> (Sidecar, Chat) {
        (Sidecar::start(self.command(BINARY), settings), Chat::new("main"))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.dsh.command(program);
        command.envs(self.sim.env());
        command
    }

    /// Server launches, sessions opened and sessions resumed.
    fn counts(&self) -> [usize; 3] {
        let log = self.sim.log();
        [log.launches().len(), log.sessions_opened(), log.sessions_resumed()]
    }

    fn last_model_call(&self) -> ModelCall {
        self.sim.log().model_calls().pop().unwrap()
    }

    /// How often `text` stands in what the model last held.
    fn held(&self, text: &str) -> usize {
        self.last_model_call().held_text().matches(text).count()
    }

    fn last_prompt(&self) -> String {
        self.sim.log().prompts().pop().unwrap()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.sim.assert_clean();
        }
    }
}

fn bash(command: &str) -> Step {
    step::call("bash", json!({"command": command}))
}

/// A message that DSH adds in the user's role.
fn reminder(source: &str, words: &str) -> Value {
    json!({"role": "user", "source": {"kind": source}, "content": [text(words)]})
}

/// The request for a title or a summary of `chat`.
fn side_call(chat: &Chat, purpose: &str) -> Chat {
    let mut call = chat.clone();
    call.options["purpose"] = purpose.into();
    call.options["maxTokens"] = 4096.into();
    call.say("Sum this up.");
    call
}
