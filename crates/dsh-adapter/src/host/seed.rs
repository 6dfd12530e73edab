//! An earlier conversation as the events with which DSH makes a new one.

use agy_programs::agent::history::{Past, PastTurn};
use dsh_turn::request::DEFAULT_MODEL;
use dsh_turn::{Text, text};
use serde_json::{Value, json};

use super::links::Links;
use super::request::ReplayState;
use super::{card, markdown};

/// Each event lacks only its number and its time. `provider` is our name in DSH.
pub(crate) fn events(turns: Vec<PastTurn>, provider: &str, is_chinese: bool) -> Vec<Value> {
    let mut events = Vec::new();
    for (turn, PastTurn { message, answer }) in (1_u32..).zip(turns) {
        let place = json!({"turn": turn, "step": 1});
        let event = |kind: &str, data: Value| json!({"type": kind, "data": data});
        let shown =
            |kind: &str, data: Value| json!({"type": kind, "data": data, "surfaceOp": "append"});
        let of = |role: &str, content: Value, source: Value| json!({"id": format!("imported-{turn}-{role}"), "role": role, "content": content, "source": source});
        events.extend([
            event("turn/start", json!({"turn": turn})),
            event("step/start", place.clone()),
        ]);
        if turn == 1 {
            // Without it the conversation works at first, and can't be loaded after a restart.
            let system = of("system", json!([]), json!({"kind": "system-prompt"}));
            events.push(shown("system/message", json!({"turn": 1, "step": 1, "message": system})));
        }
        if !message.is_empty() {
            let words = json!([{"type": "text", "text": message}]);
            events.push(shown("user/message", of("user", words, json!({"kind": "user"}))));
        }
        if !answer.is_empty() {
            let source = json!({"kind": "model", "provider": provider, "model": DEFAULT_MODEL, "replayState": ReplayState::of_agent()});
            let blocks = answer.into_iter().map(|past| block(past, is_chinese)).collect();
            let data = json!({"turn": turn, "step": 1, "message": of("assistant", blocks, source), "stream": []});
            events.push(shown("assistant/message", data));
        }
        let end = json!({"turn": turn, "reason": {"kind": "completed"}});
        events.extend([event("step/end", place), event("turn/end", end)]);
    }
    events
}

fn block(past: Past, is_chinese: bool) -> Value {
    let text = match past {
        Past::Thought(text) => return json!({"type": "reasoning", "text": text}),
        Past::Text(text) => Links::whole(&text),
        Past::Action { action, has_failed } => {
            use dsh_turn::agent::Action::{Command, Edit, Read};
            let verb = match action {
                _ if has_failed => text!("Failed or refused:", "失败或被拒绝："),
                Command { .. } => text!("Ran:", "运行："),
                Edit(_) => text!("Changed:", "修改："),
                Read { .. } => text!("Read:", "读取："),
                _ => text!("Used:", "使用："),
            };
            let line: Text = verb + card::title(&action).map(markdown::literal);
            format!("> {}\n\n", line.in_language(is_chinese))
        }
    };
    json!({"type": "text", "text": text})
}
