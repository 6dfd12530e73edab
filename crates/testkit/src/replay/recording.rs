//! Reads a transcript, whose lines are `{t_ms, dir, srv, msg}`, into conversations.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::turn::{Beat, Turn};
use crate::json::string;

#[derive(Debug, Default)]
pub(super) struct Recording {
    pub(super) setup: Setup,
    /// The method that `authenticate` named.
    pub(super) auth: Option<String>,
    pub(super) conversations: Vec<Conversation>,
}

/// The server's first replies of each kind.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Setup {
    pub(super) initialized: Value,
    /// The error with which it refused a session before the sign-in.
    pub(super) refusal: Option<Value>,
    pub(super) authenticated: Option<Value>,
    pub(super) session: Value,
}

/// One session, through however many processes.
#[derive(Debug, Default)]
pub(super) struct Conversation {
    id: String,
    /// `_meta.antigravity` of the request that opened it.
    pub(super) options: Value,
    pub(super) turns: Vec<Turn>,
    is_resumed: bool,
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    /// The client's open requests, by process and id.
    requests: HashMap<(String, String), Value>,
    /// The session that each process has last been prompted in.
    prompted: HashMap<String, String>,
}

impl Recording {
    pub(super) fn read(file: &Path) -> Result<Self> {
        let mut reader = Reader::default();
        for (index, line) in fs_err::read_to_string(file)?.lines().enumerate() {
            if !line.trim().is_empty() {
                reader.read(line).with_context(|| format!("line {} is unreadable", index + 1))?;
            }
        }
        let mut recording = reader.recording;
        ensure!(recording.setup.initialized.is_object(), "it has no reply to `initialize`");
        ensure!(recording.setup.session.is_object(), "it opens no session");
        for turn in recording.conversations.iter_mut().flat_map(|it| &mut it.turns) {
            ensure!(turn.ending().is_some(), "it has a prompt with no reply");
            turn.derive_calls();
        }
        Ok(recording)
    }
}

impl Reader {
    fn read(&mut self, line: &str) -> Result<()> {
        let line: Value = serde_json::from_str(line)?;
        let (process, message) = (line["srv"].to_string(), &line["msg"]);
        match (string(&line["dir"]), message) {
            ("out", Value::Object(_)) => self.read_client(process, message),
            ("in", Value::Object(_)) if message["method"].is_null() => {
                let request = self.requests.remove(&(process, message["id"].to_string()));
                self.read_reply(&request.context("it answers no request")?, message);
            }
            ("in", Value::Object(_)) => self.read_server(message),
            ("err" | "stderr", Value::String(text)) => self.read_stderr(&process, text),
            _ => bail!("`dir` must be `in` or `out` with a message, or `err` with a text"),
        }
        Ok(())
    }

    fn read_client(&mut self, process: String, message: &Value) {
        let params = &message["params"];
        let session = string(&params["sessionId"]);
        match string(&message["method"]) {
            "" => return,
            "session/cancel" => return self.add_to_open_turn(session, Beat::Cancel),
            "session/prompt" => {
                self.prompted.insert(process.clone(), session.to_owned());
                let conversation = self.conversation(session);
                conversation.turns.push(Turn {
                    session: session.to_owned(),
                    prompt: params["prompt"].clone(),
                    is_resumed: std::mem::take(&mut conversation.is_resumed),
                    beats: Vec::new(),
                });
            }
            // What the process logs from here on is not about its last prompt.
            "initialize" | "session/new" | "session/resume" => drop(self.prompted.remove(&process)),
            _ => {}
        }
        self.requests.insert((process, message["id"].to_string()), message.clone());
    }

    fn read_reply(&mut self, request: &Value, reply: &Value) {
        let (params, setup) = (&request["params"], &mut self.recording.setup);
        let session = string(&params["sessionId"]);
        match (string(&request["method"]), reply.get("result")) {
            ("initialize", Some(result)) if setup.initialized.is_null() => {
                setup.initialized = result.clone();
            }
            ("authenticate", Some(result)) => {
                setup.authenticated = Some(result.clone());
                self.recording.auth = params["methodId"].as_str().map(str::to_owned);
            }
            ("session/new", None) if setup.authenticated.is_none() && setup.session.is_null() => {
                setup.refusal = Some(reply["error"].clone());
            }
            ("session/new", Some(result)) => {
                if setup.session.is_null() {
                    setup.session = result.clone();
                }
                self.conversation(string(&result["sessionId"])).options =
                    params["_meta"]["antigravity"].clone();
            }
            ("session/resume", Some(_)) => self.conversation(session).is_resumed = true,
            ("session/prompt", _) => self.add_to_open_turn(session, Beat::End(reply.clone())),
            _ => {}
        }
    }

    fn read_server(&mut self, message: &Value) {
        let params = &message["params"];
        let beat = match string(&message["method"]) {
            "session/update" => Beat::Update(params["update"].clone()),
            "session/request_permission" => Beat::Permission(params.clone()),
            _ => return,
        };
        self.add_to_open_turn(string(&params["sessionId"]), beat);
    }

    /// A line may trail the reply that it explains.
    fn read_stderr(&mut self, process: &str, text: &str) {
        if let Some(session) = self.prompted.get(process).cloned()
            && let Some(turn) = self.conversation(&session).turns.last_mut()
        {
            turn.beats.push(Beat::Stderr(text.to_owned()));
        }
    }

    fn add_to_open_turn(&mut self, session: &str, beat: Beat) {
        let turn = self.conversation(session).turns.last_mut();
        if let Some(turn) = turn.filter(|turn| turn.ending().is_none()) {
            turn.beats.push(beat);
        }
    }

    fn conversation(&mut self, id: &str) -> &mut Conversation {
        let all = &mut self.recording.conversations;
        let index = all.iter().position(|it| it.id == id).unwrap_or_else(|| {
            all.push(Conversation { id: id.to_owned(), ..Conversation::default() });
            all.len() - 1
        });
        &mut all[index]
    }
}
