//! A live ACP session with its MCP endpoint: opened here, configured in `setup`, read in `events`.

mod events;
mod setup;
mod usage;

use std::collections::HashMap;
use std::sync::Arc;

use acp_driver::schema::{
    HttpHeader, McpServer, McpServerHttp, NewSessionRequest, ResumeSessionRequest,
};
use deferred_mcp::{Call, Endpoint};
pub(super) use events::Event;
use serde_json::Value;
use tokio::sync::watch;

use super::catalog;
use super::context::Context;
use super::gate::{Refusal, SessionRequest, Visitor};
use super::ledger::Claim;
use super::pool::{Pool, Seat};
use super::seating::Purpose;
use super::server::Server;
use crate::conversation::{CallKey, Opened};
use crate::failure::{Code, Failure};
use crate::google::compaction::Checkpoints;
use crate::google::dialect::{self, MCP_SERVER};
use crate::google::log::Retry;
use crate::google::models::Offer;
use crate::google::options::Options;
use crate::google::turn::TurnReader;
use crate::host::tools::Catalog;
use crate::log::Timed;
use crate::progress::Reporter;
use crate::settings::ToolPolicy;

#[derive(Debug)]
pub(crate) struct Session {
    context: Arc<Context>,
    server: Arc<Server>,
    purpose: Purpose,
    acp: acp_driver::Session,
    endpoint: Option<Endpoint>,
    tools: Arc<Catalog>,
    calls: HashMap<CallKey, Call>,
    options: Options,
    /// `models.availableModels`, which only the reply that opens a session has.
    variants: Value,
    offer: Offer,
    /// `Some` while a prompt runs.
    turn: Option<TurnReader>,
    /// `Some` while a prompt runs.
    retries: Option<watch::Receiver<Option<Retry>>>,
    /// `Some` while a prompt runs.
    timed: Option<Timed>,
    checkpoints: Checkpoints,
    is_cancelled: bool,
    /// For a new session. A resumed one was claimed before it was opened.
    pub(super) claim: Option<Claim>,
    pub(super) seat: Seat,
}

#[derive(Clone, Debug)]
pub(crate) struct SessionSpec {
    pub(crate) purpose: Purpose,
    pub(crate) system_prompt: String,
    pub(crate) resume: Option<String>,
    /// Whether someone is there to follow a sign-in link.
    pub(crate) is_attended: bool,
}

impl Session {
    pub(crate) async fn open(
        context: &Arc<Context>,
        pool: &Pool,
        spec: &SessionSpec,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        match Self::open_in_next_seat(context, pool, spec, reporter).await {
            // The process gave its sign-in up because nobody was there. Now somebody is.
            Err(Refusal::NeedsUser) if spec.is_attended => {
                Self::open_in_next_seat(context, pool, spec, reporter).await
            }
            outcome => outcome,
        }
        .map_err(Refusal::into_failure)
    }

    async fn open_in_next_seat(
        context: &Arc<Context>,
        pool: &Pool,
        spec: &SessionSpec,
        reporter: &Reporter,
    ) -> Result<Self, Refusal> {
        let mut seat = pool.seat(spec.purpose, reporter).await?;
        let server = seat.server(reporter).await?;
        let has_tools =
            spec.purpose != Purpose::SideCall && context.settings.tool_policy == ToolPolicy::Bridge;
        if has_tools && !server.announces("/mcpCapabilities/http") {
            let message = "This server cannot use tools over HTTP MCP. Unset `command` to use \
                Google's ACP server, or set `toolPolicy` to `text-only`.";
            return Err(Failure::new(Code::McpUnsupported, message).into());
        }
        let endpoint = if has_tools { Some(context.bridge().await?.endpoint()) } else { None };

        if spec.purpose == Purpose::Spare {
            // A process's first session opens alone, so a turn that waited for this start goes
            // first.
            tokio::task::yield_now().await;
        }
        let request = session_request(context, &server, spec, endpoint.as_ref());
        let visitor = Visitor { context, user: spec.is_attended.then_some(reporter) };
        let (acp, mut reply) =
            server.open(&request, visitor).await.inspect_err(|_| seat.retire_process())?;

        if let Some(name) = dialect::plan(&reply) {
            context.observed.send_modify(|observed| observed.plan = Some(name.to_owned()));
        }
        let is_resumed = spec.resume.as_deref() == Some(acp.id());
        let known = catalog::stored(context);
        let mut session = Self {
            claim: (!is_resumed).then(|| Claim::take(&context.home, acp.id())).flatten(),
            retries: None,
            timed: None,
            checkpoints: Checkpoints::of(&context.home.server_data(), acp.id()),
            context: context.clone(),
            server,
            purpose: spec.purpose,
            acp,
            endpoint,
            tools: Arc::default(),
            calls: HashMap::new(),
            options: Options::default(),
            variants: reply
                .pointer_mut("/models/availableModels")
                .map(Value::take)
                .unwrap_or_default(),
            // Only a new session is sure to start on the server's default.
            offer: if is_resumed {
                known
            } else {
                Offer { models: known.models, ..Offer::default() }
            },
            turn: None,
            is_cancelled: false,
            seat,
        };
        session.adopt_options(reply["configOptions"].take()).await;
        Ok(session)
    }

    pub(super) fn opened(&self) -> Opened {
        Opened { session: self.acp.id().to_owned(), dialect: self.server.dialect }
    }

    /// Stops a prompt that is still running, so that it spends no more quota.
    pub(super) async fn leave(mut self) {
        if self.turn.is_some() && !self.is_cancelled {
            self.cancel().await;
        }
    }
}

fn session_request(
    context: &Context,
    server: &Server,
    spec: &SessionSpec,
    endpoint: Option<&Endpoint>,
) -> SessionRequest {
    let bridge = endpoint.map(|endpoint| {
        let headers = vec![HttpHeader::new("Authorization", endpoint.authorization())];
        McpServer::Http(McpServerHttp::new(MCP_SERVER, endpoint.url()).headers(headers))
    });
    let servers: Vec<_> = bridge.into_iter().collect();
    let meta = server.dialect.session_meta(&spec.system_prompt);
    let workspace = context.home.workspace();
    let resume = |id| {
        ResumeSessionRequest::new(id, &workspace).mcp_servers(servers.clone()).meta(meta.clone())
    };
    let resume = spec.resume.clone().map(resume);
    SessionRequest {
        new: NewSessionRequest::new(workspace).mcp_servers(servers).meta(meta),
        resume,
    }
}
