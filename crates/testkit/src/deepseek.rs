//! A loopback stand-in for DeepSeek's Messages API, so that DSH's own provider can be compared
//! with the plugin. It plays the rules and the model's latency of a simulated server's [`Script`].

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    dsh::{Dsh, Sdk},
    json::{items, string},
    loopback::Listener,
    sim::{Script, Step, now_micros},
};

const PROVIDER: &str = "deepseek-official";
const MODEL: &str = "deepseek-flash";

/// The endpoint. Of a rule it heeds `when`, and the steps `text`, `recall` and `call`.
#[derive(Debug)]
pub struct DeepSeek {
    listener: Listener,
    calls: Arc<Mutex<Vec<Call>>>,
}

/// One call of the model.
#[derive(Clone, Debug)]
pub struct Call {
    /// When it came, by [`now_micros`].
    pub at_micros: u64,
    /// Its system prompt, messages and tools, as compact JSON. DSH adds its own log to the body.
    pub for_the_model: String,
    /// All that followed the model's last response.
    pub input: String,
}

impl DeepSeek {
    /// Listens until dropped.
    pub fn new(script: Script) -> DeepSeek {
        let calls = Arc::<Mutex<_>>::default();
        let seen = Arc::clone(&calls);
        DeepSeek { listener: Listener::start(move |stream| serve(stream, &script, &seen)), calls }
    }

    /// The environment that sends DSH's own provider and search here.
    pub fn env(&self) -> [(&'static str, String); 3] {
        [
            ("DEEPSEEK_BASE_URL", self.listener.url()),
            ("DEEPSEEK_SEARCH_BASE_URL", self.listener.url()),
            ("DEEPSEEK_API_KEY", "unused".to_owned()),
        ]
    }

    /// Has `dsh` use this in place of the plugin, with the same context window.
    pub fn serving(&self, dsh: Dsh) -> Dsh {
        let model = json!({"id": MODEL, "contextWindow": 180_000, "maxTokens": 4096});
        (self.env().into_iter())
            .fold(dsh, |dsh, (name, value)| dsh.with_env(name, value))
            .with_row(json!({"id": "llm-antigravity-acp", "disabled": true}))
            .with_row(json!({"id": "llm-deepseek", "config": {"models": [model]}}))
            .with_row(json!({"id": "agent-default-model", "config": {"provider": PROVIDER, "model": MODEL}}))
    }

    /// The SDK of such a DSH.
    pub fn sdk(dsh: &Dsh) -> Sdk {
        dsh.sdk_with(json!({"provider": PROVIDER, "model": MODEL}))
    }

    /// Every call so far.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }
}

fn serve(mut stream: TcpStream, script: &Script, calls: &Mutex<Vec<Call>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let body = read_body(&stream)?;
    let request: Value = serde_json::from_slice(&body)?;
    let messages = items(&request["messages"]);
    let newest = messages.rsplit(|message| message["role"] == "assistant").next();
    let input = text_of(newest.unwrap_or_default());
    let rule = script.rules.iter().find(|rule| input.contains(&rule.when));
    let Some(rule) = rule else {
        return write!(stream, "HTTP/1.1 400 No rule matches\r\nContent-Length: 0\r\n\r\n");
    };
    let for_the_model =
        ["system", "messages", "tools"].map(|part| request[part].to_string()).concat();
    let number = {
        let mut calls = calls.lock().unwrap();
        calls.push(Call { at_micros: now_micros(), for_the_model, input });
        calls.len()
    };
    thread::sleep(Duration::from_millis(script.latency.model_call_ms));

    let mut response =
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
            .to_owned();
    for event in events(&rule.steps, messages, number, body.len() as u64 / 4) {
        response += &format!("event: {}\ndata: {event}\n\n", string(&event["type"]));
    }
    stream.write_all(response.as_bytes())
}

fn read_body(stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader)
        .lines()
        .take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
        .collect::<io::Result<Vec<_>>>()?;
    let size = head.iter().find_map(|line| {
        line.to_ascii_lowercase().strip_prefix("content-length:")?.trim().parse().ok()
    });
    let mut body = vec![0; size.ok_or(ErrorKind::InvalidData)?];
    reader.read_exact(&mut body)?;
    Ok(body)
}

/// Messages, tool results and text blocks alike, a line apart.
fn text_of(parts: &[Value]) -> String {
    let text = |part: &Value| match &part["content"] {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => text_of(blocks),
        _ => string(&part["text"]).to_owned(),
    };
    parts.iter().map(text).collect::<Vec<_>>().join("\n")
}

fn events(steps: &[Step], messages: &[Value], number: usize, tokens: u64) -> Vec<Value> {
    let say = |text: &str| {
        (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}))
    };
    let (mut blocks, mut reason) = (Vec::new(), "end_turn");
    for step in steps {
        match step {
            Step::Text(text) => blocks.push(say(text)),
            Step::Recall(start) => {
                let held = text_of(messages);
                let words = held.split_whitespace().filter(|word| word.starts_with(start));
                blocks.push(say(&format!("I hold: {}", words.collect::<Vec<_>>().join(" "))));
            }
            Step::Call { tool, arguments } => {
                reason = "tool_use";
                let id = format!("call_{number}_{}", blocks.len());
                blocks.push((
                    json!({"type": "tool_use", "id": id, "name": tool, "input": {}}),
                    json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
                ));
            }
            other => panic!("only the simulated server can play {other:?}"),
        }
    }
    let usage = json!({"input_tokens": tokens, "output_tokens": 1});
    let message = json!({"id": format!("message_{number}"), "role": "assistant", "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, delta)) in blocks.into_iter().enumerate() {
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}
