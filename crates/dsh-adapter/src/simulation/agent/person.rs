//! A person in agent mode, who types, steers, answers and stops, and DSH's loop around them.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use testkit::sidecar::AgentChat;
use tokio::task::spawn_local;

use super::Fate;
use crate::simulation::mishap::Mishap;
use crate::simulation::shim::{Shim, stop_soon};
use crate::simulation::world::{World, happens, pass, within, world};

const MODES: [&str; 4] = ["read-only", "workspace-write", "auto", "danger-full-access"];
/// What the mishaps left behind may fail this many turns.
const CALM_FAILURES: usize = 3;
/// Longer than any command, subagent or timer takes.
const ALL_WORK_ENDS: Duration = Duration::from_secs(1_000);

struct Person {
    shim: Rc<Shim>,
    chat: usize,
    id: String,
}

/// Takes turns until one that began after the last mishap is answered, and all is shown.
pub(in crate::simulation) fn start(shim: &Rc<Shim>, chat: usize) {
    let person = Person { shim: shim.clone(), chat, id: format!("agent {chat}") };
    spawn_local(async move {
        world(|it| it.agents.chats[chat].steering = None);
        let earlier = loop {
            within(if world(|it| it.rng.u8(..4) == 0) { 2_000_000 } else { 8_000 }).await;
            person.show_what_is_new().await;
            if happens(Mishap::Typing, 5) {
                person.tell("wakeAgent", json!({"cwd": "/project"})).await;
                within(30_000).await;
            }
            if happens(Mishap::Dispose, 5) {
                world(|it| it.agents.let_work_end(chat));
                person.tell("close", json!({})).await;
                within(30_000).await;
            }
            if happens(Mishap::Schedule, 8) {
                assert!(!person.take_turn("other").await, "a schedule gets an answer");
            }
            let (is_calm, earlier) = world(|it| {
                let is_calm = it.is_calm() && it.full_since.is_none();
                it.agents.chats[chat].calm_turns += usize::from(is_calm);
                assert!(
                    it.agents.chats[chat].calm_turns <= 1 + CALM_FAILURES,
                    "agent {chat} never answers"
                );
                (is_calm, BTreeSet::from_iter(it.agents.acts.keys().cloned()))
            });
            if person.take_turn("person").await && is_calm {
                break earlier;
            }
        };
        person.see_all_work_end().await;
        world(|it| {
            it.check_nothing_is_left(chat, |subject| {
                !earlier.contains(subject) && !it.has_seen(&[Mishap::Shutdown])
            });
            it.agents.let_work_end(chat);
            it.agents.chats[chat].is_done = true;
        });
        person.tell("close", json!({})).await;
    });
}

/// Work is waited for with no limit, so only a Stop ends a turn whose program hangs beside it.
async fn give_up_on_a_hang() {
    pass(ALL_WORK_ENDS * 20).await;
    if !world(|it| it.has_seen(&[Mishap::Hang])) {
        std::future::pending().await
    }
}

impl Person {
    async fn tell(&self, method: &str, mut params: Value) {
        params["sessionId"] = self.id.as_str().into();
        let _ = self.shim.peer.notify(method, &params).await;
    }

    /// Returns whether the sidecar had asked for a turn.
    async fn show_what_is_new(&self) -> bool {
        let has_more = world(|it| it.agents.chats[self.chat].has_more_to_show);
        if has_more {
            world(|it| it.saw(Mishap::UnpromptedWork));
            self.take_turn("agent").await;
        }
        has_more
    }

    async fn see_all_work_end(&self) {
        let is_running = |it: &mut World| {
            let mut acts = it.agents.acts.values().filter(|act| act.chat == self.chat);
            acts.any(|act| act.has_run && !act.is_settled && !act.has_finished)
        };
        loop {
            pass(if world(is_running) { ALL_WORK_ENDS } else { Duration::from_secs(20) }).await;
            if !self.show_what_is_new().await {
                return;
            }
        }
    }

    /// Returns whether it ended well.
    async fn take_turn(&self, cause: &'static str) -> bool {
        let is_answered = tokio::select! {
            biased;
            is_answered = self.take_steps(cause) => is_answered,
            () = self.steer() => unreachable!(),
        };
        // DSH would keep a message that it has not handed over for the next turn.
        world(|it| it.agents.chats[self.chat].steering = None);
        self.tell("endTurn", json!({"isCompleted": is_answered})).await;
        is_answered
    }

    async fn steer(&self) {
        while happens(Mishap::Steering, 3) {
            within(if world(|it| it.rng.bool()) { 20_000 } else { 600_000 }).await;
            let text = world(|it| format!("person {} {}", self.chat, it.fresh_number()));
            let id = world(|it| it.agents.chats[self.chat].steering.get_or_insert(text).clone());
            self.tell("steered", json!({"id": id, "source": {"kind": "user", "rpcId": "1"}})).await;
        }
        std::future::pending().await
    }

    async fn take_steps(&self, mut cause: &'static str) -> bool {
        loop {
            let (step, is_stopped) =
                (world(|it| self.next_step(it, cause)), happens(Mishap::Stop, 8));
            let stop = async {
                tokio::select! {
                    biased;
                    () = stop_soon(is_stopped) => {}
                    () = give_up_on_a_hang() => {}
                }
            };
            let answer = self.shim.stream("step", "step", step, stop).await;
            if answer.finish.is_null() {
                world(|it| it.agents.let_work_end(self.chat));
                return false;
            }
            // A panic can come before the conversation's task has heard of the step. DSH retries none.
            let may_be_retried = answer.failure_code().is_some_and(|it| it != "ACP_PLUGIN_BUG");
            if may_be_retried && happens(Mishap::RetriedStep, 2) {
                let mut again = world(|it| self.options(it));
                again["number"] = 2.into();
                let retried = self.shim.stream("step", "step", again, stop_soon(false)).await;
                assert!(retried.failure_code().is_some(), "a retry passes");
            }
            cause = "card";
            let is_answered = answer.finish["reason"]["kind"] == "stop";
            let Some(call) = answer.calls.first() else {
                match is_answered && world(|it| it.agents.chats[self.chat].steering.is_some()) {
                    true => continue,
                    false => return is_answered,
                }
            };
            world(|it| it.agents.act_of(&call.arguments).map(|(_, act)| act.has_card = true));
            if happens(Mishap::SkippedCard, 20) {
                continue;
            }
            let mut card = std::pin::pin!(self.run_card(&call.id, &call.arguments));
            tokio::select! {
                biased;
                () = &mut card => {}
                () = within(60_000), if happens(Mishap::Stop, 8) => {
                    world(|it| it.agents.let_work_end(self.chat));
                    self.shim.abort(answer.id).await;
                    // DSH waits for the result of a tool that it has stopped.
                    tokio::select! {
                        biased;
                        () = card => return false,
                        () = pass(Duration::from_secs(5)) => {
                            assert!(self.shim.is_closing.get(), "a stopped card stays open");
                            return false;
                        }
                    }
                }
            }
        }
    }

    fn options(&self, world: &mut World) -> Value {
        let model = if world.happens(Mishap::ModelSwitch, 8) { "second" } else { "first" };
        json!({"sessionId": self.id, "cwd": "/project", "model": model})
    }

    fn next_step(&self, world: &mut World, cause: &str) -> Value {
        if world.agents.chats[self.chat].mode.is_empty() || world.rng.u8(..4) == 0 {
            let mode = world.rng.choice(MODES).unwrap();
            world.agents.chats[self.chat].mode = mode;
            let acts = world.agents.acts.values_mut().filter(|it| it.chat == self.chat);
            acts.for_each(|it| it.modes.push(mode));
        }
        let text = match cause {
            "person" => Some(format!("person {} {}", self.chat, world.fresh_number())),
            "card" => world.agents.chats[self.chat].steering.take(),
            _ => None,
        };
        world.agents.chats[self.chat].has_more_to_show &= cause == "other";
        world.agents.messages.extend(text.clone().map(|text| (text, Fate::Typed)));
        let typed = Vec::from_iter(text.map(|text| json!({"text": text})));
        AgentChat::step_params(self.options(world), cause, typed.into())
    }

    async fn run_card(&self, card: &str, arguments: &str) {
        let (address, mut asks) =
            (json!({"sessionId": self.id, "card": card}), self.shim.asks_of(card));
        let answer_each = async {
            while let Some(ask) = asks.recv().await {
                within(900_000).await;
                let answer = world(|it| self.answer(it, &ask, arguments));
                self.tell("answer", json!({"card": card, "answer": answer})).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            Ok(result) = self.shim.peer.request::<Value>("card", &address) => {
                world(|it| it.agents.check_card(arguments, result["text"]["en"].as_str().unwrap_or_default()));
            }
            () = answer_each => {}
        }
    }

    fn answer(&self, world: &mut World, ask: &Value, arguments: &str) -> Value {
        let question = &ask["questions"]["questions"][0];
        if question["id"] == "confirm" {
            let is_yes = world.is_calm() || world.rng.bool();
            let label = &question["options"][usize::from(is_yes)]["label"];
            match label.as_str().unwrap() {
                "Start over and send" => {
                    world.saw(Mishap::StartOver);
                    world.agents.chats[self.chat].may_start_over = true;
                }
                "End it and send now" => {
                    world.saw(Mishap::MessageHeld);
                    world.agents.let_work_end(self.chat);
                }
                _ => {}
            }
            return json!({"chosen": [{"id": "confirm", "selected": [label]}]});
        }
        let answer = match world.rng.u8(..5) {
            0 => json!("refused"),
            1 => json!("unanswered"),
            _ if ask["approval"].is_null() => {
                json!({"chosen": [{"id": "q1", "selected": ["yes"]}]})
            }
            _ => json!("granted"),
        };
        let (_, act) = world.agents.act_of(arguments).expect("the card shows what is asked");
        act.is_granted_by_person |= answer != "refused" && answer != "unanswered";
        answer
    }
}
