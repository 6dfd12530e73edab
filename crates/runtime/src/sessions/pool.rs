//! Which process a session goes to, and when one ends. `scheduler` decides, and this carries it out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::{Text, text};
use tracing::Instrument;

use super::demand::{Activity, Demand};
use super::scheduler::{self, Counts, ProcessId, ProcessState, Scheduler, SeatId};
use crate::context::Context;
use crate::progress::{Reporter, reporting};
use crate::server::Class;
use crate::server::connection::Server;
use crate::server::install::Download;
use crate::server::process::Process;
use crate::shared::Shared;
use crate::time;

const MAX_WAITING: usize = 256;
/// A session that opens within this is not worth the 150 MiB of a spare.
const QUICK_OPENING: Duration = Duration::from_millis(500);
/// A shorter wait is not worth telling the user about.
const NOTICEABLE: Duration = Duration::from_millis(100);
/// While a turn waits, how often the machine's memory and its holders are looked at.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// How long the agent's sessions get to cancel their work before their process is ended.
const WIND_DOWN: Duration = Duration::from_millis(2_500);

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    context: Arc<Context>,
    state: Shared<State>,
}

/// A place in the queue, and then the right to one session in a process. The process lives at
/// least until this is dropped, or it dies.
#[derive(Debug)]
pub struct Seat {
    pool: Pool,
    id: SeatId,
    activity: Activity,
}

#[derive(Debug)]
struct State {
    scheduler: Scheduler<Start>,
    changes: u64,
    /// Why each seat that can say so is not given up.
    occupations: BTreeMap<SeatId, Text>,
}

#[derive(Clone, Debug, Default)]
struct Start {
    progress: Reporter,
    outcome: Shared<Option<Result<Arc<Server>, Failure>>>,
}

impl Pool {
    pub(crate) fn start(context: Arc<Context>) -> Self {
        let scheduler = Scheduler::new(&context.settings());
        let state = Shared::new(State { scheduler, changes: 0, occupations: BTreeMap::new() });
        let pool = Self { context, state };
        tokio::spawn(pool.clone().keep());
        pool
    }

    /// Waits for a seat, and for its process to start.
    pub(crate) async fn seat(
        &self,
        demand: Demand,
        reporter: &Reporter,
    ) -> Result<(Seat, Arc<Server>), Failure> {
        if self.counts().waiting >= MAX_WAITING {
            let message = text!(
                "{MAX_WAITING} turns are already waiting for Antigravity. Stop some, or let them \
                 finish.",
                "已有 {MAX_WAITING} 轮对话在等待 Antigravity。请停止其中一些，或等它们结束。"
            );
            return Err(Failure::new(Code::SessionLimit, message));
        }
        self.measure_memory_for(demand).await;
        let id = self.change(|scheduler, now| scheduler.enqueue(demand, now));
        let seat = Seat { pool: self.clone(), id, activity: demand.first_activity() };
        let seated = || {
            self.state.until(|State { scheduler, .. }| {
                let start = scheduler.process_of(id).map(|process| process.start.clone());
                (!scheduler.is_waiting(id)).then_some(start)
            })
        };
        let mut patience = NOTICEABLE;
        while tokio::time::timeout(patience, seated()).await.is_err() {
            reporter.set(Some(self.reason_to_wait(demand)));
            self.measure_memory_for(demand).await;
            patience = LOOK_AGAIN;
        }
        let Start { progress, outcome } = seated().await.ok_or_else(|| self.cut_short())?;
        reporter.update(|step| {
            step.take_if(|it| matches!(it, Progress::Queued | Progress::Waiting { .. }))
        });
        let server =
            reporting(&progress, |step| reporter.set(Some(step)), outcome.until(Option::clone));
        Ok((seat, server.await?))
    }

    async fn measure_memory_for(&self, demand: Demand) {
        if demand.class.runs_the_agent() {
            let free = self.context.unblock(|context| context.system.free_memory()).await;
            self.change(|scheduler, _| scheduler.note_free_memory(free));
        }
    }

    fn reason_to_wait(&self, demand: Demand) -> Progress {
        let held = self.state.read(|state| Vec::from_iter(state.occupations.values().cloned()));
        if held.is_empty() || demand.is_spare {
            return Progress::Queued;
        }
        let Text { en, zh } = Text::lines(held).map(|lines| lines.replace('\n', "; "));
        let what = text!(
            "Waiting for memory, which other conversations hold for: {en}.",
            "正在等待内存，其他对话因以下原因占用着它：{zh}。"
        );
        Progress::Waiting { what }
    }

    /// Starts a process of that class, unless there is one.
    pub(crate) fn warm(&self, class: Class) {
        self.change(|scheduler, now| scheduler.warm(class, now));
    }

    pub(super) fn note_opening_time(&self, time: Duration) {
        self.change(|scheduler, _| scheduler.opens_quickly = time < QUICK_OPENING);
    }

    pub(super) fn quick_room_for(&self, demand: Demand) -> usize {
        self.state.read(|state| state.scheduler.quick_room_for(demand))
    }

    pub(crate) fn take_up_settings(&self) {
        self.change(|scheduler, _| scheduler.configure(&self.context.settings()));
    }

    /// The processes were started under other settings, so no new turn may use them.
    pub(crate) fn outdate_all(&self) {
        self.change(|scheduler, _| scheduler.ask_all(ProcessState::Retiring));
    }

    /// Ends the processes of some classes. Unless we are shutting down, new ones start as needed.
    pub(crate) async fn end(&self, is_ended: fn(Class) -> bool) {
        let newest = self
            .change(|scheduler, _| scheduler.end(is_ended, self.context.shutdown.is_cancelled()));
        let is_older =
            |process: &scheduler::Process<Start>| process.id <= newest && is_ended(process.class);
        self.state
            .until(|state| (!state.scheduler.processes.iter().any(is_older)).then_some(()))
            .await;
    }

    pub(crate) fn counts(&self) -> Counts {
        self.state.read(|state| state.scheduler.counts())
    }

    fn cut_short(&self) -> Failure {
        if self.context.shutdown.is_cancelled() {
            return Failure::disposed();
        }
        Failure::new(
            Code::Disconnected,
            text!(
                "Google's server was restarted. Send the message again.",
                "Google 的服务端已重启。请重新发送消息。"
            ),
        )
    }

    fn change<R>(&self, change: impl FnOnce(&mut Scheduler<Start>, Instant) -> R) -> R {
        self.state.update(|state| {
            let outcome = change(&mut state.scheduler, time::now());
            state.scheduler.settle(time::now());
            state.changes += 1;
            outcome
        })
    }

    /// Starts the processes that `scheduler` adds, and keeps its deadlines.
    async fn keep(self) {
        let (mut seen, mut started) = (0, 0);
        loop {
            let changed = self.state.until(|state| Some(state.changes).filter(|it| *it != seen));
            tokio::select! {
                biased;
                () = self.context.shutdown.cancelled() => break,
                changes = changed => seen = changes,
                () = time::sleep_until(self.state.read(|state| state.scheduler.deadline(time::now()))) => {
                    self.change(|_, _| ());
                }
            }
            started = self.start_processes_after(started);
        }
        self.change(|scheduler, _| scheduler.end(|_| true, true));
        // They end at once, and strike themselves off.
        self.start_processes_after(started);
    }

    /// Returns the id of the newest.
    fn start_processes_after(&self, started: ProcessId) -> ProcessId {
        let new: Vec<_> = self.state.read(|State { scheduler, .. }| {
            let new = scheduler.processes.iter().filter(|process| process.id > started);
            new.map(|process| {
                (process.id, process.class, process.start.clone(), process.has_conversation)
            })
            .collect()
        });
        new.into_iter().fold(started, |_, (id, class, start, has_user)| {
            let download = if has_user { Download::IfMissing } else { Download::Never };
            let run = Running { pool: self.clone(), id, start }.run(class, download);
            tokio::spawn(run.instrument(tracing::info_span!(parent: None, "server", n = id)));
            id
        })
    }
}

/// A process's task. Its drop strikes the process off, so that not even a panic leaves it listed.
struct Running {
    pool: Pool,
    id: ProcessId,
    start: Start,
}

impl Running {
    async fn run(self, class: Class, download: Download) {
        let Self { pool, id, start } = &self;
        let process = Process::new(pool.context.clone(), *id, class);
        let is_ending = |state: &State| {
            state
                .scheduler
                .processes
                .iter()
                .any(|it| it.id == *id && it.state == ProcessState::Ending)
        };
        let asked_to_end = || pool.state.until(|state| is_ending(state).then_some(()));
        let started = tokio::select! {
            biased;
            () = asked_to_end() => Err(pool.cut_short()),
            started = process.start(download, &start.progress) => started.map(Arc::new),
        };
        match &started {
            Ok(server) => {
                pool.change(|scheduler, now| scheduler.ready(*id, now));
                start.outcome.set(Some(started.clone()));
                tokio::select! {
                    biased;
                    _ = server.side_channel.exited() => {}
                    () = async { asked_to_end().await; self.wind_down(class).await } => {}
                }
            }
            Err(failure) => tracing::warn!(code = %failure.code.as_str(), "no start"),
        }
        // First this, so that nobody is seated here after seeing a failure.
        pool.change(|scheduler, _| scheduler.ask(*id, ProcessState::Ending));
        start.outcome.set(Some(started));
        process.end().await;
    }

    /// An engine that ends in the middle of a command spoils its conversation for good.
    async fn wind_down(&self, class: Class) {
        if class.runs_the_agent() {
            let is_empty = |state: &State| (!state.scheduler.has_sessions(self.id)).then_some(());
            let _ = tokio::time::timeout(WIND_DOWN, self.pool.state.until(is_empty)).await;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.start.outcome.update(|outcome| _ = outcome.get_or_insert(Err(Failure::bug())));
        self.pool.change(|scheduler, _| scheduler.ended(self.id));
    }
}

impl Seat {
    pub(crate) fn set_activity(&mut self, activity: Activity) {
        if std::mem::replace(&mut self.activity, activity) != activity {
            self.pool.change(|scheduler, now| scheduler.set_activity(self.id, activity, now));
        }
    }

    pub(crate) fn set_occupation(&self, occupation: Option<Text>) {
        if self.pool.state.read(|state| state.occupations.get(&self.id) != occupation.as_ref()) {
            self.pool.state.update(|state| match occupation {
                Some(text) => state.occupations.insert(self.id, text),
                None => state.occupations.remove(&self.id),
            });
        }
    }

    /// Waits until the process asks more of its sessions than `seen`. Cancel-safe.
    pub(crate) async fn state_beyond(&self, seen: ProcessState) -> ProcessState {
        let current = |state: &State| {
            state
                .scheduler
                .process_of(self.id)
                .map_or(ProcessState::Ending, |process| process.state)
        };
        self.pool.state.until(|state| Some(current(state)).filter(|now| *now > seen)).await
    }

    pub(crate) fn retire_process(&self) {
        self.pool.change(|scheduler, _| {
            let process = scheduler.process_of(self.id).map(|process| process.id);
            process.into_iter().for_each(|id| scheduler.ask(id, ProcessState::Retiring));
        });
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.set_occupation(None);
        self.pool.change(|scheduler, now| scheduler.leave(self.id, now));
    }
}
