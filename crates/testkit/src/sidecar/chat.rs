//! A history that grows, and is retried, as DSH's is.

use serde_json::{Value, json};

use super::{Answer, Generation, Sidecar};
use crate::{dsh::text, json::string};

const RETRY_POLICY: &str = "../dsh-adapter/plugin/retry-policy.json";

/// One of DSH's conversations. Edit its fields to fork, compact or switch models.
#[derive(Clone, Debug)]
pub struct Chat {
    /// The history, which opens with the system prompt.
    pub messages: Vec<Value>,
    /// The rest of the request: `sessionId`, `model`, `tools` and `cwd` at first.
    pub options: Value,
    /// The code of each failure that was retried.
    pub retried: Vec<String>,
}

impl Chat {
    /// A conversation with one tool, `bash`.
    pub fn new(id: &str) -> Chat {
        let parameters = json!({"type": "object", "properties": {"command": {"type": "string"}}});
        let bash =
            json!({"name": "bash", "description": "Runs a command.", "parameters": parameters});
        Chat {
            messages: vec![json!({"role": "system", "content": [text("You are in DSH.")]})],
            options: json!({"sessionId": id, "model": "server-default", "tools": [bash], "cwd": "/project"}),
            retried: Vec::new(),
        }
    }

    /// Adds the human's message.
    pub fn say(&mut self, words: &str) -> &mut Chat {
        self.say_blocks(vec![text(words)])
    }

    /// Adds the human's message, from blocks such as [`Sidecar::attach`] returns.
    pub fn say_blocks(&mut self, content: Vec<Value>) -> &mut Chat {
        self.messages.push(json!({"role": "user", "source": {"kind": "user"}, "content": content}));
        self
    }

    /// Adds the result of the call that `answer` ended in.
    #[track_caller]
    pub fn give_result(&mut self, answer: &Answer, result: &str) -> &mut Chat {
        self.answer_call(answer.call(), result)
    }

    /// Adds the result of one `tool-call` block.
    pub fn answer_call(&mut self, call: &Value, result: &str) -> &mut Chat {
        self.messages
            .push(json!({"role": "tool", "toolCallId": call["id"], "content": [text(result)]}));
        self
    }

    /// Adds a result for each call of `answer`, made from the call's arguments.
    pub fn give_results(&mut self, answer: &Answer, result: impl Fn(&str) -> String) -> &mut Chat {
        for call in answer.calls() {
            self.answer_call(call, &result(string(&call["arguments"])));
        }
        self
    }

    /// Says `words`, and runs the generation that answers them.
    #[track_caller]
    pub fn ask(&mut self, sidecar: &Sidecar, words: &str) -> Answer {
        self.say(words).run(sidecar)
    }

    /// Runs one generation under the shim's retry policy, without its pauses, and keeps the answer.
    #[track_caller]
    pub fn run(&mut self, sidecar: &Sidecar) -> Answer {
        let policy = fs_err::read(crate::tools::asset(RETRY_POLICY)).unwrap();
        let policy: Value = serde_json::from_slice(&policy).unwrap();
        for _ in 0..policy["maxRetries"].as_u64().unwrap() {
            let answer = self.keep(self.start(sidecar));
            let code = &answer.finish["reason"]["failure"]["code"];
            if !policy["retryableCodes"].as_array().unwrap().contains(code) {
                return answer;
            }
            self.retried.push(string(code).to_owned());
        }
        self.keep(self.start(sidecar))
    }

    /// Sends the history once. Pass the generation to [`keep`](Self::keep).
    pub fn start(&self, sidecar: &Sidecar) -> Generation {
        sidecar.generate(self.request())
    }

    /// The request as DSH would make it now.
    pub fn request(&self) -> Value {
        let mut request = self.options.clone();
        request["messages"] = self.messages.clone().into();
        request
    }

    /// Waits for the finish, and keeps what DSH would: nothing of a failure, the text of a stop.
    #[track_caller]
    pub fn keep(&mut self, generation: Generation) -> Answer {
        let answer = generation.wait();
        if answer.reason() != "error" && !answer.blocks.is_empty() {
            let source = json!({"kind": "model", "replayState": answer.finish["replayState"]});
            self.messages
                .push(json!({"role": "assistant", "source": source, "content": answer.blocks}));
        }
        answer
    }
}
