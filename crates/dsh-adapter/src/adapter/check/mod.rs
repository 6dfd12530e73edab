//! Tries each assumption that we make of Google's server, as DSH would meet it.

mod trials;

use tokio::time::Instant;

use self::trials::{Finding, Trials};
use super::{Adapter, Check, Verdict};
use crate::context::Context;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::recording::Recording;
use crate::scrub::scrub;
use crate::settings::ToolPolicy;

/// What [`Adapter::check`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// Whether every assumption holds.
    pub holds: bool,
    /// The traffic with the server, without secrets: a JSON object on each line.
    pub recording: String,
}

impl Adapter {
    /// What [`check`](Self::check) spends of the quota, if the model does as it is told.
    pub const CHECK_MODEL_CALLS: u32 = 12;

    /// Holds a scripted conversation, and reports on each assumption that we make of the server.
    ///
    /// It downloads and signs in as needed, and fails only if the model can't be reached at all.
    pub async fn check(
        &self,
        model: Option<&str>,
        on_progress: impl FnMut(Progress),
        mut on_check: impl FnMut(Check),
    ) -> Result<Checked, Failure> {
        // A server of its own, since it is recorded and restarted.
        let recording = Recording::new(&self.context.home);
        let Context { settings, home, outside, host, .. } = &*self.context;
        let mut context = Context::new(settings.clone(), home.clone(), outside.clone());
        (context.settings.reuse_sessions, context.settings.tool_policy) =
            (true, ToolPolicy::Bridge);
        context.settings.warm_start = false;
        (context.host, context.recording) = (host.clone(), Some(recording.clone()));
        let adapter = Self::around(context);
        let trials = Trials::new(&adapter, model, &recording, on_progress);
        let (mut holds, mut since) = (true, Instant::now());
        let mut report = |step, finding: Finding| {
            let milliseconds =
                std::mem::replace(&mut since, Instant::now()).elapsed().as_millis() as u64;
            holds &= finding.is_ok();
            let (verdict, detail) = match finding {
                Ok(seen) if seen.is_empty() => (Verdict::Ok, "holds".to_owned()),
                Ok(seen) => (Verdict::Ok, format!("holds: {seen}")),
                Err(seen) => (Verdict::Failed, scrub(&seen)),
            };
            on_check(Check { step, verdict, milliseconds, code: None, detail });
        };
        let outcome = trials.run(&mut report).await;
        adapter.shut_down().await;
        outcome.map(|()| Checked { holds, recording: recording.lines() })
    }
}
