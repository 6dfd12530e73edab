//! Opening and configuring a session.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::history::History;
use super::mcp::{Endpoint, Link};
use super::{Reply, Server, announce, auth, items, limits, random_hex, rpc_error, string};
use crate::Shape;
use crate::sim::step::Closed;
use crate::sim::{Event, Ignored, Model, Script, SessionOpened, TerminalConversation, Violation};

/// The ids of the CLI's sessions, newest first.
const INDEX: &str = "sessions.txt";

pub(super) struct Session {
    pub(super) server: Rc<Server>,
    pub(super) id: String,
    pub(super) system: String,
    pub(super) has_search: bool,
    /// Whether the agent's own tools are on.
    pub(super) is_agent: bool,
    pub(super) folder: PathBuf,
    /// Ends what the CLI does with no prompt open.
    pub(super) unprompted: RefCell<CancellationToken>,
    pub(super) spill_bytes: usize,
    pub(super) endpoint: Option<Endpoint>,
    /// `None` until the first prompt, and after the engine is lost.
    pub(super) link: RefCell<Option<Link>>,
    pub(super) history: RefCell<History>,
    pub(super) model: RefCell<Model>,
    pub(super) closed: Cell<Option<Closed>>,
    /// The context of the last model call in this process, which Google then has cached.
    pub(super) cached_context: Cell<u64>,
    pub(super) busy: Cell<bool>,
    /// The request that the running turn will answer.
    pub(super) prompt_id: RefCell<Value>,
    /// Messages that came in mid-turn, which the model has yet to read.
    pub(super) steering: RefCell<Vec<crate::sim::Entry>>,
    pub(super) steered: tokio::sync::Notify,
    /// How many prompts have ended beside work that would have held them, and that still runs.
    pub(super) earlier_work: tokio::sync::watch::Sender<usize>,
    pub(super) canceller: Cell<Option<oneshot::Sender<()>>>,
    mode: RefCell<String>,
}

impl Session {
    pub(super) fn cancel(&self) {
        self.unprompted.take().cancel();
        if let Some(canceller) = self.canceller.take() {
            // The turn may be over.
            let _ = canceller.send(());
        }
    }

    pub(super) fn artifacts(&self) -> PathBuf {
        self.server.home.join("brain").join(&self.id)
    }
}

pub(super) fn find(server: &Server, params: &Value) -> Result<Rc<Session>, Value> {
    server.account.check_not_logged_out()?;
    let id = string(&params["sessionId"]);
    let unknown = || rpc_error(-32603, "Internal error", json!({"details": "Session not found"}));
    server.sessions.borrow().get(id).cloned().ok_or_else(unknown)
}

pub(super) async fn create(server: &Rc<Server>, params: &Value) -> Reply {
    auth::require(server).await?;
    server.outside.pause(server.script().latency.new_session_ms).await;
    let id = [8, 4, 4, 4, 12].map(random_hex).join("-");
    let history = History::create(server, &id).map_err(|_| internal_error())?;
    let mut result = open(server, &id, history, params)?;
    result["sessionId"] = id.as_str().into();
    if server.shape == Shape::Cli {
        let index = [
            format!("{id}\n").into_bytes(),
            server.outside.read(&server.home.join(INDEX)).unwrap_or_default(),
        ];
        let _ = server.outside.write(&server.home.join(INDEX), &index.concat());
    }
    server.log(Event::Session(SessionOpened { id, resumed: false }));
    Ok(result)
}

pub(super) async fn resume(server: &Rc<Server>, params: &Value) -> Reply {
    auth::require(server).await?;
    server.outside.pause(server.script().latency.resume_ms).await;
    let id = string(&params["sessionId"]);
    let earlier = find(server, params).ok();
    if earlier.as_ref().is_some_and(|session| session.busy.get()) {
        server.violation(Violation::BusySession, format!("session/resume of {id}"));
    }
    let history = History::load(server, id).ok_or_else(|| {
        rpc_error(-32002, "Session not found in the current GEMINI_HOME", json!({"sessionId": id}))
    })?;
    let result = open(server, id, history, params)?;
    // Only a new process is known to revive a closed conversation.
    find(server, params)?.closed.set(earlier.and_then(|session| session.closed.get()));
    server.log(Event::Session(SessionOpened { id: id.into(), resumed: true }));
    Ok(result)
}

/// One session to a page, so that a client has to follow the cursor.
pub(super) fn list(server: &Rc<Server>, params: &Value) -> Value {
    let index =
        String::from_utf8(server.outside.read(&server.home.join(INDEX)).unwrap_or_default());
    let stored = |id: &&str| {
        server.outside.read(&server.home.join(format!("conversations/{id}.db"))).is_some()
    };
    let at = string(&params["cursor"]).parse().unwrap_or(0);
    match index.unwrap_or_default().lines().filter(stored).nth(at) {
        Some(id) => {
            json!({"sessions": [{"sessionId": id, "cwd": "/"}], "nextCursor": (at + 1).to_string()})
        }
        None => {
            let row = |it: &TerminalConversation| json!({"sessionId": it.id, "cwd": it.cwd, "title": it.title, "updatedAt": "2026-11-21T23:34:30Z"});
            json!({"sessions": Vec::from_iter(server.script().terminal.iter().map(row))})
        }
    }
}

/// Replays one of the terminal's conversations, which can then be resumed.
pub(super) fn load(server: &Rc<Server>, params: &Value) -> Reply {
    let (script, id) = (server.script(), string(&params["sessionId"]));
    let found = script.terminal.iter().find(|it| it.id == id);
    let found = found.ok_or_else(|| rpc_error(-32002, "Session not found", Value::Null))?;
    let history = History::create(server, id).map_err(|_| internal_error())?;
    let say = |kind: &str, text: String| {
        server
            .wire
            .update(id, &json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}}));
    };
    for number in 1..=found.turns {
        say("user_message_chunk", format!("Question {number}"));
        say("agent_thought_chunk", "Thinking.".into());
        let input = json!({"CommandLine": format!("step {number}")});
        let call = json!({"sessionUpdate": "tool_call", "toolCallId": format!("call_{number}"), "name": "run_command", "title": "step", "kind": "execute", "status": "completed", "rawInput": input});
        server.wire.update(id, &call);
        say("agent_message_chunk", format!("Answer {number} is in [a.txt](file:///a.txt)."));
    }
    open(server, id, history, params)
}

pub(super) fn close(server: &Server, params: &Value) -> Reply {
    let session = find(server, params)?;
    session.cancel();
    server.sessions.borrow_mut().remove(&session.id);
    Ok(json!({}))
}

fn open(server: &Rc<Server>, id: &str, history: History, params: &Value) -> Reply {
    let is_agent = server.shape == Shape::Cli
        || params["_meta"]["agy"]["disabledTools"] == json!(["run_workflow", "schedule"]);
    if !is_agent {
        check_isolation(server, params);
    } else if params.to_string().contains("systemPrompt")
        || items(&params["mcpServers"]).iter().any(|it| string(&it["name"]).starts_with("dsh"))
    {
        server.violation(Violation::DressedAgent, id);
    }
    let options = match server.shape {
        Shape::V1_5_2 => &params["_meta"]["antigravity"],
        Shape::V1_3_0 | Shape::Cli => &Value::Null,
    };
    let Script { models, ignores, .. } = &*server.script();
    let heeded = |option, value| if *ignores == Some(option) { &Value::Null } else { value };
    let model = models.first().ok_or_else(internal_error)?;
    // An agent's servers are the user's own, and are not started.
    let entries = if is_agent { &[] } else { items(&params["mcpServers"]) };
    if entries.len() > 1 {
        server.violation(Violation::NotSimulated, "more than one MCP server");
    }
    let eager = items(&options["eagerMcpServers"]);
    let endpoint = entries.first().map(|entry| Endpoint::new(entry, eager)).transpose()?;
    let spill_bytes = heeded(Ignored::ResultLimit, &options["mcpMaxOutputBytes"]).as_u64();
    let session = Session {
        server: server.clone(),
        id: id.into(),
        system: string(heeded(Ignored::SystemPrompt, &options["systemPrompt"]["append"])).into(),
        spill_bytes: spill_bytes.map_or(limits::DEFAULT_SPILL_BYTES, |bytes| bytes as usize),
        has_search: has_only_search(params),
        is_agent,
        folder: string(&params["cwd"]).into(),
        unprompted: RefCell::default(),
        endpoint,
        link: RefCell::default(),
        history: RefCell::new(history),
        model: RefCell::new(model.clone()),
        closed: Cell::default(),
        cached_context: Cell::default(),
        busy: Cell::default(),
        prompt_id: RefCell::default(),
        steering: RefCell::default(),
        steered: Default::default(),
        earlier_work: Default::default(),
        canceller: Cell::default(),
        mode: RefCell::new("default".into()),
    };
    server.sessions.borrow_mut().insert(id.into(), Rc::new(session));
    Ok(announce::session(server.shape, models, model, "default"))
}

fn check_isolation(server: &Server, params: &Value) {
    for key in ["agy", "antigravity"] {
        if params["_meta"][key]["enabledTools"] != json!([]) && !has_only_search(params) {
            server.violation(Violation::MissingToolFilter, format!("_meta.{key}.enabledTools"));
        }
    }
    let cwd = string(&params["cwd"]);
    if !server.outside.is_empty_folder(cwd.as_ref()) {
        server.violation(Violation::WorkspaceNotEmpty, cwd);
    }
}

pub(super) fn set_option(server: &Server, params: &Value, option: &str, value: &Value) -> Reply {
    let session = find(server, params)?;
    let (script, value) = (server.script(), string(value));
    if option == "mode" {
        if value != "default" {
            server.violation(Violation::UnsafeMode, value);
        }
        session.mode.replace(value.into());
    } else {
        let chosen = choose(server.shape, &script.models, &session.model.borrow(), option, value)?;
        // Another model takes another engine, which knows only what was saved.
        if session.model.replace(chosen.clone()) != chosen
            && let Some(saved) = History::load(&session.server, &session.id)
        {
            session.history.replace(saved);
        }
    }
    let (model, mode) = (session.model.borrow(), session.mode.borrow());
    Ok(json!({"configOptions": announce::options(server.shape, &script.models, &model, &mode)}))
}

fn choose(
    shape: Shape,
    models: &[Model],
    current: &Model,
    option: &str,
    value: &str,
) -> Result<Model, Value> {
    let variant = |family: &str, effort: Option<&str>| {
        models.iter().find(|model| model.family == family && model.effort.as_deref() == effort)
    };
    let by_id = models.iter().find(|model| model.id == value);
    let found = match (option, shape) {
        ("model", Shape::V1_3_0) => by_id,
        ("model", _) => by_id
            .or_else(|| variant(value, current.effort.as_deref()))
            .or_else(|| models.iter().find(|model| model.family == value)),
        ("thinking_level", Shape::V1_5_2) | ("thought_level", Shape::Cli) => {
            variant(&current.family, Some(value))
        }
        _ => None,
    };
    found.cloned().ok_or_else(|| {
        if option != "model" {
            return rpc_error(
                -32602,
                "Invalid params",
                json!({"configId": option, "value": value}),
            );
        }
        let ids: Vec<_> = models.iter().map(|model| &model.id).collect();
        let message =
            format!("Model '{value}' is not available for the current authentication method.");
        rpc_error(-32602, &message, json!({"modelId": value, "availableModels": ids}))
    })
}

fn internal_error() -> Value {
    rpc_error(-32603, "Internal error", Value::Null)
}

fn has_only_search(params: &Value) -> bool {
    let is_filtered = |key| params["_meta"][key]["enabledTools"] == json!(["search_web"]);
    is_filtered("agy") && is_filtered("antigravity") && items(&params["mcpServers"]).is_empty()
}
