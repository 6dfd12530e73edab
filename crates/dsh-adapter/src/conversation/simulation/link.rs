//! `runtime::session`: the adapter's end of a session, from the wait for a seat on.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::driver::Route;
use super::engine::Order;
use super::twist::Twist;
use super::world::{Event, Pipe, World};
use crate::conversation::{Answer, Input};
use crate::failure::{Code, Failure};
use crate::google::error_text::{Damage, Fault};
use crate::google::turn::{Ending, TurnReader, Update};
use crate::host::history::{Part, ToolCall};
use crate::host::request::Setup;
use crate::runtime::seating::{Activity, Notice};

/// What the server sends.
#[derive(Debug)]
pub(super) enum Report {
    Update(Value),
    TurnEnded(&'static str),
    ProtocolError,
    Closed,
    Call(u64, ToolCall),
    Abandoned(u64),
    Connected,
}

impl Report {
    pub(super) fn is_mcp(&self) -> bool {
        matches!(self, Self::Call(..) | Self::Abandoned(_) | Self::Connected)
    }
}

pub(super) struct Link {
    pub(super) route: Route,
    pub(super) system_prompt: String,
    pub(super) resume: Option<String>,
    pub(super) process: Option<u64>,
    /// `None` without a seat.
    pub(super) activity: Option<Activity>,
    pub(super) notice: Notice,
    pub(super) is_attached: bool,
    pub(super) is_dropped: bool,
    /// The progress and the outcome of opening.
    pub(super) opening: VecDeque<Input>,
    notice_seen: Notice,
    needed_since: Option<Instant>,
    acp: VecDeque<Report>,
    mcp: VecDeque<Report>,
    stdin: Pipe,
    turn: Option<TurnReader>,
    is_cancelled: bool,
    calls: Vec<u64>,
    setup: Option<Setup>,
}

impl Link {
    pub(super) fn receive(&mut self, report: Report) {
        if report.is_mcp() { &mut self.mcp } else { &mut self.acp }.push_back(report);
    }

    pub(super) fn has_news(&self) -> bool {
        match self.is_attached {
            true => !self.acp.is_empty() || !self.mcp.is_empty() || self.notice != self.notice_seen,
            false => !self.opening.is_empty(),
        }
    }
}

impl World {
    pub(super) fn new_link(
        &mut self,
        route: Route,
        system_prompt: String,
        resume: Option<String>,
    ) -> usize {
        self.links.push(Link {
            route,
            system_prompt,
            resume,
            process: None,
            activity: None,
            notice: Notice::Serving,
            is_attached: false,
            is_dropped: false,
            opening: VecDeque::new(),
            notice_seen: Notice::Serving,
            needed_since: None,
            acp: VecDeque::new(),
            mcp: VecDeque::new(),
            stdin: Pipe::default(),
            turn: None,
            is_cancelled: false,
            calls: Vec::new(),
            setup: None,
        });
        let head_start =
            Duration::from_millis(if let Route::SideCall(_) = route { 100 } else { 0 });
        self.schedule(self.now + head_start, Event::WantSeat(self.links.len() - 1));
        self.links.len() - 1
    }

    pub(super) fn drop_link(&mut self, id: usize) {
        if self.links[id].turn.is_some() && !self.links[id].is_cancelled {
            self.cancel(id);
        }
        self.links[id].is_dropped = true;
        self.shift(id, None);
    }

    /// ACP comes before MCP, and both before the pool's notice.
    pub(super) fn take_news(&mut self, id: usize) -> Vec<Input> {
        let link = &mut self.links[id];
        if !link.is_attached {
            link.is_attached = matches!(link.opening[0], Input::Opened(Ok(_)));
            return link.opening.pop_front().into_iter().collect();
        }
        let Some(report) = link.acp.pop_front().or_else(|| link.mcp.pop_front()) else {
            link.notice_seen = link.notice;
            if link.notice >= Notice::Needed {
                link.needed_since.get_or_insert(self.now);
            }
            return vec![if link.notice == Notice::Retiring {
                Input::Retiring
            } else {
                Input::Needed
            }];
        };
        match report {
            Report::Update(update) => {
                let read = link.turn.iter_mut().flat_map(|turn| turn.read(&update, false));
                read.map(Input::Update).collect()
            }
            Report::TurnEnded(stop_reason) => {
                link.calls.clear();
                let turn = link.turn.take().unwrap_or_default();
                let (text, ending) = turn.end(stop_reason, false, None);
                let updates = text.map(Input::Update).into_iter().chain(self.read_transcript(id));
                updates.chain([Input::TurnEnded(ending)]).collect()
            }
            Report::ProtocolError => {
                link.turn = None;
                let failure = Failure::new(Code::Server, "Internal error.");
                vec![Input::TurnEnded(Ending::Failed(Fault {
                    failure,
                    damage: Damage::Everything,
                }))]
            }
            Report::Closed => {
                link.turn = None;
                self.retire_process(id);
                vec![Input::Lost(Failure::new(Code::Disconnected, "The server died."))]
            }
            Report::Call(key, call) => {
                link.calls.push(key);
                if link.turn.is_some() && !link.is_cancelled && !self.engines[&id].awaits(key) {
                    self.saw(Twist::CallAfterItsTurn);
                }
                self.read_transcript(id).into_iter().chain([Input::Call { key, call }]).collect()
            }
            Report::Abandoned(key) => {
                link.calls.retain(|held| *held != key);
                vec![Input::CallAbandoned(key)]
            }
            Report::Connected => vec![Input::EngineConnected],
        }
    }

    fn read_transcript(&mut self, id: usize) -> Option<Input> {
        let session = &mut self.sessions[self.engines[&id].session];
        session.is_known_to_be_compacted = session.is_compacted;
        session.is_compacted.then_some(Input::Update(Update::Compacted))
    }

    pub(super) fn configure(&mut self, id: usize, setup: Setup) {
        self.links[id].setup = Some(setup);
        let due = self.within(3_000);
        self.schedule(due, Event::Configured(id));
    }

    pub(super) fn finish_configuring(&mut self, id: usize) {
        let setup = self.links[id].setup.take().unwrap();
        let is_in_turn = self.links[id].turn.is_some();
        let codes: &[_] = match is_in_turn {
            true => &[Code::ToolCatalogInvalid],
            false => &[Code::InvalidModel, Code::Timeout, Code::SessionFailed],
        };
        let refusal = match self.engines[&id].is_dead && !is_in_turn {
            true => Some(Code::Disconnected),
            false => self
                .happens(Twist::ConfigureFails, 15)
                .then(|| codes[self.rng.usize(..codes.len())]),
        };
        if refusal.is_none() {
            let model = Some(setup.selection.model).filter(|_| !is_in_turn);
            self.engines.get_mut(&id).unwrap().configure(model, setup.tools);
        }
        let outcome = refusal.map_or(Ok(()), |code| Err(Failure::new(code, "Not configured.")));
        self.drivers.get_mut(&self.links[id].route).unwrap().configured = Some(outcome);
    }

    pub(super) fn prompt(&mut self, id: usize, parts: Vec<Part>) {
        self.check_not_compacted(id);
        (self.links[id].turn, self.links[id].is_cancelled) = (Some(TurnReader::default()), false);
        self.write_stdin(id, Order::Prompt(parts));
    }

    pub(super) fn cancel(&mut self, id: usize) {
        self.links[id].is_cancelled = true;
        self.write_stdin(id, Order::Cancel);
    }

    fn write_stdin(&mut self, id: usize, order: Order) {
        let earliest = self.within(100);
        let due = self.links[id].stdin.arrival(earliest);
        self.schedule(due, Event::Order(id, order));
    }

    /// Whether the server was still waiting. The answer travels apart from stdin, so a cancel can
    /// overtake it.
    pub(super) fn answer(&mut self, id: usize, key: u64, answer: Answer) -> bool {
        self.check_not_compacted(id);
        let waited = self.links[id].needed_since.map(|since| self.now - since).unwrap_or_default();
        assert!(waited.as_secs() < 15, "tool rounds go on while others wait for the process");
        self.respond(id, key, Some(answer))
    }

    pub(super) fn refuse(&mut self, id: usize, key: u64) {
        self.respond(id, key, None);
    }

    fn respond(&mut self, id: usize, key: u64, answer: Option<Answer>) -> bool {
        let is_held = self.links[id].calls.extract_if(.., |held| *held == key).count() > 0;
        let is_taken = is_held && self.engines.get_mut(&id).unwrap().takes_answer(key);
        if is_taken {
            let due = self.within(500);
            self.schedule(due, Event::Order(id, Order::Result(key, answer)));
        }
        is_taken
    }
}
