//! A session's traffic: prompts and answers out, and what comes back as the conversation's inputs.

use std::time::Duration;

use acp_driver::{Error, TurnEnd};
use agy_programs::stderr::{Retry, Stderr};
use agy_programs::turn::TurnReader;
use agy_programs::{error_text, network, permission, sign_in};
use deferred_mcp::{Content, ToolResult};
use dsh_turn::conversation::gauge::PromptUsage;
use dsh_turn::conversation::{Answer, CallKey, Damage, Ending, Fault, Input, Update};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::history::{Part, ToolCall};
use dsh_turn::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ProviderSession, RunningPrompt};
use crate::context::Doing;
use crate::env::inherited;
use crate::images;
use crate::sessions::{LeaseEvent, ProcessState};
use crate::time;

/// A silent prompt's transcript is read after this long, and then ever less often.
const FIRST_LOOK: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(crate) enum Event {
    /// The prompt has said nothing for a while.
    Silence,
    Lease(LeaseEvent),
    Mcp(deferred_mcp::Event),
}

impl ProviderSession {
    /// Cancel-safe.
    pub(crate) async fn next_event(&mut self) -> Event {
        // A model that waits for a result makes no calls.
        let look_at = self.prompt.as_ref().filter(|_| self.calls.is_empty()).map(|it| it.look_at);
        let mcp = async { Some(self.endpoint.as_mut()?.next_event().await) };
        tokio::select! {
            // Text that the model wrote before a call must come out before it.
            biased;
            event = self.lease.next_event() => Event::Lease(event),
            Some(event) = mcp => Event::Mcp(event),
            () = time::sleep_until(look_at) => Event::Silence,
        }
    }

    pub(crate) async fn interpret(&mut self, event: Event) -> Vec<Input> {
        use acp_driver::Event as Acp;
        use deferred_mcp::Event as Mcp;
        match event {
            Event::Lease(LeaseEvent::Acp(Acp::Update(mut update))) => {
                self.lease.controls.read_update(&mut update.raw).await;
                let has_failed = self.lease.stderr(|it| it.has_failed(self.lease.id()));
                // What comes between turns belongs to none.
                let read =
                    self.prompt.iter_mut().flat_map(|it| it.reader.read(&update.raw, has_failed));
                let read = read.collect();
                self.with_transcript(read).await
            }
            Event::Silence => self.look_behind_silence().await,
            Event::Lease(LeaseEvent::Acp(Acp::Permission(request))) => {
                let raw = request.raw();
                let prompt = self.prompt.as_mut().filter(|_| !self.lease.is_cancelled());
                let call =
                    prompt.and_then(|it| it.reader.note_permission_request(&raw["toolCall"]));
                let is_published = |name: &str| self.tools.dsh_name(name).is_some();
                let choice =
                    call.and_then(|it| permission::choose(it, &raw["options"], is_published));
                let permitted = choice.and(call).and_then(permission::bridge_call);
                let permitted =
                    permitted.map(|(name, arguments)| Input::Permitted(tool_call(name, arguments)));
                match choice.map(str::to_owned) {
                    Some(option) => request.select(&option),
                    None => request.cancel(),
                }
                [Input::Update(Update::Alive)].into_iter().chain(permitted).collect()
            }
            Event::Lease(LeaseEvent::Acp(Acp::Elicitation(_))) => Vec::new(),
            Event::Lease(LeaseEvent::Acp(Acp::TurnEnded(Ok(end)))) => self.end_turn(end).await,
            Event::Lease(LeaseEvent::Acp(Acp::TurnEnded(Err(error)))) => {
                vec![self.fail_turn(error).await]
            }
            Event::Lease(LeaseEvent::Acp(_)) => vec![self.fail_turn(Error::Closed).await],
            Event::Mcp(Mcp::Call(call)) => {
                let (key, made) = (call.id().get(), tool_call(call.name(), call.arguments()));
                tracing::info!(bytes = made.arguments.len(), "tools/call");
                self.calls.insert(key, call);
                let input = Input::Call { key, call: made };
                self.read_transcript().await.chain([input]).collect()
            }
            Event::Mcp(Mcp::Abandoned(id)) => {
                tracing::info!("tools/call given up");
                self.calls.remove(&id.get());
                vec![Input::CallAbandoned(id.get())]
            }
            Event::Mcp(Mcp::Connected) => vec![Input::EngineConnected],
            Event::Mcp(Mcp::CannotAccept { reason, .. }) => {
                let message = text!(
                    "Google's server cannot reach DSH's tools: {reason}. Close other programs, or \
                     raise the limit on open files (`ulimit -n`), and send the message again.",
                    "Google 的服务端无法访问 DSH 的工具：{reason}。请关闭其他程序，或提高打开文件数的上限（`ulimit -n`），然后重新发送消息。"
                );
                vec![Input::ToolsUnreachable(Failure::new(Code::McpUnsupported, message))]
            }
            Event::Mcp(_) => Vec::new(),
            Event::Lease(LeaseEvent::Retry(retry)) => {
                let is_ours = self.lease.has_the_only_prompt();
                vec![Input::Update(Update::Retrying {
                    cause: retry.cause,
                    wait: retry.wait,
                    is_ours,
                })]
            }
            Event::Lease(LeaseEvent::Process(ProcessState::Retiring)) => vec![Input::Retiring],
            Event::Lease(LeaseEvent::Process(_)) => vec![Input::MemoryWanted],
        }
    }

    /// Reads what came between turns, which must not pass for part of the next.
    pub(super) async fn catch_up(&mut self) {
        use acp_driver::Event::{Permission, Update};
        while self.prompt.is_none() {
            tokio::select! {
                biased;
                // The only other event now is the connection's end, which is told again.
                event = self.lease.next_acp_event() => match event {
                    Update(_) | Permission(_) => drop(self.interpret(Event::Lease(LeaseEvent::Acp(event))).await),
                    _ => return,
                },
                () = std::future::ready(()) => return,
            }
        }
    }

    async fn read_transcript(&mut self) -> impl Iterator<Item = Input> + use<> {
        let (file, offset) = (self.transcript.file.clone(), self.transcript.offset);
        let bytes =
            self.lease.context.unblock(move |context| context.system.read(&file, offset)).await;
        let updates = bytes.map_or(vec![Update::MayHaveCompacted], |it| self.transcript.read(&it));
        updates.into_iter().map(Input::Update)
    }

    /// At the end of each model call, the transcript tells what the server leaves out.
    async fn with_transcript(&mut self, updates: Vec<Update>) -> Vec<Input> {
        self.prompt.iter_mut().for_each(RunningPrompt::note_activity);
        let mut inputs = Vec::new();
        for mut update in updates {
            if let Update::Used { tokens, cached } = &mut update {
                inputs.extend(self.read_transcript().await);
                *cached = self.transcript.cached_within(*tokens);
            }
            inputs.push(Input::Update(update));
        }
        inputs
    }

    /// The engine may be calling the model in vain, or be the one that stderr says is retrying.
    async fn look_behind_silence(&mut self) -> Vec<Input> {
        let is_output = |input: &Input| !matches!(input, Input::Update(Update::MayHaveCompacted));
        let mut inputs: Vec<_> = self.read_transcript().await.filter(is_output).collect();
        let Some(prompt) = &mut self.prompt else { return inputs };
        prompt.look_at =
            time::now() + ((time::now() - prompt.heard_at) / 2).clamp(FIRST_LOOK, LONGEST_PAUSE);
        let status = self.transcript.take_retried_status();
        let own =
            self.lease.last_retry().cloned().filter(|retry| Some(retry.http_status) == status);
        inputs.extend(own.map(|Retry { cause, wait, .. }| {
            Input::Update(Update::Retrying { cause, wait, is_ours: true })
        }));
        inputs
    }

    async fn end_turn(&mut self, mut end: TurnEnd) -> Vec<Input> {
        let Some(RunningPrompt { reader, .. }) = self.prompt.take() else {
            return Vec::new();
        };
        // Only now is it safe to let go of them: the model would have read an answer and gone on.
        self.calls.clear();
        // The server may end a cancelled prompt as usual.
        if self.lease.is_cancelled() && reader.is_cancellation() {
            end.stop_reason = "cancelled".into();
        }
        let of_transcript = self.read_transcript().await;
        let (id, last_chunk) = (self.lease.id(), reader.last_chunk());
        let marks = |it: &Stderr| (it.has_failed(id), it.error_behind(last_chunk).cloned());
        if reader.needs_stderr(&end.stop_reason) {
            let is_told = |(has_failed, error): (bool, Option<_>)| {
                has_failed && (error.is_some() || error_text::is_servers(last_chunk))
            };
            self.lease.await_stderr(|it| is_told(marks(it))).await;
        }
        let (has_failed, logged) = self.lease.stderr(marks);
        let usage = end.raw.get_mut("usage").map(Value::take);
        let spent = usage.as_ref().and_then(|usage| PromptUsage::deserialize(usage).ok());
        if usage.is_some() && !self.kind.is_side_call() {
            self.lease.context.last_seen.update(|seen| seen.usage = usage);
        }
        let is_unreachable = error_text::is_unreachable(last_chunk);
        let (text, mut ending) =
            reader.end(&end.stop_reason, has_failed, logged, self.lease.server.is_personal());
        if let Ending::Failed(fault) = &mut ending
            && is_unreachable
            && let Err(cause) =
                self.lease.context.unblock(|_| network::check_certificates(inherited)).await
        {
            fault.failure = cause;
        }
        self.lease.end_prompt(ending.name());
        let updates = text.into_iter().chain(spent.map(Update::Spent)).map(Input::Update);
        // An error of the last model call says more than that the call was made again.
        let is_failure = matches!(ending, Ending::Failed(_));
        let of_transcript = of_transcript.filter(|it| {
            !is_failure || !matches!(it, Input::Update(Update::StartedOver | Update::Endless(_)))
        });
        updates.chain(of_transcript).chain([Input::TurnEnded(ending)]).collect()
    }

    /// After an error in the protocol, nobody knows how much of the prompt the session holds.
    async fn fail_turn(&mut self, error: Error) -> Input {
        self.prompt = None;
        self.lease.fail_prompt(&error);
        let failure = match error {
            Error::Closed => {
                self.lease.seat.retire_process();
                return Input::Lost(self.lease.server.failure(Doing::Answering, error).await);
            }
            Error::Agent(error) => sign_in::failure(&error).unwrap_or_else(|| {
                error_text::classify(&sign_in::describe(&error), None, false).failure
            }),
            other => self.lease.server.failure(Doing::Answering, other).await,
        };
        Input::TurnEnded(Ending::Failed(Fault { failure, damage: Damage::Everything }))
    }

    /// Returns the input that reports a prompt which could not be sent.
    pub(crate) async fn prompt(&mut self, parts: Vec<Part>) -> Option<Input> {
        let bytes = parts.iter().map(Part::bytes).sum();
        let blocks = match images::prompt(&self.lease.context, parts).await {
            Ok(blocks) => blocks,
            Err(images) => return Some(Input::ImagesUnreadable(images)),
        };
        let is_compacted = |input: &Input| matches!(input, Input::Update(Update::Compacted));
        if let Some(compaction) =
            self.read_transcript().await.find(is_compacted).filter(|_| !self.kind.is_side_call())
        {
            return Some(compaction);
        }
        self.transcript.begin_prompt();
        self.catch_up().await;
        let (reader, heard_at) = (TurnReader::default(), time::now());
        self.prompt = Some(RunningPrompt { reader, heard_at, look_at: heard_at + FIRST_LOOK });
        let error = self.lease.prompt(blocks, bytes).await.err()?;
        Some(self.fail_turn(error).await)
    }

    /// Stops the prompt, if one runs, so that it spends no more quota.
    pub(crate) async fn cancel(&mut self) {
        if self.prompt.is_some() && !self.lease.is_cancelled() {
            self.lease.cancel().await;
        }
    }

    /// Returns the input that reports an answer which did not reach the server.
    pub(crate) async fn answer(&mut self, key: CallKey, answer: Answer) -> Option<Input> {
        let result = match images::tool_result(&self.lease.context, answer).await {
            Ok(result) => result,
            Err(images) => return Some(Input::ImagesUnreadable(images)),
        };
        if let Some(prompt) = &mut self.prompt {
            prompt.reader.note_result();
            prompt.note_activity();
        }
        let is_taken = self.calls.remove(&key).is_some_and(|call| call.respond(result).is_ok());
        (!is_taken).then_some(Input::AnswerLost)
    }

    pub(crate) fn refuse(&mut self, key: CallKey, reason: String) {
        if let Some(call) = self.calls.remove(&key) {
            let _ = call.respond(ToolResult::error(vec![Content::text(reason)]));
        }
    }
}

impl RunningPrompt {
    fn note_activity(&mut self) {
        (self.heard_at, self.look_at) = (time::now(), time::now() + FIRST_LOOK);
    }
}

fn tool_call(name: &str, arguments: &impl Serialize) -> ToolCall {
    let id = format!("acp_{:016x}", fastrand::u64(..));
    ToolCall {
        id,
        name: name.to_owned(),
        arguments: serde_json::to_string(arguments).unwrap_or_default(),
    }
}
