//! A conversation in agent mode, driven as DSH's loop and the shim drive it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{Answer, Generation, Sidecar};
use crate::json::{items, string};
use crate::wait;

/// One of DSH's conversations in the mode Antigravity agent.
#[derive(Clone, Debug)]
pub struct AgentChat {
    /// The parameters that every step has: `sessionId`, `cwd`, `model` and `hasHistory`.
    pub options: Value,
    /// Steered words that the next step brings.
    inbox: Arc<Mutex<Vec<String>>>,
}

/// All that one of DSH's turns has shown.
#[derive(Clone, Debug, Default)]
pub struct AgentTurn {
    /// The text of all its steps.
    pub text: String,
    /// Their reasoning.
    pub reasoning: String,
    /// In order.
    pub cards: Vec<Card>,
    /// The last step.
    pub end: Answer,
}

/// One of the agent's actions.
#[derive(Clone, Debug)]
pub struct Card {
    /// The name of DSH's tool.
    pub tool: String,
    /// Its arguments.
    pub arguments: Value,
    /// What the person was asked, each time.
    pub asks: Vec<Value>,
    /// The reply to `card`, or null while it runs.
    pub result: Value,
}

impl Card {
    /// The result in English.
    pub fn text(&self) -> &str {
        string(&self.result["text"]["en"])
    }

    /// The words of its latest approval, in English.
    pub fn approval(&self) -> &str {
        self.asks.last().map_or("", |ask| string(&ask["approval"]["en"]))
    }

    /// Its first question.
    pub fn question(&self) -> &str {
        string(&self.arguments["questions"][0]["question"])
    }
}

impl AgentTurn {
    /// The tool of each card.
    pub fn tools(&self) -> Vec<&str> {
        self.cards.iter().map(|card| card.tool.as_str()).collect()
    }
}

impl AgentChat {
    /// A new conversation about `project`.
    pub fn new(id: &str, project: &Path) -> Self {
        Self {
            inbox: Arc::default(),
            options: json!({"sessionId": id, "cwd": project, "model": "server-default", "hasHistory": false}),
        }
    }

    /// Asks for one step, for the `cause` that DSH would have: `person`, `card`, `agent`, `retry` or
    /// `other`. `typed` is a list of messages, each with `text`, `images` or `files`.
    pub fn step(&self, sidecar: &Sidecar, cause: &str, mut typed: Value) -> Generation {
        if cause == "card" {
            typed =
                self.inbox.lock().unwrap().drain(..).map(|text| json!({"text": text})).collect();
        }
        let step = Self::step_params(self.options.clone(), cause, typed);
        let (id, messages) = sidecar.listen();
        let params = json!({"generation": id, "step": step});
        sidecar.send(&json!({"jsonrpc": "2.0", "id": id, "method": "step", "params": params}));
        Generation::new(id, messages)
    }

    /// `options` with the facts that the shim passes on for such a step.
    pub fn step_params(mut options: Value, cause: &str, typed: Value) -> Value {
        let of_kind = |kind| vec![json!({"source": {"kind": kind}})];
        let by_person = |mut message: Value| {
            (message["id"], message["source"]) = (string(&message["text"]).into(), typed_source());
            message
        };
        options["number"] = if cause == "card" { 2 } else { 1 }.into();
        options["messages"] = match cause {
            "agent" => of_kind("antigravity"),
            "retry" => of_kind("retry"),
            "other" => of_kind("goal"),
            _ => items(&typed).iter().cloned().map(by_person).collect(),
        }
        .into();
        options
    }

    /// Steers the running turn. As in DSH, the words follow with the next step.
    pub fn steer(&self, sidecar: &Sidecar, words: &str) {
        let mut inbox = self.inbox.lock().unwrap();
        inbox.push(words.into());
        sidecar.notify(
            "steered",
            json!({"sessionId": self.options["sessionId"], "id": words, "source": typed_source()}),
        );
    }

    /// Types `words`, and sees the turn to its end with a person who allows all that is asked.
    #[track_caller]
    pub fn say(&mut self, sidecar: &Sidecar, words: &str) -> AgentTurn {
        self.say_and(sidecar, words, |_| json!("granted"))
    }

    /// The same with a `person` who is shown each card that asks.
    #[track_caller]
    pub fn say_and(
        &mut self,
        sidecar: &Sidecar,
        words: &str,
        person: impl FnMut(&Card) -> Value,
    ) -> AgentTurn {
        self.finish(sidecar, self.step(sidecar, "person", json!([{"text": words}])), person)
    }

    /// Waits until the sidecar has called for `count` turns in all, and runs one.
    #[track_caller]
    pub fn open_turn(
        &mut self,
        sidecar: &Sidecar,
        count: usize,
        person: impl FnMut(&Card) -> Value,
    ) -> AgentTurn {
        wait::wait_for("work to show", || {
            (sidecar.notified("openTurn").len() >= count).then_some(())
        });
        self.finish(sidecar, self.step(sidecar, "agent", json!([])), person)
    }

    /// Runs cards and further steps until the turn ends.
    #[track_caller]
    pub fn finish(
        &mut self,
        sidecar: &Sidecar,
        mut step: Generation,
        mut person: impl FnMut(&Card) -> Value,
    ) -> AgentTurn {
        let mut turn = AgentTurn::default();
        loop {
            turn.end = step.wait();
            turn.text += &turn.end.text;
            turn.reasoning += &turn.end.reasoning;
            if turn.end.reason() == "stop" && !self.inbox.lock().unwrap().is_empty() {
                step = self.step(sidecar, "card", json!([]));
                continue;
            }
            if turn.end.reason() != "tool-calls" {
                self.options["hasHistory"] =
                    (self.options["hasHistory"] == true || !turn.text.is_empty()).into();
                return turn;
            }
            turn.cards.push(self.run_card(sidecar, turn.end.call(), &mut person));
            step = self.step(sidecar, "card", json!([]));
        }
    }

    /// Runs the card of a step's `tool-call` block. A null from `person` leaves it unanswered.
    #[track_caller]
    pub fn run_card(
        &self,
        sidecar: &Sidecar,
        call: &Value,
        mut person: impl FnMut(&Card) -> Value,
    ) -> Card {
        let arguments = serde_json::from_str(string(&call["arguments"])).unwrap();
        let mut card = Card {
            tool: string(&call["name"]).into(),
            arguments,
            asks: Vec::new(),
            result: Value::Null,
        };
        let mut params = json!({"sessionId": self.options["sessionId"], "card": call["id"]});
        let (id, messages) = sidecar.listen();
        sidecar.link.lock().unwrap().cards.insert(string(&call["id"]).into(), id);
        sidecar.send(&json!({"jsonrpc": "2.0", "id": id, "method": "card", "params": params}));
        while card.result.is_null() {
            let mut message = messages.recv_timeout(wait::patience()).expect("the card closes");
            if message["method"] == "ask" {
                card.asks.push(message["params"]["ask"].take());
                params["answer"] = person(&card);
                sidecar.notify("answer", params.clone());
            }
            card.result = message["result"].take();
        }
        card
    }

    /// Ends DSH's turn, as Stop does.
    pub fn stop(&self, sidecar: &Sidecar) {
        sidecar.notify("endTurn", json!({"sessionId": self.options["sessionId"]}));
    }
}

fn typed_source() -> Value {
    json!({"kind": "user", "rpcId": "1"})
}
