//! The traffic of a session with Google's own agent.

use std::collections::BTreeMap;
use std::time::Duration;

use acp_driver::schema::ContentBlock;
use acp_driver::{Elicitation, Error, PermissionRequest, SessionHandle, TurnEnd};
use agy_programs::agent::{AgentReader, Program, request};
use agy_programs::stderr::Retry;
use agy_programs::{error_text, sign_in};
use dsh_turn::agent::{Action, Answer, CallId, Event as AgentEvent};
use dsh_turn::answer::Finish;
use dsh_turn::conversation::gauge::PromptUsage;
use dsh_turn::conversation::{Damage, Ending, Fault};
use dsh_turn::failure::Failure;
use serde::Deserialize;

use super::events::{Event, STDERR_DELAY};
use super::{Lease, RunningPrompt};
use crate::context::Doing;
use crate::sessions::{Project, Spec};
use crate::time;

#[derive(Debug)]
pub(crate) enum AgentInput {
    Event(AgentEvent),
    /// It waits for [`Lease::reply`].
    Request(CallId, Action),
    Retrying {
        cause: Failure,
        wait: Duration,
    },
    /// The session should go on in another process, once it is idle.
    MustLeave,
    Lost(Failure),
}

#[derive(Debug)]
pub(super) struct AgentSession {
    program: Program,
    project: Project,
    reader: AgentReader,
    requests: BTreeMap<CallId, Request>,
    handle: SessionHandle,
}

/// Dropping one cancels it.
#[derive(Debug)]
enum Request {
    Permission(PermissionRequest),
    Form(Elicitation),
}

impl AgentSession {
    pub(super) fn new(program: Program, project: Project, handle: SessionHandle) -> Self {
        Self {
            program,
            project,
            reader: AgentReader::new(program),
            requests: BTreeMap::new(),
            handle,
        }
    }
}

impl Drop for AgentSession {
    fn drop(&mut self) {
        if self.program.closes_sessions()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let handle = self.handle.clone();
            runtime.spawn(async move { handle.close().await });
        }
    }
}

impl Lease {
    /// The program, if this is a session with Google's own agent.
    pub(crate) fn program(&self) -> Option<Program> {
        self.agent.as_ref().map(|agent| agent.program)
    }

    /// Whether acquiring `spec` now would give a session that is set up like this one.
    pub(crate) fn serves(&self, spec: &Spec) -> bool {
        let is_alike = self.agent.as_ref().map(|agent| &agent.project) == spec.project.as_ref();
        is_alike && self.demand.class == spec.demand.class && !self.is_outdated()
    }

    pub(crate) fn has_prompt(&self) -> bool {
        self.prompt.is_some()
    }

    pub(crate) fn is_cancelling(&self) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| prompt.is_cancelled)
    }

    fn agent(&mut self) -> &mut AgentSession {
        self.agent.as_mut().expect("the lease is an agent's")
    }

    /// Cancel-safe.
    pub(crate) async fn next_agent_event(&mut self) -> Event {
        let retry = async {
            self.server.side_channel.retry.next(&mut self.prompt.as_mut()?.retry_seen).await
        };
        tokio::select! {
            biased;
            event = self.acp.next_event() => Event::Acp(event),
            Some((_, retry)) = retry => Event::Retry(retry),
            notice = self.seat.notice_beyond(self.notice_seen) => Event::Notice(notice),
        }
    }

    pub(crate) async fn interpret_for_agent(&mut self, event: Event) -> Vec<AgentInput> {
        use acp_driver::Event as Acp;
        match event {
            Event::Acp(Acp::Update(mut update)) => {
                if update.raw["sessionUpdate"] == "config_option_update" {
                    self.adopt_options(update.raw["configOptions"].take()).await;
                }
                let has_failed =
                    self.server.side_channel.stderr.read(|it| it.has_failed(self.acp.id()));
                self.agent()
                    .reader
                    .read(&update.raw, has_failed)
                    .into_iter()
                    .map(AgentInput::Event)
                    .collect()
            }
            Event::Acp(Acp::Permission(request)) => {
                let (id, action) = self.agent().reader.read_permission(request.raw());
                self.agent().requests.insert(id.clone(), Request::Permission(request));
                vec![AgentInput::Request(id, action)]
            }
            Event::Acp(Acp::Elicitation(request)) => {
                let (id, action) = self.agent().reader.read_elicitation(request.raw());
                self.agent().requests.insert(id.clone(), Request::Form(request));
                vec![AgentInput::Request(id, action)]
            }
            Event::Acp(Acp::TurnEnded(Ok(end))) => self.end_agents_prompt(end).await,
            Event::Acp(Acp::TurnEnded(Err(error))) => {
                vec![AgentInput::Lost(self.agents_failure(error).await)]
            }
            Event::Acp(_) => vec![AgentInput::Lost(self.agents_failure(Error::Closed).await)],
            // With several prompts in the process, it may be another's.
            Event::Retry(Retry { cause, wait, .. }) if self.server.running_prompts.get() == 1 => {
                vec![AgentInput::Retrying { cause, wait }]
            }
            Event::Notice(notice) => {
                self.notice_seen = notice;
                vec![AgentInput::MustLeave]
            }
            Event::Retry(_) | Event::Mcp(_) | Event::Silence => Vec::new(),
        }
    }

    async fn end_agents_prompt(&mut self, end: TurnEnd) -> Vec<AgentInput> {
        let (id, stderr) = (self.acp.id().to_owned(), self.server.side_channel.stderr.clone());
        let sums = PromptUsage::deserialize(&end.raw["usage"]).ok();
        if self.agent().reader.needs_stderr(&end.stop_reason) {
            let is_marked = stderr.until(|it| it.has_failed(&id).then_some(()));
            let _ = tokio::time::timeout(STDERR_DELAY, is_marked).await;
        }
        let (events, ending) =
            stderr.read(|it| self.agent().reader.end_prompt(&end.stop_reason, &id, it));
        if let Some(RunningPrompt { timed, is_cancelled, .. }) = self.prompt.take() {
            timed.end(if is_cancelled { "cancelled" } else { ending.name() });
        }
        // The engine may have closed the conversation, which only a new process revives.
        let is_damaged =
            matches!(&ending, Ending::Failed(fault) if fault.damage != Damage::Nothing);
        if is_damaged {
            self.seat.retire_process();
        }
        let finish = match ending {
            Ending::Answered => Finish::Stop,
            Ending::CutShort => Finish::MaxTokens,
            Ending::Refused => Finish::Error { failure: Failure::declined() },
            Ending::Failed(Fault { failure, .. }) => Finish::Error { failure },
        };
        let events = events.into_iter().chain([AgentEvent::PromptEnded(finish, sums)]);
        is_damaged
            .then_some(AgentInput::MustLeave)
            .into_iter()
            .chain(events.map(AgentInput::Event))
            .collect()
    }

    async fn agents_failure(&self, error: Error) -> Failure {
        self.seat.retire_process();
        match error {
            Error::Agent(error)
                if self.program() == Some(Program::Cli) && sign_in::is_needed(&error) =>
            {
                agy_programs::cli::signed_out()
            }
            Error::Agent(error) => sign_in::failure(&error).unwrap_or_else(|| {
                error_text::classify(&sign_in::describe(&error), None, false).failure
            }),
            other => self.server.failure(Doing::Answering, other).await,
        }
    }

    pub(crate) async fn prompt_agent(&mut self, blocks: Vec<ContentBlock>) -> Result<(), Failure> {
        self.agent().reader.begin_prompt();
        let text = |block: &ContentBlock| {
            if let ContentBlock::Text(it) = block { it.text.len() } else { 0 }
        };
        self.begin_prompt(blocks.iter().map(text).sum());
        match self.acp.prompt(blocks).await {
            Ok(()) => Ok(()),
            Err(error) => Err(self.agents_failure(error).await),
        }
    }

    /// Also stops what runs with no prompt open.
    pub(crate) async fn cancel_agent(&mut self) {
        self.prompt.iter_mut().for_each(|prompt| prompt.is_cancelled = true);
        time::within(self.context.settings().cancel_grace, self.acp.cancel()).await;
    }

    pub(crate) fn reply(&mut self, id: &str, answer: &Answer) {
        let agent = self.agent();
        match agent.requests.remove(id) {
            Some(Request::Permission(request)) => {
                if let Some(option) = request::option_for(request.raw(), answer).map(str::to_owned)
                {
                    request.select(&option);
                }
                if *answer == Answer::Granted {
                    agent.reader.note_granted(id);
                }
            }
            Some(Request::Form(request)) => {
                if let Some(content) = request::content_for(request.raw(), answer) {
                    request.accept(content);
                }
            }
            None => {}
        }
    }
}
