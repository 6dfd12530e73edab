//! The task that owns the server's processes, and hands out seats in them as `seating` decides.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot, watch};
use tracing::Instrument;

use super::context::Context;
use super::life::Life;
use super::seating::{Activity, Notice, ProcessId, Purpose, Seating};
use super::server::Server;
use super::sleep_until;
use crate::failure::{Code, Failure};
use crate::platform;
use crate::progress::{Progress, Reporter};

const MAX_WAITING: usize = 256;
/// A shorter wait is not worth telling the user about.
const NOTICEABLE: Duration = Duration::from_millis(100);
/// With no turn begun or ended for this long, freed memory is given back.
const QUIET: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) struct Pool(mpsc::UnboundedSender<Message>);

/// The right to one session in a process, which lives at least until this is dropped or it dies.
#[derive(Debug)]
pub(crate) struct Seat {
    pool: Pool,
    process: ProcessId,
    activity: Activity,
    started: watch::Receiver<Option<Started>>,
    progress: watch::Receiver<Option<Progress>>,
    pub(super) notice: watch::Receiver<Notice>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Census {
    pub(crate) processes: usize,
    pub(crate) sessions: usize,
    pub(crate) busy: usize,
    pub(crate) waiting: usize,
}

pub(super) type Started = Result<Arc<Server>, Failure>;

#[derive(Debug)]
pub(super) enum Message {
    Want(Waiter),
    Warm,
    Shift(ProcessId, Activity, Option<Activity>),
    Ready(ProcessId),
    Ask(ProcessId, Notice),
    Ended(ProcessId),
    /// Answered, by being dropped, when the processes of now have ended.
    EndAll {
        for_good: bool,
        done: oneshot::Sender<()>,
    },
    Count(oneshot::Sender<Census>),
}

#[derive(Debug)]
pub(super) struct Waiter {
    purpose: Purpose,
    reply: oneshot::Sender<Result<Seat, Failure>>,
}

impl Pool {
    pub(crate) fn start(context: Arc<Context>) -> Self {
        let (sender, messages) = mpsc::unbounded_channel();
        let settings = &context.settings;
        let seating = Seating::new(
            settings.max_sessions_per_process,
            settings.max_active_sessions,
            settings.idle_process_timeout,
        );
        let keeper = Keeper {
            context,
            pool: sender.downgrade(),
            seating,
            running: HashMap::new(),
            waiters: Vec::new(),
        };
        tokio::spawn(keeper.run(messages));
        Self(sender)
    }

    pub(crate) async fn seat(
        &self,
        purpose: Purpose,
        reporter: &Reporter,
    ) -> Result<Seat, Failure> {
        let (reply, mut seat) = oneshot::channel();
        self.send(Message::Want(Waiter { purpose, reply }));
        let granted = match tokio::time::timeout(NOTICEABLE, &mut seat).await {
            Ok(granted) => granted,
            Err(_) => {
                reporter.send_replace(Some(Progress::Queued));
                seat.await
            }
        };
        granted.unwrap_or_else(|_| Err(Failure::disposed()))
    }

    pub(crate) fn warm(&self) {
        self.send(Message::Warm);
    }

    /// Ends every process. New ones start as they are needed.
    pub(crate) async fn restart(&self) {
        self.end_all(false).await;
    }

    pub(crate) async fn shut_down(&self) {
        self.end_all(true).await;
    }

    async fn end_all(&self, for_good: bool) {
        let (done, ended) = oneshot::channel();
        self.send(Message::EndAll { for_good, done });
        let _ = ended.await;
    }

    pub(crate) async fn census(&self) -> Census {
        let (reply, census) = oneshot::channel();
        self.send(Message::Count(reply));
        census.await.unwrap_or_default()
    }

    /// A pool that has shut down drops the message, which fails whoever waits on it.
    pub(super) fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }
}

impl Seat {
    /// Waits for the process to start.
    pub(crate) async fn server(&mut self, reporter: &Reporter) -> Started {
        loop {
            if let Some(started) = self.started.borrow_and_update().clone() {
                return started;
            }
            if let Some(progress) = self.progress.borrow_and_update().clone() {
                reporter.send_replace(Some(progress));
            }
            tokio::select! {
                Ok(()) = self.progress.changed() => {}
                changed = self.started.changed() => changed.map_err(|_| Failure::disposed())?,
            }
        }
    }

    pub(super) fn set_activity(&mut self, activity: Activity) {
        if self.activity != activity {
            self.pool.send(Message::Shift(
                self.process,
                std::mem::replace(&mut self.activity, activity),
                Some(activity),
            ));
        }
    }

    pub(super) fn retire_process(&self) {
        self.pool.send(Message::Ask(self.process, Notice::Retiring));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.pool.send(Message::Shift(self.process, self.activity, None));
    }
}

struct Keeper {
    context: Arc<Context>,
    pool: mpsc::WeakUnboundedSender<Message>,
    seating: Seating,
    running: HashMap<ProcessId, Running>,
    waiters: Vec<Waiter>,
}

struct Running {
    started: watch::Receiver<Option<Started>>,
    progress: watch::Receiver<Option<Progress>>,
    notice: watch::Sender<Notice>,
}

impl Keeper {
    async fn run(mut self, mut messages: mpsc::UnboundedReceiver<Message>) {
        let mut exit_waiters: Vec<(Vec<ProcessId>, oneshot::Sender<()>)> = Vec::new();
        let mut is_closing = false;
        let mut quiet_at = None;
        loop {
            let message = tokio::select! {
                message = messages.recv() => match message {
                    Some(message) => Some(message),
                    None => return,
                },
                () = sleep_until(self.seating.deadline()) => None,
                () = sleep_until(quiet_at) => {
                    platform::release_freed_memory();
                    quiet_at = None;
                    continue;
                }
            };
            let now = Instant::now();
            quiet_at = Some(now + QUIET);
            match message {
                Some(Message::Want(waiter)) if !is_closing => self.enqueue(waiter),
                Some(Message::Warm) if !is_closing => self.seating.warm(now),
                Some(Message::Shift(id, from, to)) => self.seating.shift(id, from, to, now),
                Some(Message::Ready(id)) => self.seating.ready(id, now),
                Some(Message::Ask(id, notice)) => self.seating.ask(id, notice),
                Some(Message::Ended(id)) => {
                    self.seating.ended(id);
                    self.running.remove(&id);
                }
                Some(Message::EndAll { for_good, done }) => {
                    self.seating.end_all();
                    exit_waiters.push((self.running.keys().copied().collect(), done));
                    is_closing |= for_good;
                    self.waiters.retain(|_| !is_closing);
                }
                Some(Message::Count(reply)) => {
                    let _ = reply.send(self.census());
                }
                Some(Message::Want(_) | Message::Warm) | None => {}
            }
            self.serve_waiters(now);
            self.seating.settle(now);
            self.carry_out();
            exit_waiters.retain(|(ids, _)| ids.iter().any(|id| self.running.contains_key(id)));
        }
    }

    fn enqueue(&mut self, waiter: Waiter) {
        if self.waiters.len() >= MAX_WAITING {
            let message = format!(
                "{MAX_WAITING} turns are already waiting for Antigravity. Stop some, or let them \
                 finish."
            );
            let _ = waiter.reply.send(Err(Failure::new(Code::SessionLimit, message)));
            return;
        }
        let place = self.waiters.partition_point(|ahead| ahead.purpose <= waiter.purpose);
        self.waiters.insert(place, waiter);
    }

    fn serve_waiters(&mut self, now: Instant) {
        self.waiters.retain(|waiter| !waiter.reply.is_closed());
        while let Some(purpose) = self.waiters.first().map(|waiter| waiter.purpose)
            && let Some(pool) = self.pool.upgrade().map(Pool)
            && let Some(process) = self.seating.seat(purpose, now)
        {
            self.carry_out();
            let Running { started, progress, notice } = &self.running[&process];
            let (started, progress, notice) =
                (started.clone(), progress.clone(), notice.subscribe());
            let seat = Seat {
                pool,
                process,
                activity: purpose.first_activity(),
                started,
                progress,
                notice,
            };
            let _ = self.waiters.remove(0).reply.send(Ok(seat));
        }
        // A spare is worth having only if it costs nobody a wait, so it waits only for an exit.
        let is_freeing = self.seating.is_freeing();
        self.waiters.retain(|waiter| waiter.purpose != Purpose::Spare || is_freeing);
    }

    /// Starts the processes that `seating` has added, and passes its notices on.
    fn carry_out(&mut self) {
        let Some(pool) = self.pool.upgrade().map(Pool) else { return };
        for process in &self.seating.processes {
            let running = self.running.entry(process.id).or_insert_with(|| {
                let life = Life {
                    context: self.context.clone(),
                    pool: pool.clone(),
                    id: process.id,
                    may_download: process.seats.contains(&Activity::Opening)
                        && !process.for_side_calls,
                    started: watch::Sender::default(),
                    progress: watch::Sender::default(),
                };
                let running = Running {
                    started: life.started.subscribe(),
                    progress: life.progress.subscribe(),
                    notice: Default::default(),
                };
                let span = tracing::info_span!(parent: None, "server", n = process.id);
                tokio::spawn(life.run(running.notice.subscribe()).instrument(span));
                running
            });
            running.notice.send_if_modified(|notice| {
                std::mem::replace(notice, process.notice) != process.notice
            });
        }
    }

    fn census(&self) -> Census {
        let processes = &self.seating.processes;
        Census {
            processes: processes.len(),
            sessions: processes.iter().map(|process| process.seats.len()).sum(),
            busy: processes.iter().map(|process| process.active()).sum(),
            waiting: self.waiters.len(),
        }
    }
}
