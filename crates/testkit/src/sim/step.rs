//! What one model response is made of, with a short constructor for each step.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One thing that the model, or the server around it, does. Steps play in order.
///
/// Steps after a tool call play as soon as the call is sent, so `[call(..), die()]` dies with the
/// call parked. Once every call has its result, the model is called again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "each step is described at its constructor")]
pub enum Step {
    Text(String),
    Thought(String),
    Echo,
    Recall(String),
    Chunks {
        count: u32,
        interval_ms: u64,
        text: Option<String>,
    },
    Call {
        tool: String,
        arguments: Value,
    },
    CallUnasked {
        tool: String,
        arguments: Value,
    },
    CallSkipped {
        tool: String,
        arguments: Value,
    },
    CallUnlisted {
        name: String,
        arguments: Value,
    },
    Search {
        query: String,
        ms: u64,
        outcome: Result<String, String>,
    },
    /// See [`act`](super::act).
    Act(super::act::Act),
    ActUnasked(super::act::Act),
    WaitFor(String),
    Pause(u64),
    Used(u64),
    ShowUsage,
    Compact,
    /// The stream breaks off after its text, which only the transcript tells.
    BreakStream,
    Error {
        text: String,
        stderr: Option<String>,
    },
    Stop(String),
    Stdout(String),
    Stderr(String),
    StderrFlood(usize),
    Update(Value),
    Request {
        method: String,
        params: Value,
    },
    Question {
        title: String,
        answers: Vec<String>,
    },
    BuiltinAsks {
        name: String,
        kind: String,
        arguments: Value,
    },
    BuiltinUnasked {
        name: String,
        kind: String,
        arguments: Value,
    },
    Hang,
    Silence,
    Die,
    Poison,
    CloseConversation(Closed),
    LoseEngine,
    ReplyTwice,
    AfterTurn(Vec<Step>),
}

/// What a conversation that the engine has closed does with a further prompt.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closed {
    /// Ends the turn with no text.
    Empty,
    /// Answers `Internal error`.
    Raises,
    /// Never answers.
    Hangs,
}

/// One chunk of the answer.
pub fn text(text: impl Into<String>) -> Step {
    Step::Text(text.into())
}

/// One chunk of reasoning.
pub fn thought(text: impl Into<String>) -> Step {
    Step::Thought(text.into())
}

/// Answers with the newest input.
pub fn echo() -> Step {
    Step::Echo
}

/// Answers with each word that the model holds which begins with `start`.
pub fn recall(start: &str) -> Step {
    Step::Recall(start.into())
}

/// `count` chunks of `text`, `interval_ms` apart.
///
/// Where a script file gives no text, as the benchmark's does, each chunk is
/// [`now_micros`](super::now_micros) at its sending, then a space.
pub fn chunks(count: u32, interval_ms: u64, text: impl Into<String>) -> Step {
    Step::Chunks { count, interval_ms, text: Some(text.into()) }
}

/// Asks permission, then calls the published tool named `tool`, or else the one ending `_<tool>`.
pub fn call(tool: &str, arguments: Value) -> Step {
    Step::Call { tool: tool.into(), arguments }
}

/// Like [`call`], with no permission request.
pub fn call_unasked(tool: &str, arguments: Value) -> Step {
    Step::CallUnasked { tool: tool.into(), arguments }
}

/// Like [`call`], but once permitted it fails in the engine, and no `tools/call` is made.
pub fn call_skipped(tool: &str, arguments: Value) -> Step {
    Step::CallSkipped { tool: tool.into(), arguments }
}

/// Calls a name that nobody published. It reaches the MCP server only if that server is lazy.
pub fn call_unlisted(name: &str, arguments: Value) -> Step {
    Step::CallUnlisted { name: name.into(), arguments }
}

/// Calls `search_web`, which takes `ms` and then ends with an output or an error.
pub fn search(query: &str, ms: u64, outcome: Result<&str, &str>) -> Step {
    Step::Search { query: query.into(), ms, outcome: outcome.map(Into::into).map_err(Into::into) }
}

/// Pauses until the test calls [`Sim::open_gate`](super::Sim::open_gate) with this name.
pub fn wait_for(gate: &str) -> Step {
    Step::WaitFor(gate.into())
}

/// Says nothing for a while.
pub fn pause(ms: u64) -> Step {
    Step::Pause(ms)
}

/// Reports this `used` for the response, whatever the model holds.
pub fn used(tokens: u64) -> Step {
    Step::Used(tokens)
}

/// Sends a `usage_update` now, as one that is a call late comes.
pub fn show_usage() -> Step {
    Step::ShowUsage
}

/// Replaces all but the newest user message with a summary, and notes that in the transcript.
pub fn compact() -> Step {
    Step::Compact
}

/// Ends the turn with a failure told as assistant text, and nothing on stderr.
pub fn error_text(text: impl Into<String>) -> Step {
    Step::Error { text: text.into(), stderr: None }
}

/// Ends the turn with Google's bare message as assistant text. Only stderr marks it as a failure.
pub fn api_error(code: u16, status: &str, message: &str) -> Step {
    let stderr = format!("Error {code}, Message: {message}, Status: {status}, Details: []");
    Step::Error { text: message.into(), stderr: Some(stderr) }
}

/// Says on stderr that the engine will try a failed model call again after `wait`, such as `4s`.
pub fn retry(wait: &str, error: &str) -> Step {
    stderr(format!(
        "I0101 00:00:00.000000 1 local_connection.py:1] harness stderr: I0101 \
         planner_generator.go:359] Encountered retryable api error. retrying in {wait}. Error \
         (The model is currently unreachable.): {error}"
    ))
}

/// Ends the turn with this `stopReason`.
pub fn stop(reason: &str) -> Step {
    Step::Stop(reason.into())
}

/// Prints a line on stdout, as it is.
pub fn stdout(line: impl Into<String>) -> Step {
    Step::Stdout(line.into())
}

/// Prints a line on stderr.
pub fn stderr(line: impl Into<String>) -> Step {
    Step::Stderr(line.into())
}

/// Prints at least this many bytes on stderr, and blocks if nobody drains them.
pub fn stderr_flood(bytes: usize) -> Step {
    Step::StderrFlood(bytes)
}

/// Sends this as the `update` of a `session/update`.
pub fn update(update: Value) -> Step {
    Step::Update(update)
}

/// Sends a request, with `sessionId` added to an object, and waits for the answer.
pub fn request(method: &str, params: Value) -> Step {
    Step::Request { method: method.into(), params }
}

/// A question or trust request: a permission request whose answers are all `allow_once`.
pub fn question(title: &str, answers: &[&str]) -> Step {
    Step::Question { title: title.into(), answers: answers.iter().map(|&a| a.into()).collect() }
}

/// A built-in tool asks permission. `kind` is ACP's, such as `execute`.
pub fn builtin_asks(name: &str, kind: &str, arguments: Value) -> Step {
    Step::BuiltinAsks { name: name.into(), kind: kind.into(), arguments }
}

/// A built-in tool runs with no permission request.
pub fn builtin_unasked(name: &str, kind: &str, arguments: Value) -> Step {
    Step::BuiltinUnasked { name: name.into(), kind: kind.into(), arguments }
}

/// Never ends the turn, and ignores `session/cancel`.
pub fn hang() -> Step {
    Step::Hang
}

/// Says nothing until `session/cancel`.
pub fn silence() -> Step {
    Step::Silence
}

/// Exits with status 1.
pub fn die() -> Step {
    Step::Die
}

/// Fails this prompt with `…EOF`, and every later one in the process.
pub fn poison() -> Step {
    Step::Poison
}

/// Fails as after HTTP 500. The conversation is then of no use in this process.
pub fn close_conversation(then: Closed) -> Step {
    Step::CloseConversation(then)
}

/// Drops any parked call, shakes hands with the MCP server again and retries the turn.
/// A second loss in one turn fails it.
pub fn lose_engine() -> Step {
    Step::LoseEngine
}

/// Sends the prompt's reply twice.
pub fn reply_twice() -> Step {
    Step::ReplyTwice
}

/// Plays steps after the prompt's reply: late updates, or a tool call between turns.
/// They leave no trace in the history.
pub fn after_turn(steps: impl IntoIterator<Item = Step>) -> Step {
    Step::AfterTurn(steps.into_iter().collect())
}
