//! Gives any MCP client an `ask_human` tool, which you answer at this terminal whenever you like.
//!
//! Run `cargo run --example ask_human`, and add the printed entry to your client's MCP servers.

use std::collections::VecDeque;

use deferred_mcp::{Bridge, Call, Content, Event, Tool, ToolResult};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bridge = Bridge::bind("ask-human", "1.0.0").await?;
    let mut endpoint = bridge.endpoint();
    let schema = serde_json::from_value(json!({
        "type": "object",
        "properties": {"question": {"type": "string"}},
        "required": ["question"],
    }))?;
    endpoint.set_tools(vec![Tool::new("ask_human", "Asks the user a question", schema)])?.await;

    let headers = json!({"Authorization": endpoint.authorization()});
    println!("{}", json!({"type": "http", "url": endpoint.url(), "headers": headers}));
    eprintln!("Each line that you type answers the oldest open question.");

    let mut questions = VecDeque::<Call>::new();
    let mut answers = BufReader::new(stdin()).lines();
    loop {
        tokio::select! {
            event = endpoint.next_event() => match event {
                Event::Call(call) => questions.extend(ask(call)),
                Event::Abandoned(id) => {
                    eprintln!("#{} was withdrawn.", id.get());
                    questions.retain(|call| call.id() != id);
                }
                _ => {}
            },
            answer = answers.next_line() => {
                let Some(answer) = answer? else { return Ok(()) };
                let result = ToolResult::success(vec![Content::text(answer)]);
                if questions.pop_front().is_none_or(|call| call.respond(result).is_err()) {
                    eprintln!("Nobody is waiting for that answer.");
                }
            }
        }
    }
}

/// Shows the call's question, or turns the call away: the bridge checks no name and no argument.
fn ask(call: Call) -> Option<Call> {
    let question = call.arguments().get("question").and_then(|question| question.as_str());
    if let ("ask_human", Some(question)) = (call.name(), question) {
        eprintln!("#{}: {question}", call.id().get());
        return Some(call);
    }
    let _ = call.respond(ToolResult::error(vec![Content::text("Call ask_human with a question.")]));
    None
}
