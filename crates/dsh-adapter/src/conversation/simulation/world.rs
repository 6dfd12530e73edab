//! The clock, the dice, and the loop that takes one event at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::driver::{Command, Driver, Route};
use super::engine::{Engine, Order};
use super::host::{Chat, Generation};
use super::invariants::Utterance;
use super::link::{Link, Report};
use super::pool::Pool;
use super::transcript::Session;
use super::twist::Twist;
use crate::conversation::Limits;
use crate::google::dialect::{Dialect, MAX_PARKING, MAX_PROMPT_BYTES};
use crate::host::chunk::Chunk;

/// Far more than any run needs, so that reaching it means a loop.
const MAX_STEPS: u32 = 50_000;

/// Chats, generations, sessions and links are named by their index. A link and its engine share
/// one.
#[derive(Debug)]
pub(super) enum Event {
    /// A chat's wait is over, unless it has moved on from this beat.
    Chat(usize, u64),
    Chunk(usize, Chunk),
    Command(Option<Route>, Command),
    Tick(Route),
    Configured(usize),
    WantSeat(usize),
    StillWaiting(usize),
    Open(usize),
    ProcessReady(u64),
    ProcessGone(u64),
    PoolTick,
    Order(usize, Order),
    /// An engine does its next act, unless it has moved on from this beat.
    Engine(usize, u64),
    CallDeadline(usize, u64),
    Report(usize, Report),
}

pub(super) struct World {
    pub(super) rng: fastrand::Rng,
    pub(super) now: Instant,
    start: Instant,
    events: BTreeMap<(Instant, u64), Event>,
    last_number: u64,
    steps: u32,
    /// No twist happens after this step.
    calm_from: u32,
    /// Leaving some twists out of each run lets the others go deeper.
    enabled: u128,
    pub(super) seen: BTreeSet<&'static str>,
    is_traced: bool,

    pub(super) limits: Limits,
    pub(super) dialect: Dialect,
    pub(super) chats: Vec<Chat>,
    pub(super) generations: Vec<Generation>,
    pub(super) to_host: Pipe,
    pub(super) to_sidecar: Pipe,
    pub(super) drivers: BTreeMap<Route, Box<Driver>>,
    pub(super) pool: Pool,
    pub(super) links: Vec<Link>,
    pub(super) engines: BTreeMap<usize, Engine>,
    pub(super) sessions: Vec<Session>,
    /// The stored ids of each chat's refused images.
    pub(super) refusals: BTreeMap<String, Vec<String>>,
    pub(super) utterances: BTreeMap<u64, Utterance>,
    /// A closing marker that the server has seen, for a later text to imitate.
    pub(super) seen_marker: String,
}

/// Delays what passes through it, and keeps its order.
#[derive(Clone, Copy, Default)]
pub(super) struct Pipe(Option<Instant>);

impl Pipe {
    pub(super) fn arrival(&mut self, earliest: Instant) -> Instant {
        *self.0.insert(self.0.map_or(earliest, |last| last.max(earliest)))
    }
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let now = Instant::now();
        let limits = Limits {
            prompt_bytes: rng.choice([2_000, 3_000, 8_000, MAX_PROMPT_BYTES]).unwrap(),
            silence: Duration::from_secs(rng.choice([45, 600]).unwrap()),
            parking: MAX_PARKING,
            cancel_grace: Duration::from_millis(1_500),
            reuse_sessions: rng.u8(..12) > 0,
            counts_cache_twice: true,
        };
        Self {
            now,
            start: now,
            events: BTreeMap::new(),
            last_number: 0,
            steps: 0,
            calm_from: rng.u32(50..700),
            enabled: rng.u128(..) | if rng.bool() { rng.u128(..) } else { 0 },
            seen: BTreeSet::new(),
            is_traced: false,
            limits,
            dialect: if rng.bool() { Dialect::Eager } else { Dialect::Lazy },
            chats: Vec::new(),
            generations: Vec::new(),
            to_host: Pipe::default(),
            to_sidecar: Pipe::default(),
            drivers: BTreeMap::new(),
            pool: Pool::new(rng.choice([1, 2, 8, 8]).unwrap(), rng.choice([1, 2, 16]).unwrap()),
            links: Vec::new(),
            engines: BTreeMap::new(),
            sessions: Vec::new(),
            refusals: BTreeMap::new(),
            utterances: BTreeMap::new(),
            seen_marker: String::new(),
            rng,
        }
    }

    pub(super) fn traced(self) -> Self {
        Self { is_traced: true, ..self }
    }

    /// Panics if an invariant breaks. Returns the names of the twists and steps that happened.
    pub(super) fn run(mut self) -> BTreeSet<&'static str> {
        self.trace(format_args!("{:?}, {:?}", self.dialect, self.limits));
        for _ in 0..self.rng.usize(1..4) {
            self.start_chat(None, false);
        }
        while let Some((due, event)) = self.next_event() {
            self.now = self.now.max(due);
            self.steps += 1;
            assert!(self.steps < MAX_STEPS, "the run never ends");
            self.dispatch(event);
            self.run_tasks();
            self.strike();
            self.run_tasks();
            self.check_bounds();
        }
        self.check_the_end();
        self.seen
    }

    fn next_event(&mut self) -> Option<(Instant, Event)> {
        let ticks = self.drivers.iter();
        let ticks = ticks.filter_map(|(route, task)| Some((task.deadline()?, Event::Tick(*route))));
        let lapse = self.pool.seating.deadline().map(|due| (due, Event::PoolTick));
        let queued = self.events.first_key_value().map(|((due, _), _)| *due);
        let timer = ticks.chain(lapse).min_by_key(|(due, _)| *due);
        timer
            .filter(|(due, _)| queued.is_none_or(|queued| *due < queued))
            .or_else(|| self.events.pop_first().map(|((due, _), event)| (due, event)))
    }

    fn dispatch(&mut self, event: Event) {
        match event {
            Event::Chat(chat, beat) => self.wake_chat(chat, beat),
            Event::Chunk(generation, chunk) => self.receive_chunk(generation, chunk),
            Event::Command(route, command) => self.route(route, command),
            Event::Tick(route) => self.drivers.get_mut(&route).unwrap().is_due = true,
            Event::Configured(link) => self.finish_configuring(link),
            Event::WantSeat(link) => self.want_seat(link),
            Event::StillWaiting(link) => self.report_waiting(link),
            Event::Open(link) => self.open_session(link),
            Event::ProcessReady(process) => self.pool.seating.ready(process, self.now),
            Event::ProcessGone(process) => self.bury(process),
            Event::PoolTick => {}
            Event::Order(link, order) => self.obey_order(link, order),
            Event::Engine(link, beat) => self.step_engine(link, beat),
            Event::CallDeadline(link, key) => self.time_call_out(link, key),
            Event::Report(link, report) => self.links[link].receive(report),
        }
    }

    fn run_tasks(&mut self) {
        self.keep_pool();
        while self.run_drivers() {
            self.keep_pool();
        }
    }

    /// The twists that can come between any two steps.
    fn strike(&mut self) {
        if self.happens(Twist::Stop, 40) {
            let chat = self.rng.usize(..self.chats.len());
            self.stop(chat);
        }
        if self.happens(Twist::Sleep, 250) {
            self.now += Duration::from_secs(self.rng.u64(30..4_000));
        }
        if self.happens(Twist::SidecarCrash, 400) {
            self.crash();
        }
        self.strike_server();
    }

    /// The sidecar ends at once, with its processes and all that was on its way.
    pub(super) fn crash(&mut self) {
        self.drivers.clear();
        self.sessions.iter_mut().for_each(|session| session.is_claimed = false);
        self.end_all_processes();
        self.events.retain(|_, event| matches!(event, Event::Chat(..)));
        if self.happens(Twist::ServerUpgrade, 4) {
            self.dialect = Dialect::Eager;
        }
        self.lose_sidecar();
    }

    pub(super) fn is_calm(&self) -> bool {
        self.steps > self.calm_from
    }

    /// Whether `twist` happens now. The caller must then make it so.
    pub(super) fn happens(&mut self, twist: Twist, one_in: u32) -> bool {
        let is_enabled = self.enabled >> twist as u32 & 1 == 1;
        let happens = is_enabled && !self.is_calm() && self.rng.u32(..one_in) == 0;
        if happens {
            self.saw(twist);
        }
        happens
    }

    pub(super) fn saw(&mut self, twist: Twist) {
        self.trace(format_args!("* {twist:?}"));
        self.seen.insert(twist.name());
    }

    pub(super) fn fresh_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// A time up to `max_millis` from now, with short delays as likely as long ones.
    pub(super) fn within(&mut self, max_millis: u64) -> Instant {
        let scale = max_millis >> self.rng.u32(..=max_millis.ilog2());
        self.now + Duration::from_millis(self.rng.u64(..=scale))
    }

    pub(super) fn schedule(&mut self, due: Instant, event: Event) {
        let number = self.fresh_number();
        self.events.insert((due, number), event);
    }

    pub(super) fn trace(&self, line: std::fmt::Arguments<'_>) {
        if self.is_traced {
            let line = line.to_string().replace("....", "");
            let seconds = (self.now - self.start).as_secs_f64();
            println!("{seconds:10.3}  {}", &line[..line.floor_char_boundary(240)]);
        }
    }
}
