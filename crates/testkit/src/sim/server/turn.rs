//! One prompt: the loop of model calls, and every way in which it ends.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::pending;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::calls::Call;
use super::history::STILL_RUNNING;
use super::mcp::{Catalog, Client, Link};
use super::session::{self, Session};
use super::usage::{self, Usage};
use super::{Reply, Server, auth, items, limits, rpc_error};
use crate::Shape;
use crate::sim::step::{self, Closed};
use crate::sim::{Entry, Event, ModelCall, Rule, Script, Step, Violation};

const CONTEXT_SIZE: u64 = 1_048_576;
/// The stray chunk that precedes the reply to a cancelled prompt.
const CANCELLED: &str = "The request was cancelled by the client.";
pub(super) const POISONED: &str = "Agent execution error: model unreachable: doRequest: error \
    sending request: Post \"http://127.0.0.1:50000/v1internal:streamGenerateContent\": EOF";

pub(super) struct Turn {
    pub(super) server: Rc<Server>,
    pub(super) session: Rc<Session>,
    /// As read for the latest model call.
    pub(super) script: RefCell<Rc<Script>>,
    pub(super) catalog: RefCell<Rc<Catalog>>,
    /// What the latest model call answers.
    pub(super) input: RefCell<String>,
    /// Calls that have no result yet, oldest first.
    pub(super) open_calls: RefCell<VecDeque<Rc<Call>>>,
    /// The same of the agent's own actions.
    pub(super) open_acts: RefCell<Vec<super::agent::Open>>,
    /// Those of them that go on beside the model, each with its call.
    pub(super) background: RefCell<Vec<(Value, crate::sim::act::Act)>>,
    /// What the model will read of those in this response.
    pub(super) outcomes: RefCell<Vec<String>>,
    /// Text that was streamed and is not yet in the history.
    pub(super) unrecorded: RefCell<String>,
    pub(super) scripted_used: Cell<Option<u64>>,
    pub(super) ignores_cancel: Cell<bool>,
    pub(super) replies_twice: Cell<bool>,
    pub(super) afterwards: RefCell<Vec<Step>>,
    usage: RefCell<Usage>,
    replied: Cell<bool>,
}

/// Why a response stops short.
pub(super) enum Interruption {
    Stop(String),
    EngineLost,
}

pub(super) async fn prompt(server: &Rc<Server>, id: &Value, params: &Value) {
    let session = match session::find(server, params) {
        Ok(session) => session,
        Err(error) => return server.wire.respond(id, &Err(error)),
    };
    let message = limits::user_message(server, items(&params["prompt"]));
    if server.shape == Shape::Cli && session.busy.get() {
        // It steers: the open prompt ends at once, and this one takes its place.
        server.wire.respond(
            &session.prompt_id.replace(id.clone()),
            &Ok(json!({"stopReason": "end_turn"})),
        );
        session.steering.borrow_mut().push(message);
        return session.steered.notify_waiters();
    }
    if session.busy.replace(true) {
        server.violation(Violation::BusySession, format!("a second prompt in {}", session.id));
        let details = json!({"details": "A foreground turn is already active"});
        return server.wire.respond(id, &Err(rpc_error(-32603, "Internal error", details)));
    }
    let (canceller, cancelled) = oneshot::channel();
    session.canceller.set(Some(canceller));
    session.prompt_id.replace(id.clone());
    let turn = Turn::new(session);
    let cancel = async {
        if cancelled.await.is_err() || turn.ignores_cancel.get() {
            pending::<()>().await;
        }
    };
    let ending = tokio::select! {
        biased;
        () = cancel => None,
        ending = turn.run(&message) => Some(ending),
    };
    let is_cancelled = ending.is_none();
    let reply = turn.conclude(ending);
    turn.take_steering();
    turn.session.busy.set(false);
    let id = &turn.session.prompt_id.take();
    server.wire.respond(id, &reply);
    if turn.replies_twice.get() {
        server.wire.respond(id, &reply);
    }
    turn.replied.set(true);
    if server.shape == Shape::Cli && !is_cancelled {
        let stop = turn.session.unprompted.borrow().clone();
        stop.run_until_cancelled(turn.work_unprompted()).await;
    }
    turn.end_acts();
    let late_steps = turn.afterwards.take();
    if !late_steps.is_empty() {
        // There is no prompt left for a late step to end.
        let _ = turn.play(&late_steps).await;
    }
}

impl Turn {
    fn new(session: Rc<Session>) -> Self {
        Self {
            server: session.server.clone(),
            script: RefCell::new(session.server.script()),
            session,
            catalog: RefCell::default(),
            input: RefCell::default(),
            open_calls: RefCell::default(),
            open_acts: RefCell::default(),
            background: RefCell::default(),
            outcomes: RefCell::default(),
            unrecorded: RefCell::default(),
            scripted_used: Cell::default(),
            ignores_cancel: Cell::default(),
            replies_twice: Cell::default(),
            afterwards: RefCell::default(),
            usage: RefCell::default(),
            replied: Cell::default(),
        }
    }

    /// Returns the stop reason.
    async fn run(&self, message: &Entry) -> Result<String, Value> {
        if self.run_command(message.text().trim()) {
            return Ok("end_turn".into());
        }
        match self.session.closed.get() {
            Some(Closed::Empty) => return Ok("end_turn".into()),
            Some(Closed::Raises) => return Err(rpc_error(-32603, "Internal error", Value::Null)),
            Some(Closed::Hangs) => pending().await,
            None => {}
        }
        self.take_in().await;
        self.record(message.clone());
        for _attempt in 0..2 {
            match self.converse(message).await {
                Ok(()) => return Ok("end_turn".into()),
                Err(Interruption::Stop(reason)) => return Ok(reason),
                Err(Interruption::EngineLost) => {
                    self.session.link.take();
                    self.orphan_calls(STILL_RUNNING);
                }
            }
        }
        self.tell("Agent connection was lost and could not be re-established: WS close code 1011");
        Ok("end_turn".into())
    }

    pub(super) async fn take_in(&self) {
        let ms = self.script.borrow().latency.intake_ms;
        self.server.outside.pause(ms).await;
    }

    fn run_command(&self, text: &str) -> bool {
        match text {
            "/usage" if self.server.shape == Shape::V1_5_2 => {
                self.tell(&self.server.script().usage_report)
            }
            "/logout" => drop(auth::logout(&self.server)),
            "/compact" if self.is_cli() => self.session.history.borrow_mut().compact(),
            _ if self.session.is_agent => return false,
            _ if text.split_whitespace().next() == Some("/plan") => self.tell("A plan is ready."),
            _ => return false,
        }
        self.server.log(Event::Command(text.into()));
        true
    }

    async fn converse(&self, message: &Entry) -> Result<(), Interruption> {
        if self.server.poisoned.get() {
            return Err(self.fail(POISONED, None));
        }
        if let Some(client) = self.client() {
            // A failure here shows at the next call, as it does in the engine.
            let _ = client.notify("notifications/roots/list_changed", json!({})).await;
        }
        let has_image = matches!(message, Entry::User { images, .. } if !images.is_empty());
        self.input.replace(format!("{}{}", message.text(), if has_image { "[image]" } else { "" }));
        loop {
            self.connect().await?;
            let steps = self.call_model().await;
            let mut results = self.play(&steps).await?;
            if !self.has_replied() {
                results.extend(self.take_steering());
            }
            while results.is_empty() && self.is_held() && !self.has_replied() {
                results.extend(self.await_background().await);
            }
            if results.is_empty() && !self.has_replied() {
                results = self.await_earlier_work().await;
            }
            if results.is_empty() {
                return Ok(());
            }
            self.input.replace(results.join("\n"));
        }
    }

    /// The CLI calls the model again when a daemon ends, with no prompt open.
    async fn work_unprompted(&self) {
        let earlier = &self.session.earlier_work;
        let mut _hold = None;
        while !self.background.borrow().is_empty() {
            _hold = self.is_held().then(|| {
                earlier.send_modify(|count| *count += 1);
                scopeguard::guard((), |()| earlier.send_modify(|count| *count -= 1))
            });
            let outcome = self.await_background().await.concat();
            let _ = self.converse(&Entry::Summary(outcome)).await;
        }
    }

    pub(super) fn has_replied(&self) -> bool {
        self.replied.get()
    }

    pub(super) fn client(&self) -> Option<Rc<Client>> {
        self.session.link.borrow().as_ref().map(|link| link.client.clone())
    }

    async fn connect(&self) -> Result<(), Interruption> {
        let Some(endpoint) = &self.session.endpoint else { return Ok(()) };
        if self.client().is_none_or(|client| client.expired.get()) {
            let link = Link::connect(&self.server, endpoint.clone()).await.map_err(|error| {
                let text = format!(
                    "The MCP server '{}' failed to initialize: {error:#}. Fix the MCP server, or \
                     remove it from your configuration and start a new session, to continue.",
                    endpoint.name
                );
                self.fail(&text, None)
            })?;
            self.session.link.replace(Some(link));
        }
        if let Some(client) = self.client() {
            self.catalog.replace(client.catalog().await);
        }
        Ok(())
    }

    async fn call_model(&self) -> Vec<Step> {
        let script = self.server.script();
        self.script.replace(script.clone());
        self.scripted_used.set(None);
        let context = usage::context(self.held_bytes());
        self.usage.borrow_mut().call(context, self.session.cached_context.replace(context));
        let call = self.model_call();
        let steps = self.server.outside.respond(&call).or_else(|| {
            let (_, rule) = (0..).zip(&script.rules).find(|(index, rule)| {
                let key = format!("rule{}", rule.id.unwrap_or(*index));
                self.matches(rule) && self.server.claim(&key, rule.times)
            })?;
            Some(rule.steps.clone())
        });
        self.server.log(Event::ModelCall(call));
        self.server.outside.pause(script.latency.model_call_ms).await;
        steps.unwrap_or_else(|| vec![step::text("ACP_OK")])
    }

    fn matches(&self, rule: &Rule) -> bool {
        let has_tools = !self.catalog.borrow().tools.is_empty();
        self.input.borrow().contains(&rule.when)
            && rule.has_tools.is_none_or(|wanted| wanted == has_tools)
            && (has_tools || !rule.needs_tools())
    }

    fn model_call(&self) -> ModelCall {
        let holdings = self.script.borrow().log_holdings.then(|| self.holdings());
        let model = self.session.model.borrow();
        ModelCall {
            session: self.session.id.clone(),
            model: model.id.clone(),
            effort: model.effort.clone(),
            held_bytes: self.held_bytes(),
            ..holdings.unwrap_or_default()
        }
    }

    pub(super) fn holdings(&self) -> ModelCall {
        ModelCall {
            system: self.session.system.clone(),
            tools: self.catalog.borrow().tools.clone(),
            history: self.session.history.borrow().entries().into(),
            ..ModelCall::default()
        }
    }

    /// `None` stands for a cancel.
    fn conclude(&self, ending: Option<Result<String, Value>>) -> Reply {
        self.cancel_calls();
        if self.server.shape != Shape::Cli {
            self.end_acts();
        }
        self.record_text();
        let reason = ending.unwrap_or_else(|| {
            self.close_if_scripted();
            if self.server.shape != Shape::Cli {
                self.tell(CANCELLED);
            }
            if !self.is_cli() {
                self.report_usage();
            }
            Ok(self.script.borrow().cancel_stop_reason.clone())
        })?;
        let mut result = json!({"stopReason": reason});
        if let Some(sums) =
            self.usage.borrow().sums().filter(|_| self.server.shape != Shape::V1_3_0)
        {
            result["usage"] = sums;
        }
        Ok(result)
    }

    /// Streams text of the model's.
    pub(super) fn say(&self, text: &str) {
        self.tell(text);
        self.unrecorded.borrow_mut().push_str(text);
        self.usage.borrow_mut().write(text);
    }

    /// Streams text of the server's own, which looks the same but stays out of the history.
    fn tell(&self, text: &str) {
        self.server.wire.chunk(&self.session.id, "agent_message_chunk", text);
    }

    pub(super) fn fail(&self, text: &str, stderr: Option<&str>) -> Interruption {
        if let Some(error) = stderr {
            let id = &self.session.id;
            self.server.complain(&format!(
                "I0101 00:00:00.000000 1 local_connection.py:1] harness stderr: {error}\n\
                 E0101 00:00:00.000000 1 server.py:1] Antigravity SDK error processing prompt \
                 for session {id}\n\
                 Traceback (most recent call last):\n\
                 AntigravityConnectionError: (\"agent executor error: {error}\")"
            ));
        }
        self.close_if_scripted();
        self.tell(&if self.server.shape == Shape::Cli {
            format!("\n⚠ {text}\n")
        } else {
            text.into()
        });
        Interruption::Stop("end_turn".into())
    }

    fn close_if_scripted(&self) {
        self.session.closed.set(self.session.closed.get().or(self.script.borrow().closes));
    }

    pub(super) fn record(&self, entry: Entry) {
        self.record_text();
        self.push(entry);
    }

    pub(super) fn record_text(&self) {
        let text = self.unrecorded.take();
        if !text.is_empty() {
            self.push(Entry::Assistant(text));
        }
    }

    fn push(&self, entry: Entry) {
        if !self.replied.get() {
            self.session.history.borrow_mut().push(entry);
        }
    }

    pub(super) fn report_usage(&self) {
        if !self.replied.get() || self.is_cli() {
            let used = self
                .scripted_used
                .get()
                .unwrap_or_else(|| self.usage.borrow().used(self.server.account.has_key()));
            let update =
                json!({"used": used, "size": CONTEXT_SIZE, "sessionUpdate": "usage_update"});
            self.server.wire.update(&self.session.id, &update);
        }
    }

    fn held_bytes(&self) -> usize {
        let history = self.session.history.borrow().held_bytes();
        self.session.system.len() + self.catalog.borrow().bytes + history
    }
}
