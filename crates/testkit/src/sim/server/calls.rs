//! Tool calls: announced, permitted, then run strictly one after another.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::mcp::Client;
use super::turn::Turn;
use super::{limits, random_hex, string};
use crate::sim::{Entry, Event, Permission, ToolResult, Violation};

pub(super) struct Target {
    name: String,
    route: Route,
    is_skipped: bool,
}

enum Route {
    Mcp {
        client: Rc<Client>,
        request_id: u64,
    },
    Builtin {
        kind: String,
    },
    Search {
        ms: u64,
        outcome: Result<String, String>,
    },
    /// The engine refuses the name itself, and the client hears nothing.
    Unknown,
}

impl Target {
    pub(super) fn builtin(name: &str, kind: &str) -> Self {
        Self { name: name.into(), route: Route::Builtin { kind: kind.into() }, is_skipped: false }
    }

    fn new(name: &str, client: Option<Rc<Client>>) -> Self {
        let route = client.map(|client| Route::Mcp { request_id: client.next_id(), client });
        Self { name: name.into(), route: route.unwrap_or(Route::Unknown), is_skipped: false }
    }

    pub(super) fn skipped(self) -> Self {
        Self { is_skipped: true, ..self }
    }
}

pub(super) enum Asks {
    Yes,
    No,
}

pub(super) struct Call {
    id: String,
    target: Target,
    arguments: Value,
}

/// The streaming side's view of the calls of one response.
pub(super) struct Queue {
    /// Each call, and whether it is permitted.
    pub(super) sender: mpsc::UnboundedSender<(Rc<Call>, bool)>,
    pub(super) started: watch::Receiver<usize>,
    pub(super) length: usize,
}

impl Queue {
    async fn until_started(&mut self, count: usize) {
        self.started.wait_for(|&started| started >= count).await.expect("the runner outlives us");
    }
}

impl Turn {
    pub(super) fn published(&self, wanted: &str) -> Target {
        let (catalog, suffix) = (self.catalog.borrow(), format!("_{wanted}"));
        let names = catalog.tools.iter().map(|tool| &tool.name);
        // The shortest is the exact name, or else `dsh_read` rather than `dsh_job_read`.
        let found = names.filter(|name| *name == wanted || name.ends_with(&suffix));
        match found.min_by_key(|name| name.len()) {
            Some(name) => Target::new(name, self.client()),
            None => {
                let detail = format!("the script calls {wanted}, which is not published");
                self.server.violation(Violation::NotSimulated, detail);
                Target::new(wanted, None)
            }
        }
    }

    pub(super) fn search(&self, ms: u64, outcome: Result<String, String>) -> Target {
        let route =
            if self.session.has_search { Route::Search { ms, outcome } } else { Route::Unknown };
        Target { name: "search_web".into(), route, is_skipped: false }
    }

    pub(super) fn unlisted(&self, name: &str) -> Target {
        Target::new(name, self.client().filter(|client| !client.endpoint.eager))
    }

    /// Like the engine, asks about every call while the first one runs.
    pub(super) async fn call(
        &self,
        queue: &mut Queue,
        target: Target,
        arguments: &Value,
        asks: Asks,
    ) {
        if self.script.borrow().asks_one_at_a_time {
            // The runner signals each call's end too.
            let _ = queue.started.wait_for(|_| self.open_calls.borrow().is_empty()).await;
        }
        self.record(Entry::Call { tool: target.name.clone(), arguments: arguments.clone() });
        let call = Rc::new(Call { id: random_hex(32), target, arguments: arguments.clone() });
        self.open_calls.borrow_mut().push_back(call.clone());
        let permitted = match (&call.target.route, asks) {
            (Route::Unknown, _) => true,
            (_, Asks::No) => {
                self.announce("tool_call", call.describe("in_progress"));
                true
            }
            (_, Asks::Yes) => {
                self.announce("tool_call", call.describe("pending"));
                self.ask_permission(&call).await
            }
        };
        if !permitted {
            self.announce_end(&call, "failed", "Rejected by user");
        }
        assert!(queue.sender.send((call, permitted)).is_ok(), "the runner outlives us");
        queue.length += 1;
        queue.until_started(1).await;
    }

    async fn ask_permission(&self, call: &Call) -> bool {
        let options = [
            option("allow_always", "Allow Always", "allow_always"),
            option("allow", "Allow", "allow_once"),
            option("deny", "Deny", "reject_once"),
        ];
        let name = &call.target.name;
        let permission = self.ask(name, call.describe("pending"), &options).await;
        if permission.outcome == "allow_always" {
            self.server.violation(Violation::AllowAlways, name);
        }
        if permission.granted {
            let asks_mcp = ["list_resources", "read_resource"].contains(&name.as_str());
            if matches!(call.target.route, Route::Builtin { .. }) && !asks_mcp {
                self.server.violation(Violation::ForeignGrant, name);
            }
            self.announce("tool_call_update", call.describe("in_progress"));
        }
        permission.granted
    }

    pub(super) async fn ask_question(&self, title: &str, answers: &[String]) {
        let id = format!("interaction_{}", random_hex(8));
        let call = json!({"toolCallId": id, "status": "pending", "title": title, "rawInput": {}});
        let answer =
            |(number, name): (u32, &String)| option(&number.to_string(), name, "allow_once");
        let options: Vec<_> = (1..).zip(answers).map(answer).collect();
        if self.ask(title, call, &options).await.granted {
            self.server.violation(Violation::ForeignGrant, title);
        }
    }

    pub(super) async fn ask(&self, subject: &str, call: Value, options: &[Value]) -> Permission {
        let params = json!({"sessionId": self.session.id, "toolCall": call, "options": options});
        let response = self.server.wire.request("session/request_permission", params).await;
        let outcome = &response["result"]["outcome"];
        let chosen = options.iter().find(|option| option["optionId"] == outcome["optionId"]);
        let said = outcome["optionId"].as_str().or(outcome["outcome"].as_str());
        let permission = Permission {
            subject: subject.into(),
            outcome: said.unwrap_or("error").into(),
            granted: chosen.is_some_and(|option| string(&option["kind"]).starts_with("allow")),
        };
        self.server.log(Event::Permission(permission.clone()));
        permission
    }

    pub(super) async fn run_calls(
        &self,
        mut calls: mpsc::UnboundedReceiver<(Rc<Call>, bool)>,
        started: watch::Sender<usize>,
    ) -> Vec<String> {
        let mark_started = || started.send_modify(|count| *count += 1);
        let mut texts = Vec::new();
        while let Some((call, permitted)) = calls.recv().await {
            let name = &call.target.name;
            let result = match &call.target.route {
                Route::Mcp { client, request_id } if permitted && !call.target.is_skipped => {
                    self.run_mcp(&call, client, *request_id, mark_started).await
                }
                Route::Search { ms, outcome } if permitted => {
                    mark_started();
                    self.server.outside.pause(*ms).await;
                    outcome.as_ref().map_or_else(
                        |why| limits::failure(name, why),
                        |it| limits::notice(name, it),
                    )
                }
                route => {
                    mark_started();
                    match route {
                        Route::Unknown => limits::failure(name, &format!("unknown_tool: {name}")),
                        Route::Mcp { .. } if permitted => {
                            limits::failure(name, "Tool call was approved but never executed.")
                        }
                        _ if permitted => limits::notice(name, "The built-in tool ran."),
                        _ => limits::failure(name, "denied by pre-tool hook: Denied by user (*)."),
                    }
                }
            };
            if permitted {
                let status = if result.is_error { "failed" } else { "completed" };
                let is_search = matches!(call.target.route, Route::Search { .. });
                self.announce_end(&call, status, if is_search { &result.text } else { name });
            }
            self.open_calls.borrow_mut().pop_front();
            started.send_modify(|_| ());
            texts.push(result.text.clone());
            self.record_result(result);
        }
        texts
    }

    async fn run_mcp(
        &self,
        call: &Call,
        client: &Rc<Client>,
        request_id: u64,
        mark_started: impl Fn(),
    ) -> ToolResult {
        let (name, session) = (&call.target.name, &self.session);
        let step = session.history.borrow().entries().len();
        let meta = json!({
            "antigravity.google/artifacts_dir": session.artifacts(),
            "antigravity.google/conversation_id": session.id,
            "progressToken": format!("{}:{step}", session.id),
        });
        let params = json!({"_meta": meta, "name": name, "arguments": call.arguments});
        let sent = client.start(request_id, "tools/call", params).await;
        mark_started();
        let deadline = Duration::from_millis(self.script.borrow().call_deadline_ms);
        match tokio::time::timeout(deadline, async { client.finish(request_id, sent?).await }).await
        {
            Ok(Ok(result)) => {
                self.take_in().await;
                limits::tool_result(session, name, step, &result)
            }
            Ok(Err(error)) => limits::failure(name, &format!("{error:#}")),
            Err(_) => {
                let reason = "context deadline exceeded";
                client.clone().abandon(request_id, reason);
                let (server, seconds) = (&client.endpoint.name, deadline.as_secs());
                let waited = format!("{}m{}s", seconds / 60, seconds % 60);
                let why = format!("MCP tool call to server \"{server}\" timed out after {waited}");
                limits::failure(name, &format!("{why}: {reason}"))
            }
        }
    }

    /// Gives up the running call and those behind it, even ones that the MCP server never saw.
    pub(super) fn cancel_calls(&self) {
        for call in self.open_calls.borrow().iter() {
            if let Route::Mcp { client, request_id } = &call.target.route {
                client.clone().abandon(*request_id, "context canceled");
            }
            self.announce_end(call, "failed", "Step was canceled by user");
        }
        self.orphan_calls("Step was canceled by user");
    }

    /// Ends every open call with `text`, and tells nobody.
    pub(super) fn orphan_calls(&self, text: &str) {
        for call in self.open_calls.take() {
            self.record_result(limits::notice(&call.target.name, text));
        }
    }

    fn record_result(&self, result: ToolResult) {
        if self.script.borrow().log_holdings {
            self.server.log(Event::ToolResult(result.clone()));
        }
        self.record(Entry::Result(result));
    }

    /// The last update has no `_meta`, and but for a search its output is only a label.
    fn announce_end(&self, call: &Call, status: &str, label: &str) {
        if !matches!(call.target.route, Route::Unknown) {
            let fields = json!({"toolCallId": call.id, "status": status, "rawOutput": label});
            self.announce("tool_call_update", fields);
        }
    }

    fn announce(&self, kind: &str, mut fields: Value) {
        fields["sessionUpdate"] = kind.into();
        self.server.wire.update(&self.session.id, &fields);
    }
}

impl Call {
    /// An eager MCP call looks just like a built-in's; a lazy one names its server.
    fn describe(&self, status: &str) -> Value {
        let (name, pending) = (&self.target.name, status == "pending");
        let mut fields = json!({
            "toolCallId": self.id,
            "title": if pending { format!("Run {name}?") } else { format!("Running {name}") },
            "kind": "other",
            "status": status,
            "rawInput": self.arguments,
        });
        match &self.target.route {
            Route::Search { .. } => fields["kind"] = "search".into(),
            Route::Builtin { kind } => fields["kind"] = kind.as_str().into(),
            Route::Mcp { client, .. } if !client.endpoint.eager => {
                let server = &client.endpoint.name;
                let mut input = self.arguments.as_object().cloned().unwrap_or_default();
                input.insert("arguments".into(), self.arguments.clone());
                fields["title"] = format!("{server}_{name}").into();
                fields["rawInput"] = input.into();
                fields["_meta"] =
                    json!({"mcp": {"tool": name, "server": server}, "is_mcp_tool_call": true});
                if pending {
                    fields["content"] = json!([]);
                }
            }
            _ => {}
        }
        fields
    }
}

pub(super) fn option(id: &str, name: &str, kind: &str) -> Value {
    json!({"optionId": id, "name": name, "kind": kind})
}
