//! A session's traffic: prompts and answers out, and what comes back as the conversation's inputs.

use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use acp_driver::{Error, TurnEnd};
use deferred_mcp::{Content, ToolResult};
use serde::Deserialize;
use serde_json::Value;

use super::Session;
use crate::conversation::{Answer, CallKey, Input};
use crate::env::inherited;
use crate::google::error_text::{self, Damage, Fault};
use crate::google::log::{Log, Retry};
use crate::google::turn::{Ending, TurnReader, Update};
use crate::google::usage::PromptUsage;
use crate::google::{network, permission, sign_in};
use crate::host::history::{Part, ToolCall};
use crate::log::Timed;
use crate::runtime::seating::{Notice, Purpose};
use crate::runtime::{images, unblock};

/// How far stderr may trail the reply on stdout.
const LOG_DELAY: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(in crate::runtime) enum Event {
    Acp(acp_driver::Event),
    Mcp(deferred_mcp::Event),
    Notice(Notice),
    Retry(Retry),
}

impl Session {
    /// Cancel-safe.
    pub(in crate::runtime) async fn next_event(&mut self) -> Event {
        let mcp = async {
            match &mut self.endpoint {
                Some(endpoint) => endpoint.next_event().await,
                None => std::future::pending().await,
            }
        };
        let retry = async {
            let retries = self.retries.as_mut()?;
            retries.changed().await.ok()?;
            retries.borrow_and_update().clone()
        };
        tokio::select! {
            // Text that the model wrote before a call must come out before it.
            biased;
            event = self.acp.next_event() => Event::Acp(event),
            event = mcp => Event::Mcp(event),
            Some(retry) = retry => Event::Retry(retry),
            Ok(()) = self.seat.notice.changed() => {
                Event::Notice(*self.seat.notice.borrow_and_update())
            }
        }
    }

    pub(in crate::runtime) async fn interpret(&mut self, event: Event) -> Vec<Input> {
        use acp_driver::Event as Acp;
        use deferred_mcp::Event as Mcp;
        match event {
            Event::Acp(Acp::Update(mut update)) => {
                if update.raw["sessionUpdate"] == "config_option_update" {
                    self.adopt_options(update.raw["configOptions"].take()).await;
                }
                let has_failed = self.server.log.borrow().has_failed(self.acp.id());
                // What comes between turns belongs to none.
                self.turn
                    .iter_mut()
                    .flat_map(|turn| turn.read(&update.raw, has_failed))
                    .map(Input::Update)
                    .collect()
            }
            Event::Acp(Acp::Permission(request)) => {
                let raw = request.raw();
                let call = self
                    .turn
                    .as_mut()
                    .and_then(|turn| turn.note_permission_request(&raw["toolCall"]));
                let choice = call
                    .filter(|_| !self.is_cancelled)
                    .and_then(|call| permission::choose(call, &raw["options"], &self.tools));
                match choice.map(str::to_owned) {
                    Some(option) => request.select(&option),
                    None => request.cancel(),
                }
                vec![Input::Update(Update::Alive)]
            }
            Event::Acp(Acp::TurnEnded(Ok(end))) => self.end_turn(end).await,
            Event::Acp(Acp::TurnEnded(Err(error))) => vec![self.fail_turn(error).await],
            Event::Acp(_) => vec![self.fail_turn(Error::Closed).await],
            Event::Mcp(Mcp::Call(call)) => {
                let key = call.id().get();
                let id = format!("acp_{:016x}", fastrand::u64(..));
                let arguments = Value::Object(call.arguments().clone()).to_string();
                tracing::info!(bytes = arguments.len(), "tools/call");
                let input = Input::Call {
                    key,
                    call: ToolCall { id, name: call.name().to_owned(), arguments },
                };
                self.calls.insert(key, call);
                self.compaction().await.into_iter().chain([input]).collect()
            }
            Event::Mcp(Mcp::Abandoned(id)) => {
                tracing::info!("the server gave a call up");
                self.calls.remove(&id.get());
                vec![Input::CallAbandoned(id.get())]
            }
            Event::Mcp(Mcp::Connected) => vec![Input::EngineConnected],
            Event::Retry(retry) => {
                let is_ours = self.server.retries.receiver_count() == 1;
                vec![Input::Update(Update::Retrying { retry, is_ours })]
            }
            Event::Notice(Notice::Retiring) => vec![Input::Retiring],
            Event::Notice(Notice::Needed | Notice::Ending) => vec![Input::Needed],
            Event::Mcp(_) | Event::Notice(Notice::Serving) => Vec::new(),
        }
    }

    /// Reads what came between turns, which must not pass for part of the next.
    pub(super) async fn catch_up(&mut self) {
        use acp_driver::Event::{Permission, Update};
        while self.turn.is_none() {
            tokio::select! {
                biased;
                // The only other event now is the connection's end, which is told again.
                event = self.acp.next_event() => match event {
                    Update(_) | Permission(_) => {
                        self.interpret(Event::Acp(event)).await;
                    }
                    _ => return,
                },
                () = std::future::ready(()) => return,
            }
        }
    }

    async fn compaction(&mut self) -> Option<Input> {
        let (file, offset) = (self.checkpoints.file.clone(), self.checkpoints.offset);
        let read = move || {
            let (mut file, mut bytes) = (std::fs::File::open(file)?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = unblock(read).await.ok()?;
        self.checkpoints.read(&bytes).then_some(Input::Update(Update::Compacted))
    }

    async fn end_turn(&mut self, mut end: TurnEnd) -> Vec<Input> {
        let turn = self.turn.take().unwrap_or_default();
        self.retries = None;
        // Only now is it safe to let go of them: the model would have read an answer and gone on.
        self.calls.clear();
        let compaction = self.compaction().await;
        let (id, last_chunk) = (self.acp.id(), turn.last_chunk());
        if turn.needs_the_log(&end.stop_reason) {
            let is_told = |log: &Log| {
                log.has_failed(id)
                    && (error_text::is_servers(last_chunk)
                        || log.error_behind(last_chunk).is_some())
            };
            let _ = tokio::time::timeout(LOG_DELAY, self.server.log.subscribe().wait_for(is_told))
                .await;
        }
        let (has_failed, logged) = {
            let log = self.server.log.borrow();
            (log.has_failed(id), log.error_behind(last_chunk).cloned())
        };
        let usage = end.raw.get_mut("usage").map(Value::take);
        let spent = usage.as_ref().and_then(|usage| PromptUsage::deserialize(usage).ok());
        if usage.is_some() && self.purpose != Purpose::SideCall {
            self.context.observed.send_modify(|observed| observed.last_usage = usage);
        }
        let is_unreachable = error_text::is_unreachable(last_chunk);
        let (text, mut ending) = turn.end(&end.stop_reason, has_failed, logged);
        if let Ending::Failed(fault) = &mut ending
            && is_unreachable
            && let Err(cause) = network::check_certificates(inherited)
        {
            fault.failure = cause;
        }
        self.timed.take().into_iter().for_each(|timed| {
            timed.end(if self.is_cancelled { "cancelled" } else { ending.name() })
        });
        let updates = text.into_iter().chain(spent.map(Update::Spent)).map(Input::Update);
        updates.chain(compaction).chain([Input::TurnEnded(ending)]).collect()
    }

    /// After an error in the protocol, nobody knows how much of the prompt the session holds.
    async fn fail_turn(&mut self, error: Error) -> Input {
        (self.turn, self.retries) = (None, None);
        self.timed.take().into_iter().for_each(|timed| timed.fail(&error));
        let failure = match error {
            Error::Closed => {
                self.seat.retire_process();
                return Input::Lost(self.server.death().await);
            }
            Error::Agent(error) => sign_in::failure(&error)
                .unwrap_or_else(|| error_text::classify(&sign_in::describe(&error), None).failure),
            other => self.server.failure("answering", other).await,
        };
        Input::TurnEnded(Ending::Failed(Fault { failure, damage: Damage::Everything }))
    }

    /// Returns the input that reports a prompt which could not be sent.
    pub(in crate::runtime) async fn prompt(&mut self, parts: Vec<Part>) -> Option<Input> {
        let parts = if self.server.announces("/promptCapabilities/image") {
            parts
        } else {
            images::without(parts)
        };
        let bytes = parts.iter().map(Part::bytes).sum();
        let blocks = images::prompt(&self.context, parts).await;
        self.catch_up().await;
        // A mark that came too late for the last turn must not fail this one.
        self.server.log.send_modify(|log| log.forget_failure(self.acp.id()));
        self.retries = Some(self.server.retries.subscribe());
        self.turn = Some(TurnReader::default());
        self.timed = Some(Timed::begin("session/prompt", bytes));
        self.is_cancelled = false;
        let error = self.acp.prompt(blocks).await.err()?;
        Some(self.fail_turn(error).await)
    }

    pub(in crate::runtime) async fn cancel(&mut self) {
        self.is_cancelled = true;
        // A server that has stopped reading must not hold up the deadline that deals with it.
        let _ = tokio::time::timeout(self.context.settings.cancel_grace, self.acp.cancel()).await;
    }

    /// Whether the server was still waiting for it.
    pub(in crate::runtime) async fn answer(&mut self, key: CallKey, answer: Answer) -> bool {
        let Some(call) = self.calls.remove(&key) else { return false };
        call.respond(images::tool_result(&self.context, answer).await).is_ok()
    }

    pub(in crate::runtime) fn refuse(&mut self, key: CallKey, reason: String) {
        if let Some(call) = self.calls.remove(&key) {
            let _ = call.respond(ToolResult::error(vec![Content::text(reason)]));
        }
    }
}
