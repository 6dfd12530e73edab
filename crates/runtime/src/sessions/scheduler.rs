//! Who waits, which process a session goes to, and when a process ends. No I/O.
//!
//! A process frees nothing until it ends, so its cost counts every session that it ever opened.
//! Where a session is slow to open, side calls have processes of their own, so that they never use
//! up a conversation's.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dsh_turn::request::Kind;

use super::demand::{Activity, Demand};
use crate::server::Class;
use crate::settings::Settings;

/// A server costs about 300 MiB and a session 150, so costs are counted in sessions.
const PROCESS_COST: usize = 2;
const SESSION_BYTES: u64 = 150 << 20;
/// The agent's conversations leave this much of the machine's memory free.
const RESERVE_BYTES: u64 = 1 << 30;
/// The agent's next process is started when this few seats are left, so that nobody waits for it.
const LAST_SEATS: usize = 3;
const SIDE_CALLS_PER_PROCESS: usize = 3;
/// How long a title lets later requests go first, and any side call a conversation's start.
const YIELD_TIME: Duration = Duration::from_secs(5);
/// How long a replaced process is kept for its conversations, which may be waiting for subagents.
const GRACE: Duration = Duration::from_secs(12);
/// A spare that has found no room by then is no longer wanted.
const SPARE_WAIT: Duration = Duration::from_secs(60);

pub(super) type ProcessId = u64;
pub(super) type SeatId = u64;

/// What a process asks of its sessions. It only ever moves forward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ProcessState {
    #[default]
    Serving,
    /// Leave between turns.
    Retiring,
    /// Leave at the next tool call too, since others wait.
    MemoryWanted,
    Ending,
}

#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub processes: usize,
    pub sessions: usize,
    pub busy: usize,
    pub waiting: usize,
}

/// Each process carries a `T` for its owner.
#[derive(Debug)]
pub(super) struct Scheduler<T> {
    sessions_per_process: usize,
    max_active: usize,
    idle_timeout: Duration,
    last_process: ProcessId,
    last_seat: SeatId,
    is_closed: bool,
    /// Whether the last session opened so fast that nobody would notice the wait.
    pub(super) opens_quickly: bool,
    /// How much the agent's processes may cost outside the budget, since the machine has it to spare.
    agents_allowance: usize,
    /// In the order of service.
    queue: Vec<Waiter>,
    /// Oldest first.
    pub(super) processes: Vec<Process<T>>,
}

#[derive(Clone, Copy, Debug)]
struct Waiter {
    id: SeatId,
    demand: Demand,
    since: Instant,
}

#[derive(Debug)]
pub(super) struct Process<T> {
    pub(super) id: ProcessId,
    pub(super) start: T,
    pub(super) state: ProcessState,
    pub(super) class: Class,
    pub(super) has_conversation: bool,
    has_side_call: bool,
    opened: usize,
    capacity: usize,
    seats: BTreeMap<SeatId, Activity>,
    is_ready: bool,
    /// Whether it has served more than a spare.
    is_used: bool,
    last_active: Instant,
}

/// A program that can close its sessions runs them all in one process, for next to nothing each.
fn session_cost(class: Class) -> usize {
    usize::from(!class.program().closes_sessions())
}

impl<T> Process<T> {
    fn has_room(&self) -> bool {
        self.state == ProcessState::Serving && self.opened < self.capacity
    }

    fn is_overfilled(&self) -> bool {
        self.opened > self.capacity
    }

    fn count(&self, activities: &[Activity]) -> usize {
        self.seats.values().filter(|seat| activities.contains(seat)).count()
    }

    fn active(&self) -> usize {
        self.seats.len() - self.count(&[Activity::Idle, Activity::Preparing])
    }

    fn cost(&self) -> usize {
        PROCESS_COST + self.opened * session_cost(self.class)
    }

    fn ask(&mut self, state: ProcessState) {
        self.state = self.state.max(state);
    }
}

impl<T: Default> Scheduler<T> {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            sessions_per_process: settings.max_sessions_per_process,
            max_active: settings.max_active_sessions,
            idle_timeout: settings.idle_process_timeout,
            last_process: 0,
            last_seat: 0,
            is_closed: false,
            opens_quickly: false,
            agents_allowance: 0,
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

    /// A conversation of the agent's can't be moved while it works or waits for the person, so a fixed
    /// limit would have others wait without end.
    pub(super) fn note_free_memory(&mut self, bytes: u64) {
        let agents = self.processes.iter().filter(|it| it.class.runs_the_agent() && it.is_ready);
        let opening = |it: &Process<T>| it.count(&[Activity::Opening, Activity::Preparing]);
        let resident: usize = agents.map(|it| it.cost().saturating_sub(opening(it))).sum();
        self.agents_allowance = match bytes.checked_sub(RESERVE_BYTES) {
            Some(spare) => resident + (spare / SESSION_BYTES) as usize,
            None => 0,
        };
    }

    pub(super) fn enqueue(&mut self, demand: Demand, now: Instant) -> SeatId {
        self.last_seat += 1;
        self.queue.push(Waiter { id: self.last_seat, demand, since: now });
        self.queue.sort_by_key(|&Waiter { demand, since, .. }| {
            let is_title = demand.kind == Kind::Title;
            (demand.is_spare, since + if is_title { YIELD_TIME } else { Duration::ZERO })
        });
        self.last_seat
    }

    pub(super) fn is_waiting(&self, seat: SeatId) -> bool {
        self.queue.iter().any(|waiter| waiter.id == seat)
    }

    pub(super) fn process_of(&self, seat: SeatId) -> Option<&Process<T>> {
        self.processes.iter().find(|process| process.seats.contains_key(&seat))
    }

    /// Whether a session is open in the process. One that is still opening holds nothing.
    pub(super) fn has_sessions(&self, id: ProcessId) -> bool {
        self.processes
            .iter()
            .any(|it| it.id == id && it.count(&[Activity::Busy, Activity::Idle]) > 0)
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

    pub(super) fn warm(&mut self, class: Class, now: Instant) {
        let is_there = self.processes.iter().any(|it| it.class == class);
        if !is_there && !self.is_closed && self.spent() + PROCESS_COST <= self.budget() {
            self.add(class, now);
        }
    }

    pub(super) fn ready(&mut self, id: ProcessId, now: Instant) {
        for process in self.processes.iter_mut().filter(|process| process.id == id) {
            (process.is_ready, process.last_active) = (true, now);
        }
    }

    pub(super) fn ask(&mut self, id: ProcessId, state: ProcessState) {
        self.processes.iter_mut().filter(|it| it.id == id).for_each(|it| it.ask(state));
    }

    /// A spare that waits would only start another process.
    pub(super) fn ask_all(&mut self, state: ProcessState) {
        self.queue.retain(|waiter| !waiter.demand.is_spare);
        self.processes.iter_mut().for_each(|process| process.ask(state));
    }

    /// Returns the id of the newest process.
    pub(super) fn end(&mut self, is_ended: fn(Class) -> bool, for_good: bool) -> ProcessId {
        self.is_closed |= for_good;
        self.queue.retain(|waiter| !waiter.demand.is_spare);
        let ended = self.processes.iter_mut().filter(|process| is_ended(process.class));
        ended.for_each(|process| process.ask(ProcessState::Ending));
        self.last_process
    }

    pub(super) fn ended(&mut self, id: ProcessId) {
        self.processes.retain(|process| process.id != id);
    }

    /// Seats who can be seated, retires the processes that have served their turn, and ends those
    /// that are empty.
    pub(super) fn settle(&mut self, now: Instant) {
        let is_stale = |it: &Waiter| it.demand.is_spare && now >= it.since + SPARE_WAIT;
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
                process.ask(ProcessState::Retiring);
            }
            if process.state != ProcessState::Serving && process.seats.is_empty() {
                process.ask(ProcessState::Ending);
            }
        }
    }

    /// When to settle again, if nothing happens before.
    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        let waits = self.queue.iter().flat_map(|it| [it.since + YIELD_TIME, it.since + SPARE_WAIT]);
        let retirements = self.processes.iter().filter_map(|process| self.retires_at(process));
        waits.filter(|at| *at > now).chain(retirements).min()
    }

    fn retires_at(&self, process: &Process<T>) -> Option<Instant> {
        let is_idle =
            process.is_ready && process.state == ProcessState::Serving && process.active() == 0;
        // A full process goes on until a conversation uses its successor.
        let is_replaced = self.of_class(process.class).any(|it| it.id > process.id && it.is_used);
        let wait = match process.has_room() {
            false if process.seats.is_empty() => Duration::ZERO,
            // It holds the memory that its successor needs for the next burst.
            false if process.is_overfilled() => GRACE.min(self.idle_timeout),
            false if is_replaced && process.class != Class::SideCalls => {
                GRACE.min(self.idle_timeout)
            }
            _ => self.idle_timeout,
        };
        is_idle.then(|| process.last_active + wait)
    }

    /// Whether those behind `waiter` must wait too. Behind a spare they do so only while memory is
    /// already being freed, since no process is ended for a spare.
    fn is_freeing_for(&self, waiter: Waiter) -> bool {
        !waiter.demand.is_spare
            || self.processes.iter().any(|it| it.state >= ProcessState::MemoryWanted)
    }

    pub(super) fn counts(&self) -> Counts {
        Counts {
            processes: self.processes.len(),
            sessions: self.processes.iter().map(|process| process.seats.len()).sum(),
            busy: self.processes.iter().map(Process::active).sum(),
            waiting: self.queue.iter().filter(|waiter| !waiter.demand.is_spare).count(),
        }
    }

    /// How many sessions could open at once for `demand`, with no wait that a user would notice.
    pub(super) fn quick_room_for(&self, demand: Demand) -> usize {
        let ready =
            self.takers(demand).map(|index| &self.processes[index]).filter(|it| it.is_ready);
        let room = ready.map(|it| it.capacity - it.opened).max().unwrap_or(0);
        if self.opens_quickly { room.min(self.budget().saturating_sub(self.spent())) } else { 0 }
    }

    /// The processes that could take `demand`, the best first.
    fn takers(&self, demand: Demand) -> impl Iterator<Item = usize> {
        let is_side_call = demand.class == Class::SideCalls;
        // A spare in a running process covers the time that the side calls' own takes to start.
        let bridges =
            move |it: &Process<T>| demand == Demand::spare(Kind::Review) && !it.has_side_call;
        let may_borrow = move |it: &Process<T>| is_side_call && (self.opens_quickly || bridges(it));
        let with_room = || self.processes.iter().enumerate().filter(|(_, it)| it.has_room());
        let own = with_room().filter(move |(_, it)| it.class == demand.class);
        let borrowed = with_room().filter(move |(_, it)| {
            may_borrow(it) && it.class == Class::Conversations && it.is_ready
        });
        let (own_ready, own_starting): (Vec<_>, Vec<_>) = own.partition(|(_, it)| it.is_ready);
        let with_room = own_ready.into_iter().chain(borrowed).chain(own_starting);
        with_room.map(|(index, _)| index).chain(self.to_overfill(demand))
    }

    /// Subagents come in bursts, which can fill a process before its successor is started. One more
    /// session there costs less time and less memory than that start.
    fn to_overfill(&self, demand: Demand) -> Option<usize> {
        let serves =
            |it: &Process<T>| it.class == demand.class && it.state == ProcessState::Serving;
        self.processes.iter().rposition(serves).filter(|_| demand == Demand::of(Kind::Subagent))
    }

    fn of_class(&self, class: Class) -> impl Iterator<Item = &Process<T>> {
        self.processes
            .iter()
            .filter(move |it| it.class == class && it.state != ProcessState::Ending)
    }

    fn must_stand_aside(&self, waiter: Waiter, now: Instant) -> bool {
        let conversations = || self.of_class(Class::Conversations);
        let count = |of| conversations().map(|process| process.count(of)).sum::<usize>();
        match waiter.demand {
            Demand { class: Class::Conversations, is_spare: false, .. } => {
                count(&[Activity::Opening, Activity::Busy]) >= self.max_active
            }
            // A second start would slow the first, and race with it to refresh the sign-in.
            Demand { class: Class::SideCalls, kind, is_spare } => {
                let is_serving = count(&[Activity::Busy, Activity::Parked]) > 0;
                let is_starting = conversations().any(|process| !process.is_ready);
                let is_awaited =
                    !is_spare && kind != Kind::Title || now >= waiter.since + YIELD_TIME;
                (is_starting || count(&[Activity::Opening]) > 0) && !(is_serving && is_awaited)
            }
            _ => false,
        }
    }

    /// Room for a full process for conversations and one for side calls: 2,250 MiB by default.
    fn budget(&self) -> usize {
        2 * PROCESS_COST + self.sessions_per_process + SIDE_CALLS_PER_PROCESS
    }

    fn spent(&self) -> usize {
        self.spent_with(0)
    }

    /// What would be spent if the agent's processes cost `more`.
    fn spent_with(&self, more: usize) -> usize {
        let cost_of = |is_agents| -> usize {
            let of_kind = self.processes.iter().filter(|it| it.class.runs_the_agent() == is_agents);
            of_kind.map(Process::cost).sum()
        };
        cost_of(false) + (cost_of(true) + more).saturating_sub(self.agents_allowance)
    }

    /// Adds a process if need be. Without the memory for that, it asks some to be freed.
    fn seat(&mut self, Waiter { id, demand, .. }: Waiter, now: Instant) -> bool {
        let existing = self.takers(demand).next();
        let cost = session_cost(demand.class) + existing.map_or(PROCESS_COST, |_| 0);
        let spent = match demand.class {
            Class::Agents(_) => self.spent_with(cost),
            _ => self.spent() + cost,
        };
        let lack = spent.saturating_sub(self.budget());
        if lack > 0 {
            self.make_room(demand, lack);
            return false;
        }
        let index = existing.unwrap_or_else(|| self.add(demand.class, now));
        let process = &mut self.processes[index];
        (process.opened, process.last_active) = (process.opened + 1, now);
        process.has_conversation |= demand.is_a_turn();
        process.has_side_call |= demand.kind.is_side_call();
        process.seats.insert(id, demand.first_activity());
        self.queue.retain(|waiter| waiter.id != id);
        if demand.class.runs_the_agent() {
            self.add_successor_if_due(demand.class, now);
        }
        true
    }

    fn add_successor_if_due(&mut self, class: Class, now: Instant) {
        let with_room = || self.of_class(class).filter(|it| it.has_room());
        let seats_left =
            with_room().fold(0, |sum: usize, it| sum.saturating_add(it.capacity - it.opened));
        let has_fresh_one = with_room().any(|it| it.opened == 0);
        if seats_left <= LAST_SEATS
            && !has_fresh_one
            && self.spent_with(PROCESS_COST) == self.spent()
        {
            self.add(class, now);
        }
    }

    fn make_room(&mut self, demand: Demand, lack: usize) {
        let newest_used =
            self.of_class(Class::Conversations).filter(|it| it.is_used).map(|it| it.id).max();
        for process in &mut self.processes {
            let is_idle = process.active() == 0;
            let must_go = match (demand.class, process.class) {
                // The next side call can pay for a start.
                (Class::Conversations, Class::SideCalls) if demand.is_spare => {
                    is_idle && process.cost() >= lack
                }
                _ if demand.is_spare => false,
                (Class::SideCalls, Class::SideCalls) => !process.has_room(),
                // It has taken the memory that is meant for side calls.
                (Class::SideCalls, Class::Conversations) if process.is_overfilled() => true,
                // A spare is given up for a side call, but not the conversations' newest process.
                (Class::SideCalls, Class::Conversations) => {
                    Some(process.id) != newest_used && (!process.has_room() || !process.is_used)
                }
                (wanted, class) => wanted != class || !process.has_room(),
            };
            if must_go {
                process.ask(ProcessState::MemoryWanted);
            }
        }
    }

    fn add(&mut self, class: Class, now: Instant) -> usize {
        self.last_process += 1;
        self.processes.push(Process {
            id: self.last_process,
            start: T::default(),
            state: ProcessState::Serving,
            class,
            has_conversation: false,
            has_side_call: false,
            opened: 0,
            capacity: match class {
                Class::SideCalls => SIDE_CALLS_PER_PROCESS,
                _ if class.program().closes_sessions() => usize::MAX,
                Class::Conversations | Class::Agents(_) => self.sessions_per_process,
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
#[path = "scheduler_tests.rs"]
mod tests;
