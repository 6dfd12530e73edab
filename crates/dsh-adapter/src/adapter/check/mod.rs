//! Tries each assumption that we make of Google's server, as DSH would meet it.

mod row;
mod trials;

use agy_runtime::context::Context;
use agy_runtime::recording::Recording;
use agy_runtime::settings::{Layers, Settings, ToolPolicy};
use agy_runtime::shared::Shared;
use dsh_turn::failure::Failure;
use dsh_turn::{Text, text};

pub use self::row::{Check, Verdict};
use self::trials::{Finding, Trials};
use super::doctor::Report;
use super::{Adapter, Event, Findings};

impl Adapter {
    /// What `check` spends of the quota, if the model does as it is told.
    pub const CHECK_MODEL_CALLS: u32 = 12;

    /// Returns the recorded traffic too. It downloads and signs in as needed, and fails only if the
    /// model can't be reached at all.
    pub(super) async fn check(
        &self,
        model: Option<&str>,
        on_event: impl FnMut(Event),
    ) -> Result<(Findings, String), Failure> {
        // A server of its own, since it is recorded and restarted.
        let recording = Recording::new(&self.context.home);
        let Context { home, system, host, state, .. } = &*self.context;
        let mut settings = Settings::clone(&self.context.settings());
        (settings.reuse_sessions, settings.warm_start) = (true, false);
        settings.tool_policy = ToolPolicy::Bridge;
        let mut context = Context::new(settings, home.clone(), system.clone());
        (context.host, context.recording) = (host.clone(), Some(recording.clone()));
        context.state = state.clone();
        context.set_attended(self.context.is_attended());
        let adapter = Self::around(context, Layers::default());

        let report = Shared::new(Report::new(on_event));
        let on_progress = |step| report.update(|it| (it.on_event)(Event::Progress(step)));
        let mut add = |step, finding: Finding| {
            report.update(|report| match finding {
                Ok(seen) if seen == Text::default() => {
                    report.add(step, Verdict::Ok, None, text!("holds", "成立"))
                }
                Ok(seen) => report.add(step, Verdict::Ok, None, seen),
                Err(seen) => report.add(step, Verdict::Failed, None, seen),
            });
        };
        let outcome = Trials::new(&adapter, model, &recording, on_progress).run(&mut add).await;
        adapter.shut_down().await;
        outcome.map(|()| (report.read(|it| it.findings.clone()), recording.lines()))
    }
}
