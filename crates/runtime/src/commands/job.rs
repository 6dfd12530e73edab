//! The task that sees one command to its end, and shows it as one of DSH's jobs.

use std::sync::Arc;
use std::time::Duration;

use dsh_turn::agent::{DenialScan, Hindrance, Input, Outcome, Rights, ShellNews, Ticket, note};
use dsh_turn::scrub::Secrets;
use supervised_shell::{NOT_RUN, Order, Report, Request};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::keeper::Keeper;
use super::{Conversation, RunningJob, State, Supervisor, sandbox};
use crate::context::Context;
use crate::host::{JobEvent, JobStatus};
use crate::system::shell::{Prepared, Shell};
use crate::time;

/// A quicker command is only a card: as a job it would flash in the conversation's header.
const SHOWN_AFTER: Duration = Duration::from_millis(100);
/// How long the program is held after an alarm, for the cancel to reach it first.
const CANCEL_WAIT: Duration = Duration::from_secs(10);

/// How much of the last output the card of a released command shows.
const CARD_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy, Debug)]
pub(super) enum Wish {
    Release,
    Stop,
    /// The model is told that it was the person.
    StopForPerson,
}

pub(super) struct Job {
    pub(super) context: Arc<Context>,
    pub(super) supervisor: Supervisor,
    pub(super) shell: Arc<dyn Shell>,
    pub(super) conversation: Arc<Conversation>,
    pub(super) number: u64,
    /// The keeper's process id.
    pub(super) process: u32,
    pub(super) rights: Rights,
    pub(super) ticket: Option<Ticket>,
}

/// What has happened to a command that has started.
#[derive(Default)]
struct Course {
    denials: DenialScan,
    /// What to mask in its output. `None` until it is one of DSH's jobs.
    secrets: Option<Secrets>,
    unshown: String,
    last_output: String,
    is_released: bool,
    is_stopped: bool,
    is_stopped_by_person: bool,
    exit_code: Option<u8>,
}

impl Job {
    pub(super) async fn run(self, mut keeper: Keeper, request: Request, ended: CancellationToken) {
        let line = self.ticket.as_ref().map_or(&request.line, |ticket| &ticket.line).clone();
        let Prepared { plan, denial_signs, watch } = match self.prepare(request).await {
            Ok(prepared) => prepared,
            Err(hindrance) => return keeper.answer(&note::not_run(&hindrance), NOT_RUN).await,
        };
        let (sender, wishes) = mpsc::unbounded_channel();
        let call = self.ticket.as_ref().map(|ticket| ticket.call.clone());
        let running = RunningJob { call, is_watched: watch.is_some(), wishes: sender };
        // A new watch would take for given what a command that still runs has planted.
        if running.is_watched && !self.conversation.is_watched() {
            let kept = self.conversation.watch.clone();
            self.context.unblock(move |_| kept.set(watch)).await;
        }
        self.conversation.state.update(|state| state.jobs.insert(self.number, running));
        self.tell(ShellNews::Started);

        let course = Course { denials: DenialScan::new(&denial_signs), ..Course::default() };
        // The thread waits for this, also after a panic.
        let mut course = scopeguard::guard(course, |course| {
            self.conversation.state.update(|state| state.jobs.remove(&self.number));
            self.context.released.update(|all| all.remove(&self.process));
            self.tell(ShellNews::Ended(course.outcome()));
        });
        let followed = async {
            keeper.order(Order::Run(plan)).await;
            self.follow(&mut keeper, wishes, &line, &mut course).await;
        };
        ended.run_until_cancelled(followed).await;
        drop(keeper);
        tracing::info!(rights = ?self.rights, code = course.exit_code, "command");
        self.show_end(&course).await;
    }

    async fn prepare(&self, mut request: Request) -> Result<Prepared, Hindrance> {
        let workplace = self.conversation.state.read(|state| state.workplace.clone());
        let workplace = workplace.ok_or(Hindrance::Unproven)?;
        let sandbox = match self.rights {
            Rights::Confined(mode) => {
                let checked = self.conversation.state.read(|state| state.sandbox.clone());
                match checked.filter(|it| it.mode == mode && it.project == workplace.project) {
                    None => Some(sandbox::of(&self.context, mode, &workplace.project).await?),
                    checked => checked,
                }
            }
            Rights::Approved | Rights::Full => None,
        };
        let is_approved = self.rights == Rights::Approved;
        if let Some(ticket) = self.ticket.as_ref().filter(|_| self.rights != Rights::Full) {
            // What the engine puts in front reads files that the person has not seen, and in the
            // sandbox it fails in a way that looks like a denial.
            request.line.clone_from(&ticket.line);
        }
        let (shell, has_ticket) = (self.shell.clone(), self.ticket.is_some());
        if has_ticket {
            self.supervisor.trust(workplace.build).await;
        }
        let prepared = self.context.unblock(move |_| {
            // A command with a ticket was checked when it was granted.
            sandbox.iter().filter(|_| !has_ticket).try_for_each(|sandbox| shell.check(sandbox))?;
            shell.prepare(&request, sandbox.as_ref())
        });
        let mut prepared = prepared.await?;
        prepared.plan.takes_input = !is_approved;
        Ok(prepared)
    }

    async fn follow(
        &self,
        keeper: &mut Keeper,
        mut wishes: mpsc::UnboundedReceiver<Wish>,
        line: &str,
        course: &mut Course,
    ) {
        let shown_at = Instant::now() + SHOWN_AFTER;
        loop {
            tokio::select! {
                biased;
                Some(wish) = wishes.recv() => self.grant_wish(wish, keeper, course).await,
                () = sleep_until(shown_at), if course.secrets.is_none() => {
                    let label = course.secrets.insert(self.context.secrets().await).mask(line);
                    self.show(JobEvent::Started { label }).await;
                    self.show_output(course).await;
                }
                report = keeper.report() => match report {
                    None => return,
                    Some(Report::Output { text, skipped }) => self.pass_on(text, skipped, course).await,
                    Some(Report::Abandoned) if course.is_released => {}
                    Some(Report::Abandoned) => {
                        course.is_stopped = true;
                        keeper.order(Order::Stop).await;
                    }
                    Some(Report::Exited(code)) => self.finish(code, keeper, line, course).await,
                },
            }
        }
    }

    async fn grant_wish(&self, wish: Wish, keeper: &mut Keeper, course: &mut Course) {
        match wish {
            Wish::Release
                if course.is_released || course.is_stopped || course.exit_code.is_some() => {}
            Wish::Release => {
                course.is_released = true;
                self.context.released.update(|all| all.insert(self.process));
                self.tell(ShellNews::Released);
                let log = self.shell.log(self.number);
                keeper.order(Order::Say(note::released(self.number, &log))).await;
                keeper.order(Order::Release { log }).await;
            }
            Wish::Stop | Wish::StopForPerson => {
                course.is_stopped = true;
                course.is_stopped_by_person |= matches!(wish, Wish::StopForPerson);
                keeper.order(Order::Stop).await;
            }
        }
    }

    async fn pass_on(&self, text: String, skipped: u64, course: &mut Course) {
        course.denials.read(&text);
        if skipped > 0 {
            course.unshown += &format!("\n[… {skipped} B …]\n");
        }
        course.unshown += &text;
        course.last_output += &text;
        let excess = course.last_output.len().saturating_sub(CARD_BYTES);
        course.last_output.drain(..course.last_output.ceil_char_boundary(excess));
        self.show_output(course).await;
    }

    async fn show_output(&self, course: &mut Course) {
        let Some(secrets) = &course.secrets else { return };
        let settled = secrets.settled_len(&course.unshown);
        let text = secrets.mask(course.unshown.drain(..settled).as_str());
        if !text.is_empty() {
            self.show(JobEvent::Output { text }).await;
        }
    }

    /// The program waits meanwhile, so the agent goes on only after this.
    async fn finish(&self, code: u8, keeper: &mut Keeper, line: &str, course: &mut Course) {
        course.exit_code = Some(code);
        let is_watched = |state: &State| state.jobs[&self.number].is_watched;
        if self.conversation.state.read(is_watched)
            && self.conversation.look_for_planted_files(&self.context).await
            && !(course.is_released || course.is_stopped)
        {
            let abandoned =
                async { while keeper.report().await.is_some_and(|it| it != Report::Abandoned) {} };
            time::within(CANCEL_WAIT, abandoned).await;
        }
        if course.is_stopped_by_person {
            keeper.order(Order::Say(note::STOPPED.into())).await;
        } else if let Rights::Confined(mode) = self.rights
            && !course.is_stopped
            && course.denials.was_denied(code)
        {
            self.conversation.state.update(|state| state.ledger.note_denial(line.to_owned(), mode));
            keeper.order(Order::Say(note::denied(mode))).await;
        }
        if course.is_released {
            keeper.order(Order::Say(note::exited(code))).await;
        }
        keeper.order(Order::Finish(code)).await;
    }

    async fn show_end(&self, course: &Course) {
        let Some(secrets) = &course.secrets else { return };
        if !course.unshown.is_empty() {
            self.show(JobEvent::Output { text: secrets.mask(&course.unshown) }).await;
        }
        let status = match course.exit_code.filter(|_| !course.is_stopped) {
            None => JobStatus::Killed,
            Some(0) => JobStatus::Completed,
            Some(_) => JobStatus::Failed,
        };
        let detail = course.exit_code.map(|code| format!("exit code: {code}"));
        self.show(JobEvent::Ended { status, detail, stays_listed: course.is_released }).await;
    }

    async fn show(&self, event: JobEvent) {
        self.context.host.show_job(&self.conversation.id, self.number, event).await;
    }

    fn tell(&self, news: ShellNews) {
        if let Some(ticket) = &self.ticket {
            self.conversation.tell(Input::Shell(ticket.call.clone(), news));
        }
    }
}

impl Course {
    fn outcome(&self) -> Outcome {
        match self.exit_code.filter(|_| !self.is_stopped) {
            Some(code) => Outcome::Exited {
                code: code.into(),
                output: self.last_output.replace("\r\n", "\n"),
            },
            None => Outcome::Stopped,
        }
    }
}
