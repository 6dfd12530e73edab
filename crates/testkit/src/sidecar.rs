//! The real binary, driven as the shim drives it, without the seconds that DSH takes to start.
//!
//! A [`Sidecar`] is the process. A [`Chat`] keeps a history as DSH does, and can outlive it.

mod agent;
mod answer;
mod chat;

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

pub use self::{
    agent::{AgentChat, AgentTurn, Card},
    answer::{Answer, Generation},
    chat::Chat,
};
use crate::{json::string, wait};

/// A running `dsh-antigravity-acp sidecar`. Dropping it closes its input, as DSH's end does.
#[derive(Debug)]
pub struct Sidecar {
    child: Child,
    link: Arc<Mutex<Link>>,
    input: Arc<Mutex<Option<ChildStdin>>>,
    /// The reply to `initialize`.
    pub warnings: Vec<String>,
}

#[derive(Debug, Default)]
struct Link {
    last_id: u64,
    /// Replies and chunks, by the id of the request that they belong to.
    listeners: HashMap<u64, mpsc::Sender<Value>>,
    /// The request that runs each card.
    cards: HashMap<String, u64>,
    notifications: Vec<Value>,
    /// What DSH could hand over: images by attachment id, credentials by name, and access modes by conversation.
    holdings: HashMap<String, String>,
    has_sandbox: bool,
    /// The answer to `describeHost`.
    host: Value,
}

impl Sidecar {
    /// Starts `binary`, which [`Dsh::command`](crate::dsh::Dsh::command) gives a scratch home, as
    /// headless DSH would.
    pub fn start(binary: Command, settings: Value) -> Sidecar {
        Sidecar::initialize(binary, json!({"settings": settings, "hostStaysUp": false}))
    }

    /// Starts it as a host that stays up would, so that it keeps a spare session.
    pub fn start_for_good(binary: Command, settings: Value) -> Sidecar {
        Sidecar::initialize(binary, json!({"settings": settings, "hostStaysUp": true}))
    }

    fn initialize(mut binary: Command, params: Value) -> Sidecar {
        binary.arg("sidecar").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = binary.spawn().expect("the binary starts");
        let (link, input) = (Arc::default(), Arc::new(Mutex::new(child.stdin.take())));
        let reader = (child.stdout.take().unwrap(), Arc::clone(&link), Arc::clone(&input));
        thread::spawn(move || read(reader.0, &reader.1, &reader.2));
        let mut sidecar = Sidecar { child, link, input, warnings: Vec::new() };
        let reply = sidecar.request("initialize", params);
        sidecar.warnings = serde_json::from_value(reply["warnings"].clone()).unwrap();
        sidecar
    }

    /// The result of `listModels`, `resolveModel` or any other request.
    #[track_caller]
    pub fn request(&self, method: &str, params: Value) -> Value {
        self.begin(method, params)()
    }

    /// Sends a request, and returns how to wait for its result.
    pub fn begin(&self, method: &str, params: Value) -> impl FnOnce() -> Value + use<> {
        let (id, replies) = self.listen();
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        move || {
            let mut reply = replies.recv_timeout(wait::patience()).expect("the sidecar replies");
            assert!(reply["error"].is_null(), "a request was refused: {reply}");
            reply["result"].take()
        }
    }

    /// Changes the row's settings, as saving the user's patch does.
    pub fn configure(&self, settings: Value) {
        self.request("configure", json!({"settings": settings}));
    }

    /// Sends one of the page's intents, with its `details`.
    pub fn page(&self, intent: &str, mut details: Value) -> Value {
        details["intent"] = intent.into();
        self.request("page", details)
    }

    /// The ids in the picker's list.
    #[track_caller]
    pub fn listed_models(&self) -> Vec<String> {
        let models = self.request("listModels", json!({}));
        let models = models.as_array().expect("a list of models");
        models.iter().map(|model| string(&model["id"]).to_owned()).collect()
    }

    /// Runs `/antigravity <input>`.
    #[track_caller]
    pub fn command(&self, input: &str) -> Result<String, String> {
        let reply = self.request("command", json!({"input": input}));
        let text = string(&reply["text"]["en"]).to_owned();
        if reply["kind"] == "success" { Ok(text) } else { Err(text) }
    }

    /// Sends one of DSH's requests. It is JSON text, so that it can hold what Rust's strings can't.
    pub fn generate(&self, request: impl std::fmt::Display) -> Generation {
        self.start_generation(&request, false)
    }

    /// The same while a page is open, which can ask for the account.
    pub fn generate_on_a_page(&self, mut request: Value) -> Generation {
        request["isProgressDrawn"] = true.into();
        self.start_generation(&request, true)
    }

    fn start_generation(&self, request: &dyn std::fmt::Display, may_wait: bool) -> Generation {
        let (id, messages) = self.listen();
        self.send(&format_args!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"generate","params":{{"generation":{id},"mayWait":{may_wait},"request":{request}}}}}"#
        ));
        Generation::new(id, messages)
    }

    /// Presses Stop on a generation, or on the tool run that it asked for.
    pub fn abort(&self, generation: u64) {
        self.notify("abort", json!({"generation": generation}));
    }

    /// Sends a notification, such as `close`.
    pub fn notify(&self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// The parameters of each `progress` or `modelsChanged` so far.
    pub fn notified(&self, method: &str) -> Vec<Value> {
        let link = self.link.lock().unwrap();
        let named = link.notifications.iter().filter(|message| message["method"] == method);
        named.map(|message| message["params"].clone()).collect()
    }

    /// Waits until `turn` shows a sign-in link. The simulator's log has it sooner than a user could.
    #[track_caller]
    pub fn link_shown_in(&self, turn: &Generation) -> String {
        wait::wait_for(&format!("a link in turn {}", turn.id()), || {
            let steps = self.notified("progress");
            let mut own = steps.iter().filter(|step| step["generation"] == turn.id());
            own.find_map(|step| Some(step["progress"]["link"].as_str()?.to_owned()))
        })
    }

    /// The text of each sign-in card so far.
    pub fn sign_in_cards(&self) -> Vec<String> {
        let steps = self.notified("progress");
        steps.iter().filter_map(|step| Some(step["signIn"].as_str()?.to_owned())).collect()
    }

    /// Stores an attachment, and returns the block that refers to it.
    pub fn attach(&self, id: &str, media_type: &str, bytes: &[u8]) -> Value {
        self.link.lock().unwrap().holdings.insert(id.to_owned(), BASE64_STANDARD.encode(bytes));
        let attachment = json!({"attachmentId": id, "mediaType": media_type, "bytes": bytes.len()});
        json!({"type": "image", "attachment": attachment})
    }

    /// Stores one of DSH's credentials.
    pub fn set_credential(&self, name: &str, value: &str) {
        self.link.lock().unwrap().holdings.insert(name.to_owned(), value.to_owned());
    }

    /// Sets what the shim would find of DSH.
    pub fn describe_host(&self, report: Value) {
        self.link.lock().unwrap().host = report;
    }

    /// Sets a conversation's access mode, such as `read-only`.
    pub fn set_access(&self, chat: &AgentChat, mode: &str) {
        self.set_credential(string(&chat.options["sessionId"]), mode);
    }

    /// From now on DSH has its sandbox on bubblewrap, where it had none.
    pub fn provide_sandbox(&self) {
        self.link.lock().unwrap().has_sandbox = true;
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Closes its input and waits for it to exit.
    #[track_caller]
    pub fn close(mut self) -> ExitStatus {
        self.end().expect("the sidecar exits when its input closes")
    }

    /// Ends it with no chance to clean up.
    pub fn kill(mut self) {
        self.child.kill().unwrap();
    }

    fn end(&mut self) -> Option<ExitStatus> {
        self.input.lock().unwrap().take();
        wait::poll(wait::patience(), || self.child.try_wait().unwrap())
    }

    fn listen(&self) -> (u64, mpsc::Receiver<Value>) {
        let (sender, receiver) = mpsc::channel();
        let mut link = self.link.lock().unwrap();
        link.last_id += 1;
        let id = link.last_id;
        link.listeners.insert(id, sender);
        (id, receiver)
    }

    fn send(&self, message: &dyn std::fmt::Display) {
        write(&self.input, message);
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.end();
    }
}

/// A sidecar that has gone is noticed by whoever waits for its reply.
fn write(input: &Mutex<Option<ChildStdin>>, message: &dyn std::fmt::Display) {
    if let Some(input) = &mut *input.lock().unwrap() {
        let _ = input.write_all(format!("{message}\n").as_bytes());
    }
}

/// What DSH 0.2.1-rc.2 answers on Linux.
fn bubblewrap(policy: &Value) -> Value {
    let always = "bwrap --ro-bind / / --dev /dev --unshare-pid --proc /proc --die-with-parent";
    let (mut argv, project) = (Vec::from_iter(always.split(' ')), string(&policy["project"]));
    if policy["mode"] == "workspace-write" {
        argv.extend(["--tmpfs", "/tmp", "--bind", project, project]);
    }
    argv.push("--");
    json!({"argv": argv, "enforcement": "full", "denialSignatures": ["read-only file system"]})
}

fn read(output: ChildStdout, link: &Mutex<Link>, input: &Mutex<Option<ChildStdin>>) {
    for line in BufReader::new(output).lines().map_while(Result::ok) {
        let message: Value = serde_json::from_str(&line).expect("the sidecar prints only JSON");
        let params = &message["params"];
        let mut link = link.lock().unwrap();
        let listener = match (message["method"].as_str(), message["id"].as_u64()) {
            (Some("chunk"), _) => params["generation"].as_u64(),
            (Some("ask"), _) => link.cards.get(string(&params["card"])).copied(),
            (None, id) => id,
            (Some(_), None) => {
                link.notifications.push(message);
                continue;
            }
            (Some("describeHost"), Some(id)) => {
                let reply = json!({"jsonrpc": "2.0", "id": id, "result": link.host});
                drop(link);
                write(input, &reply);
                continue;
            }
            (Some("confine"), Some(id)) => {
                let sandbox = link.has_sandbox.then(|| bubblewrap(params));
                drop(link);
                write(input, &json!({"jsonrpc": "2.0", "id": id, "result": sandbox}));
                continue;
            }
            (Some(_), Some(id)) => {
                let key = params
                    .get("name")
                    .or(params.get("sessionId"))
                    .unwrap_or(&params["attachment"]["attachmentId"]);
                let held = key.as_str().and_then(|key| link.holdings.get(key)).cloned();
                drop(link);
                write(input, &json!({"jsonrpc": "2.0", "id": id, "result": held}));
                continue;
            }
        };
        if let Some(listener) = listener.and_then(|id| link.listeners.get(&id)) {
            let _ = listener.send(message);
        }
    }
    link.lock().unwrap().listeners.clear();
}
