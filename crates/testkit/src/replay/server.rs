//! Stands in for Google's server: answers each prompt with the turn that the driver has cued.

use std::{
    collections::{HashMap, VecDeque},
    env,
    io::{self, Write},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    bridge::{Bridge, Pending},
    recording::Setup,
    stage::{Note, Stage},
    turn::{Beat, Turn},
};
use crate::json::{items, string};

const PATIENCE: Duration = Duration::from_secs(30);

/// Serves ACP on stdio. The program's first argument is the driver's folder.
pub(super) fn run() -> Result<()> {
    let stage = Stage(env::args_os().nth(1).context("`cargo xtask replay` starts this")?.into());
    let (sender, input) = mpsc::channel();
    thread::spawn(move || {
        let lines = io::stdin().lines().map_while(Result::ok);
        lines.map_while(|line| serde_json::from_str(&line).ok()).try_for_each(|it| sender.send(it))
    });
    let setup = stage.setup()?;
    let mut server =
        Server { stage, setup, input, deferred: VecDeque::new(), sessions: HashMap::new() };
    while let Some(message) = server.deferred.pop_front().or_else(|| server.input.recv().ok()) {
        if message.get("id").is_some()
            && let Err(error) = server.serve(&message)
        {
            let fault = format!("{error:#}");
            server.stage.note(&Note::Fault(fault.clone()))?;
            send(json!({"id": message["id"], "error": {"code": -32603, "message": fault}}))?;
        }
    }
    Ok(())
}

struct Server {
    stage: Stage,
    setup: Setup,
    input: mpsc::Receiver<Value>,
    /// What came while a turn waited for something else.
    deferred: VecDeque<Value>,
    sessions: HashMap<String, Session>,
}

struct Session {
    options: Value,
    mcp_server: Option<Value>,
    bridge: Option<Bridge>,
}

impl Server {
    fn serve(&mut self, request: &Value) -> Result<()> {
        let (id, params) = (&request["id"], &request["params"]);
        let result = match string(&request["method"]) {
            "initialize" => self.setup.initialized.clone(),
            "authenticate" => {
                self.stage.note(&Note::SignedIn)?;
                self.setup.authenticated.clone().unwrap_or_else(|| json!({}))
            }
            "session/new" | "session/resume" => match &self.setup.refusal {
                Some(error) if !self.stage.notes().contains(&Note::SignedIn) => {
                    return send(json!({"id": id, "error": error}));
                }
                _ => self.open(params),
            },
            "session/set_config_option" => {
                let options = &mut self.session(string(&params["sessionId"]))?.options;
                let mut all = options.as_array_mut().into_iter().flatten();
                let option = all.find(|option| option["id"] == params["configId"]);
                option.context("the sidecar set an unknown option")?["currentValue"] =
                    params["value"].clone();
                json!({"configOptions": options})
            }
            "session/prompt" => return self.play(id, string(&params["sessionId"])),
            method => anyhow::bail!("the sidecar sent `{method}`, which cannot be replayed"),
        };
        send(json!({"id": id, "result": result}))
    }

    fn open(&mut self, params: &Value) -> Value {
        let fresh = || format!("{:032x}", fastrand::u128(..));
        let id = params["sessionId"].as_str().map_or_else(fresh, str::to_owned);
        let mut result = self.setup.session.clone();
        result["sessionId"] = id.as_str().into();
        let mcp_server = items(&params["mcpServers"]).first().cloned();
        let options = result["configOptions"].clone();
        self.sessions.insert(id, Session { options, mcp_server, bridge: None });
        result
    }

    fn session(&mut self, id: &str) -> Result<&mut Session> {
        self.sessions.get_mut(id).context("the sidecar named a session that is not open")
    }

    /// The engine connects at a session's first prompt.
    fn bridge(&mut self, session: &str) -> Result<Option<&Bridge>> {
        let session = self.session(session)?;
        if let Some(entry) = session.mcp_server.take() {
            session.bridge = Some(Bridge::connect(&entry)?);
        }
        Ok(session.bridge.as_ref())
    }

    fn play(&mut self, request: &Value, session: &str) -> Result<()> {
        self.stage.note(&Note::Prompted(session.to_owned()))?;
        let mut turn = self.stage.take_cue()?;
        if let Some(bridge) = self.bridge(session)? {
            rename_tools(&mut turn, bridge)?;
        }
        let mut parked: Option<(&str, Pending)> = None;
        let mut is_cancelled = false;
        for beat in &turn.beats {
            let needs_the_result = |(id, _): &mut (&str, Pending)| {
                !is_cancelled && (beat.ends_call(id) || matches!(beat, Beat::Call(_)))
            };
            if let Some((_, call)) = parked.take_if(needs_the_result) {
                let result = call.result()?;
                ensure!(result["isError"] != true, "the bridge refused a call: {result}");
            }
            match beat {
                Beat::Update(update) => {
                    let params = json!({"sessionId": session, "update": update});
                    send(json!({"method": "session/update", "params": params}))?;
                }
                Beat::Permission(params) => self.ask(session, params, &turn, is_cancelled)?,
                Beat::Stderr(line) => eprintln!("{}", line.replace(&turn.session, session)),
                Beat::Call(call) => {
                    let bridge = self.bridge(session)?.context("the session has no bridge")?;
                    let params = json!({"name": call.tool, "arguments": call.arguments});
                    parked = Some((&call.id, bridge.request("tools/call", params)?));
                }
                Beat::Cancel if is_cancelled => {}
                Beat::Cancel => {
                    self.stage.note(&Note::AwaitsCancel)?;
                    self.wait("a cancel", |message| message["method"] == "session/cancel")?;
                    is_cancelled = true;
                }
                Beat::End(reply) => {
                    let mut reply = reply.clone();
                    reply["id"] = request.clone();
                    send(reply)?;
                }
            }
        }
        self.stage.note(&Note::Played)
    }

    /// Any answer will do, except that a call of DSH's tool must be allowed.
    fn ask(
        &mut self,
        session: &str,
        params: &Value,
        turn: &Turn,
        is_cancelled: bool,
    ) -> Result<()> {
        let (id, mut params) = (fastrand::u32(..), params.clone());
        params["sessionId"] = session.into();
        send(json!({"id": id, "method": "session/request_permission", "params": params}))?;
        let reply = self.wait("an answer to a permission request", |message| {
            message["id"] == id && message["method"].is_null()
        })?;
        let chosen = &reply["result"]["outcome"]["optionId"];
        let is_allowed = items(&params["options"])
            .iter()
            .any(|it| it["optionId"] == *chosen && string(&it["kind"]).starts_with("allow"));
        let is_made = turn.calls().any(|call| params["toolCall"]["toolCallId"] == call.id);
        ensure!(is_allowed || is_cancelled || !is_made, "the sidecar denied a call of DSH's tool");
        Ok(())
    }

    fn wait(&mut self, what: &str, is_it: impl Fn(&Value) -> bool) -> Result<Value> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let found = self.deferred.iter().position(&is_it);
            if let Some(message) = found.and_then(|at| self.deferred.remove(at)) {
                return Ok(message);
            }
            let next = self.input.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            self.deferred.push_back(next.with_context(|| format!("{what} never came"))?);
        }
    }
}

/// Gives the recorded calls the names that this bridge has for their tools and for itself.
fn rename_tools(turn: &mut Turn, bridge: &Bridge) -> Result<()> {
    for call in turn.calls().cloned().collect::<Vec<_>>() {
        let name = bridge.published(call.dsh_name())?;
        for beat in &mut turn.beats {
            let shown = match beat {
                Beat::Update(update) => update,
                Beat::Permission(params) => &mut params["toolCall"],
                Beat::Call(made) if made.id == call.id => {
                    made.tool.clone_from(&name);
                    continue;
                }
                _ => continue,
            };
            if shown["toolCallId"] != call.id {
                continue;
            }
            if let Some(Value::String(title)) = shown.get_mut("title")
                && let Some((before, after)) = title.rsplit_once(&call.tool)
            {
                *title = format!("{before}{name}{after}");
            }
            if let Some(mcp) = shown.pointer_mut("/_meta/mcp") {
                *mcp = json!({"server": bridge.name, "tool": name});
            }
        }
    }
    Ok(())
}

fn send(mut message: Value) -> Result<()> {
    message["jsonrpc"] = "2.0".into();
    Ok(writeln!(io::stdout(), "{message}")?)
}
