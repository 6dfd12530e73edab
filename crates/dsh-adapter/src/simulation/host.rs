//! DSH's agent loop: it asks, runs tools, retries and compacts.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use dsh_turn::history::{Entry, ToolCall};
use serde_json::{Value, json};
use tokio::task::spawn_local;

use super::chat::Chat;
use super::invariants::{self, Turn};
use super::mishap::Mishap;
use super::shim::{Answer, Shim};
use super::world::{awake, happens, pass, within, world};

const MAX_RETRIES: u32 = 5;
const RETRIED: [&str; 5] =
    ["ACP_DISCONNECTED", "EMPTY_RESPONSE", "RATE_LIMIT", "SERVER", "TRANSPORT"];
const MAX_CHATS: usize = 5;

struct Host {
    shim: Rc<Shim>,
    chat: usize,
    last_model: Cell<&'static str>,
}

/// Takes turns until one that began after the last mishap is answered.
pub(super) fn start(shim: &Rc<Shim>, chat: usize) {
    let host = Host::new(shim, chat);
    spawn_local(async move {
        // The last sidecar may have gone in the middle of a turn.
        let calls = match world(|world| world.chats[chat].messages.last().cloned()) {
            Some((Entry::Assistant { calls, .. }, _)) => calls,
            _ => Vec::new(),
        };
        if !calls.is_empty() && world(|world| world.rng.bool()) {
            world(|world| world.add_results(chat, &calls));
            host.take_turn().await;
        }
        loop {
            let is_crowded = world(|world| world.awake() < world.busy_until);
            within(if !is_crowded && world(|it| it.rng.u8(..4) == 0) { 2_000_000 } else { 8_000 })
                .await;
            if happens(Mishap::Typing, 3) {
                host.shim.wake(chat, &host.snapshot()).await;
                within(30_000).await;
            }
            let is_calm = host.begin_turn().await;
            if host.take_turn().await && is_calm {
                break;
            }
        }
        world(|world| world.chats[chat].is_done = true);
        host.shim.close(chat).await;
    });
}

/// One turn of a new chat, once the mishaps have ceased. Returns whether its session was ready.
pub(super) async fn ask_once(shim: &Rc<Shim>, rule: &str, is_subagent: bool) -> bool {
    let chat = Chat { is_subagent, ..Chat::new(vec![Entry::System(rule.into())]) };
    world(|world| world.chats.push(chat));
    let (chat, since) = (world(|world| world.chats.len() - 1), awake());
    world(|world| world.add_question(chat));
    assert!(Host::new(shim, chat).take_turn().await, "a new chat gets no answer");
    world(|world| world.sessions.was_ready_for(chat, since))
}

impl Host {
    fn new(shim: &Rc<Shim>, chat: usize) -> Self {
        let last_model = Cell::new(world(|world| world.chats[chat].model));
        Self { shim: shim.clone(), chat, last_model }
    }

    fn snapshot(&self) -> Chat {
        world(|world| world.chats[self.chat].clone())
    }

    fn branch(&self, mishap: Mishap, one_in: u32, chat: impl FnOnce(Chat) -> Chat) {
        if world(|world| world.chats.len() < MAX_CHATS) && happens(mishap, one_in) {
            let chat = Chat { calm_turns: 0, is_in_turn: false, ..chat(self.snapshot()) };
            world(|world| world.chats.push(chat));
            start(&self.shim, world(|world| world.chats.len() - 1));
        }
    }

    /// Returns whether the mishaps have ceased.
    async fn begin_turn(&self) -> bool {
        if happens(Mishap::Dispose, 15) {
            self.shim.close(self.chat).await;
            // Nothing but the record now keeps a fork from its parent's session.
            self.branch(Mishap::Fork, 2, |parent| parent);
            within(60_000).await;
        }
        self.branch(Mishap::Fork, 12, |parent| parent);
        let is_calm = world(|world| world.add_question(self.chat));
        if happens(Mishap::Title, 3) {
            let host = Self::new(&self.shim, self.chat);
            spawn_local(async move { host.ask_aside(Some("session-title"), 1).await });
        }
        if happens(Mishap::Compaction, 15) {
            self.compact().await;
        }
        is_calm
    }

    /// Returns whether it ended in an answer.
    async fn take_turn(&self) -> bool {
        // Turns that always overlap would leave no moment to free the disk in.
        let has_been_full_long = |since| awake() - since > Duration::from_secs(8_000);
        while world(|world| world.full_since).is_some_and(has_been_full_long) {
            pass(Duration::from_secs(5)).await;
        }
        world(|world| world.chats[self.chat].is_in_turn = true);
        let is_answered = self.ask_until_answered().await;
        world(|world| world.chats[self.chat].is_in_turn = false);
        is_answered
    }

    async fn ask_until_answered(&self) -> bool {
        let (mut retries, mut turn) = (0, Turn::begin(Some(self.chat)));
        loop {
            let (chat, since) = (self.snapshot(), awake());
            // A change of model takes the server seconds, in which a Stop must be heard too.
            let has_switched = self.last_model.replace(chat.model) != chat.model;
            let is_stopped = happens(Mishap::Stop, if has_switched { 2 } else { 6 });
            let answer = self.shim.generate(chat.request(self.chat), is_stopped).await;
            turn.check(&chat, &answer, since);
            invariants::check_images(self.chat, &chat, &answer);
            if let Some(code) = answer.failure_code() {
                retries += 1;
                match code {
                    _ if retries > MAX_RETRIES => return false,
                    "CONTEXT_WINDOW_EXCEEDED" => self.compact().await,
                    code if RETRIED.contains(&code) => within(10_000).await,
                    _ => return false,
                }
                continue;
            }
            self.keep(&answer);
            if answer.finish.is_null() {
                world(|world| world.add_results(self.chat, &answer.calls));
                return false;
            }
            if answer.calls.is_empty() {
                turn.check_nothing_is_lost();
                return true;
            }
            if !self.run_tools(answer.id, &answer.calls).await {
                return false;
            }
            retries = 0;
        }
    }

    fn keep(&self, Answer { text, calls, finish, .. }: &Answer) {
        if !calls.is_empty() || !text.trim().is_empty() {
            let entry = Entry::Assistant { text: text.clone(), calls: calls.clone() };
            world(|world| {
                world.chats[self.chat].messages.push((entry, finish["replayState"].clone()))
            });
        }
    }

    /// Returns whether the turn goes on.
    async fn run_tools(&self, generation: u64, calls: &[ToolCall]) -> bool {
        if happens(Mishap::ResultNeverComes, 20) {
            return false;
        }
        if happens(Mishap::Search, 4) {
            self.shim.search(happens(Mishap::Stop, 6)).await;
        }
        if happens(Mishap::Review, 3) {
            self.ask_aside(None, 1).await;
        }
        self.branch(Mishap::Subagent, 4, |parent| Chat {
            is_subagent: true,
            ..Chat::new(vec![parent.messages[0].0.clone()])
        });
        within(if happens(Mishap::SlowTool, 3) { 3_000_000 } else { 3_000 }).await;
        world(|world| world.add_results(self.chat, calls));
        if happens(Mishap::Stop, 8) {
            self.shim.abort(generation).await;
            return false;
        }
        world(|world| world.add_after_results(self.chat));
        if happens(Mishap::CompactionBeforeResult, 15) {
            self.compact().await;
        }
        true
    }

    async fn compact(&self) {
        let summary = self.ask_aside(Some("compaction"), 3).await;
        if summary.finish["reason"]["kind"] == "stop" {
            world(|world| world.replace_with_summary(self.chat));
        }
    }

    async fn ask_aside(&self, purpose: Option<&str>, messages: usize) -> Answer {
        let mut chat = Chat { tools: &[], directory: String::new(), ..self.snapshot() };
        chat.messages.truncate(messages);
        chat.messages.push((Entry::Human(world(|world| world.compose())), Value::Null));
        let (mut request, since) = (chat.request(self.chat), awake());
        (request["purpose"], request["cwd"]) = (json!(purpose), Value::Null);
        if purpose.is_none() {
            request["sessionId"].take();
        }
        let answer = self.shim.generate(request, happens(Mishap::Stop, 10)).await;
        Turn::begin(None).check(&chat, &answer, since);
        invariants::check_side_call_wait(awake() - since);
        answer
    }
}
