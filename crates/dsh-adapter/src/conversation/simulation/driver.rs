//! `runtime::router`, `runtime::driver` and `runtime::ledger`, with the same order of events.

use std::collections::VecDeque;
use std::time::Instant;

use super::transcript::Session;
use super::twist::Twist;
use super::world::{Event, World};
use crate::conversation::{Conversation, Input, Output};
use crate::failure::Failure;
use crate::host::chunk::Chunk;
use crate::runtime::seating::Activity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Route {
    Chat(usize),
    SideCall(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Generate(usize),
    Abort(usize),
    Close,
}

pub(super) struct Driver {
    route: Route,
    machine: Conversation,
    commands: VecDeque<Command>,
    open_streams: usize,
    link: Option<usize>,
    claim: Option<usize>,
    /// While a session is configured, the task waits for nothing else.
    is_configuring: bool,
    pub(super) configured: Option<Result<(), Failure>>,
    pub(super) is_due: bool,
    pub(super) last_fed: Instant,
}

impl Driver {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.machine.deadline().filter(|_| !self.is_configuring)
    }
}

impl World {
    /// With no route, the command goes to every conversation.
    pub(super) fn route(&mut self, route: Option<Route>, command: Command) {
        if let (Some(route), Command::Generate(_)) = (route, command) {
            self.drivers.entry(route).or_insert_with(|| {
                Box::new(Driver {
                    route,
                    machine: Conversation::new(self.limits, self.now),
                    commands: VecDeque::new(),
                    open_streams: 0,
                    link: None,
                    claim: None,
                    is_configuring: false,
                    configured: None,
                    is_due: false,
                    last_fed: self.now,
                })
            });
        }
        for driver in self.drivers.values_mut().filter(|d| route.is_none_or(|to| to == d.route)) {
            driver.commands.push_back(command);
        }
    }

    /// Lets one task take one wake-up. Returns whether any had one.
    pub(super) fn run_drivers(&mut self) -> bool {
        let is_ready = |driver: &Driver| match driver.is_configuring {
            true => driver.configured.is_some(),
            false => {
                let has_news = driver.link.is_some_and(|link| self.links[link].has_news());
                driver.is_due || has_news || !driver.commands.is_empty()
            }
        };
        let ready = self.drivers.values().find(|driver| is_ready(driver));
        let Some(route) = ready.map(|driver| driver.route) else { return false };
        let mut driver = self.drivers.remove(&route).unwrap();
        self.wake(&mut driver);
        while !driver.is_configuring
            && let Some(output) = driver.machine.poll()
        {
            if let Some(report) = self.perform(&mut driver, output) {
                self.feed(&mut driver, report);
            }
            if self.happens(Twist::CrashBetweenOutputs, 800) {
                self.crash();
                return true;
            }
        }
        if let Some(link) = driver.link.filter(|_| !driver.is_configuring)
            && self.links[link].is_attached
        {
            let activity = match (driver.machine.is_busy(), driver.open_streams) {
                (true, 0) => Activity::Parked,
                (true, _) => Activity::Busy,
                (false, _) => Activity::Idle,
            };
            self.shift(link, Some(activity));
        }
        if driver.machine.is_spent() && driver.commands.is_empty() {
            self.hold_claim(&mut driver, None);
        } else {
            self.drivers.insert(route, driver);
        }
        true
    }

    fn wake(&mut self, driver: &mut Driver) {
        if let Some(outcome) = driver.configured.take() {
            driver.is_configuring = false;
            while let Some(command) = driver.commands.pop_front() {
                self.obey(driver, command);
            }
            self.feed(driver, Input::Configured(outcome));
        } else if let Some(command) = driver.commands.pop_front() {
            self.obey(driver, command);
        } else if let Some(link) = driver.link.filter(|link| self.links[*link].has_news()) {
            for input in self.take_news(link) {
                match &input {
                    Input::Opened(Ok(opened)) => {
                        self.hold_claim(driver, Some(Session::index(&opened.session)))
                    }
                    Input::Opened(Err(_)) => self.drop_link(driver.link.take().unwrap()),
                    _ => {}
                }
                self.feed(driver, input);
            }
        } else {
            driver.is_due = false;
            self.feed(driver, Input::Tick);
        }
    }

    fn feed(&mut self, driver: &mut Driver, input: Input) {
        match &input {
            Input::Request(id, _) => self.trace(format_args!("{:?} < Request({id})", driver.route)),
            input => self.trace(format_args!("{:?} < {input:?}", driver.route)),
        }
        driver.last_fed = self.now;
        driver.machine.handle(input, self.now);
    }

    fn obey(&mut self, driver: &mut Driver, command: Command) {
        let input = match command {
            Command::Generate(id) => {
                driver.open_streams += 1;
                let mut request = Box::new(self.generations[id].request.clone());
                let refused = self.refusals.get(&request.origin).into_iter().flatten();
                request.refused_images = refused.cloned().collect();
                if let Some(session) = &request.replay {
                    self.recall(driver, Session::index(session));
                }
                Input::Request(id as u64, request)
            }
            Command::Abort(id) => Input::Abort(id as u64),
            Command::Close => Input::Closed,
        };
        self.feed(driver, input);
    }

    fn recall(&mut self, driver: &mut Driver, session: usize) {
        if driver.machine.knows_a_session() || !self.limits.reuse_sessions {
            return;
        }
        self.hold_claim(driver, None);
        let Session { is_claimed, record, .. } = &self.sessions[session];
        if let Some((_, memory)) =
            record.clone().filter(|(of, _)| !is_claimed && *of == driver.route)
        {
            self.hold_claim(driver, Some(session));
            self.feed(driver, Input::Recalled(memory));
        }
    }

    fn hold_claim(&mut self, driver: &mut Driver, session: Option<usize>) {
        if let Some(released) = std::mem::replace(&mut driver.claim, session) {
            self.sessions[released].is_claimed = false;
        }
        if let Some(session) = session {
            let was_claimed = std::mem::replace(&mut self.sessions[session].is_claimed, true);
            assert!(!was_claimed, "session {session} has two writers");
        }
    }

    fn perform(&mut self, driver: &mut Driver, output: Output) -> Option<Input> {
        self.trace(format_args!("{:?} > {output:?}", driver.route));
        match output {
            Output::Chunk(id, chunk) => {
                self.check_chunk(id as usize, &chunk);
                driver.open_streams -= usize::from(matches!(chunk, Chunk::Finish { .. }));
                let earliest = self.within(100);
                let due = self.to_host.arrival(earliest);
                self.schedule(due, Event::Chunk(id as usize, chunk));
            }
            Output::Open { system_prompt, resume } => {
                let link = self.new_link(driver.route, system_prompt, resume);
                assert_eq!(driver.link.replace(link), None, "a second session is opened");
            }
            Output::Configure(setup) => {
                self.configure(driver.link?, setup);
                driver.is_configuring = true;
            }
            Output::Prompt(parts) => self.prompt(driver.link?, parts),
            Output::Cancel => self.cancel(driver.link?),
            Output::Answer(key, answer) => {
                if !self.answer(driver.link?, key, answer) {
                    self.saw(Twist::AnswerLost);
                    return Some(Input::AnswerLost);
                }
            }
            Output::Refuse(key, _) => self.refuse(driver.link?, key),
            Output::Record(memory) if matches!(driver.route, Route::Chat(_)) => {
                self.sessions[driver.claim?].record = memory.map(|memory| (driver.route, memory));
            }
            Output::Record(_) => {}
            Output::RecordRefusal { origin, images } => {
                self.refusals.entry(origin).or_default().extend(images)
            }
            Output::Detach => self.drop_link(driver.link.take()?),
            Output::RetireProcess => self.retire_process(driver.link?),
            Output::Planned(step, _) => drop(self.seen.insert(step.name())),
        }
        None
    }
}
