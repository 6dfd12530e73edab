//! One side of a comparison: a DSH home, and the scripted model behind its provider.

use std::ops::Range;

use serde_json::json;
use testkit::{
    deepseek::DeepSeek,
    dsh::{Dsh, Sdk, Signal},
    sim::{Latency, Script, Sim},
    wait_for,
};

use crate::task::{REVIEW, Work};

pub(crate) struct Side {
    pub(crate) dsh: Dsh,
    model: Model,
}

enum Model {
    Own(DeepSeek),
    Plugin(Sim),
}

/// What one run of a task took.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    pub(crate) model_calls: usize,
    pub(crate) reviews: usize,
    pub(crate) sessions: usize,
    pub(crate) launches: usize,
}

impl Side {
    pub(crate) fn own(work: &Work, latency: Latency) -> Side {
        let endpoint = DeepSeek::new(script(work, latency));
        Side { dsh: endpoint.serving(host(work)), model: Model::Own(endpoint) }
    }

    pub(crate) fn plugin(work: &Work, latency: Latency) -> Side {
        let (dsh, sim) = (host(work), Sim::new(script(work, latency)));
        let dsh = sim.env().into_iter().fold(dsh, |dsh, (name, value)| dsh.with_env(name, value));
        // What a sign-in leaves, without which the plugin starts no server ahead of time.
        let folder = dsh.home().join("antigravity-acp/antigravity-acp");
        let settings = json!({"auth": {"type": "oauth-personal"}});
        fs_err::create_dir_all(&folder).unwrap();
        fs_err::write(folder.join("settings.json"), settings.to_string()).unwrap();
        Side { dsh, model: Model::Plugin(sim) }
    }

    /// Ends this side's sidecar and its servers. DSH starts a new one for its next request.
    pub(crate) fn end_plugin(&self) {
        let sidecar = || {
            let mut processes = self.dsh.processes().into_iter();
            processes.find(|process| process.command.ends_with(" sidecar"))
        };
        sidecar().expect("the plugin runs").signal(Signal::Term);
        wait_for("the sidecar to end", || sidecar().is_none().then_some(()));
    }

    pub(crate) fn start(&self) -> Sdk {
        match self.model {
            Model::Own(_) => DeepSeek::sdk(&self.dsh),
            Model::Plugin(_) => self.dsh.sdk(),
        }
    }

    /// Counts what happened in a span of the wall clock, in microseconds.
    pub(crate) fn cost(&self, span: &Range<u64>) -> Cost {
        let cost = Cost { seconds: (span.end - span.start) as f64 / 1e6, ..Cost::default() };
        match &self.model {
            Model::Own(endpoint) => {
                let mut calls = endpoint.calls();
                calls.retain(|call| span.contains(&call.at_micros));
                let reviews = calls.iter().filter(|call| call.input.contains(REVIEW)).count();
                Cost { model_calls: calls.len(), reviews, ..cost }
            }
            Model::Plugin(sim) => {
                let mut log = sim.log();
                assert_eq!(log.violations(), [], "the plugin misused the server");
                log.records.retain(|record| span.contains(&record.at_micros));
                Cost {
                    model_calls: log.model_calls().len(),
                    reviews: log.prompts().iter().filter(|text| text.contains(REVIEW)).count(),
                    sessions: log.sessions().len(),
                    launches: log.launches().len(),
                    ..cost
                }
            }
        }
    }
}

fn script(work: &Work, latency: Latency) -> Script {
    Script { rules: work.rules.clone(), latency, log_holdings: false, ..Script::new() }
}

fn host(work: &Work) -> Dsh {
    let review = json!({"id": "auto-review", "name": "@deepseek-ai/dsh-experimental-auto-review"});
    if work.reviews > 0 { Dsh::new().with_row(json!({"insert": [review]})) } else { Dsh::new() }
}
