//! One generation's chunks, checked for the order that DSH relies on but does not check.

use std::sync::mpsc;

use serde_json::Value;

use crate::{json::string, wait};

/// A request whose answer is on its way.
#[derive(Debug)]
pub struct Generation {
    messages: mpsc::Receiver<Value>,
    open_block: Option<String>,
    answer: Answer,
}

/// What a generation has streamed.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// The generation's id, for [`Sidecar::abort`](super::Sidecar::abort).
    pub id: u64,
    /// All its text.
    pub text: String,
    /// All its reasoning, which also carries progress.
    pub reasoning: String,
    /// Its closed blocks.
    pub blocks: Vec<Value>,
    /// The `usage` that it reported.
    pub usage: Value,
    /// The input that it reported, cached or not: the context's size.
    pub input_tokens: Option<u64>,
    /// The `finish` chunk.
    pub finish: Value,
}

impl Generation {
    pub(super) fn new(id: u64, messages: mpsc::Receiver<Value>) -> Generation {
        Generation { messages, open_block: None, answer: Answer { id, ..Answer::default() } }
    }

    /// Its id, for [`Sidecar::abort`](super::Sidecar::abort).
    pub fn id(&self) -> u64 {
        self.answer.id
    }

    /// Reads until the answer so far meets `condition`, which must happen before it finishes.
    #[track_caller]
    pub fn read_until(&mut self, condition: impl Fn(&Answer) -> bool) -> &Answer {
        while !condition(&self.answer) {
            assert!(self.answer.finish.is_null(), "it finished first: {:?}", self.answer);
            let message = self.messages.recv_timeout(wait::patience());
            let message = message.unwrap_or_else(|end| panic!("{end}, after {:?}", self.answer));
            assert!(message["error"].is_null(), "the request was refused: {message}");
            self.take(&message["params"]["chunk"]);
        }
        &self.answer
    }

    /// Reads to the finish.
    #[track_caller]
    pub fn wait(mut self) -> Answer {
        self.read_until(|answer| !answer.finish.is_null());
        self.answer
    }

    /// The message of the JSON-RPC error with which the request was turned away unread.
    #[track_caller]
    pub fn refusal(self) -> String {
        let reply = self.messages.recv_timeout(wait::patience()).expect("the sidecar replies");
        reply["error"]["message"].as_str().expect("a refusal").to_owned()
    }

    fn take(&mut self, chunk: &Value) {
        let delta = chunk["text"].as_str().or(chunk["argumentsDelta"].as_str());
        if let Some(delta) = delta {
            self.open_block.as_mut().expect("a delta lies in a block").push_str(delta);
        }
        match string(&chunk["type"]) {
            "block-start" => assert_eq!(self.open_block.replace(String::new()), None),
            "text-delta" => self.answer.text.extend(delta),
            "reasoning-delta" => self.answer.reasoning.extend(delta),
            "block-end" => {
                let block = &chunk["block"];
                let whole = block["text"].as_str().or(block["arguments"].as_str());
                assert_eq!(self.open_block.take().as_deref(), whole, "a block is its deltas");
                self.answer.blocks.push(block.clone());
            }
            "usage" => {
                let count = |name| chunk["usage"][name].as_u64().unwrap_or_default();
                self.answer.input_tokens = Some(count("inputTokens") + count("cacheReadTokens"));
                self.answer.usage = chunk["usage"].clone();
            }
            "finish" => {
                assert_eq!(self.open_block, None, "a block is open at the finish");
                self.answer.finish = chunk.clone();
            }
            _ => {}
        }
    }
}

impl Answer {
    /// `stop`, `tool-calls`, `max-tokens`, `aborted` or `error`.
    pub fn reason(&self) -> &str {
        string(&self.finish["reason"]["kind"])
    }

    /// The text of an answer that ended well.
    #[track_caller]
    pub fn said(&self) -> &str {
        assert_eq!(self.reason(), "stop", "{self:?}");
        &self.text
    }

    /// The `tool-call` block of an answer that ended in one.
    #[track_caller]
    pub fn call(&self) -> &Value {
        assert_eq!(self.reason(), "tool-calls", "{self:?}");
        self.blocks.last().expect("a tool call is a block")
    }

    /// Every `tool-call` block.
    pub fn calls(&self) -> Vec<&Value> {
        self.blocks.iter().filter(|block| block["type"] == "tool-call").collect()
    }

    /// The code and the message of an answer that failed.
    #[track_caller]
    pub fn failure(&self) -> (&str, &str) {
        assert_eq!(self.reason(), "error", "{self:?}");
        let failure = &self.finish["reason"]["failure"];
        (string(&failure["code"]), string(&failure["message"]))
    }
}
