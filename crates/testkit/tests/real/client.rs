//! A small ACP client with one MCP tool, standing where the plugin would.

use std::{path::Path, process::Command, time::Duration};

use acp_driver::{AgentProcess, Event, Session};
use deferred_mcp::{Bridge, Call, Endpoint, Tool};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use testkit::engine::Engine;

pub(crate) const SYSTEM_PROMPT: &str = "Speak like a lighthouse keeper.";
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Client {
    pub(crate) acp: acp_driver::Client,
    /// The reply to `initialize`.
    pub(crate) greeting: Value,
    pub(crate) output: acp_driver::Output,
    process: AgentProcess,
    endpoint: Endpoint,
    session_params: Value,
    _bridge: Bridge,
}

/// What a session has sent so far.
#[derive(Debug, Default)]
pub(crate) struct Heard {
    pub(crate) updates: Vec<Value>,
    /// The `toolCall` of each permission request.
    pub(crate) asked: Vec<Value>,
    pub(crate) stop_reason: String,
}

impl Client {
    pub(crate) async fn start(engine: &Engine, home: &Path) -> Client {
        let bridge = Bridge::bind("dsh-bridge", "0").await.unwrap();
        let endpoint = bridge.endpoint();
        let echo = Tool::new("dsh_echo", "Echoes", typed(json!({"type": "object"})));
        endpoint.set_tools(vec![echo]).unwrap().await;

        let mut command = Command::new(engine.command());
        command.arg("--uid=").env("GEMINI_HOME", home).current_dir(home);
        let (process, acp, output) = AgentProcess::spawn(command).unwrap();
        let greeting = acp.initialize(typed(json!({"protocolVersion": 1}))).await.unwrap().raw;
        let session_params = json!({
            "cwd": home,
            "mcpServers": [{
                "type": "http",
                "name": "dsh-bridge",
                "url": endpoint.url(),
                "headers": [{"name": "Authorization", "value": endpoint.authorization()}],
            }],
            "_meta": {
                "agy": {"enabledTools": []},
                "antigravity": {
                    "systemPrompt": {"append": SYSTEM_PROMPT},
                    "eagerMcpServers": ["dsh-bridge"],
                    "mcpMaxOutputBytes": 45_000,
                },
            },
        });
        Client { acp, greeting, output, process, endpoint, session_params, _bridge: bridge }
    }

    pub(crate) async fn open(&self) -> Result<Session, acp_driver::Error> {
        Ok(self.acp.new_session(typed(self.session_params.clone())).await?.0)
    }

    pub(crate) async fn resume(&self, id: &str) -> Result<Session, acp_driver::Error> {
        let mut params = self.session_params.clone();
        params["sessionId"] = id.into();
        Ok(self.acp.resume_session(typed(params)).await?.0)
    }

    /// Prompts, and listens until the engine calls the tool.
    pub(crate) async fn until_call(&mut self, session: &mut Session, text: &str) -> (Heard, Call) {
        session.prompt(vec![text.into()]).await.unwrap();
        let mut heard = Heard::default();
        loop {
            tokio::select! {
                () = heard.next(session) => assert_eq!(heard.stop_reason, "", "{heard:?}"),
                event = self.endpoint.next_event() => if let deferred_mcp::Event::Call(call) = event {
                    return (heard, call);
                },
            }
        }
    }

    pub(crate) async fn quit(self) {
        self.process.shutdown(PATIENCE).await;
    }
}

impl Heard {
    pub(crate) async fn next(&mut self, session: &mut Session) {
        let event = tokio::time::timeout(PATIENCE, session.next_event()).await;
        match event.unwrap_or_else(|_| panic!("silence after {self:?}")) {
            Event::Update(update) => self.updates.push(update.raw),
            Event::Permission(request) => {
                self.asked.push(request.raw()["toolCall"].clone());
                request.select("allow");
            }
            Event::TurnEnded(end) => self.stop_reason = end.unwrap().stop_reason,
            other => panic!("the front went away: {other:?}"),
        }
    }

    pub(crate) async fn finish(mut self, session: &mut Session) -> Heard {
        while self.stop_reason.is_empty() {
            self.next(session).await;
        }
        self
    }

    pub(crate) fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.updates.iter().filter(move |update| update["sessionUpdate"] == kind)
    }

    pub(crate) fn chunks(&self, kind: &str) -> String {
        self.of_kind(kind).map(|update| update["content"]["text"].as_str().unwrap()).collect()
    }

    pub(crate) fn text(&self) -> String {
        self.chunks("agent_message_chunk")
    }
}

pub(crate) async fn ask(session: &mut Session, text: &str) -> Heard {
    session.prompt(vec![text.into()]).await.unwrap();
    Heard::default().finish(session).await
}

pub(crate) fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}
