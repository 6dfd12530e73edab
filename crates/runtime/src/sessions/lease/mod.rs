//! A seat in a process, and the ACP session that is open in it. Provider mode, agent mode and the
//! search each wrap one.

mod controls;
mod open;

use std::sync::Arc;
use std::time::Duration;

use acp_driver::schema::ContentBlock;
use acp_driver::{Error, Event};
use agy_programs::stderr::{Retry, Stderr};
use scopeguard::ScopeGuard;

pub(crate) use self::controls::Controls;
pub(crate) use self::open::Opening;
pub use self::open::not_signed_in;
use super::ProcessState;
use super::pool::Seat;
use crate::context::Context;
use crate::log::Timed;
use crate::server::connection::Server;
use crate::shared::Shared;
use crate::time;

/// How far stderr may trail the reply on stdout.
const STDERR_DELAY: Duration = Duration::from_millis(50);

/// Dropping it lets go of the session and of its seat.
#[derive(Debug)]
pub(crate) struct Lease {
    pub(crate) context: Arc<Context>,
    pub(crate) server: Arc<Server>,
    pub(crate) controls: Controls,
    acp: acp_driver::Session,
    prompt: Option<OpenPrompt>,
    state_seen: ProcessState,
    pub(crate) seat: Seat,
}

#[derive(Debug)]
struct OpenPrompt {
    timed: Timed,
    retry_seen: Option<(u64, Retry)>,
    is_cancelled: bool,
    _counted: ScopeGuard<Shared<usize>, fn(Shared<usize>)>,
}

#[derive(Debug)]
pub(crate) enum LeaseEvent {
    Acp(Event),
    /// The process waits to call Google again. Its stderr does not say for which session.
    Retry(Retry),
    /// The process asks more of its sessions than before.
    Process(ProcessState),
}

impl Lease {
    pub(crate) fn id(&self) -> &str {
        self.acp.id()
    }

    /// Whether the settings now ask for another account, program or way to Google.
    pub(crate) fn is_outdated(&self) -> bool {
        self.server.launch_number != self.context.launch_changes.get()
    }

    /// Cancel-safe.
    pub(crate) async fn next_event(&mut self) -> LeaseEvent {
        let retry = async {
            self.server.side_channel.retry.next(&mut self.prompt.as_mut()?.retry_seen).await
        };
        tokio::select! {
            biased;
            event = self.acp.next_event() => LeaseEvent::Acp(event),
            Some((_, retry)) = retry => LeaseEvent::Retry(retry),
            state = self.seat.state_beyond(self.state_seen) => {
                self.state_seen = state;
                LeaseEvent::Process(state)
            }
        }
    }

    /// The same for the session's own events alone.
    pub(crate) async fn next_acp_event(&mut self) -> Event {
        self.acp.next_event().await
    }

    /// Whether a retry can only be this session's.
    pub(crate) fn has_the_only_prompt(&self) -> bool {
        self.server.running_prompts.get() == 1
    }

    pub(crate) fn last_retry(&self) -> Option<&Retry> {
        Some(&self.prompt.as_ref()?.retry_seen.as_ref()?.1)
    }

    pub(crate) fn stderr<R>(&self, read: impl FnOnce(&Stderr) -> R) -> R {
        self.server.side_channel.stderr.read(read)
    }

    /// Gives stderr a moment to say what `is_told` looks for.
    pub(crate) async fn await_stderr(&self, is_told: impl Fn(&Stderr) -> bool) {
        let told = self.server.side_channel.stderr.until(|it| is_told(it).then_some(()));
        let _ = tokio::time::timeout(STDERR_DELAY, told).await;
    }

    /// If a prompt is open, this one takes its place. `bytes` is its size for the log.
    pub(crate) async fn prompt(
        &mut self,
        blocks: Vec<ContentBlock>,
        bytes: usize,
    ) -> Result<(), Error> {
        self.end_prompt("steered");
        self.server.running_prompts.update(|count| *count += 1);
        // A mark that came too late for the last turn must not fail this one.
        self.server.side_channel.stderr.update(|stderr| stderr.forget_failure(self.acp.id()));
        self.prompt = Some(OpenPrompt {
            timed: Timed::begin("session/prompt", bytes),
            retry_seen: self.server.side_channel.retry.get(),
            is_cancelled: false,
            _counted: scopeguard::guard(self.server.running_prompts.clone(), |it| {
                it.update(|count| *count -= 1)
            }),
        });
        self.acp.interject(blocks).await
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| prompt.is_cancelled)
    }

    pub(crate) async fn cancel(&mut self) {
        self.prompt.iter_mut().for_each(|prompt| prompt.is_cancelled = true);
        // A program that has stopped reading must not hold up the deadline that deals with it.
        time::within(self.context.settings().cancel_grace, self.acp.cancel()).await;
    }

    pub(crate) fn end_prompt(&mut self, ending: &'static str) {
        if let Some(OpenPrompt { timed, is_cancelled, .. }) = self.prompt.take() {
            timed.end(if is_cancelled { "cancelled" } else { ending });
        }
    }

    pub(crate) fn fail_prompt(&mut self, error: &Error) {
        if let Some(prompt) = self.prompt.take() {
            prompt.timed.fail(error);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.server.class.program().closes_sessions()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let handle = self.acp.handle();
            runtime.spawn(async move { handle.close().await });
        }
    }
}
