//! `runtime::pool` around the real seating, and the lives of the server's processes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::driver::Route;
use super::engine::Engine;
use super::link::Report;
use super::transcript::Session;
use super::twist::Twist;
use super::world::{Event, World};
use crate::conversation::{Input, Opened};
use crate::failure::{Code, Failure};
use crate::google::dialect::Dialect;
use crate::progress::Progress;
use crate::runtime::seating::{Activity, Notice, Purpose, Seating};

pub(super) struct Pool {
    pub(super) seating: Seating,
    pub(super) sessions_per_process: usize,
    max_active: usize,
    pub(super) processes: BTreeMap<u64, Process>,
    waiters: Vec<(Purpose, usize)>,
}

pub(super) struct Process {
    ready_at: Instant,
    notice: Notice,
    is_dead: bool,
    /// The engines that it has ever started, each of which lives as long as it does.
    pub(super) engines: Vec<usize>,
}

impl Pool {
    pub(super) fn new(sessions_per_process: usize, max_active: usize) -> Self {
        Self {
            seating: Seating::new(sessions_per_process, max_active, Duration::from_secs(300)),
            sessions_per_process,
            max_active,
            processes: BTreeMap::new(),
            waiters: Vec::new(),
        }
    }
}

impl World {
    pub(super) fn want_seat(&mut self, link: usize) {
        let purpose = match self.links[link].route {
            Route::Chat(_) => Purpose::Conversation,
            Route::SideCall(_) => Purpose::SideCall,
        };
        let place = self.pool.waiters.partition_point(|(ahead, _)| *ahead <= purpose);
        self.pool.waiters.insert(place, (purpose, link));
        self.schedule(self.now + Duration::from_millis(100), Event::StillWaiting(link));
    }

    pub(super) fn report_waiting(&mut self, link: usize) {
        if self.links[link].process.is_none() {
            self.saw(Twist::Queued);
            self.links[link].opening.push_back(Input::Progress(Progress::Queued));
        }
    }

    pub(super) fn keep_pool(&mut self) {
        self.pool.waiters.retain(|(_, link)| !self.links[*link].is_dropped);
        while let Some(&(purpose, link)) = self.pool.waiters.first()
            && let Some(process) = self.pool.seating.seat(purpose, self.now)
        {
            self.pool.waiters.remove(0);
            self.take_seat(link, process);
        }
        self.pool.seating.settle(self.now);
        for index in 0..self.pool.seating.processes.len() {
            let seated = &self.pool.seating.processes[index];
            let (id, notice) = (seated.id, seated.notice);
            let process = self.pool.processes.get_mut(&id).unwrap();
            if std::mem::replace(&mut process.notice, notice) == notice {
                continue;
            }
            for link in self.links.iter_mut().filter(|link| link.process == Some(id)) {
                link.notice = notice;
            }
            if notice == Notice::Ending {
                self.kill(id);
                let due = self.within(3_000);
                self.schedule(due, Event::ProcessGone(id));
            }
        }
    }

    fn take_seat(&mut self, id: usize, process: u64) {
        if !self.pool.processes.contains_key(&process) {
            let (ready_at, notice) = (self.within(20_000), Notice::Serving);
            let started = Process { ready_at, notice, is_dead: false, engines: Vec::new() };
            self.pool.processes.insert(process, started);
            self.schedule(ready_at, Event::ProcessReady(process));
        }
        let link = &mut self.links[id];
        (link.process, link.activity) = (Some(process), Some(Activity::Opening));
        link.opening.push_back(Input::Progress(Progress::Opening));
        let due = self.within(8_000).max(self.pool.processes[&process].ready_at);
        self.schedule(due, Event::Open(id));
    }

    pub(super) fn shift(&mut self, id: usize, to: Option<Activity>) {
        let link = &mut self.links[id];
        if let (Some(process), Some(from)) = (link.process, link.activity)
            && link.activity != to
        {
            link.activity = to;
            self.pool.seating.shift(process, from, to, self.now);
        }
    }

    pub(super) fn retire_process(&mut self, link: usize) {
        self.pool.seating.ask(self.links[link].process.unwrap(), Notice::Retiring);
    }

    pub(super) fn open_session(&mut self, link: usize) {
        let process = self.links[link].process.unwrap();
        let refusal = match self.pool.processes.get(&process) {
            Some(Process { is_dead: false, .. }) => self
                .happens(Twist::OpenFails, 20)
                .then(|| self.rng.choice([Code::Timeout, Code::SessionFailed]).unwrap()),
            _ => Some(Code::Disconnected),
        };
        let outcome = match refusal {
            Some(code) => {
                self.retire_process(link);
                Err(Failure::new(code, "Not opened."))
            }
            None => Ok(self.start_engine(link, process)),
        };
        self.links[link].opening.push_back(Input::Opened(outcome));
    }

    fn start_engine(&mut self, link: usize, process: u64) -> Opened {
        let resume = self.links[link].resume.as_deref().map(Session::index);
        let session = resume.filter(|_| !self.happens(Twist::TranscriptExpired, 10));
        let session = session.unwrap_or_else(|| {
            let is_eager = self.dialect == Dialect::Eager;
            self.saw(if is_eager { Twist::EagerServer } else { Twist::LazyServer });
            let instructions = Some(&*self.links[link].system_prompt).filter(|_| is_eager);
            self.sessions.push(Session::new(self.links[link].route, instructions, self.rng.bool()));
            self.sessions.len() - 1
        });
        self.engines.insert(link, Engine::new(session));
        self.pool.processes.get_mut(&process).unwrap().engines.push(link);
        Opened { session: session.to_string(), dialect: self.dialect }
    }

    pub(super) fn strike_server(&mut self) {
        let Some(&process) = self.rng.choice(self.pool.processes.keys()) else { return };
        if !self.pool.processes[&process].is_dead && self.happens(Twist::Death, 200) {
            self.kill(process);
            self.pool.seating.ask(process, Notice::Ending);
        }
        if let Some(&engine) = self.rng.choice(&self.pool.processes[&process].engines) {
            self.strike_engine(engine);
        }
    }

    fn kill(&mut self, id: u64) {
        let process = self.pool.processes.get_mut(&id).unwrap();
        if !std::mem::replace(&mut process.is_dead, true) {
            for engine in process.engines.clone() {
                self.kill_engine(engine);
                self.report(engine, Report::Closed);
            }
        }
    }

    pub(super) fn bury(&mut self, process: u64) {
        self.pool.seating.ended(process);
        self.pool.processes.remove(&process);
    }

    pub(super) fn end_all_processes(&mut self) {
        for process in self.pool.processes.keys().copied().collect::<Vec<_>>() {
            self.kill(process);
        }
        self.pool = Pool::new(self.pool.sessions_per_process, self.pool.max_active);
    }
}
