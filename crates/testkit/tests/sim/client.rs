//! A bare, blocking ACP client.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use testkit::sim::Sim;

pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Client {
    pub(crate) process: Child,
    /// All that came since the last request, its reply aside. A line of no JSON is a string.
    pub(crate) seen: Vec<Value>,
    /// The option with which permission requests are answered.
    pub(crate) choice: &'static str,
    messages: Receiver<Value>,
    workspace: PathBuf,
    last_id: u64,
}

impl Client {
    pub(crate) fn start(sim: &Sim) -> Self {
        Self::launch(sim, &mut sim.command())
    }

    pub(crate) fn launch(sim: &Sim, command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            lines
                .map(|line| serde_json::from_str(&line).unwrap_or(Value::String(line)))
                .try_for_each(|message| sender.send(message))
        });
        let workspace = sim.workspace();
        Self { process, seen: Vec::new(), choice: "allow", messages, workspace, last_id: 0 }
    }

    pub(crate) fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub(crate) fn send(&mut self, method: &str, params: Value) -> u64 {
        self.seen.clear();
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub(crate) fn read_until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.messages.recv_timeout(PATIENCE).expect("a message from the server");
            if message["method"] == "session/request_permission" {
                let outcome = json!({"outcome": "selected", "optionId": self.choice});
                self.write(json!({"id": message["id"], "result": {"outcome": outcome}}));
            }
            if wanted(&message) {
                return message;
            }
            self.seen.push(message);
        }
    }

    pub(crate) fn reply(&mut self, id: u64) -> Value {
        self.read_until(|message| message["id"] == id && message.get("method").is_none())
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.reply(id)
    }

    /// The parameters that a careful client opens a session with.
    pub(crate) fn session_params(&self, mcp_servers: Value) -> Value {
        let options = json!({
            "enabledTools": [],
            "systemPrompt": {"append": "Be brief."},
            "eagerMcpServers": ["bridge"],
            "mcpMaxOutputBytes": 45_000,
        });
        let meta = json!({"agy": {"enabledTools": []}, "antigravity": options});
        json!({"cwd": self.workspace, "mcpServers": mcp_servers, "_meta": meta})
    }

    pub(crate) fn try_open(&mut self) -> Value {
        self.request("session/new", self.session_params(json!([])))
    }

    pub(crate) fn open(&mut self, mcp_servers: Value) -> String {
        let reply = self.request("session/new", self.session_params(mcp_servers));
        self.read_until(|message| message["method"] == "session/update");
        reply["result"]["sessionId"].as_str().unwrap().into()
    }

    pub(crate) fn resume(&mut self, session: &str) -> Value {
        let mut params = self.session_params(json!([]));
        params["sessionId"] = session.into();
        self.request("session/resume", params)
    }

    pub(crate) fn send_prompt(&mut self, session: &str, text: &str) -> u64 {
        let prompt = json!([{"type": "text", "text": text}]);
        self.send("session/prompt", json!({"sessionId": session, "prompt": prompt}))
    }

    /// Runs a turn, and returns its text.
    pub(crate) fn ask(&mut self, session: &str, text: &str) -> String {
        let id = self.send_prompt(session, text);
        self.reply(id);
        self.text()
    }

    pub(crate) fn cancel(&mut self, session: &str) {
        self.write(json!({"method": "session/cancel", "params": {"sessionId": session}}));
    }

    pub(crate) fn updates(&self) -> impl Iterator<Item = &Value> {
        self.seen.iter().filter_map(|message| message["params"].get("update"))
    }

    pub(crate) fn text(&self) -> String {
        self.updates().filter_map(|update| update["content"]["text"].as_str()).collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
