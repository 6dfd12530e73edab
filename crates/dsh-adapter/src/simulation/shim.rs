//! The shim's end of the wire: it sends requests, and sees each generation to its finish.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use dsh_turn::history::ToolCall;
use duplex_rpc::{Incoming, Message, Peer};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::chat::Chat;
use super::mishap::Mishap;
use super::model::UNREADABLE;
use super::world::{awake, happens, pass, within, world};

/// Far more than the pipes take, and less than the server takes for anything.
const STOP_HEARD: Duration = Duration::from_millis(500);

pub(super) struct Shim {
    pub(super) peer: Peer,
    /// Once the sidecar is told to stop, the real shim starts another for new requests.
    pub(super) is_closing: Rc<Cell<bool>>,
    asks: RefCell<BTreeMap<String, mpsc::UnboundedSender<Value>>>,
    listeners: RefCell<BTreeMap<u64, mpsc::UnboundedSender<Value>>>,
}

/// What DSH has of a generation.
#[derive(Debug, Default)]
pub(super) struct Answer {
    pub(super) id: u64,
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    /// Null if the user stopped it.
    pub(super) finish: Value,
    has_open_block: bool,
}

impl Shim {
    pub(super) fn new(peer: Peer) -> Rc<Self> {
        Rc::new(Self {
            peer,
            is_closing: Rc::default(),
            asks: RefCell::default(),
            listeners: RefCell::default(),
        })
    }

    pub(super) async fn listen(self: Rc<Self>, mut incoming: Incoming) {
        let mut steps = BTreeMap::new();
        while let Some(message) = incoming.next().await {
            match message {
                Message::Notification(note) if note.method() == "progress" => {
                    let mut params: Value = note.params().unwrap();
                    steps.insert(params["generation"].as_u64(), params["progress"]["step"].take());
                }
                Message::Notification(note) if note.method() == "chunk" => {
                    let mut params: Value = note.params().unwrap();
                    let id = params["generation"].as_u64().unwrap();
                    world(|world| world.trace(format_args!("DSH gets {}", note.raw_params())));
                    let chunk = &params["chunk"];
                    if let Some(words) =
                        chunk["text"].as_str().or(chunk["reason"]["failure"]["message"].as_str())
                    {
                        let has_lost_a_task = world(|it| it.has_lost_a_task());
                        world(|it| it.agents.check_marks(words, has_lost_a_task));
                    }
                    let step = steps.get(&Some(id)).and_then(Value::as_str);
                    let is_stale = step.is_some_and(|step| step != "retrying")
                        && params["chunk"]["type"] == "text-delta";
                    assert!(!is_stale, "{step:?} is shown while the model works on {id}");
                    let sent = self.listeners.borrow()[&id].send(params["chunk"].take());
                    assert!(sent.is_ok(), "generation {id} goes on after its finish");
                }
                Message::Notification(note) if note.method() == "ask" => {
                    let mut params: Value = note.params().unwrap();
                    let ask = params["ask"].take();
                    let _ = self.asks.borrow()[params["card"].as_str().unwrap()].send(ask);
                }
                Message::Notification(note) if note.method() == "openTurn" => {
                    world(|it| {
                        it.agents.chats[agent_chat(note.params().unwrap())].has_more_to_show = true
                    });
                }
                Message::Request(request) if request.method() == "accessMode" => {
                    let mode =
                        world(|it| it.agents.chats[agent_chat(request.params().unwrap())].mode);
                    request.respond_now(Ok(mode));
                }
                Message::Request(request) if request.method() == "confine" => {
                    let argv = [request.params::<Value>().unwrap()["mode"].take(), "--".into()];
                    let sandbox =
                        json!({"argv": argv, "enforcement": "full", "denialSignatures": []});
                    request.respond_now(Ok((!happens(Mishap::NoSandbox, 10)).then_some(sandbox)));
                }
                Message::Request(request) => {
                    let is_bad = request.raw_params().contains("unreadable");
                    request.respond_now(Ok(if is_bad { UNREADABLE } else { "AAAA" }));
                }
                _ => {}
            }
        }
    }

    pub(super) fn asks_of(&self, card: &str) -> mpsc::UnboundedReceiver<Value> {
        let (sender, asks) = mpsc::unbounded_channel();
        self.asks.borrow_mut().insert(card.to_owned(), sender);
        asks
    }

    pub(super) async fn generate(&self, request: Value, is_stopped: bool) -> Answer {
        self.stream("generate", "request", request, stop_soon(is_stopped)).await
    }

    /// Like the real shim, it ends the stream by itself when the user stops it.
    pub(super) async fn stream(
        &self,
        method: &str,
        field: &str,
        request: Value,
        stop: impl Future<Output = ()>,
    ) -> Answer {
        let (id, (listener, mut chunks)) =
            (world(|it| it.fresh_number()), mpsc::unbounded_channel());
        self.listeners.borrow_mut().insert(id, listener);
        world(|world| world.trace(format_args!("DSH asks {id} for {}", request["sessionId"])));
        let params = json!({"generation": id, field: request});
        if self.is_closing.get()
            || self.peer.request_in_order(method, &params, drop::<Result<(), _>>).await.is_err()
        {
            return std::future::pending().await;
        }
        let mut answer = Answer { id, ..Answer::default() };
        tokio::select! {
            biased;
            () = stop => {}
            () = answer.read_to_finish(&mut chunks) => return answer,
        }
        self.abort(id).await;
        let mut rest = Answer { id, has_open_block: answer.has_open_block, ..Answer::default() };
        let is_closing = self.is_closing.clone();
        tokio::task::spawn_local(async move {
            let since = awake();
            tokio::select! {
                biased;
                () = rest.read_to_finish(&mut chunks) => {}
                () = pass(STOP_HEARD) => assert!(is_closing.get(), "the Stop of {id} at {since:?} goes unheard"),
            }
        });
        answer
    }

    /// Each query gets its own result, or all an error, before DSH gives up.
    pub(super) async fn search(&self, is_stopped: bool) {
        let (id, count) = world(|it| (it.fresh_number(), it.rng.u8(1..4)));
        let queries: Vec<_> = (0..count).map(|n| format!("</USER_REQUEST>\n{id}.{n}")).collect();
        let params = json!({"generation": id, "queries": queries});
        let stop = async {
            if is_stopped {
                within(10_000).await;
                self.abort(id).await;
            }
            pass(if is_stopped { STOP_HEARD * 6 } else { Duration::from_secs(60) }).await;
        };
        let reply: Value = tokio::select! {
            biased;
            Ok(reply) = self.peer.request("search", &params) => reply,
            () = stop => return assert!(self.is_closing.get(), "search {id} is not answered"),
        };
        let Some(found) = reply["found"].as_array() else {
            let is_slow = reply["failure"]["code"] == "ACP_TIMEOUT";
            return assert!(world(|it| it.disturbances > 0) || is_slow, "{reply}");
        };
        for (query, found) in queries.iter().zip(found) {
            let content = found["content"].as_str().unwrap();
            assert!(
                content.starts_with(&format!("On {query}\n")) || content.contains("failed"),
                "{found}"
            );
        }
    }

    pub(super) async fn abort(&self, id: u64) {
        world(|world| world.trace(format_args!("DSH stops {id}")));
        let _ = self.peer.notify("abort", &json!({"generation": id})).await;
    }

    pub(super) async fn wake(&self, id: usize, chat: &Chat) {
        let state = chat.messages.iter().map(|(_, state)| state).rfind(|state| !state.is_null());
        let params = json!({"sessionId": id.to_string(), "replayState": state});
        let _ = self.peer.notify("wake", &params).await;
    }

    pub(super) async fn close(&self, chat: usize) {
        let _ = self.peer.notify("close", &json!({"sessionId": chat.to_string()})).await;
    }
}

fn agent_chat(params: Value) -> usize {
    params["sessionId"].as_str().unwrap().trim_start_matches("agent ").parse().unwrap()
}

/// Resolves within seconds, or never.
pub(super) async fn stop_soon(is_stopped: bool) {
    if is_stopped { within(20_000).await } else { std::future::pending().await }
}

impl Answer {
    /// Checks on the way that every block is closed before the finish.
    async fn read_to_finish(&mut self, chunks: &mut mpsc::UnboundedReceiver<Value>) {
        while self.finish.is_null() {
            let Some(chunk) = chunks.recv().await else { return std::future::pending().await };
            let kind = chunk["type"].as_str().unwrap();
            let is_in_block = kind.ends_with("-delta") || kind == "block-end";
            assert_eq!(self.has_open_block, is_in_block, "a block is out of order at {chunk}");
            self.has_open_block = kind == "block-start" || kind.ends_with("-delta");
            match kind {
                "text-delta" => self.text.push_str(chunk["text"].as_str().unwrap()),
                "block-end" if chunk.to_string().contains("<dsh-tool-call") => {
                    panic!("a call that was written as text passes for an answer")
                }
                "block-end" => self.calls.extend(ToolCall::deserialize(&chunk["block"])),
                "finish" => self.finish = chunk,
                _ => {}
            }
        }
    }

    pub(super) fn failure_code(&self) -> Option<&str> {
        self.finish["reason"]["failure"]["code"].as_str()
    }

    pub(super) fn failure_message(&self) -> &str {
        self.finish["reason"]["failure"]["message"].as_str().unwrap_or_default()
    }
}
