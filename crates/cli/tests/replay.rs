//! `cargo xtask replay`, on small recordings that are made up here.

use std::path::Path;

use serde_json::{Value, json};
use testkit::dsh::Dsh;
use testkit::sim::{Script, Sim};
use testkit::{Shape, assert_says};

const BINARY: &str = env!("CARGO_BIN_EXE_dsh-antigravity-acp");

#[derive(Default)]
struct Recording(Vec<String>);

impl Recording {
    fn new() -> Self {
        Self::default().open("session/new")
    }

    /// A new process, and the session in it.
    fn open(self, method: &str) -> Self {
        let meta = json!({"antigravity": {"systemPrompt": {"append": true}}});
        let capabilities = json!({"_meta": meta, "mcpCapabilities": {"http": true},
            "sessionCapabilities": {"resume": {}}});
        let model = json!({"id": "model", "name": "Model", "type": "select",
            "currentValue": "small", "options": [{"value": "small", "name": "Small"}]});
        self.request("initialize", json!({}))
            .reply(json!({"protocolVersion": 1, "agentCapabilities": capabilities}))
            .request(method, json!({"_meta": {"antigravity": {"enabledTools": []}}}))
            .reply(json!({"sessionId": "recorded", "configOptions": [model]}))
    }

    fn line(mut self, dir: &str, message: Value) -> Self {
        self.0
            .push(json!({"t_ms": self.0.len(), "dir": dir, "srv": 1, "msg": message}).to_string());
        self
    }

    fn request(self, method: &str, mut params: Value) -> Self {
        params["sessionId"] = "recorded".into();
        self.line("out", json!({"id": 1, "method": method, "params": params}))
    }

    fn reply(self, result: Value) -> Self {
        self.line("in", json!({"id": 1, "result": result}))
    }

    fn prompt(self, text: &str) -> Self {
        self.request("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    fn update(self, kind: &str, mut update: Value) -> Self {
        update["sessionUpdate"] = kind.into();
        let params = json!({"sessionId": "recorded", "update": update});
        self.line("in", json!({"method": "session/update", "params": params}))
    }

    fn text(self, text: &str) -> Self {
        self.update("agent_message_chunk", json!({"content": {"type": "text", "text": text}}))
    }

    fn used(self, tokens: u64) -> Self {
        self.update("usage_update", json!({"used": tokens, "size": 1_000_000}))
    }

    fn end(self, reason: &str) -> Self {
        self.reply(json!({"stopReason": reason}))
    }

    fn save(self, file: &Path) {
        fs_err::write(file, self.0.join("\n")).unwrap();
    }
}

/// The lines printed, and the error if there was one.
fn replay(recordings: &Path) -> (String, Option<String>) {
    let mut report = Vec::new();
    let outcome = testkit::replay::run(Path::new(BINARY), recordings, &mut report);
    (String::from_utf8(report).unwrap(), outcome.err().map(|error| error.to_string()))
}

#[test]
fn one_file_with_a_call_a_cancel_a_resume_and_an_error_passes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("check.ndjson");
    let call = json!({"toolCallId": "c", "title": "Run dsh_weigh?", "kind": "other",
        "status": "pending", "rawInput": {"fruit": "fig"}});
    Recording::new()
        .prompt("Count")
        .text("One, two")
        .line("out", json!({"method": "session/cancel", "params": {"sessionId": "recorded"}}))
        .text(", three")
        .end("cancelled")
        .prompt("Weigh a fig")
        .update("tool_call", call)
        .update("tool_call_update", json!({"toolCallId": "c", "status": "in_progress"}))
        .used(5_000)
        .update("tool_call_update", json!({"toolCallId": "c", "status": "completed"}))
        .text("It is light.")
        .used(9_000)
        .end("end_turn")
        .open("session/resume")
        .prompt("And a plum?")
        .text("Heavier.")
        .used(9_100)
        .end("end_turn")
        .prompt("And a pear?")
        .line("err", json!("Antigravity SDK error processing prompt for session recorded"))
        .line("err", json!("Error 400, Message: No pears, Status: INVALID_ARGUMENT"))
        .text("No pears")
        .end("end_turn")
        .save(&file);
    let line = "ok     check.ndjson: prompts 4, tool calls 1, cancels 1\n";
    assert_eq!(replay(&file), (line.to_owned(), None));
}

#[test]
fn what_check_records_can_be_replayed() {
    for shape in Shape::ALL {
        let script = Script::new().shape(shape).obeying_check();
        let (dsh, sim) = (Dsh::new(), Sim::new(script));
        let file = dsh.workspace().join("check.ndjson");
        let mut check = dsh.command(BINARY);
        let run = dsh.spawn(check.envs(sim.env()).args(["check", "--record"]).arg(&file)).wait();
        assert!(run.status.success(), "{run:?}");
        assert_says(&replay(&file).0, &["ok     check.ndjson", "tool calls 4"]);
    }
}

#[test]
fn a_recording_that_the_sidecar_does_not_match_or_that_is_unreadable_fails() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    fs_err::write(file("passed-over.mcp.ndjson"), "?").unwrap();
    assert_says(&replay(folder.path()).1.unwrap(), &["holds no recording"]);
    assert_says(&replay(&file("absent")).1.unwrap(), &["absent"]);

    let asked = || Recording::new().prompt("Hello");
    // The sidecar ends a turn in which one of the server's own tools has run unasked.
    let ran = json!({"toolCallId": "c", "title": "ls", "kind": "execute", "status": "completed"});
    let answered = asked().update("tool_call", ran).text("Done.").used(5_000).end("end_turn");
    answered.save(&file("built-in.ndjson"));
    asked().save(&file("cut.ndjson"));
    asked().text("Hi.").used(5_000).end("end_turn").save(&file("good.ndjson"));
    fs_err::write(file("prose.ndjson"), "Dear diary").unwrap();

    let (report, error) = replay(folder.path());
    assert_eq!(error.as_deref(), Some("3 of 4 recordings failed"), "{report}");
    assert_says(
        &report,
        &[
            "FAILED built-in.ndjson: session 1: prompt 1: it ended in",
            "FAILED cut.ndjson: it has a prompt with no reply\n",
            "ok     good.ndjson",
            "FAILED prose.ndjson: line 1 is unreadable",
        ],
    );
}
