//! Who waits, which process a session goes to, and when a process ends. No I/O.
//!
//! A process frees nothing until it ends, so its cost counts every session that it ever opened.
//! Side calls have processes of their own, so that they never use up a conversation's.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::settings::Settings;

/// A server costs about 300 MiB and a session 150, so costs are counted in sessions.
const PROCESS_COST: usize = 2;
const SIDE_CALLS_PER_PROCESS: usize = 3;
/// How long a title lets later requests go first, and any side call a conversation's start.
const COURTESY: Duration = Duration::from_secs(5);
/// How long a replaced process is kept for its conversations, which may be waiting for subagents.
const GRACE: Duration = Duration::from_secs(12);
/// A spare that has found no room by then is no longer wanted.
const SPARE_WAIT: Duration = Duration::from_secs(60);

pub(super) type ProcessId = u64;
pub(super) type SeatId = u64;

/// Why a session is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Conversation,
    /// A review, a compaction or a command: someone waits for it.
    SideCall,
    Search,
    Title,
    /// In a host that ends with its first answer, for which no second process is worth starting.
    LastTitle,
    /// For a conversation that may come.
    Spare,
    SideSpare,
    SearchSpare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Opening,
    /// A spare is opening, which keeps no process alive.
    Preparing,
    Busy,
    /// DSH runs its tool, which may be waiting for a subagent that needs a seat.
    Parked,
    Idle,
}

/// What a process asks of its sessions. It only ever moves forward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Notice {
    #[default]
    Serving,
    /// Leave between turns.
    Retiring,
    /// Leave at the next tool call too, since others wait.
    MemoryWanted,
    Ending,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Census {
    pub(crate) processes: usize,
    pub(crate) sessions: usize,
    pub(crate) busy: usize,
    pub(crate) waiting: usize,
}

/// Each process carries a `T` for its owner.
#[derive(Debug)]
pub(super) struct Seating<T> {
    sessions_per_process: usize,
    max_active: usize,
    idle_timeout: Duration,
    last_process: ProcessId,
    last_seat: SeatId,
    is_closed: bool,
    /// In the order of service.
    queue: Vec<Waiter>,
    /// Oldest first.
    pub(super) processes: Vec<Process<T>>,
}

#[derive(Clone, Copy, Debug)]
struct Waiter {
    id: SeatId,
    purpose: Purpose,
    since: Instant,
}

#[derive(Debug)]
pub(super) struct Process<T> {
    pub(super) id: ProcessId,
    pub(super) start: T,
    pub(super) notice: Notice,
    for_side_calls: bool,
    pub(super) has_conversation: bool,
    opened: usize,
    capacity: usize,
    seats: BTreeMap<SeatId, Activity>,
    is_ready: bool,
    /// Whether it has served more than a spare.
    is_used: bool,
    last_active: Instant,
}

impl Purpose {
    pub(crate) fn is_spare(self) -> bool {
        matches!(self, Self::Spare | Self::SideSpare | Self::SearchSpare)
    }

    pub(crate) fn is_search(self) -> bool {
        matches!(self, Self::Search | Self::SearchSpare)
    }

    pub(crate) fn is_side_call(self) -> bool {
        !matches!(self, Self::Conversation | Self::Spare)
    }

    pub(super) fn first_activity(self) -> Activity {
        if self.is_spare() { Activity::Preparing } else { Activity::Opening }
    }
}

impl<T> Process<T> {
    fn has_room(&self) -> bool {
        self.notice == Notice::Serving && self.opened < self.capacity
    }

    fn count(&self, activities: &[Activity]) -> usize {
        self.seats.values().filter(|seat| activities.contains(seat)).count()
    }

    fn active(&self) -> usize {
        self.seats.len() - self.count(&[Activity::Idle, Activity::Preparing])
    }

    fn ask(&mut self, notice: Notice) {
        self.notice = self.notice.max(notice);
    }
}

impl<T: Default> Seating<T> {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            sessions_per_process: settings.max_sessions_per_process,
            max_active: settings.max_active_sessions,
            idle_timeout: settings.idle_process_timeout,
            last_process: 0,
            last_seat: 0,
            is_closed: false,
            queue: Vec::new(),
            processes: Vec::new(),
        }
    }

    /// A running process keeps the capacity that it was started with.
    pub(super) fn configure(&mut self, settings: &Settings) {
        self.sessions_per_process = settings.max_sessions_per_process;
        self.max_active = settings.max_active_sessions;
        self.idle_timeout = settings.idle_process_timeout;
    }

    pub(super) fn enqueue(&mut self, purpose: Purpose, now: Instant) -> SeatId {
        self.last_seat += 1;
        self.queue.push(Waiter { id: self.last_seat, purpose, since: now });
        self.queue.sort_by_key(|&Waiter { purpose, since, .. }| {
            let is_title = matches!(purpose, Purpose::Title | Purpose::LastTitle);
            (purpose.is_spare(), since + if is_title { COURTESY } else { Duration::ZERO })
        });
        self.last_seat
    }

    pub(super) fn is_waiting(&self, seat: SeatId) -> bool {
        self.queue.iter().any(|waiter| waiter.id == seat)
    }

    pub(super) fn process_of(&self, seat: SeatId) -> Option<&Process<T>> {
        self.processes.iter().find(|process| process.seats.contains_key(&seat))
    }

    pub(super) fn set_activity(&mut self, seat: SeatId, activity: Activity, now: Instant) {
        for process in self.processes.iter_mut().filter(|it| it.seats.contains_key(&seat)) {
            process.seats.insert(seat, activity);
            process.last_active = now;
        }
    }

    pub(super) fn leave(&mut self, seat: SeatId, now: Instant) {
        self.queue.retain(|waiter| waiter.id != seat);
        for process in &mut self.processes {
            process.last_active = process.seats.remove(&seat).map_or(process.last_active, |_| now);
        }
    }

    pub(super) fn warm(&mut self, now: Instant) {
        if self.processes.is_empty() && !self.is_closed {
            self.add(false, now);
        }
    }

    pub(super) fn ready(&mut self, id: ProcessId, now: Instant) {
        for process in self.processes.iter_mut().filter(|process| process.id == id) {
            (process.is_ready, process.last_active) = (true, now);
        }
    }

    pub(super) fn ask(&mut self, id: ProcessId, notice: Notice) {
        self.processes.iter_mut().filter(|it| it.id == id).for_each(|it| it.ask(notice));
    }

    /// A spare that waits would only start another process.
    pub(super) fn ask_all(&mut self, notice: Notice) {
        self.queue.retain(|waiter| !waiter.purpose.is_spare());
        self.processes.iter_mut().for_each(|process| process.ask(notice));
    }

    /// Returns the id of the newest process.
    pub(super) fn end_all(&mut self, for_good: bool) -> ProcessId {
        self.is_closed |= for_good;
        self.ask_all(Notice::Ending);
        self.last_process
    }

    pub(super) fn ended(&mut self, id: ProcessId) {
        self.processes.retain(|process| process.id != id);
    }

    /// Seats who can be seated, retires the processes that have served their turn, and ends those
    /// that are empty.
    pub(super) fn settle(&mut self, now: Instant) {
        let is_stale = |it: &Waiter| it.purpose.is_spare() && now >= it.since + SPARE_WAIT;
        self.queue.retain(|waiter| !self.is_closed && !is_stale(waiter));
        for waiter in self.queue.clone() {
            // Who waits for memory is passed by nobody, or it might never be freed for them.
            if !self.must_stand_aside(waiter, now)
                && !self.seat(waiter, now)
                && self.is_freeing_for(waiter)
            {
                break;
            }
        }
        for index in 0..self.processes.len() {
            let retires = self.retires_at(&self.processes[index]).is_some_and(|at| at <= now);
            let process = &mut self.processes[index];
            process.is_used |= process.active() > 0;
            if retires {
                process.ask(Notice::Retiring);
            }
            if process.notice != Notice::Serving && process.seats.is_empty() {
                process.ask(Notice::Ending);
            }
        }
    }

    /// When to settle again, if nothing happens before.
    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        let waits = self.queue.iter().flat_map(|it| [it.since + COURTESY, it.since + SPARE_WAIT]);
        let retirements = self.processes.iter().filter_map(|process| self.retires_at(process));
        waits.filter(|at| *at > now).chain(retirements).min()
    }

    fn retires_at(&self, process: &Process<T>) -> Option<Instant> {
        let is_idle =
            process.is_ready && process.notice == Notice::Serving && process.active() == 0;
        // A full process goes on until a conversation uses its successor.
        let is_replaced = self.for_conversations().any(|it| it.id > process.id && it.is_used);
        let wait = match process.has_room() {
            false if process.seats.is_empty() => Duration::ZERO,
            false if is_replaced && !process.for_side_calls => GRACE.min(self.idle_timeout),
            _ => self.idle_timeout,
        };
        is_idle.then(|| process.last_active + wait)
    }

    /// A spare holds others up only for a process that is ending.
    fn is_freeing_for(&self, waiter: Waiter) -> bool {
        !waiter.purpose.is_spare()
            || self.processes.iter().any(|it| it.notice >= Notice::MemoryWanted)
    }

    pub(super) fn census(&self) -> Census {
        Census {
            processes: self.processes.len(),
            sessions: self.processes.iter().map(|process| process.seats.len()).sum(),
            busy: self.processes.iter().map(Process::active).sum(),
            waiting: self.queue.iter().filter(|waiter| !waiter.purpose.is_spare()).count(),
        }
    }

    fn for_conversations(&self) -> impl Iterator<Item = &Process<T>> {
        self.processes.iter().filter(|it| !it.for_side_calls && it.notice != Notice::Ending)
    }

    fn must_stand_aside(&self, waiter: Waiter, now: Instant) -> bool {
        let count = |of| self.for_conversations().map(|process| process.count(of)).sum::<usize>();
        match waiter.purpose {
            Purpose::Conversation => count(&[Activity::Opening, Activity::Busy]) >= self.max_active,
            Purpose::Spare => false,
            // A process's first session opens alone, and the turn may be waiting for this one.
            Purpose::LastTitle if count(&[Activity::Preparing]) > 0 => true,
            // A second start would slow the first, and race with it to refresh the sign-in.
            _ => {
                let is_serving = count(&[Activity::Busy, Activity::Parked]) > 0;
                let is_starting = self.for_conversations().any(|process| !process.is_ready);
                let is_awaited = matches!(waiter.purpose, Purpose::SideCall | Purpose::Search)
                    || now >= waiter.since + COURTESY;
                (is_starting || count(&[Activity::Opening]) > 0) && !(is_serving && is_awaited)
            }
        }
    }

    /// Adds a process if need be. Without the memory for that, it asks some to be freed.
    fn seat(&mut self, Waiter { id, purpose, .. }: Waiter, now: Instant) -> bool {
        // Room for one full process of each kind: 2,250 MiB at the default of 8.
        let budget = 2 * PROCESS_COST + self.sessions_per_process + SIDE_CALLS_PER_PROCESS;
        let spent: usize = self.processes.iter().map(|it| PROCESS_COST + it.opened).sum();
        let for_side_calls = purpose.is_side_call() && purpose != Purpose::LastTitle;
        let existing = self
            .processes
            .iter()
            .position(|it| it.for_side_calls == for_side_calls && it.has_room());
        let lack = (spent + 1 + existing.map_or(PROCESS_COST, |_| 0)).saturating_sub(budget);
        if lack > 0 {
            self.make_room(purpose, lack);
            return false;
        }
        let index = existing.unwrap_or_else(|| self.add(for_side_calls, now));
        let process = &mut self.processes[index];
        (process.opened, process.last_active) = (process.opened + 1, now);
        process.has_conversation |= purpose == Purpose::Conversation;
        process.seats.insert(id, purpose.first_activity());
        self.queue.retain(|waiter| waiter.id != id);
        true
    }

    fn make_room(&mut self, purpose: Purpose, lack: usize) {
        let newest_used = self.for_conversations().filter(|it| it.is_used).map(|it| it.id).max();
        for process in &mut self.processes {
            let is_unused = process.for_side_calls && process.active() == 0;
            let must_go = match purpose {
                Purpose::Conversation | Purpose::LastTitle => {
                    !process.has_room() || process.for_side_calls
                }
                // The next side call can pay for a start.
                Purpose::Spare => is_unused && PROCESS_COST + process.opened >= lack,
                Purpose::SideSpare | Purpose::SearchSpare => false,
                _ if process.for_side_calls => !process.has_room(),
                // A spare is given up for a side call, and the conversations' newest process never.
                _ => Some(process.id) != newest_used && (!process.has_room() || !process.is_used),
            };
            if must_go {
                process.ask(Notice::MemoryWanted);
            }
        }
    }

    fn add(&mut self, for_side_calls: bool, now: Instant) -> usize {
        self.last_process += 1;
        self.processes.push(Process {
            id: self.last_process,
            start: T::default(),
            notice: Notice::Serving,
            for_side_calls,
            has_conversation: false,
            opened: 0,
            capacity: if for_side_calls {
                SIDE_CALLS_PER_PROCESS
            } else {
                self.sessions_per_process
            },
            seats: BTreeMap::new(),
            is_ready: false,
            is_used: false,
            last_active: now,
        });
        self.processes.len() - 1
    }
}

#[cfg(test)]
#[path = "seating_tests.rs"]
mod tests;
