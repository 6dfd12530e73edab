//! One side of a comparison: a DSH home, and the scripted model behind its provider.

use std::ops::Range;

use serde_json::json;
use testkit::{
    deepseek::DeepSeek,
    dsh::{Dsh, Sdk},
    sim::{Latency, Script, Sim},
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

/// What one go at a task took.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    pub(crate) model_calls: usize,
    pub(crate) reviews: usize,
    pub(crate) sessions: usize,
    pub(crate) launches: usize,
}

impl Side {
    /// DSH's own provider, then the plugin.
    pub(crate) fn both(work: &Work, latency: Latency) -> [Side; 2] {
        let script =
            Script { rules: work.rules.clone(), latency, log_holdings: false, ..Script::new() };
        let host = || {
            let review =
                json!({"id": "auto-review", "name": "@deepseek-ai/dsh-experimental-auto-review"});
            let dsh = Dsh::new();
            if work.reviews > 0 { dsh.with_row(json!({"insert": [review]})) } else { dsh }
        };
        [Side::own(host(), script.clone()), Side::plugin(host(), script)]
    }

    fn own(dsh: Dsh, script: Script) -> Side {
        let endpoint = DeepSeek::new(script);
        Side { dsh: endpoint.serving(dsh), model: Model::Own(endpoint) }
    }

    fn plugin(dsh: Dsh, script: Script) -> Side {
        let sim = Sim::new(script);
        let dsh = sim.env().into_iter().fold(dsh, |dsh, (name, value)| dsh.with_env(name, value));
        // What a sign-in leaves, without which the plugin starts no server ahead of time.
        let folder = dsh.home().join("antigravity-acp/antigravity-acp");
        let settings = json!({"auth": {"type": "oauth-personal"}});
        fs_err::create_dir_all(&folder).unwrap();
        fs_err::write(folder.join("settings.json"), settings.to_string()).unwrap();
        Side { dsh, model: Model::Plugin(sim) }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.model {
            Model::Own(_) => "DSH's own provider",
            Model::Plugin(_) => "the plugin",
        }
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
