//! Gets a seat, and opens or resumes a session in it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use acp_driver::schema::{McpServer, NewSessionRequest, ResumeSessionRequest};
use dsh_turn::conversation::Dialect;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::{command_line, text};
use scopeguard::ScopeGuard;
use serde_json::{Map, Value};

use super::{Controls, Lease};
use crate::context::Context;
use crate::home_state::SignIn;
use crate::progress::Reporter;
use crate::server::connection::OpenError;
use crate::server::sign_in::SessionRequest;
use crate::sessions::pool::{Pool, Seat};
use crate::sessions::{Activity, Demand, ProcessState};
use crate::store::server_settings;
use crate::time;

/// Between looks at whether the user has signed their own program in. Each starts it anew.
const SIGN_IN_POLL: Duration = Duration::from_secs(3);

/// The session that is wanted.
pub(crate) struct Opening<'a> {
    pub(crate) demand: Demand,
    pub(crate) resume: Option<&'a str>,
    /// Whether a new session will do if that one can't be resumed.
    pub(crate) may_start_over: bool,
    /// Whether it is for DSH's prompts and tools, which not every account allows.
    pub(crate) serves_dsh: bool,
    pub(crate) folder: PathBuf,
    /// More folders that the program may read.
    pub(crate) other_folders: Vec<PathBuf>,
    pub(crate) servers: Vec<McpServer>,
    pub(crate) meta: &'a (dyn Fn(Dialect) -> Option<Map<String, Value>> + Sync),
}

impl Opening<'_> {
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
    pub(in crate::sessions) async fn open(
        context: &Arc<Context>,
        pool: &Pool,
        opening: &Opening<'_>,
        reporter: &Reporter,
    ) -> Result<Self, OpenError> {
        if opening.demand.class.program().is_self_managed() {
            return Self::open_once_signed_in(context, pool, opening, reporter).await;
        }
        let mut changes = context.launch_changes.get();
        loop {
            tokio::select! {
                biased;
                // A spare shows no link, so a turn that waited for it would not learn what to do.
                _ = context.state.sign_in.until(SignIn::link), if opening.demand.is_spare => {
                    return Err(OpenError::NeedsUser);
                }
                // The user has mended the account or the proxy that this attempt waits on.
                _ = context.launch_changes.next(&mut changes) => {}
                outcome = Self::open_on_our_account(context, pool, opening, reporter) => return outcome,
            }
        }
    }

    /// Only the user can sign such a program in, so the turn waits for them.
    async fn open_once_signed_in(
        context: &Arc<Context>,
        pool: &Pool,
        opening: &Opening<'_>,
        reporter: &Reporter,
    ) -> Result<Self, OpenError> {
        let give_up_at = time::now() + context.settings().auth_timeout;
        loop {
            match Self::open_in_next_seat(context, pool, opening, reporter).await {
                Err(OpenError::NeedsUser)
                    if opening.may_sign_in(context) && time::now() <= give_up_at => {}
                outcome => return outcome,
            }
            reporter.set(Some(Progress::CliSignIn));
            tokio::time::sleep(SIGN_IN_POLL).await;
        }
    }

    async fn open_on_our_account(
        context: &Arc<Context>,
        pool: &Pool,
        opening: &Opening<'_>,
        reporter: &Reporter,
    ) -> Result<Self, OpenError> {
        if opening.serves_dsh {
            context.settings().provider_account()?;
        }
        let account = context.usable_account().await?;
        // Only the server knows for sure, but it is not worth a download to ask.
        let is_new = |context: &Context| {
            !server_settings::is_signed_in(context) && context.system.find_server() == Ok(None)
        };
        // Spares download nothing, and must reach the queue in the order in which they are taken.
        let is_unattended_turn = !opening.demand.is_spare && !context.is_attended();
        if account.uses_a_browser() && is_unattended_turn && context.unblock(is_new).await {
            return Err(OpenError::NeedsUser);
        }
        match Self::open_in_next_seat(context, pool, opening, reporter).await {
            // The process gave its sign-in up because nobody was there. Now somebody is.
            Err(OpenError::NeedsUser) if opening.may_sign_in(context) => {
                Self::open_in_next_seat(context, pool, opening, reporter).await
            }
            outcome => outcome,
        }
    }

    async fn open_in_next_seat(
        context: &Arc<Context>,
        pool: &Pool,
        opening: &Opening<'_>,
        reporter: &Reporter,
    ) -> Result<Self, OpenError> {
        let Opening { demand, folder, servers, .. } = opening;
        let (mut seat, server) = pool.seat(*demand, reporter).await?;
        let is_ours = !server.class.program().is_self_managed();
        if opening.serves_dsh && !servers.is_empty() && !server.announces("/mcpCapabilities/http") {
            let message = text!(
                "This server cannot use tools over HTTP MCP. Unset `command` to use \
                 Google's ACP server, or set `toolPolicy` to `text-only`.",
                "这个服务端无法通过 HTTP MCP 使用工具。请清除 `command` 以使用 Google 的 ACP 服务端，或把 `toolPolicy` 设为 `text-only`。"
            );
            return Err(Failure::new(Code::McpUnsupported, message).into());
        }
        if demand.is_spare && opening.resume.is_none() {
            // A process's first session opens alone, so one that has a user already goes first.
            tokio::task::yield_now().await;
        }

        let takes_folders = server.announces("/sessionCapabilities/additionalDirectories");
        let others = if takes_folders { opening.other_folders.clone() } else { Vec::new() };
        let meta = (opening.meta)(server.dialect);
        let resume = opening.resume.map(|id| {
            let request =
                ResumeSessionRequest::new(id.to_owned(), folder).mcp_servers(servers.clone());
            request.additional_directories(others.clone()).meta(meta.clone())
        });
        let new = NewSessionRequest::new(folder).mcp_servers(servers.clone());
        let request = SessionRequest {
            context,
            new: &new.additional_directories(others).meta(meta),
            resume: resume.as_ref(),
            may_start_over: opening.may_start_over,
            user: opening.may_sign_in(context).then_some(reporter),
        };
        let began = time::now();
        // A resume that is given up still runs, and could reopen the session under a later prompt.
        let resuming = resume.as_ref().map(|_| scopeguard::guard(&seat, Seat::retire_process));
        let opened = server.open(request).await;
        resuming.map(ScopeGuard::into_inner);
        let (acp, mut reply) = opened.inspect_err(|error| match error {
            OpenError::Gone => {}
            // A program may read its sign-in only when it starts.
            OpenError::NeedsUser => seat.retire_process(),
            OpenError::Failed(_) | OpenError::CannotResume(_) if is_ours => seat.retire_process(),
            OpenError::Failed(_) | OpenError::CannotResume(_) => {}
        })?;
        if demand.is_spare {
            seat.set_activity(Activity::Idle);
        }
        if is_ours {
            pool.note_opening_time(time::now() - began);
        }
        let is_new = opening.resume != Some(acp.id());
        let controls = Controls::new(context, &server, acp.handle(), &mut reply, is_new).await;
        let (context, state_seen) = (context.clone(), ProcessState::Serving);
        Ok(Self { context, server, controls, acp, prompt: None, state_seen, seat })
    }
}
