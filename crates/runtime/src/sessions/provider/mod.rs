//! A session in provider mode: its tools are DSH's, served over MCP, and its history is DSH's too.

mod events;
pub(super) mod search;
mod usage;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use acp_driver::schema::{HttpHeader, McpServer, McpServerHttp};
use agy_programs::dialect;
use agy_programs::transcript::Transcript;
use agy_programs::turn::TurnReader;
use deferred_mcp::{Call, Endpoint, Tool};
use dsh_turn::Text;
use dsh_turn::conversation::{CallKey, Dialect, Opened};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::request::{Kind, Selection, Setup};
use dsh_turn::tool_names::MCP_SERVER;
use dsh_turn::tools::ToolSet;
use serde_json::{Map, Value, json};

use super::lease::{Lease, Opening};
use super::pool::Pool;
use super::{Spec, not_signed_in};
use crate::context::Context;
use crate::progress::Reporter;
use crate::settings::{AuthMethod, ToolPolicy};
use crate::store::session_record::SessionLock;
use crate::time;

/// Longer than the engine takes to reopen its notification stream.
const RELIST: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct ProviderSession {
    kind: Kind,
    endpoint: Option<Endpoint>,
    tools: Arc<ToolSet>,
    calls: BTreeMap<CallKey, Call>,
    prompt: Option<RunningPrompt>,
    transcript: Transcript,
    is_reopened: bool,
    /// For a new session. A resumed one was locked before it was opened.
    pub(crate) lock: Option<SessionLock>,
    pub(crate) lease: Lease,
}

#[derive(Debug)]
struct RunningPrompt {
    reader: TurnReader,
    heard_at: Instant,
    /// When to read the transcript, if nothing is heard before.
    look_at: Instant,
}

impl ProviderSession {
    pub(super) async fn open(
        context: &Arc<Context>,
        pool: &Pool,
        spec: &Spec,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        let kind = spec.demand.kind;
        let has_tools =
            !kind.is_side_call() && context.settings().tool_policy == ToolPolicy::Bridge;
        let endpoint = if has_tools { Some(context.bridge().await?.endpoint()) } else { None };
        let built_ins: &[&str] =
            if kind == Kind::Search { &[agy_programs::search::TOOL] } else { &[] };
        let opening = Opening {
            demand: spec.demand,
            resume: spec.resume.as_deref(),
            // The history is DSH's, so a session that is gone is only built again.
            may_start_over: true,
            serves_dsh: !spec.system_prompt.is_empty() || kind == Kind::Search,
            folder: context.home.workspace(),
            other_folders: Vec::new(),
            servers: Vec::from_iter(endpoint.as_ref().map(|endpoint| {
                let headers = vec![HttpHeader::new("Authorization", endpoint.authorization())];
                McpServer::Http(McpServerHttp::new(MCP_SERVER, endpoint.url()).headers(headers))
            })),
            meta: &|it| Some(dialect::session_meta(it, &spec.system_prompt, built_ins)),
        };
        let lease = Lease::open(context, pool, &opening, reporter).await;
        let lease = lease.map_err(|error| error.into_failure(|| not_signed_in(context)))?;
        let id = lease.id().to_owned();
        let transcript = Transcript::of(&context.home.server_data(), &id);
        let lock = match spec.resume.as_ref() == Some(&id) {
            true => None,
            false => context.unblock(move |it| SessionLock::take(&*it.system, &it.home, &id)).await,
        };
        let (tools, calls) = Default::default();
        let is_reopened = !lease.server.past_sessions.update(|all| all.insert(lease.id().into()));
        Ok(Self {
            kind,
            endpoint,
            tools,
            calls,
            prompt: None,
            transcript,
            is_reopened,
            lock,
            lease,
        })
    }

    pub(crate) fn opened(&self) -> Opened {
        let server = &self.lease.server;
        let uses_a_browser = server.auth.is_some_and(AuthMethod::uses_a_browser);
        let capabilities = dialect::capabilities(&server.announced, uses_a_browser);
        Opened { session: self.lease.id().to_owned(), capabilities, is_reopened: self.is_reopened }
    }

    pub(crate) async fn select(&mut self, selection: &Selection) -> Result<(), Failure> {
        self.catch_up().await;
        self.lease.controls.select(selection).await
    }

    pub(crate) async fn configure(&mut self, setup: &Setup) -> Result<(), Failure> {
        self.select(&setup.selection).await?;
        self.tools = setup.tools.clone();
        let Some(endpoint) = &self.endpoint else { return Ok(()) };
        let tools = self.tools.published().iter();
        let tools = tools.map(|tool| {
            Tool::new(tool.name.clone(), tool.description.clone(), self.declared(&tool.parameters))
        });
        let relisted = endpoint.set_tools(tools.collect()).map_err(|error| {
            Failure::new(Code::ToolCatalogInvalid, Text::verbatim(error.to_string()))
        })?;
        time::within(RELIST, relisted).await;
        Ok(())
    }

    /// The engine would declare its two arguments at 450 bytes a tool, but keeps a shorter form.
    fn declared(&self, schema: &Map<String, Value>) -> Map<String, Value> {
        let mut schema = schema.clone();
        if let Some(Value::Object(properties)) = schema.get_mut("properties")
            && self.lease.server.dialect == Dialect::Eager
        {
            properties.extend(
                dialect::ENGINES_ARGUMENTS
                    .iter()
                    .map(|&name| (name.to_owned(), json!({"type": "string"}))),
            );
        }
        schema
    }
}
