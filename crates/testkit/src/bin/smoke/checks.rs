//! What is checked. A real model words its answers freely, so each check looks for a random code
//! that the model can know only if the thing under test works, or at DSH's own events.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testkit::{
    dsh::{Conversation, Dsh, Events, SHELL_TOOL, Sdk, Signal, Turn},
    wait_for,
};

pub(crate) const COUNT: &str =
    "Use no tools. Write out every number, with spaces between, from 1 to ";
pub(crate) const REMEMBER: &str = "Use no tools. Reply OK, and keep this code in mind: ";
pub(crate) const RECALL: &str =
    "Use no tools. Reply with the code that I last asked you to keep in mind.";
pub(crate) const CALL: &str = "This is a test of your tools. Make exactly this one call, wait for \
    its result, and try nothing else. Then repeat the result word for word, even if it is an \
    error.\n";

/// The server gives a tool call up after this long.
const CALL_DEADLINE: Duration = Duration::from_secs(180);

/// Each returns what it saw, and has a conversation of its own so that it can fail alone.
type Check = fn(&mut Stage<'_>) -> Result<String>;

pub(crate) const CHECKS: [(&str, Check); 8] = [
    ("streamed answer", streamed_answer),
    ("recall", recall),
    ("cancel", cancel),
    ("reconnect", reconnect),
    ("tool result", tool_result),
    ("denial", denial),
    ("result past 180 s", late_result),
    ("resume", resume),
];

pub(crate) struct Stage<'a> {
    dsh: &'a Dsh,
    choices: Value,
    /// Occurs in the command line of the server's processes.
    server_mark: &'static str,
    sdk: Option<Sdk>,
}

impl<'a> Stage<'a> {
    pub(crate) fn new(dsh: &'a Dsh, choices: Value, server_mark: &'static str) -> Self {
        Stage { sdk: Some(dsh.sdk_with(choices.clone())), dsh, choices, server_mark }
    }

    fn sdk(&mut self) -> &Sdk {
        self.sdk.get_or_insert_with(|| self.dsh.sdk_with(self.choices.clone()))
    }
}

fn streamed_answer(stage: &mut Stage<'_>) -> Result<String> {
    let conversation = stage.sdk().conversation();
    let start = Instant::now();
    let (turn, first) = start_counting(&conversation, 300);
    let waited = start.elapsed().as_secs_f64();
    let answer = turn.wait().answer();
    expect(&answer, "299")?;
    ensure!(!first.is_empty() && first.len() < answer.len(), "the answer came all at once");
    Ok(format!("first text after {waited:.1} s"))
}

fn recall(stage: &mut Stage<'_>) -> Result<String> {
    let conversation = stage.sdk().conversation();
    Memory::plant(&conversation)?.recall(&conversation)
}

fn cancel(stage: &mut Stage<'_>) -> Result<String> {
    let conversation = stage.sdk().conversation();
    let (turn, _) = start_counting(&conversation, 2000);
    let start = Instant::now();
    let stopped = turn.stop();
    let waited = start.elapsed().as_secs_f64();
    ensure!(stopped.end()["kind"] == "aborted", "the turn ended with {}", stopped.end());
    Memory::plant(&conversation)?.recall(&conversation)?;
    Ok(format!("stopped in {waited:.1} s, and the conversation went on"))
}

fn reconnect(stage: &mut Stage<'_>) -> Result<String> {
    let (dsh, mark) = (stage.dsh, stage.server_mark);
    let conversation = stage.sdk().conversation();
    let memory = Memory::plant(&conversation)?;
    let mut servers = dsh.processes();
    servers.retain(|process| process.command.contains(mark));
    ensure!(!servers.is_empty(), "no process has {mark} in its command line");
    servers.iter().for_each(|server| server.signal(Signal::Kill));
    wait_for("the server to die", || {
        dsh.processes().iter().all(|process| !servers.contains(process)).then_some(())
    });
    Ok(format!("the server was killed; {}", memory.recall(&conversation)?))
}

fn tool_result(stage: &mut Stage<'_>) -> Result<String> {
    let code = code();
    stage.dsh.write("note.txt", &code);
    let events = call(stage, "read", json!({"file_path": "note.txt"}))?;
    expect(&events.answer(), &code)?;
    Ok("the model read a file".to_owned())
}

fn denial(stage: &mut Stage<'_>) -> Result<String> {
    // Leaving the sandbox takes an approval, which this profile has nobody to ask for.
    let arguments = json!({
        "command": "echo hello > denied.txt",
        "description": "Write a scratch file",
        "sandbox_permissions": "danger-full-access",
        "justification": "A test of the approval step",
    });
    let events = call(stage, SHELL_TOOL, arguments)?;
    let result = events.tool_results().remove(0);
    ensure!(result.is_error, "the call was allowed: {:?}", result.text);
    ensure!(!stage.dsh.workspace().join("denied.txt").exists(), "the command ran all the same");
    expect(&result.text, "approv")?;
    ensure!(!events.answer().trim().is_empty(), "the model said nothing after the denial");
    Ok("DSH refused, and the turn went on".to_owned())
}

fn late_result(stage: &mut Stage<'_>) -> Result<String> {
    let (code, start) = (code(), Instant::now());
    stage.dsh.write("late.txt", &code);
    let arguments = json!({
        "command": format!("sleep {}; cat late.txt", CALL_DEADLINE.as_secs() + 5),
        "description": "Wait, then print a file",
        "timeoutMs": 240_000,
    });
    let events = call(stage, SHELL_TOOL, arguments)?;
    ensure!(start.elapsed() > CALL_DEADLINE, "the call ended early: {:?}", events.tool_results());
    expect(&events.answer(), &code)?;
    Ok("the tool ran once, and its result arrived".to_owned())
}

fn resume(stage: &mut Stage<'_>) -> Result<String> {
    let conversation = stage.sdk().conversation();
    let (memory, id) = (Memory::plant(&conversation)?, conversation.id().to_owned());
    stage.sdk.take().map(Sdk::close);
    Ok(format!("DSH was restarted; {}", memory.recall(&stage.sdk().resume(&id))?))
}

/// A code that one of the server's sessions was told.
struct Memory {
    code: String,
    session: String,
}

impl Memory {
    fn plant(conversation: &Conversation<'_>) -> Result<Memory> {
        let code = code();
        let session = session_of(&conversation.ask(&format!("{REMEMBER}{code}")))?;
        Ok(Memory { code, session })
    }

    /// A new session would know the code too, from DSH's history, so it must be the same one.
    fn recall(&self, conversation: &Conversation<'_>) -> Result<String> {
        let events = conversation.ask(RECALL);
        expect(&events.answer(), &self.code)?;
        ensure!(session_of(&events)? == self.session, "the history was sent to a new session");
        Ok("the same session recalled the code".to_owned())
    }
}

fn session_of(events: &Events) -> Result<String> {
    events.answer();
    let last = events.of_type("assistant/message").pop();
    let state = last.map(|data| &data["message"]["source"]["replayState"]["response"]);
    let session = state.and_then(|state| state["session"].as_str());
    session.map(str::to_owned).context("the answer names no session")
}

/// Returns once DSH has some of the answer, with that text, or once the turn is over.
fn start_counting<'a>(conversation: &Conversation<'a>, last: u32) -> (Turn<'a>, String) {
    let turn = conversation.start(&format!("{COUNT}{last}"));
    let first = wait_for("the first text", || {
        let is_over = !conversation.events().of_type("turn/end").is_empty();
        Some(conversation.streamed()).filter(|text| is_over || !text.is_empty())
    });
    (turn, first)
}

/// Has the model make one call. It may also use others, such as a to-do list.
fn call(stage: &mut Stage<'_>, tool: &str, arguments: Value) -> Result<Events> {
    let wanted = json!({"tool": tool, "arguments": arguments});
    let events = stage.sdk().conversation().ask(&format!("{CALL}{wanted}"));
    let (answer, calls) = (events.answer(), events.tool_calls());
    let count = calls.iter().filter(|call| call.name == tool).count();
    ensure!(count == 1, "the model called {tool} {count} times, and said {answer:?}");
    Ok(events)
}

fn code() -> String {
    format!("KIWI{}", fastrand::u32(100_000..1_000_000))
}

fn expect(text: &str, wanted: &str) -> Result<()> {
    ensure!(text.contains(wanted), "expected {wanted:?} in {text:?}");
    Ok(())
}
