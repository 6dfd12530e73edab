//! One session's engine in a server process: it takes prompts, calls the model, and calls tools.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::driver::Route;
use super::link::Report;
use super::model::Act;
use super::transcript::{self, Held};
use super::twist::Twist;
use super::world::{Event, Pipe, World};
use crate::conversation::Answer;
use crate::google::dialect::Dialect;
use crate::host::history::{Part, ToolCall};
use crate::host::tools::Catalog;

const CALL_DEADLINE: Duration = Duration::from_secs(180);

/// What the adapter sends.
#[derive(Debug)]
pub(super) enum Order {
    Prompt(Vec<Part>),
    Cancel,
    /// `None` is a refusal.
    Result(u64, Option<Answer>),
}

#[derive(Default)]
pub(super) struct Engine {
    pub(super) session: usize,
    pub(super) model: String,
    pub(super) tools: Arc<Catalog>,
    pub(super) is_dead: bool,
    pub(super) turn: Option<Turn>,
    /// A closed conversation takes no prompt in.
    is_closed: bool,
    is_connected: bool,
    beat: u64,
    stdout: Pipe,
    http: Pipe,
    /// The engine does nothing until its handshake has reached the adapter.
    handshake: Pipe,
}

#[derive(Default)]
pub(super) struct Turn {
    pub(super) prompt: Vec<Held>,
    pub(super) script: VecDeque<Act>,
    /// What the session held before the prompt.
    start: Vec<Rc<Held>>,
    pending: Option<Pending>,
    is_blocked: bool,
    is_hung: bool,
    /// A new engine is starting, and a cancel has to wait for it.
    is_restarting: bool,
}

struct Pending {
    key: u64,
    is_answered: bool,
}

impl Engine {
    pub(super) fn new(session: usize) -> Self {
        Self { session, ..Self::default() }
    }

    /// A change of model restarts the engine.
    pub(super) fn configure(&mut self, model: Option<String>, tools: Arc<Catalog>) {
        if let Some(model) = model.filter(|model| *model != self.model) {
            (self.model, self.is_connected) = (model, false);
        }
        self.tools = tools;
    }

    fn pending(&self) -> Option<&Pending> {
        self.turn.as_ref()?.pending.as_ref()
    }

    pub(super) fn awaits(&self, key: u64) -> bool {
        self.pending().is_some_and(|pending| pending.key == key)
    }

    pub(super) fn takes_answer(&mut self, key: u64) -> bool {
        let pending = self.turn.as_mut().and_then(|turn| turn.pending.as_mut());
        pending.filter(|pending| pending.key == key).map(|p| p.is_answered = true).is_some()
    }
}

impl World {
    fn engine(&mut self, id: usize) -> &mut Engine {
        self.engines.get_mut(&id).unwrap()
    }

    fn turn(&mut self, id: usize) -> &mut Turn {
        self.engine(id).turn.as_mut().unwrap()
    }

    /// MCP never overtakes stdout, because a permission request comes before each call. Stdout
    /// can overtake a call.
    pub(super) fn report(&mut self, id: usize, report: Report) {
        let earliest = self.within(50);
        let Engine { stdout, http, handshake, .. } = self.engine(id);
        let due = match report {
            Report::Connected => handshake.arrival(http.arrival({ *stdout }.arrival(earliest))),
            _ if report.is_mcp() => http.arrival({ *stdout }.arrival(earliest)),
            _ => stdout.arrival(earliest),
        };
        self.schedule(due, Event::Report(id, report));
    }

    fn update(&mut self, id: usize, kind: &str, text: &str) {
        self.report(id, Report::Update(json!({"sessionUpdate": kind, "content": {"text": text}})));
    }

    pub(super) fn obey_order(&mut self, id: usize, order: Order) {
        match order {
            _ if self.engines[&id].is_dead => {}
            Order::Prompt(parts) => self.take_prompt(id, &parts),
            Order::Cancel => self.take_cancel(id),
            Order::Result(key, answer) if self.engines[&id].awaits(key) => {
                let limit = if self.dialect == Dialect::Eager { 48 * 1024 } else { 4_096 };
                if let Some(answer) = answer {
                    self.check_writer(id);
                    let held = transcript::read_answer(&answer, &format!("acp_{key}"), limit);
                    self.hold(id, held);
                }
                self.turn(id).pending = None;
                self.unblock(id);
            }
            Order::Result(..) => {}
        }
    }

    fn take_prompt(&mut self, id: usize, parts: &[Part]) {
        self.check_writer(id);
        assert!(self.engines[&id].turn.is_none(), "a second prompt reaches a busy session");
        let prompt = transcript::read_prompt(parts, self.limits.prompt_bytes);
        if let Some(Part::Text(text)) = parts.last() {
            self.seen_marker = text[text.rfind("\n</dsh-").unwrap()..].to_owned();
        }
        let reactions = [Act::End("end_turn"), Act::End("end_turn"), Act::ProtocolError, Act::Hang];
        let script = match self.engines[&id].is_closed {
            true => vec![self.rng.choice(reactions).unwrap()],
            false => vec![Act::Connect, Act::TakePromptIn, Act::CallModel],
        };
        let start = self.sessions[self.engines[&id].session].held.clone();
        self.engine(id).turn =
            Some(Turn { prompt, script: script.into(), start, ..Turn::default() });
        self.act_within(id, 200);
    }

    fn take_cancel(&mut self, id: usize) {
        match &mut self.engine(id).turn {
            None | Some(Turn { is_hung: true, .. }) => {}
            Some(Turn { is_restarting: true, script, .. }) => {
                script.retain(|act| *act != Act::CallModel);
                script.push_back(Act::Cancel);
            }
            Some(_) => self.act(id, Act::Cancel),
        }
    }

    fn act_within(&mut self, id: usize, max_millis: u64) {
        let (due, beat) = (self.within(max_millis), self.fresh_number());
        let engine = self.engine(id);
        engine.beat = beat;
        let due = { engine.handshake }.arrival(due);
        self.schedule(due, Event::Engine(id, beat));
    }

    pub(super) fn step_engine(&mut self, id: usize, beat: u64) {
        let engine = self.engine(id);
        let Some(turn) = engine.turn.as_mut().filter(|_| engine.beat == beat) else { return };
        let act = turn.script.pop_front().unwrap();
        let max_millis = match act {
            Act::StaySilent => 2_000_000,
            Act::CallModel => 5_000,
            _ => 200,
        };
        self.act(id, act);
        if self.engines[&id].turn.as_ref().is_some_and(|turn| !turn.is_blocked && !turn.is_hung) {
            self.act_within(id, max_millis);
        }
    }

    fn act(&mut self, id: usize, act: Act) {
        self.trace(format_args!("session {} does {act:?}", self.engines[&id].session));
        if matches!(act, Act::CallModel | Act::End(_)) {
            // These take longer than a call that is still on its way. A cancel does not.
            let now = self.now;
            let Engine { stdout, http, .. } = self.engine(id);
            stdout.arrival(http.arrival(now));
        }
        match act {
            Act::Connect => {
                let has_tools = matches!(self.links[id].route, Route::Chat(_));
                if !std::mem::replace(&mut self.engine(id).is_connected, true) && has_tools {
                    self.report(id, Report::Connected);
                }
            }
            Act::TakePromptIn => {
                let Turn { prompt, start, is_restarting, .. } = self.turn(id);
                let (prompt, start) =
                    (prompt.clone(), std::mem::take(is_restarting).then(|| start.clone()));
                if let Some(start) = start {
                    self.sessions[self.engines[&id].session].roll_back(start);
                }
                self.hold(id, prompt);
            }
            Act::CallModel => self.turn(id).script = self.call_model(id).into(),
            Act::Think => self.update(id, "agent_thought_chunk", "Hm."),
            Act::Say(letter) => {
                let word = format!("{letter}{} ", self.utter(id));
                self.update(id, "agent_message_chunk", &word);
                self.hold(id, vec![Held::new("assistant", String::new(), word)]);
            }
            Act::Complain(text) => self.update(id, "agent_message_chunk", text),
            Act::Call(name) => self.call_tool(id, name),
            Act::AwaitResult => self.turn(id).is_blocked = self.engines[&id].pending().is_some(),
            Act::ShowSize => {
                let used = self.sessions[self.engines[&id].session].tokens;
                self.report(
                    id,
                    Report::Update(json!({"sessionUpdate": "usage_update", "used": used})),
                );
            }
            Act::RunBuiltIn => {
                let call = json!({"sessionUpdate": "tool_call", "toolCallId": "1",
                    "title": "Run view_file?", "status": "completed"});
                self.report(id, Report::Update(call));
            }
            Act::StaySilent => {}
            Act::Hang => self.turn(id).is_hung = true,
            Act::Close => self.engine(id).is_closed = true,
            Act::Cancel => {
                self.update(id, "agent_message_chunk", "The request was cancelled by the client.");
                self.engine(id).is_closed |= self.happens(Twist::ClosedConversation, 6);
                let as_usual = self.happens(Twist::CancelEndsAsUsual, 5);
                self.end_turn(
                    id,
                    Report::TurnEnded(if as_usual { "end_turn" } else { "cancelled" }),
                );
            }
            Act::End(reason) => {
                if reason == "refusal" {
                    let start = self.turn(id).start.clone();
                    self.sessions[self.engines[&id].session].roll_back(start);
                }
                self.end_turn(id, Report::TurnEnded(reason));
                if self.happens(Twist::LateUpdate, 10) {
                    self.update(id, "session_info_update", "");
                }
            }
            Act::ProtocolError => {
                self.lose_unsaved(id);
                self.end_turn(id, Report::ProtocolError);
            }
        }
    }

    fn hold(&mut self, id: usize, blocks: Vec<Held>) {
        let session = &mut self.sessions[self.engines[&id].session];
        blocks.into_iter().for_each(|block| session.hold(block));
    }

    fn save(&mut self, id: usize) {
        let session = &mut self.sessions[self.engines[&id].session];
        session.saved = session.held.len();
    }

    fn lose_unsaved(&mut self, id: usize) {
        let session = &mut self.sessions[self.engines[&id].session];
        session.held.truncate(self.rng.usize(session.saved..=session.held.len()));
    }

    fn call_tool(&mut self, id: usize, name: String) {
        let key = self.utter(id);
        let call = ToolCall { id: format!("acp_{key}"), name, arguments: format!("[{key}]") };
        let attributes = format!(" id={} name={}", call.id, call.name);
        self.hold(id, vec![Held::new("tool-call", attributes, call.arguments.clone())]);
        self.save(id);
        self.turn(id).pending = Some(Pending { key, is_answered: false });
        self.update(id, "tool_call", "");
        self.report(id, Report::Call(key, call));
        self.schedule(self.now + CALL_DEADLINE, Event::CallDeadline(id, key));
    }

    pub(super) fn time_call_out(&mut self, id: usize, key: u64) {
        if self.engines[&id].pending().is_some_and(|call| call.key == key && !call.is_answered) {
            self.saw(Twist::CallDeadline);
            self.abandon_call(id);
            self.unblock(id);
        }
    }

    fn abandon_call(&mut self, id: usize) {
        if let Some(Pending { key, is_answered: false }) = self.turn(id).pending.take() {
            self.report(id, Report::Abandoned(key));
        }
    }

    fn unblock(&mut self, id: usize) {
        if std::mem::take(&mut self.turn(id).is_blocked) {
            self.act_within(id, 200);
        }
    }

    fn end_turn(&mut self, id: usize, report: Report) {
        self.abandon_call(id);
        self.save(id);
        self.engine(id).turn = None;
        self.report(id, report);
    }

    pub(super) fn strike_engine(&mut self, id: usize) {
        let Engine { turn: Some(turn), is_closed: false, session, .. } = &self.engines[&id] else {
            return;
        };
        let session = *session;
        let is_waiting = turn.pending.as_ref().is_some_and(|call| !call.is_answered);
        let has_begun = !turn.is_hung && self.sessions[session].held.len() > turn.start.len();
        if is_waiting && self.happens(Twist::DroppedCall, 60) {
            self.abandon_call(id);
            self.unblock(id);
        } else if has_begun
            && matches!(self.links[id].route, Route::Chat(_))
            && self.happens(Twist::LostEngine, 60)
        {
            // The server starts another engine, and the turn over.
            self.abandon_call(id);
            self.engine(id).is_connected = false;
            let turn = self.turn(id);
            turn.script = [Act::Connect, Act::TakePromptIn, Act::CallModel].into();
            (turn.is_blocked, turn.is_restarting) = (false, true);
            self.act_within(id, 500);
        }
    }

    pub(super) fn kill_engine(&mut self, id: usize) {
        if self.engines[&id].turn.is_some() {
            self.abandon_call(id);
            self.lose_unsaved(id);
        }
        (self.engine(id).turn, self.engine(id).is_dead) = (None, true);
    }
}
