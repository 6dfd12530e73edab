//! The actions of Google's own agent, in the frames of the standalone server or of `agy acp`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::calls::option;
use super::turn::{Interruption, Turn};
use super::{random_hex, string};
use crate::Shape;
use crate::sim::act::{ARTIFACTS, Act, PLAN, Run};
use crate::sim::{Entry, Event, Permission, Violation};

/// An action that was announced and has not ended.
pub(super) struct Open {
    call: Value,
    subject: String,
    has_begun: bool,
}

impl Turn {
    pub(super) fn is_cli(&self) -> bool {
        self.server.shape == Shape::Cli
    }

    fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix(ARTIFACTS) {
            None => self.session.folder.join(path),
            Some(name) if !self.is_cli() => self.session.artifacts().join(name),
            Some(name) => {
                let brain =
                    std::env::home_dir().unwrap_or_default().join(".gemini/antigravity-cli/brain");
                brain.join(&self.session.id).join(name)
            }
        }
    }

    fn content_of(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.server.outside.read(&self.path(path)).unwrap_or_default())
            .into()
    }

    /// Leaves what the model reads of it in `outcomes`.
    pub(super) async fn act(&self, act: &Act, asks: bool) -> Result<(), Interruption> {
        self.record_text();
        self.report_usage();
        self.act_as(None, act, asks).await
    }

    /// `subagent` is the id of the one whose action it is.
    pub(super) async fn act_as(
        &self,
        subagent: Option<&str>,
        act: &Act,
        asks: bool,
    ) -> Result<(), Interruption> {
        if !self.session.is_agent {
            self.server.violation(Violation::NotSimulated, "an action with the tools off");
        }
        let (mut call, diff) = self.describe(act);
        if let Some(subagent) = subagent.filter(|_| self.is_cli()) {
            call["toolCallId"] = format!("{subagent}:{}", string(&call["toolCallId"])).into();
        }
        let never_asks = match act {
            Act::Read(_) => true,
            Act::Create { path, .. } => self.is_cli() && path.starts_with(ARTIFACTS),
            Act::Subagent { .. } | Act::Timer(_) => self.is_cli(),
            _ => false,
        };
        let asks = asks && !never_asks;
        let mut announced = call.clone();
        announced["content"] = if self.is_cli() { Value::Null } else { diff.clone() };
        self.send(
            "tool_call",
            &announced,
            if asks && !self.is_cli() { "pending" } else { "in_progress" },
            json!({}),
        );
        self.open_acts.borrow_mut().push(Open {
            call: call.clone(),
            subject: act.subject().into(),
            has_begun: false,
        });

        if let Act::Ask { question, options } = act {
            let answer = self.put_question(&call, question, options).await;
            self.end(&call, "completed", json!({"rawOutput": "Response received"}));
            self.note_outcome(format!("Answer: {answer}"));
            return Ok(());
        }
        if asks && !self.get_leave(act, &call, diff).await {
            self.end(&call, "failed", json!({"rawOutput": "Rejected by user"}));
            self.note_outcome(format!("Refused: {}", act.subject()));
            return if self.is_cli() && subagent.is_none() {
                Err(Interruption::Stop("end_turn".into()))
            } else {
                Ok(())
            };
        }
        self.server.log(Event::Acted(act.subject().into()));
        self.open_acts.borrow_mut().iter_mut().for_each(|open| open.has_begun |= open.call == call);
        let outcome = self.carry_out(act, call).await;
        self.note_outcome(outcome);
        Ok(())
    }

    fn note_outcome(&self, outcome: String) {
        self.record(Entry::Result(super::limits::notice("", &outcome)));
        self.outcomes.borrow_mut().push(outcome);
    }

    /// The call's fields, and its diff.
    fn describe(&self, act: &Act) -> (Value, Value) {
        let (is_cli, file) = (self.is_cli(), self.path(act.subject()));
        let (name, kind, input, diff) = match act {
            Act::Read(_) if is_cli => ("read_file", "read", json!({"Path": file}), None),
            Act::Read(_) => ("view_file", "read", json!({"absolute_path": file}), None),
            Act::Edit { old, new, .. } => {
                let input = match is_cli {
                    true => json!({"Path": file, "Target": old, "Replacement": new}),
                    false => {
                        json!({"TargetFile": file, "TargetContent": old, "ReplacementContent": new})
                    }
                };
                (
                    "edit_file",
                    "edit",
                    input,
                    Some(json!({"type": "diff", "path": file, "oldText": old, "newText": new})),
                )
            }
            Act::Create { path, content } => {
                let (name, mut input) = match is_cli {
                    true if path.starts_with(ARTIFACTS) => {
                        ("write_file", json!({"Path": file, "Content": content}))
                    }
                    true => ("write_file", json!({"Path": file})),
                    false => ("create_file", json!({"TargetFile": file, "CodeContent": content})),
                };
                if let Some(artifact) = path.strip_prefix(ARTIFACTS) {
                    input["ArtifactMetadata"] = json!({"RequestFeedback": artifact == PLAN});
                }
                (
                    name,
                    "edit",
                    input,
                    Some(json!({"type": "diff", "path": file, "newText": content})),
                )
            }
            Act::Run(run) if is_cli => {
                ("run_command", "execute", json!({"CommandLine": run.line}), None)
            }
            Act::Run(run) => (
                "run_command",
                "execute",
                json!({"CommandLine": run.line, "Cwd": self.session.folder}),
                None,
            ),
            Act::Search { query, .. } => ("search_web", "search", json!({"query": query}), None),
            Act::Draw { .. } => ("generate_image", "other", json!({"Prompt": "A square"}), None),
            Act::Subagent { role, .. } => {
                let one = json!({"Prompt": "Help", "Role": role, "TypeName": "self"});
                (
                    "invoke_subagent",
                    "other",
                    if is_cli { one } else { json!({"Subagents": [one]}) },
                    None,
                )
            }
            Act::Timer(wait) => (
                "schedule",
                "other",
                json!({"Prompt": wait.line, "IsDaemon": wait.is_daemon}),
                None,
            ),
            Act::Tool(name) => (name.as_str(), "other", json!({"Prompt": "Help"}), None),
            Act::Ask { question, .. } if !is_cli => {
                let id = format!("interaction_{}", random_hex(8));
                return (json!({"toolCallId": id, "title": question, "rawInput": {}}), Value::Null);
            }
            Act::Ask { .. } => ("ask_question", "other", json!({}), None),
        };
        let title = if let Act::Run(run) = act { run.line.clone() } else { format!("Run {name}?") };
        let mut call =
            json!({"toolCallId": random_hex(32), "title": title, "kind": kind, "rawInput": input});
        if matches!(kind, "read" | "edit") {
            call["locations"] = json!([{"path": file}]);
        }
        if is_cli {
            call["name"] = name.into();
        }
        (call, json!(diff.map(|diff| [diff])))
    }

    async fn get_leave(&self, act: &Act, call: &Value, diff: Value) -> bool {
        let mut options =
            vec![option("allow", "Allow", "allow_once"), option("deny", "Deny", "reject_once")];
        if self.is_cli() {
            self.send("tool_call_update", call, "pending", json!({}));
        } else if call["kind"] != "edit" {
            options.insert(0, option("allow_always", "Allow Always (risky)", "allow_always"));
        }
        let mut asked = call.clone();
        (asked["status"], asked["content"]) = ("pending".into(), diff);
        self.server.log(Event::Asked(act.subject().into()));
        let permission = self.ask(act.subject(), asked, &options).await;
        if permission.outcome == "allow_always" {
            self.server.violation(Violation::AllowAlways, act.subject());
        }
        permission.granted
    }

    async fn put_question(&self, call: &Value, question: &str, options: &[String]) -> String {
        let numbered = || (1..).map(|number: u32| number.to_string()).zip(options);
        let label =
            |id: &str| numbered().find(|(number, _)| number == id).map(|(_, label)| label.clone());
        if !self.is_cli() {
            let options: Vec<_> =
                numbered().map(|(id, label)| option(&id, label, "allow_once")).collect();
            return label(&self.ask(question, call.clone(), &options).await.outcome)
                .unwrap_or("none".into());
        }
        if !self.server.takes_forms.get() {
            self.server.violation(Violation::NotSimulated, "a question as text");
        }
        let choices: Vec<_> =
            numbered().map(|(id, label)| json!({"const": id, "title": label})).collect();
        let fields = json!({"q1": {"type": "string", "title": question, "oneOf": choices}, "q1_other": {"type": "string"}});
        let params = json!({
            "sessionId": self.session.id, "toolCallId": call["toolCallId"], "mode": "form",
            "message": question, "requestedSchema": {"type": "object", "properties": fields},
        });
        let content =
            &self.server.wire.request("elicitation/create", params).await["result"]["content"];
        let answer = label(string(&content["q1"])).or(content["q1_other"].as_str().map(Into::into));
        let (granted, outcome) = (answer.is_some(), answer.unwrap_or("none".into()));
        self.server.log(Event::Permission(Permission {
            subject: question.into(),
            outcome: outcome.clone(),
            granted,
        }));
        outcome
    }

    async fn carry_out(&self, act: &Act, mut call: Value) -> String {
        if matches!(act, Act::Create { .. }) && !self.is_cli() {
            // The call that was granted stays open, and fails when the turn ends.
            let id = format!("{}:{}", self.session.id, random_hex(4));
            let input = json!({"file_path": self.path(act.subject())});
            call = json!({"toolCallId": id, "title": "Running edit_file", "kind": "edit", "locations": call["locations"], "rawInput": input});
            self.send("tool_call", &call, "in_progress", json!({}));
        } else {
            self.send("tool_call_update", &call, "in_progress", json!({}));
        }
        if let Act::Run(run) = act {
            self.server.outside.start_command(&self.session.id, &self.path(""), &run.line).await;
        }
        let (ending, outcome) = match act {
            // The server ends a read only with the turn.
            Act::Read(path) if !self.is_cli() => return format!("Read: {}", self.content_of(path)),
            Act::Read(path) => (json!({}), format!("Read: {}", self.content_of(path))),
            Act::Edit { path, old, new } => {
                self.write(path, self.content_of(path).replacen(old, new, 1))
            }
            Act::Create { path, content } => self.write(path, content.clone()),
            Act::Run(run) if run.is_background => {
                self.background.borrow_mut().push((call, act.clone()));
                return format!("Started: {}", run.line);
            }
            Act::Run(run) => {
                self.wait_for(run).await;
                self.command_ending(run)
            }
            Act::Subagent { .. } | Act::Timer(_) => {
                self.background.borrow_mut().push((call.clone(), act.clone()));
                (json!({}), format!("Started: {}", act.subject()))
            }
            Act::Search { found, .. } => (
                json!({"content": [block(json!({"type": "text", "text": found}))]}),
                "Found".into(),
            ),
            Act::Draw { base64 } => {
                let image =
                    block(json!({"type": "image", "data": base64, "mimeType": "image/png"}));
                (
                    json!({"content": [image], "rawOutput": {"imagePath": "/art/square.png"}}),
                    "Drawn".into(),
                )
            }
            Act::Tool(_) | Act::Ask { .. } => {
                (json!({"rawOutput": "Tool execution"}), "Used".into())
            }
        };
        self.end(&call, "completed", ending);
        outcome
    }

    fn write(&self, path: &str, content: String) -> (Value, String) {
        let diff = json!({"type": "diff", "path": self.path(path), "oldText": self.content_of(path), "newText": content});
        let _ = self.server.outside.write(&self.path(path), content.as_bytes());
        let ending = if self.is_cli() {
            json!({"rawOutput": {}, "content": [diff]})
        } else {
            json!({"rawOutput": "Edit"})
        };
        (ending, format!("Wrote: {path}"))
    }

    pub(super) fn command_ending(&self, Run { line, output, code, .. }: &Run) -> (Value, String) {
        self.server.log(Event::Finished(line.clone()));
        let printed = output.replace('\n', "\r\n");
        let told = format!("Command exited with code {code}.\n\nCommand output:\n{printed}");
        let ending = match self.is_cli() {
            true => {
                json!({"rawOutput": {"output": told, "exit_code": code}, "content": [block(json!({"type": "text", "text": told}))]})
            }
            false => json!({"rawOutput": {"exitCode": code, "combinedOutput": printed}}),
        };
        (ending, format!("Ran: {line}"))
    }

    /// Ends what is still open, as the program does when the turn is over or cancelled.
    pub(super) fn end_acts(&self) {
        for (_, act) in self.background.take().into_iter().filter(|it| !matches!(it.1, Act::Run(_)))
        {
            self.server.log(Event::CutShort(act.subject().into()));
        }
        for Open { call, subject, has_begun } in self.open_acts.take() {
            if has_begun && call["kind"] == "execute" {
                self.server.log(Event::CutShort(subject));
            }
            let status = if call["kind"] == "read" { "completed" } else { "failed" };
            let why = (call["title"] == "Run create_file?")
                .then_some("Tool call was approved but never executed.");
            self.send("tool_call_update", &call, status, json!({"rawOutput": why}));
        }
    }

    pub(super) fn end(&self, call: &Value, status: &str, fields: Value) {
        self.open_acts.borrow_mut().retain(|open| open.call != *call);
        self.send("tool_call_update", call, status, fields);
    }

    /// The CLI repeats the whole call in every frame, and the server only its id.
    fn send(&self, kind: &str, call: &Value, status: &str, more: Value) {
        let is_whole = kind == "tool_call" || self.is_cli();
        let mut update =
            if is_whole { call.clone() } else { json!({"toolCallId": call["toolCallId"]}) };
        (update["sessionUpdate"], update["status"]) = (kind.into(), status.into());
        if let (Value::Object(update), Value::Object(more)) = (&mut update, more) {
            update.extend(more);
            update.retain(|_, value| !value.is_null());
        }
        self.server.wire.update(&self.session.id, &update);
    }
}

fn block(content: Value) -> Value {
    json!({"type": "content", "content": content})
}
