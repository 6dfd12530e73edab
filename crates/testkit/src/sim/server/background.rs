//! What goes on beside the model: commands, subagents and timers, and the messages that steer the CLI.

use std::future::{pending, poll_fn};
use std::task::Poll;

use super::random_hex;
use super::turn::Turn;
use crate::sim::Event;
use crate::sim::act::{Act, Run};

fn wait_of(act: &Act) -> &Run {
    match act {
        Act::Run(wait) | Act::Timer(wait) | Act::Subagent { wait, .. } => wait,
        other => unreachable!("{other:?} does not go on in the background"),
    }
}

impl Turn {
    pub(super) async fn wait_for(&self, Run { line, ms, gate, .. }: &Run) {
        tokio::select! {
            biased;
            () = self.server.outside.shell_returns(line) => {}
            () = self.server.outside.pause(*ms) => {}
        }
        if let Some(gate) = gate {
            self.server.outside.gate(gate).await;
        }
    }

    /// Whether work keeps the prompt open. The CLI lets it end beside a daemon.
    pub(super) fn is_held(&self) -> bool {
        self.background.borrow().iter().any(|(_, act)| !(self.is_cli() && wait_of(act).is_daemon))
    }

    /// The messages that have steered the turn since the model last read any.
    pub(super) fn take_steering(&self) -> Vec<String> {
        let messages = self.session.steering.take();
        messages.iter().for_each(|message| self.record(message.clone()));
        messages.iter().map(|message| message.text().to_owned()).collect()
    }

    /// The CLI also holds a prompt for what an earlier one left running. Returns any steering.
    pub(super) async fn await_earlier_work(&self) -> Vec<String> {
        let mut earlier = self.session.earlier_work.subscribe();
        tokio::select! {
            biased;
            _ = earlier.wait_for(|count| *count == 0) => Vec::new(),
            () = self.session.steered.notified() => self.take_steering(),
        }
    }

    /// Waits for the first work to end, or for a message, and returns what the model reads of it.
    pub(super) async fn await_background(&self) -> Vec<String> {
        let running = self.background.borrow().clone();
        let mut waits =
            Vec::from_iter(running.iter().map(|(_, act)| Box::pin(self.wait_for(wait_of(act)))));
        let first = poll_fn(|context| {
            let done = waits.iter_mut().position(|wait| wait.as_mut().poll(context).is_ready());
            done.map_or(Poll::Pending, Poll::Ready)
        });
        let steered = async {
            if self.has_replied() { pending().await } else { self.session.steered.notified().await }
        };
        let index = tokio::select! {
            biased;
            () = steered => return self.take_steering(),
            index = first => index,
        };
        let (call, act) = &running[index];
        let outcome = match act {
            Act::Run(run) => {
                let (ending, outcome) = self.command_ending(run);
                self.end(call, "completed", ending);
                outcome
            }
            Act::Subagent { role, acts, .. } => {
                let id = random_hex(8);
                for act in acts {
                    let _ = self.act_as(Some(&id), act, true).await;
                }
                self.outcomes.take();
                self.server.log(Event::Finished(role.clone()));
                format!("Reported: {role}")
            }
            _ => {
                self.server.log(Event::Finished(act.subject().into()));
                format!("Timer: {}", act.subject())
            }
        };
        self.background.borrow_mut().retain(|(open, _)| open != call);
        vec![outcome]
    }
}
