//! An earlier conversation, from the updates by which `session/load` replays it.

use dsh_turn::agent::Action;
use serde_json::Value;

use super::call;

/// A message of the person's, and all that the agent did about it.
#[derive(Debug, Default, PartialEq)]
pub struct PastTurn {
    pub message: String,
    pub answer: Vec<Past>,
}

#[derive(Debug, PartialEq)]
pub enum Past {
    Text(String),
    Thought(String),
    Action { action: Action, has_failed: bool },
}

/// The CLI replays each message and each finished call as one update.
pub fn turns<'a>(updates: impl IntoIterator<Item = &'a Value>) -> Vec<PastTurn> {
    let mut turns = Vec::<PastTurn>::new();
    for update in updates {
        let content = &update["content"];
        let words = || match content["text"].as_str() {
            Some(text) => text.to_owned(),
            None => format!("[{}]", content["type"].as_str().unwrap_or("?")),
        };
        let past = match update["sessionUpdate"].as_str() {
            Some("user_message_chunk") => {
                match turns.last_mut().filter(|turn| turn.answer.is_empty()) {
                    Some(turn) => turn.message.extend(["\n\n", &words()]),
                    None => turns.push(PastTurn { message: words(), answer: Vec::new() }),
                }
                continue;
            }
            Some("agent_message_chunk") => Past::Text(words()),
            Some("agent_thought_chunk") => Past::Thought(words()),
            Some("tool_call") => Past::Action {
                action: call::action(update),
                has_failed: update["status"] == "failed",
            },
            _ => continue,
        };
        match turns.last_mut() {
            Some(turn) => turn.answer.push(past),
            None => turns.push(PastTurn { message: String::new(), answer: vec![past] }),
        }
    }
    turns
}
