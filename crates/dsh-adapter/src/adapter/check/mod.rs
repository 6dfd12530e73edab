//! Tries each assumption that we make of Google's server, as DSH would meet it.

mod trials;

use self::trials::{Finding, Trials};
use super::doctor::Report;
use super::{Adapter, Check, Verdict};
use crate::context::Context;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::recording::Recording;
use crate::settings::{Settings, ToolPolicy};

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
        on_check: impl FnMut(Check),
    ) -> Result<Checked, Failure> {
        // A server of its own, since it is recorded and restarted.
        let recording = Recording::new(&self.context.home);
        let Context { home, outside, host, .. } = &*self.context;
        let mut settings = Settings::clone(&self.context.settings());
        (settings.reuse_sessions, settings.warm_start) = (true, false);
        settings.tool_policy = ToolPolicy::Bridge;
        let mut context = Context::new(settings, home.clone(), outside.clone());
        (context.host, context.recording) = (host.clone(), Some(recording.clone()));
        // The page shows these, and takes a pasted address for the link.
        context.sign_in_link = self.context.sign_in_link.clone();
        context.download = self.context.download.clone();
        let adapter = Self::around(context);
        let trials = Trials::new(&adapter, model, &recording, on_progress);
        let mut report = Report::new(on_check);
        let mut add = |step, finding: Finding| match finding {
            Ok(seen) if seen.is_empty() => report.add(step, Verdict::Ok, None, "holds"),
            Ok(seen) => report.add(step, Verdict::Ok, None, &format!("holds: {seen}")),
            Err(seen) => report.add(step, Verdict::Failed, None, &seen),
        };
        let outcome = trials.run(&mut add).await;
        adapter.shut_down().await;
        outcome.map(|()| Checked { holds: report.is_healthy, recording: recording.lines() })
    }
}
