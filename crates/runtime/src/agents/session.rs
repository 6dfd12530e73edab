//! The traffic of a session with Google's own agent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use acp_driver::schema::ContentBlock;
use acp_driver::{Elicitation, Error, Event as Acp, PermissionRequest, TurnEnd};
use agy_programs::agent::aside::{Aside, AsideReader};
use agy_programs::agent::{Decoded, Decoder, Program, failure, request};
use agy_programs::stderr::Retry;
use agy_programs::{error_text, sign_in};
use dsh_turn::agent::{Answer, CallId, Event, Input, Patch, command_name};
use dsh_turn::answer::Finish;
use dsh_turn::conversation::gauge::PromptUsage;
use dsh_turn::failure::{Code, Failure, NextStep};
use dsh_turn::text;
use serde::Deserialize;

use super::files::{self, Surroundings};
use super::{McpRow, mcp};
use crate::commands::Workplace;
use crate::context::Doing;
use crate::progress::Reporter;
use crate::server::connection::OpenError;
use crate::sessions::{Demand, Lease, LeaseEvent, Opening, ProcessState, Sessions};

/// Where a conversation's agent works.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Project {
    pub(super) folder: PathBuf,
    /// The files that the person has attached, which the server would not read otherwise.
    pub(super) attachments: BTreeSet<PathBuf>,
    pub(super) servers: Vec<McpRow>,
}

#[derive(Debug)]
pub(super) struct AgentSession {
    project: Project,
    decoder: Decoder,
    asides: AsideReader,
    /// The command that the latest prompt is, if it is one.
    command: Option<String>,
    requests: BTreeMap<CallId, Request>,
    open_prompts: u32,
    /// How often the user had signed out when it opened.
    sign_outs: u64,
    pub(super) lease: Lease,
}

/// Dropping one cancels it.
#[derive(Debug)]
enum Request {
    Permission(PermissionRequest),
    Form(Elicitation),
}

#[derive(Debug)]
pub(super) enum News {
    Input(Input),
    /// The thread takes it together with what DSH and the disk say.
    Call(CallId, Patch),
    Retrying(Failure, Duration),
    Aside(Program, Aside),
}

impl From<Decoded> for News {
    fn from(decoded: Decoded) -> Self {
        match decoded {
            Decoded::Event(event) => Self::Input(Input::Event(event)),
            Decoded::Call(id, patch) => Self::Call(id, patch),
        }
    }
}

impl AgentSession {
    /// It never puts a new session in the place of the one to `resume`.
    pub(super) async fn open(
        sessions: &Sessions,
        demand: Demand,
        project: Project,
        resume: Option<&str>,
        reporter: &Reporter,
    ) -> Result<Self, OpenError> {
        let program = demand.class.program();
        let folders = project.attachments.iter().filter_map(|file| Some(file.parent()?.to_owned()));
        let opening = Opening {
            demand,
            resume,
            may_start_over: false,
            serves_dsh: false,
            folder: project.folder.clone(),
            other_folders: BTreeSet::from_iter(folders).into_iter().collect(),
            servers: project.servers.iter().map(McpRow::for_acp).collect(),
            meta: &|_| program.session_meta(),
        };
        let lease = sessions.lease(&opening, reporter).await?;
        let (decoder, sign_outs) = (Decoder::new(program), lease.context.state.sign_outs.get());
        Ok(Self {
            project,
            decoder,
            asides: AsideReader::default(),
            command: None,
            requests: BTreeMap::new(),
            open_prompts: 0,
            sign_outs,
            lease,
        })
    }

    pub(super) fn program(&self) -> Program {
        self.lease.server.class.program()
    }

    /// Whether opening one now would give a session that is set up like this one.
    pub(super) fn is_set_up_for(&self, project: &Project) -> bool {
        self.project == *project && !self.lease.is_outdated()
    }

    pub(super) fn workplace(&self) -> Workplace {
        Workplace {
            session: self.lease.id().to_owned(),
            build: self.lease.server.build.clone(),
            project: self.project.folder.clone(),
        }
    }

    pub(super) fn surroundings(&self, project: &Project) -> Surroundings {
        let folders = files::googles_folders(&self.lease.context);
        Surroundings {
            project: project.folder.clone(),
            artifacts: folders.artifacts(self.program(), self.lease.id()),
            attachments: project.attachments.clone(),
        }
    }

    pub(super) async fn interpret(&mut self, event: LeaseEvent) -> Vec<News> {
        let input = match event {
            LeaseEvent::Acp(Acp::Update(mut update)) => {
                self.lease.controls.read_update(&mut update.raw).await;
                let has_failed = self.lease.stderr(|it| it.has_failed(self.lease.id()));
                let aside = self.asides.read(&update.raw, self.open_prompts > 0);
                let decoded = self.decoder.read(&update.raw, has_failed);
                if let [Decoded::Event(Event::Warning(_, failure))] = &decoded[..] {
                    mcp::note_failure(&self.lease.context, &self.project.servers, failure);
                }
                let aside = aside.map(|it| News::Aside(self.program(), it));
                return aside.into_iter().chain(decoded.into_iter().map(News::from)).collect();
            }
            LeaseEvent::Acp(Acp::Permission(request)) => {
                let decoded = self.decoder.read_permission(request.raw());
                return self.keep(decoded, Request::Permission(request));
            }
            LeaseEvent::Acp(Acp::Elicitation(request)) => {
                let decoded = self.decoder.read_elicitation(request.raw());
                return self.keep(decoded, Request::Form(request));
            }
            LeaseEvent::Acp(Acp::TurnEnded(Ok(end))) => return self.end_prompt(end).await,
            LeaseEvent::Acp(Acp::TurnEnded(Err(Error::Agent(error)))) => {
                // The program lives, so what else runs in the session goes on.
                self.lease.seat.retire_process();
                self.open_prompts -= 1;
                let failure = self.failure(Error::Agent(error)).await;
                let ended = Input::Event(Event::PromptEnded(Finish::Error { failure }, None));
                return vec![News::Input(Input::MustLeave), News::Input(ended)];
            }
            LeaseEvent::Acp(Acp::TurnEnded(Err(error))) => self.lose(error).await,
            LeaseEvent::Acp(_) => self.lose(Error::Closed).await,
            LeaseEvent::Retry(Retry { cause, wait, .. }) if self.lease.has_the_only_prompt() => {
                return vec![News::Retrying(failure::after_sending(self.program(), cause), wait)];
            }
            LeaseEvent::Retry(_) => return Vec::new(),
            LeaseEvent::Process(ProcessState::Ending) => Input::Ending(self.reason_for_ending()),
            LeaseEvent::Process(_) => Input::MustLeave,
        };
        vec![News::Input(input)]
    }

    fn keep(&mut self, decoded: Decoded, request: Request) -> Vec<News> {
        if let Decoded::Call(id, _) = &decoded {
            self.requests.insert(id.clone(), request);
        }
        vec![decoded.into()]
    }

    async fn end_prompt(&mut self, end: TurnEnd) -> Vec<News> {
        let sums = PromptUsage::deserialize(&end.raw["usage"]).ok();
        self.open_prompts -= 1;
        // A steering prompt has taken its place.
        if self.open_prompts > 0 {
            return vec![News::Input(Input::Event(Event::PromptEnded(Finish::Stop, sums)))];
        }
        let fill =
            self.asides.end_prompt(&end.raw["usage"]).map(|it| News::Aside(self.program(), it));
        let command = self
            .command
            .take()
            .filter(|_| end.stop_reason == "end_turn" && self.decoder.allow_silence());
        let silence = command
            .map(|it| Input::Remark(text!("The agent has run /{it}.", "智能体已运行 /{it}。")));
        let Self { lease, decoder, project, .. } = self;
        if decoder.needs_stderr(&end.stop_reason) {
            lease.await_stderr(|it| it.has_failed(lease.id())).await;
        }
        let (text, finish, is_damaged) =
            lease.stderr(|it| decoder.end_prompt(&end.stop_reason, lease.id(), it));
        lease.end_prompt(if finish == Finish::Stop { "answered" } else { finish.name() });
        if let Finish::Error { failure } = &finish {
            mcp::note_failure(&lease.context, &project.servers, failure);
        }
        // The engine may have closed the conversation, which only a new process revives.
        if is_damaged {
            lease.seat.retire_process();
        }
        let full_disk = lease.context.full_disk().await.map(|_| {
            Input::Remark(text!(
                "The disk of DSH's home folder is full. The agent could not store this turn, and \
                 will not know it after a restart. Make room before you go on.",
                "DSH 主目录所在的磁盘已满。智能体无法保存这一轮，重启后将不记得它。请先腾出空间再继续。"
            ))
        });
        let inputs = [
            is_damaged.then_some(Input::MustLeave),
            text.map(Input::Event),
            silence.filter(|_| finish == Finish::Stop),
            full_disk,
            Some(Input::Event(Event::PromptEnded(finish, sums))),
        ];
        fill.into_iter().chain(inputs.into_iter().flatten().map(News::Input)).collect()
    }

    async fn lose(&mut self, error: Error) -> Input {
        self.lease.seat.retire_process();
        Input::Lost(self.failure(error).await)
    }

    fn reason_for_ending(&self) -> Failure {
        if self.program().is_self_managed()
            || self.lease.context.state.sign_outs.get() == self.sign_outs
        {
            return failure::restarted(self.program());
        }
        let cause = text!("You signed out, which ended this turn.", "你已退出登录，本轮因此结束。");
        Failure::new(Code::AuthRequired, cause).advising(NextStep::GoOn)
    }

    async fn failure(&mut self, error: Error) -> Failure {
        self.lease.fail_prompt(&error);
        let failure = match error {
            Error::Agent(error) => sign_in::failure(&error).unwrap_or_else(|| {
                error_text::classify(&sign_in::describe(&error), None, false).failure
            }),
            other => self.lease.server.failure(Doing::Answering, other).await,
        };
        mcp::note_failure(&self.lease.context, &self.project.servers, &failure);
        failure::after_sending(self.program(), failure)
    }

    /// If this fails, nothing was sent.
    pub(super) async fn prompt(&mut self, blocks: Vec<ContentBlock>) -> Result<(), Failure> {
        let length =
            |it: &ContentBlock| if let ContentBlock::Text(it) = it { it.text.len() } else { 0 };
        let bytes = blocks.iter().map(length).sum();
        self.command = match blocks.first() {
            Some(ContentBlock::Text(first)) => command_name(&first.text).map(str::to_owned),
            _ => None,
        };
        self.decoder.begin_prompt();
        if let Err(error) = self.lease.prompt(blocks, bytes).await {
            self.lease.seat.retire_process();
            return Err(self.failure(error).await.advising(NextStep::TryAgain));
        }
        self.open_prompts += 1;
        Ok(())
    }

    pub(super) fn reply(&mut self, id: &str, answer: &Answer) {
        match self.requests.remove(id) {
            Some(Request::Permission(request)) => {
                if let Some(option) = request::option_for(request.raw(), answer).map(str::to_owned)
                {
                    request.select(&option);
                }
                if *answer == Answer::Granted {
                    self.decoder.note_granted(id);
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
