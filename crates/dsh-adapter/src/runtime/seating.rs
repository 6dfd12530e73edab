//! Which process a session goes to, and when a process ends. No I/O.
//!
//! A process frees nothing until it ends, so its cost counts every session that it ever opened.
//! Side calls have processes of their own, so that they never use up a conversation's.

use std::time::{Duration, Instant};

/// A server costs about 300 MiB and a session 150, so costs are counted in sessions.
const PROCESS_COST: usize = 2;
const SIDE_CALLS_PER_PROCESS: usize = 3;

pub(crate) type ProcessId = u64;

/// Why a session is wanted, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    Conversation,
    SideCall,
    Spare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Opening,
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
    /// Others wait for the memory.
    Needed,
    Ending,
}

#[derive(Debug)]
pub(crate) struct Seating {
    sessions_per_process: usize,
    max_active: usize,
    idle_timeout: Duration,
    next_id: ProcessId,
    /// Oldest first.
    pub(crate) processes: Vec<Process>,
}

#[derive(Debug)]
pub(crate) struct Process {
    pub(crate) id: ProcessId,
    pub(crate) for_side_calls: bool,
    pub(crate) notice: Notice,
    pub(crate) opened: usize,
    pub(crate) seats: Vec<Activity>,
    capacity: usize,
    is_ready: bool,
    /// Whether it has served more than a spare.
    is_used: bool,
    last_active: Instant,
}

impl Purpose {
    pub(crate) fn first_activity(self) -> Activity {
        if self == Self::Spare { Activity::Idle } else { Activity::Opening }
    }
}

impl Process {
    fn is_full(&self) -> bool {
        self.opened >= self.capacity
    }

    fn has_room(&self) -> bool {
        self.notice == Notice::Serving && !self.is_full()
    }

    pub(crate) fn active(&self) -> usize {
        self.seats.iter().filter(|seat| **seat != Activity::Idle).count()
    }

    fn ask(&mut self, notice: Notice) {
        self.notice = self.notice.max(notice);
    }
}

impl Seating {
    pub(crate) fn new(
        sessions_per_process: usize,
        max_active: usize,
        idle_timeout: Duration,
    ) -> Self {
        Self { sessions_per_process, max_active, idle_timeout, next_id: 0, processes: Vec::new() }
    }

    /// Room for one full process of each kind: 2,250 MiB at the default of 8.
    fn budget(&self) -> usize {
        2 * PROCESS_COST + self.sessions_per_process + SIDE_CALLS_PER_PROCESS
    }

    fn spent(&self) -> usize {
        self.processes.iter().map(|process| PROCESS_COST + process.opened).sum()
    }

    fn conversation_processes(&self) -> impl Iterator<Item = &Process> {
        self.processes
            .iter()
            .filter(|process| !process.for_side_calls && process.notice != Notice::Ending)
    }

    /// Seats a session, adding a process if need be. `None` means wait.
    pub(crate) fn seat(&mut self, purpose: Purpose, now: Instant) -> Option<ProcessId> {
        let must_wait = match purpose {
            Purpose::Conversation => {
                let seats = self.conversation_processes().flat_map(|process| &process.seats);
                let answering =
                    seats.filter(|seat| matches!(seat, Activity::Opening | Activity::Busy));
                answering.count() >= self.max_active
            }
            // A second start would slow the first, and race with it to refresh the sign-in.
            Purpose::SideCall => self
                .conversation_processes()
                .any(|p| !p.is_ready || p.seats.contains(&Activity::Opening)),
            Purpose::Spare => false,
        };
        if must_wait {
            return None;
        }
        let for_side_calls = purpose == Purpose::SideCall;
        let existing =
            self.processes.iter().position(|p| p.for_side_calls == for_side_calls && p.has_room());
        if self.spent() + 1 + existing.map_or(PROCESS_COST, |_| 0) > self.budget() {
            self.make_room(purpose);
            return None;
        }
        let index = existing.unwrap_or_else(|| self.add(for_side_calls, now));
        let process = &mut self.processes[index];
        process.opened += 1;
        process.seats.push(purpose.first_activity());
        process.last_active = now;
        Some(process.id)
    }

    fn make_room(&mut self, purpose: Purpose) {
        let newest_used = self.conversation_processes().filter(|p| p.is_used).map(|p| p.id).max();
        for process in &mut self.processes {
            let must_go = match purpose {
                Purpose::Conversation => !process.has_room() || process.for_side_calls,
                Purpose::SideCall if process.for_side_calls => !process.has_room(),
                // A spare is given up for a side call, and the conversations' newest process never.
                Purpose::SideCall => {
                    Some(process.id) != newest_used && (!process.has_room() || !process.is_used)
                }
                // Nobody waits for a title, so the next one can pay for a start.
                Purpose::Spare => process.for_side_calls && process.seats.is_empty(),
            };
            if must_go {
                process.ask(Notice::Needed);
            }
        }
    }

    /// Whether an empty process is about to give its memory back.
    pub(super) fn is_freeing(&self) -> bool {
        self.processes.iter().any(|p| p.notice != Notice::Serving && p.seats.is_empty())
    }

    /// Adds a process for conversations, if there is none at all.
    pub(crate) fn warm(&mut self, now: Instant) {
        if self.processes.is_empty() {
            self.add(false, now);
        }
    }

    fn add(&mut self, for_side_calls: bool, now: Instant) -> usize {
        self.next_id += 1;
        self.processes.push(Process {
            id: self.next_id,
            for_side_calls,
            notice: Notice::Serving,
            opened: 0,
            seats: Vec::new(),
            capacity: if for_side_calls {
                SIDE_CALLS_PER_PROCESS
            } else {
                self.sessions_per_process
            },
            is_ready: false,
            is_used: false,
            last_active: now,
        });
        self.processes.len() - 1
    }

    fn process(&mut self, id: ProcessId) -> Option<&mut Process> {
        self.processes.iter_mut().find(|process| process.id == id)
    }

    /// A session changes its activity or, with `None`, leaves.
    pub(crate) fn shift(
        &mut self,
        id: ProcessId,
        from: Activity,
        to: Option<Activity>,
        now: Instant,
    ) {
        let Some(process) = self.process(id) else { return };
        if let Some(index) = process.seats.iter().position(|seat| *seat == from) {
            process.seats.swap_remove(index);
        }
        process.seats.extend(to);
        process.last_active = now;
    }

    pub(crate) fn ready(&mut self, id: ProcessId, now: Instant) {
        if let Some(process) = self.process(id) {
            process.is_ready = true;
            process.last_active = now;
        }
    }

    pub(crate) fn ask(&mut self, id: ProcessId, notice: Notice) {
        if let Some(process) = self.process(id) {
            process.ask(notice);
        }
    }

    pub(crate) fn end_all(&mut self) {
        self.processes.iter_mut().for_each(|process| process.ask(Notice::Ending));
    }

    pub(crate) fn ended(&mut self, id: ProcessId) {
        self.processes.retain(|process| process.id != id);
    }

    /// Retires the processes that have served their turn, and ends those that are empty.
    pub(crate) fn settle(&mut self, now: Instant) {
        let newest_in_use =
            self.conversation_processes().filter(|p| p.active() > 0).map(|p| p.id).max();
        for process in &mut self.processes {
            process.is_used |= process.active() > 0;
            // A full process goes on until a conversation needs its successor.
            let is_replaced =
                process.is_full() && (process.for_side_calls || newest_in_use > Some(process.id));
            if is_replaced || lapse(process, self.idle_timeout).is_some_and(|at| at <= now) {
                process.ask(Notice::Retiring);
            }
            if process.notice != Notice::Serving && process.seats.is_empty() {
                process.ask(Notice::Ending);
            }
        }
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.processes.iter().filter_map(|process| lapse(process, self.idle_timeout)).min()
    }
}

fn lapse(process: &Process, idle_timeout: Duration) -> Option<Instant> {
    let is_idle = process.is_ready && process.notice == Notice::Serving && process.active() == 0;
    is_idle.then(|| process.last_active + idle_timeout)
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE: Duration = Duration::from_secs(300);

    /// Seats a session and lets it finish its first turn.
    fn visit(seating: &mut Seating, purpose: Purpose, now: Instant) -> Option<ProcessId> {
        let id = seating.seat(purpose, now)?;
        seating.ready(id, now);
        seating.settle(now);
        seating.shift(
            id,
            purpose.first_activity(),
            (purpose != Purpose::SideCall).then_some(Activity::Idle),
            now,
        );
        seating.settle(now);
        Some(id)
    }

    #[test]
    fn side_calls_never_move_a_conversation() {
        let (mut seating, now) = (Seating::new(8, 16, IDLE), Instant::now());
        for _ in 0..8 {
            assert_eq!(visit(&mut seating, Purpose::Conversation, now), Some(1));
        }
        for _ in 0..50 {
            if visit(&mut seating, Purpose::SideCall, now).is_none() {
                seating.processes.retain(|process| process.notice != Notice::Ending);
            }
            assert_eq!(seating.processes[0].notice, Notice::Serving);
        }
        assert!(seating.next_id > 10);
    }

    #[test]
    fn a_full_process_retires_when_its_successor_is_used_and_an_idle_one_lapses() {
        let (mut seating, now) = (Seating::new(1, 16, IDLE), Instant::now());
        visit(&mut seating, Purpose::Conversation, now);
        assert_eq!(visit(&mut seating, Purpose::Spare, now), Some(2));
        assert_eq!(seating.processes[0].notice, Notice::Serving);
        seating.shift(2, Activity::Idle, Some(Activity::Busy), now);
        seating.settle(now);
        assert_eq!(seating.processes[0].notice, Notice::Retiring);

        seating.shift(2, Activity::Busy, Some(Activity::Idle), now);
        assert_eq!(seating.deadline(), Some(now + IDLE));
        seating.settle(now + IDLE);
        assert_eq!(seating.processes[1].notice, Notice::Retiring);
    }

    #[test]
    fn a_spare_and_side_calls_take_turns_beside_a_full_process() {
        let (mut seating, now) = (Seating::new(8, 16, IDLE), Instant::now());
        for _ in 0..8 {
            visit(&mut seating, Purpose::Conversation, now);
        }
        visit(&mut seating, Purpose::SideCall, now);
        for purpose in [Purpose::Spare, Purpose::SideCall, Purpose::Spare] {
            assert_eq!(visit(&mut seating, purpose, now), None);
            let notices: Vec<_> = seating.processes.iter().map(|process| process.notice).collect();
            assert_eq!(notices, [Notice::Serving, Notice::Needed]);
            seating.processes.pop();
            assert!(visit(&mut seating, purpose, now).is_some());
        }
    }

    #[test]
    fn any_demand_stays_under_the_memory_limit_and_is_served() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut seating, now) = (Seating::new(8, 16, IDLE), Instant::now());
            for _ in 0..100 {
                let purpose =
                    rng.choice([Purpose::Conversation, Purpose::SideCall, Purpose::Spare]).unwrap();
                let mut seated =
                    visit(&mut seating, purpose, now).is_some() || purpose == Purpose::Spare;
                if !seated {
                    // Everyone who was asked to leave does so.
                    seating.processes.retain(|process| process.notice == Notice::Serving);
                    seated = visit(&mut seating, purpose, now).is_some();
                }
                assert!(seated, "seed {seed}: {purpose:?} starves in {seating:?}");
                let mebibytes: usize =
                    seating.processes.iter().map(|process| 300 + 150 * process.opened).sum();
                assert!(mebibytes <= 2_250, "seed {seed}: {mebibytes} MiB");
            }
        }
    }
}
