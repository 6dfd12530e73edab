//! Turns through the real binary, against the simulated server.

mod planning;

use serde_json::{Value, json};
use testkit::dsh::Dsh;
use testkit::sidecar::Sidecar;
use testkit::sim::{Script, Sim};

/// A scratch home and a simulated server, for as many sidecars as a test starts.
struct Bench {
    dsh: Dsh,
    sim: Sim,
}

impl Bench {
    fn new(script: Script) -> Self {
        Self { dsh: Dsh::new(), sim: Sim::new(script) }
    }

    fn start(&self) -> Sidecar {
        self.start_with(json!({}))
    }

    fn start_with(&self, settings: Value) -> Sidecar {
        Sidecar::start(self.binary(), settings)
    }

    fn binary(&self) -> std::process::Command {
        let mut binary = self.dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"));
        binary.envs(self.sim.env());
        binary
    }
}
