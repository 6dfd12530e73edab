//! DSH and the engine, with a model whose next replies a test queues as it goes.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use testkit::dsh::{Conversation, Dsh};
use testkit::engine::{Engine, Reply, Request};
use testkit::sidecar::Sidecar;
use testkit::{Shape, wait_for};

/// What gives DSH's compaction call away.
pub(crate) const ASKS_FOR_SUMMARY: &str = "acting as a compaction engine";
/// The start of what the model answers when DSH compacts.
pub(crate) const SUMMARY: &str = "Scripted summary";

pub(crate) struct Stage {
    pub(crate) dsh: Dsh,
    pub(crate) engine: Engine,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    /// Replies for any prompt that holds the text, which come before the queue.
    standing: Vec<(String, Reply)>,
    queue: VecDeque<Reply>,
    summaries: usize,
    is_crowded: bool,
}

impl Stage {
    pub(crate) fn new(shape: Shape) -> Self {
        Self::with(shape, json!({}), |engine| engine)
    }

    pub(crate) fn with(shape: Shape, settings: Value, tune: impl FnOnce(Engine) -> Engine) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        let engine = tune(Engine::new(shape, move |request| shared.lock().unwrap().reply(request)));
        // A busy machine is slow to cancel.
        let mut all = json!({"cancelGraceMs": 60_000});
        all.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        let dsh = Dsh::new().with_server(engine.command()).with_settings(all).with_test_tools();
        Self { dsh, engine, script }
    }

    /// Changes a row of DSH's own.
    pub(crate) fn with_row(self, row: Value) -> Self {
        Self { dsh: self.dsh.with_row(row), ..self }
    }

    pub(crate) fn read_only(self) -> Self {
        Self { dsh: self.dsh.with_env("DSH_PERMISSION_MODE", "read-only"), ..self }
    }

    /// Takes the pauses out of DSH's retries.
    pub(crate) fn with_quick_retries(self) -> Self {
        shorten_retry_pauses(&self.dsh);
        self
    }

    pub(crate) fn queue(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().queue.extend(replies);
    }

    /// For requests whose place in the queue can't be foreseen.
    pub(crate) fn answer_when(&self, prompt_holds: &str, reply: Reply) {
        self.script.lock().unwrap().standing.push((prompt_holds.to_owned(), reply));
    }

    /// Until DSH compacts, the model reports a context that is large enough for it to.
    pub(crate) fn crowd(&self) {
        self.script.lock().unwrap().is_crowded = true;
    }

    /// A turn in which the model makes `calls`, then answers. Returns what it was sent last.
    #[track_caller]
    pub(crate) fn turn(
        &self,
        chat: &Conversation<'_>,
        prompt: &str,
        calls: impl IntoIterator<Item = Reply>,
    ) -> Request {
        let answer = format!("Answer {}.", self.engine.requests().len());
        self.queue(calls.into_iter().chain([Reply::text(&answer)]));
        assert_eq!(chat.ask(prompt).answer(), answer);
        self.engine.last_request()
    }

    /// A call whose result is `text`.
    pub(crate) fn call_returning(&self, text: &str) -> Reply {
        let file = format!("result-{}", fs_err::read_dir(self.dsh.workspace()).unwrap().count());
        self.dsh.write(&file, text);
        deliver(&file)
    }

    pub(crate) fn wait_for_tool(&self, file: &str) {
        wait_for("the tool to start", || (self.dsh.deliveries(file) > 0).then_some(()));
    }

    pub(crate) fn count(&self, method: &str) -> usize {
        self.engine.received(method).len()
    }

    /// The sessions that have had a prompt, which leaves the spares out.
    pub(crate) fn sessions_used(&self) -> usize {
        let prompts = self.engine.received("session/prompt");
        prompts.iter().map(|params| params["sessionId"].as_str()).collect::<HashSet<_>>().len()
    }

    /// The text of each ACP prompt so far.
    pub(crate) fn prompts(&self) -> Vec<String> {
        let prompts = self.engine.received("session/prompt");
        prompts.iter().map(|params| params["prompt"][0]["text"].as_str().unwrap().into()).collect()
    }
}

impl Script {
    fn reply(&mut self, request: &Request) -> Reply {
        let prompt = request.prompt();
        if prompt.contains("more of it follows") {
            return Reply::text("OK");
        }
        if is_compaction(request) {
            (self.summaries, self.is_crowded) = (self.summaries + 1, false);
            return Reply::text(format!("{SUMMARY} {}.", self.summaries));
        }
        let standing = self.standing.iter().find(|(text, _)| prompt.contains(text));
        let reply = standing.map(|(_, reply)| reply.clone()).or_else(|| self.queue.pop_front());
        let reply = reply.unwrap_or_else(|| Reply::error(400, "No reply was queued."));
        if self.is_crowded { reply.prompt_tokens(240_000) } else { reply }
    }
}

/// The binary on the engine, for a test that needs nothing of DSH but its home.
pub(crate) fn sidecar(engine: &Engine) -> (Sidecar, Dsh) {
    let dsh = Dsh::new().with_server(engine.command());
    let binary = dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"));
    (Sidecar::start(binary, json!({"cancelGraceMs": 60_000})), dsh)
}

/// A call that lasts until `file` is written.
pub(crate) fn deliver(file: &str) -> Reply {
    Reply::call("deliver", json!({"file": file}))
}

pub(crate) fn is_compaction(request: &Request) -> bool {
    request.prompt().contains(ASKS_FOR_SUMMARY)
}

/// Starts a subagent. The parent holds the task too, but never as a block's first line.
pub(crate) fn delegate(stage: &Stage, task: &str, childs_reply: Reply) -> Reply {
    stage.answer_when(&format!(">\n{task}"), childs_reply);
    Reply::call("subagent", json!({"description": "Help out", "prompt": task}))
}

/// Only the pauses change: the codes and the count stay as shipped.
pub(crate) fn shorten_retry_pauses(dsh: &Dsh) {
    let file = dsh.plugin_dir("sdk").join("retry-policy.json");
    let mut policy: Value = serde_json::from_slice(&fs_err::read(&file).unwrap()).unwrap();
    (policy["initialDelayMs"], policy["maxDelayMs"]) = (1.into(), 1.into());
    fs_err::write(file, policy.to_string()).unwrap();
}

/// Exactly `bytes` of text in which no line repeats, so that any loss shows.
pub(crate) fn filler(label: &str, bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text.push_str(&format!("{label} at byte {}\n", text.len()));
    }
    text.truncate(text.floor_char_boundary(bytes - 1));
    let padding = ".".repeat(bytes - text.len());
    text + &padding
}

/// All that the model holds, with the blocks that came in parts joined again.
pub(crate) fn held(request: &Request) -> String {
    let transcript = request.transcript();
    let mut pieces = transcript.split(" continued>\n").peekable();
    let mut joined = request.system();
    while let Some(piece) = pieces.next() {
        // Before the next piece come this block's closing marker, our note and the model's OK.
        let end = pieces.peek().map_or(piece.len(), |_| {
            let note = piece.rfind("\n<dsh-note:").unwrap();
            piece[..note].rfind("\n</dsh-").unwrap()
        });
        joined.push_str(&piece[..end]);
    }
    joined
}

/// The model holds DSH's history in order, and each of the human's messages and of the tools'
/// results as often as DSH does: never, if DSH has dropped it.
#[track_caller]
pub(crate) fn assert_agrees(chat: &Conversation<'_>, request: &Request) {
    let mut history = chat.history();
    assert_eq!(history.pop().unwrap()["role"], "assistant", "the answer to `request`");
    // The model is spared a system prompt that has been replaced, and may have the current one first.
    let system: Vec<_> = history.extract_if(.., |message| message["role"] == "system").collect();
    let current = system.iter().flat_map(texts).last().unwrap();
    assert!(held(request).contains(current), "the model lacks the system prompt");
    let (model, kept) = (held(request), history.iter().flat_map(texts).collect::<Vec<_>>());
    let mut rest = model.as_str();
    for text in &kept {
        let Some((_, after)) = rest.split_once(text) else {
            panic!("the model lacks, or has out of order: {text:.300}\nin {model:.30000}");
        };
        rest = after;
    }

    let (events, kept) = (chat.events(), kept.join("\n"));
    let typed = events.of_type("user/message").into_iter();
    let typed = typed.filter(|message| message["source"]["kind"] == "user").flat_map(texts);
    let results = events.tool_results();
    for text in typed.chain(results.iter().map(|result| result.text.as_str())) {
        assert_eq!(model.matches(text).count(), kept.matches(text).count(), "{text:.300}");
    }
}

fn texts(message: &Value) -> Vec<&str> {
    let blocks = message["content"].as_array().unwrap().iter();
    blocks
        .flat_map(|block| match block["type"].as_str() {
            Some("text") => vec![block["text"].as_str().unwrap()],
            Some("tool-result") => texts(block),
            _ => Vec::new(),
        })
        .collect()
}
