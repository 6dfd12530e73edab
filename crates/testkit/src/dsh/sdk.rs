//! Many turns in one process: JSON-RPC with the `sdk` profile.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU32, Ordering},
    },
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Dsh, Events, PROVIDER, Run, Running};
use crate::{json::items, wait};

/// A running DSH. Threads may share it.
#[derive(Debug)]
pub struct Sdk {
    link: Mutex<Link>,
    pub(super) remote_folder: PathBuf,
}

/// One of DSH's sessions.
#[derive(Clone, Debug)]
pub struct Conversation<'a> {
    pub(super) sdk: &'a Sdk,
    id: String,
}

/// A prompt that DSH is working on.
#[derive(Debug)]
#[must_use = "call `wait` or `stop`"]
pub struct Turn<'a> {
    conversation: Conversation<'a>,
    message_id: Value,
}

#[derive(Debug)]
struct Link {
    process: Running,
    stdout: BufReader<fs_err::File>,
    partial_line: Vec<u8>,
    received: Vec<Value>,
}

/// A text block for [`Conversation::send`].
pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// An image block for [`Conversation::send`].
pub fn image(mime_type: &str, bytes: &[u8]) -> Value {
    json!({"type": "image", "mimeType": mime_type, "data": BASE64_STANDARD.encode(bytes)})
}

impl Dsh {
    /// Starts DSH on the plugin's default model.
    pub fn sdk(&self) -> Sdk {
        self.sdk_with(json!({}))
    }

    /// The same with another `model`, `reasoningEffort`, `maxTokens` or `provider`.
    pub fn sdk_with(&self, choices: Value) -> Sdk {
        let remote_folder = tempfile::tempdir_in(&self.root).unwrap().keep();
        let row = self.plugin_row("sdk", "remote-control", json!({"folder": remote_folder}));
        let process = self.spawn(&mut self.profile_command("sdk", vec![row]));
        let stdout = BufReader::new(fs_err::File::open(process.stdout_file()).unwrap());
        let link = Link { process, stdout, partial_line: Vec::new(), received: Vec::new() };
        let sdk = Sdk { link: link.into(), remote_folder };

        let mut params =
            json!({"cwd": self.workspace(), "provider": PROVIDER, "model": "server-default"});
        params.as_object_mut().unwrap().extend(choices.as_object().expect("an object").clone());
        sdk.request("initialize", params);
        sdk
    }
}

impl Sdk {
    /// A new session.
    pub fn conversation(&self) -> Conversation<'_> {
        Conversation { sdk: self, id: format!("session-{}", next_number()) }
    }

    /// A session that an earlier process stored in the same home. 0.1.5 can't do this.
    pub fn resume(&self, id: &str) -> Conversation<'_> {
        self.request("session/resume", json!({"sessionId": id}));
        Conversation { sdk: self, id: id.to_owned() }
    }

    /// Calls any method of the protocol, and asserts that it succeeds.
    #[track_caller]
    pub fn request(&self, method: &str, params: Value) -> Value {
        let id = next_number();
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.link().process.write_line(&request.to_string());
        let mut reply =
            self.wait_for(method, |received| received.iter().find(|m| m["id"] == id).cloned());
        assert!(reply["error"].is_null(), "{method} failed: {reply}\n{}", self.stderr());
        reply["result"].take()
    }

    /// What DSH has printed to stderr so far.
    pub fn stderr(&self) -> String {
        self.link().process.stderr()
    }

    /// Asks DSH to shut down, and waits until it has.
    #[track_caller]
    pub fn close(self) -> Run {
        self.request("shutdown", json!({}));
        self.link.into_inner().unwrap().process.wait()
    }

    #[track_caller]
    pub(super) fn wait_for<T>(&self, what: &str, probe: impl Fn(&[Value]) -> Option<T>) -> T {
        let outcome = wait::poll(wait::patience(), || {
            let mut link = self.link();
            let exited = link.process.has_exited();
            let value = probe(link.catch_up());
            (value.is_some() || exited).then_some(value)
        });
        match outcome {
            Some(Some(value)) => value,
            Some(None) => panic!("DSH exited before {what}:\n{}", self.stderr()),
            None => panic!("gave up waiting for {what}:\n{}", self.stderr()),
        }
    }

    fn link(&self) -> MutexGuard<'_, Link> {
        self.link.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> Conversation<'a> {
    /// DSH's id for the session.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Sends a prompt and waits until the session is idle.
    #[track_caller]
    pub fn ask(&self, prompt: &str) -> Events {
        self.start(prompt).wait()
    }

    /// Sends a prompt and returns at once.
    pub fn start(&self, prompt: &str) -> Turn<'a> {
        self.send([text(prompt)])
    }

    /// Sends [`text`] and [`image`] blocks and returns at once.
    pub fn send(&self, blocks: impl IntoIterator<Item = Value>) -> Turn<'a> {
        let params = json!({"sessionId": self.id, "contentBlocks": Value::from_iter(blocks)});
        let message_id = self.sdk.request("session/prompt", params)["messageId"].take();
        Turn { conversation: self.clone(), message_id }
    }

    /// All of the session's events so far.
    pub fn events(&self) -> Events {
        events_in(self.notices(self.sdk.link().catch_up()))
    }

    /// The `params` of the notifications about this session.
    fn notices<'m>(&self, received: &'m [Value]) -> impl Iterator<Item = &'m Value> {
        let all = received.iter().map(|message| &message["params"]);
        all.filter(|params| params["sessionId"] == self.id)
    }
}

impl Turn<'_> {
    /// Waits until the session is idle, and returns what has happened since the prompt.
    #[track_caller]
    pub fn wait(self) -> Events {
        self.conversation.sdk.wait_for("the end of the turn", |received| {
            let idle = self.notices(received).position(|notice| notice["status"] == "idle")?;
            Some(events_in(self.notices(received).take(idle)))
        })
    }

    /// Waits for an event of one type, such as `tool/call`, and returns its `data`.
    #[track_caller]
    pub fn wait_for_event(&self, kind: &str) -> Value {
        self.conversation.sdk.wait_for(kind, |received| {
            let notice = self.notices(received).find(|notice| notice["event"]["type"] == kind)?;
            Some(notice["event"]["data"].clone())
        })
    }

    /// Does what the web UI's Stop button does, then waits like [`Turn::wait`].
    #[track_caller]
    pub fn stop(self) -> Events {
        self.wait_for_event("turn/start");
        self.conversation.remote("stop", Value::Null);
        self.wait()
    }

    /// The notifications from the moment that the prompt entered the session's inbox.
    fn notices<'m>(&self, received: &'m [Value]) -> impl Iterator<Item = &'m Value> {
        self.conversation.notices(received).skip_while(|notice| {
            let inserted = items(&notice["event"]["data"]["inserted"]);
            !inserted.iter().any(|message| message["id"] == self.message_id)
        })
    }
}

impl Link {
    /// Takes in what DSH has written since the last call, and returns all messages so far.
    fn catch_up(&mut self) -> &[Value] {
        while self.stdout.read_until(b'\n', &mut self.partial_line).unwrap() > 0 {
            if self.partial_line.ends_with(b"\n") {
                self.received.extend(crate::files::json_lines(&self.partial_line));
                self.partial_line.clear();
            }
        }
        &self.received
    }
}

fn events_in<'m>(notices: impl Iterator<Item = &'m Value>) -> Events {
    Events(notices.filter_map(|notice| notice.get("event")).cloned().collect())
}

/// Shared by every [`Sdk`], so that a second one in the same home reuses no session id.
pub(super) fn next_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
