//! A live ACP session with its MCP endpoint: opened here, configured in `setup`, read in `events`.

pub(super) mod agent;
mod cli;
mod events;
pub(crate) mod images;
pub(super) mod search;
mod setup;
mod usage;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use acp_driver::schema::{
    HttpHeader, McpServer, McpServerHttp, NewSessionRequest, ResumeSessionRequest,
};
use agy_programs::agent::Program;
use agy_programs::dialect;
use agy_programs::models::ModelCatalog;
use agy_programs::options::Options;
use agy_programs::stderr::Retry;
use agy_programs::transcript::Transcript;
use agy_programs::turn::TurnReader;
use deferred_mcp::{Call, Endpoint};
use dsh_turn::conversation::{CallKey, Opened};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::request::Kind;
use dsh_turn::tool_names::MCP_SERVER;
use dsh_turn::tools::ToolSet;
use dsh_turn::{command_line, text};
use scopeguard::ScopeGuard;
use serde_json::Value;

use self::agent::AgentSession;
use super::pool::{Pool, Seat};
use super::{Activity, Demand, Notice, Spec};
use crate::context::Context;
use crate::home_state::SignIn;
use crate::log::Timed;
use crate::progress::Reporter;
use crate::server::Class;
use crate::server::connection::{OpenError, Server};
use crate::server::sign_in::SessionRequest;
use crate::settings::{AuthMethod, ToolPolicy};
use crate::shared::Shared;
use crate::store::session_record::SessionLock;
use crate::store::{model_catalog, server_settings};
use crate::time;

/// The right to one session: its seat in a process, its lock and its traffic. Dropping it lets go.
#[derive(Debug)]
pub struct Lease {
    context: Arc<Context>,
    server: Arc<Server>,
    demand: Demand,
    acp: acp_driver::Session,
    agent: Option<AgentSession>,
    /// The CLI did not list the session that it was then asked to resume.
    pub(crate) is_unlisted: bool,
    endpoint: Option<Endpoint>,
    tools: Arc<ToolSet>,
    calls: BTreeMap<CallKey, Call>,
    options: Options,
    /// `models.availableModels`, which only the reply that opens a session has.
    variants: Value,
    pub(crate) models: ModelCatalog,
    prompt: Option<RunningPrompt>,
    transcript: Transcript,
    notice_seen: Notice,
    /// For a new session. A resumed one was locked before it was opened.
    pub(crate) lock: Option<SessionLock>,
    pub(crate) seat: Seat,
}

#[derive(Debug)]
struct RunningPrompt {
    reader: TurnReader,
    timed: Timed,
    retry_seen: Option<(u64, Retry)>,
    is_cancelled: bool,
    heard_at: Instant,
    /// When to read the transcript, if nothing is heard before.
    look_at: Instant,
    _counted: ScopeGuard<Shared<usize>, fn(Shared<usize>)>,
}

impl Spec {
    fn may_sign_in(&self, context: &Context) -> bool {
        self.demand.is_a_turn() && context.is_attended()
    }
}

pub fn not_signed_in(context: &Context) -> Failure {
    let message = if context.is_attended() {
        text!(
            "You are not signed in. Send a message, or run `/antigravity login` or \
         `{0} login`.",
            "你尚未登录。请发送一条消息，或运行 `/antigravity login` 或 `{0} login`。",
            command_line::get()
        )
    } else {
        text!(
            "You are not signed in, and nobody is here to do it. Run `{0} login` in a \
         terminal.",
            "你尚未登录，而此处无人可以完成登录。请在终端中运行 `{0} login`。",
            command_line::get()
        )
    };
    Failure::new(Code::AuthRequired, message)
}

impl Lease {
    pub(super) async fn open(
        context: &Arc<Context>,
        pool: &Pool,
        spec: &Spec,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        let mut changes = context.launch_changes.get();
        let yields_to_a_sign_in = spec.demand.is_spare && spec.demand.class != Class::Cli;
        loop {
            tokio::select! {
                biased;
                // A spare shows no link, so a turn that waited for it would not learn what to do.
                _ = context.state.sign_in.until(SignIn::link), if yields_to_a_sign_in => {
                    return Err(not_signed_in(context));
                }
                // The user has mended the account or the proxy that this attempt waits on.
                _ = context.launch_changes.next(&mut changes) => {}
                outcome = Self::open_as_configured(context, pool, spec, reporter) => return outcome,
            }
        }
    }

    async fn open_as_configured(
        context: &Arc<Context>,
        pool: &Pool,
        spec: &Spec,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        if spec.demand.class == Class::Cli {
            return Self::open_on_cli(context, pool, spec, reporter).await;
        }
        // Only a session with no prompt of DSH's or ours is allowed on every account.
        if !spec.system_prompt.is_empty() || spec.demand.kind == Kind::Search {
            context.settings().provider_account()?;
        }
        let account = context.usable_account().await?;
        // Only the server knows for sure, but it is not worth a download to ask.
        let is_new = |context: &Context| {
            !server_settings::is_signed_in(context) && context.system.find_server() == Ok(None)
        };
        // Spares download nothing, and must reach the queue in the order in which they are taken.
        let is_unattended_turn = !spec.demand.is_spare && !context.is_attended();
        if account.uses_a_browser() && is_unattended_turn && context.unblock(is_new).await {
            return Err(not_signed_in(context));
        }
        let outcome = match Self::open_in_next_seat(context, pool, spec, reporter).await {
            // The process gave its sign-in up because nobody was there. Now somebody is.
            Err(OpenError::NeedsUser) if spec.may_sign_in(context) => {
                Self::open_in_next_seat(context, pool, spec, reporter).await
            }
            outcome => outcome,
        };
        outcome.map_err(|error| match error {
            OpenError::Failed(failure) => failure,
            OpenError::NeedsUser => not_signed_in(context),
        })
    }

    async fn open_in_next_seat(
        context: &Arc<Context>,
        pool: &Pool,
        spec: &Spec,
        reporter: &Reporter,
    ) -> Result<Self, OpenError> {
        let (mut seat, server) = pool.seat(spec.demand, reporter).await?;
        let program = server.class.program();
        let has_tools = !spec.demand.kind.is_side_call()
            && spec.project.is_none()
            && context.settings().tool_policy == ToolPolicy::Bridge;
        if has_tools && !server.announces("/mcpCapabilities/http") {
            let message = text!(
                "This server cannot use tools over HTTP MCP. Unset `command` to use \
                Google's ACP server, or set `toolPolicy` to `text-only`.",
                "这个服务端无法通过 HTTP MCP 使用工具。请清除 `command` 以使用 Google 的 ACP 服务端，或把 `toolPolicy` 设为 `text-only`。"
            );
            return Err(Failure::new(Code::McpUnsupported, message).into());
        }
        let endpoint = if has_tools { Some(context.bridge().await?.endpoint()) } else { None };
        if spec.demand.is_spare && spec.resume.is_none() {
            // A process's first session opens alone, so one that has a user already goes first.
            tokio::task::yield_now().await;
        }

        let built_ins: &[&str] =
            if spec.demand.kind == Kind::Search { &[agy_programs::search::TOOL] } else { &[] };
        let servers = Vec::from_iter(endpoint.as_ref().map(|endpoint| {
            let headers = vec![HttpHeader::new("Authorization", endpoint.authorization())];
            McpServer::Http(McpServerHttp::new(MCP_SERVER, endpoint.url()).headers(headers))
        }));
        let (meta, folder, attached) = match &spec.project {
            Some(project) => {
                let is_announced = server.announces("/sessionCapabilities/additionalDirectories");
                let attached = project.attached.iter().filter(|_| is_announced).cloned();
                (program.session_meta(), project.folder.clone(), attached.collect())
            }
            None => {
                let meta = dialect::session_meta(server.dialect, &spec.system_prompt, built_ins);
                (Some(meta), context.home.workspace(), Vec::new())
            }
        };
        let resume = spec.resume.clone().map(|id| {
            let request = ResumeSessionRequest::new(id, &folder).mcp_servers(servers.clone());
            request.additional_directories(attached.clone()).meta(meta.clone())
        });
        let new = NewSessionRequest::new(folder).mcp_servers(servers);
        let request = SessionRequest {
            context,
            new: &new.additional_directories(attached).meta(meta),
            resume: resume.as_ref(),
            may_start_over: spec.may_start_over,
            user: spec.may_sign_in(context).then_some(reporter),
        };
        let is_unlisted = match spec.resume.as_ref().filter(|_| program.resumes_unknown_sessions())
        {
            Some(id) => cli::is_listed(context, &server, id).await == Some(false),
            None => false,
        };
        let began = time::now();
        // A resume that is given up still runs, and could reopen the session under a later prompt.
        let resuming = resume.as_ref().map(|_| scopeguard::guard(&seat, Seat::retire_process));
        let opened = server.open(request).await;
        resuming.map(ScopeGuard::into_inner);
        let (acp, mut reply) = opened.inspect_err(|error| {
            // The CLI may read its sign-in only when it starts. No other failure spoils its process.
            if program == Program::Server || matches!(error, OpenError::NeedsUser) {
                seat.retire_process();
            }
        })?;
        let agent = spec.project.clone().map(|it| AgentSession::new(program, it, acp.handle()));
        if program == Program::Server {
            pool.note_opening_time(time::now() - began);
        }
        if spec.demand.is_spare {
            seat.set_activity(Activity::Idle);
        }

        let new_id = Some(acp.id().to_owned()).filter(|id| spec.resume.as_ref() != Some(id));
        let (lock, models) = context
            .unblock(move |context| {
                let known = model_catalog::of(context, program);
                let Some(id) = new_id else { return (None, known) };
                // Only a new session is sure to start on the server's default.
                let models = ModelCatalog { models: known.models, ..ModelCatalog::default() };
                let is_in_our_home = program == Program::Server;
                (
                    is_in_our_home
                        .then(|| SessionLock::take(&*context.system, &context.home, &id))
                        .flatten(),
                    models,
                )
            })
            .await;
        let variants = reply.pointer_mut("/models/availableModels").map(Value::take);
        let mut session = Self {
            transcript: Transcript::of(&context.home.server_data(), acp.id()),
            context: context.clone(),
            server,
            demand: spec.demand,
            acp,
            agent,
            is_unlisted,
            endpoint,
            tools: Arc::default(),
            calls: BTreeMap::new(),
            options: Options::default(),
            variants: variants.unwrap_or_default(),
            models,
            prompt: None,
            notice_seen: Notice::Serving,
            lock,
            seat,
        };
        session.adopt_options(reply["configOptions"].take()).await;
        Ok(session)
    }

    pub(crate) fn opened(&self) -> Opened {
        let uses_a_browser = self.server.auth.is_some_and(AuthMethod::uses_a_browser);
        let capabilities = dialect::capabilities(&self.server.announced, uses_a_browser);
        Opened { session: self.acp.id().to_owned(), capabilities }
    }

    /// Whether the settings now ask for another account, program or way to Google.
    pub(crate) fn is_outdated(&self) -> bool {
        self.server.launch_number != self.context.launch_changes.get()
    }
}
