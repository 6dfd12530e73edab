//! Conversations that were begun in the `agy` terminal, and go on in DSH.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use acp_driver::Error;
use acp_driver::schema::{ListSessionsRequest, LoadSessionRequest};
use agy_programs::agent::history::{self, PastTurn};
use agy_programs::agent::{Program, failure};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, text};
use serde::{Deserialize, Serialize};

use super::{Agents, files, trust};
use crate::context::{Context, Doing};
use crate::log::Timed;
use crate::server::connection::Server;
use crate::store::agent_record::{AgentRecord, StoredSession};
use crate::store::format::Format;

/// One row of `session/list`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TerminalConversation {
    session_id: String,
    cwd: PathBuf,
    title: Option<String>,
    updated_at: Option<String>,
}

impl Agents {
    /// Those of `project` that no conversation of DSH's holds, newest first.
    pub async fn terminal_conversations(
        &self,
        project: PathBuf,
    ) -> Result<Vec<TerminalConversation>, Failure> {
        let (_seat, cli) = self.sessions.program(Program::Cli).await.map_err(reworded)?;
        let (mut all, mut cursor, mut seen) = (Vec::new(), None, BTreeSet::new());
        loop {
            let request = ListSessionsRequest::new().cursor(cursor);
            let page = Timed::call("session/list", cli.client.list_sessions(request));
            let page = ask(&self.context, &cli, page).await?;
            let rows = page.raw["sessions"].as_array().into_iter().flatten();
            all.extend(rows.flat_map(TerminalConversation::deserialize));
            cursor = page.typed.next_cursor.filter(|it| seen.insert(it.clone()));
            if cursor.is_none() {
                break;
            }
        }
        // The CLI lists the conversations of every folder.
        let keep = self.context.unblock(move |context| {
            let (held, project) = (held_sessions(context), context.system.resolve(&project));
            all.retain(|it| {
                !held.contains(&it.session_id) && context.system.resolve(&it.cwd) == project
            });
            all.sort_by(|one, other| other.updated_at.cmp(&one.updated_at));
            all
        });
        Ok(keep.await)
    }

    /// Reads one's history, and leaves it closed.
    pub async fn read_terminal_conversation(
        &self,
        project: PathBuf,
        session: String,
    ) -> Result<Vec<PastTurn>, Failure> {
        let request = LoadSessionRequest::new(session.clone(), &project);
        let check = move |context: &_| obstacle(context, &project, &session);
        if let Some(why) = self.context.unblock(check).await {
            return Err(Failure::new(Code::InvalidRequest, why));
        }
        let (_seat, cli) = self.sessions.program(Program::Cli).await.map_err(reworded)?;
        let load = Timed::call("session/load", cli.client.load_session(request));
        let (session, updates) = ask(&self.context, &cli, load).await?;
        ask(&self.context, &cli, session.handle().close()).await?;
        let turns = history::turns(updates.iter().map(|update| &update.raw));
        if turns.is_empty() {
            let why = text!("That conversation has no messages.", "那个对话没有任何消息。");
            return Err(Failure::new(Code::InvalidRequest, why));
        }
        Ok(turns)
    }

    /// Makes `session` the history of a conversation that DSH has just made from it.
    pub async fn adopt(&self, conversation: &str, session: String) -> Result<(), Failure> {
        let current = Some(StoredSession { program: Program::Cli, session });
        self.record(conversation).update(|record, _| record.current = current).await
    }
}

fn reworded(failure: Failure) -> Failure {
    failure::before_sending(Program::Cli, failure)
}

async fn ask<T>(
    context: &Arc<Context>,
    cli: &Server,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    match context.in_time(Doing::Opening, request).await.map_err(reworded)? {
        Ok(reply) => Ok(reply),
        Err(error) => Err(reworded(cli.failure(Doing::Opening, error).await)),
    }
}

fn held_sessions(context: &Context) -> BTreeSet<String> {
    let files = context.system.files_under(&context.home.agent_records());
    let records = files.iter().filter_map(|file| AgentRecord::load(context, file));
    records.filter_map(|record| Some(record.current?.session)).collect()
}

/// Nothing in the CLI keeps two programs from writing one conversation.
fn obstacle(context: &Context, project: &Path, session: &str) -> Option<Text> {
    let lock = files::googles_folders(context).presence(session);
    let is_open =
        context.system.inspect(&lock).is_ok() && !matches!(context.system.lock(&lock), Ok(Some(_)));
    if is_open {
        return Some(text!(
            "That conversation is still open in a terminal. Leave it there, and pick it again.",
            "那个对话仍在终端中打开。请先在终端中退出它，再重新选择。"
        ));
    }
    if held_sessions(context).contains(session) {
        return Some(text!("That conversation is in DSH already.", "那个对话已经在 DSH 中了。"));
    }
    trust::untrusted_code(context, project).map(|_| {
        text!(
            "Opening it could run this project's hooks or MCP servers, which you have yet to trust \
             in DSH. Send any message here, and you are asked. Then pick it again in a new conversation.",
            "打开它可能会运行这个项目的 hooks 或 MCP 服务器，而你尚未在 DSH 中信任它们。请先在这里发送任意一条消息，届时会询问你。之后在新对话中重新选择它。"
        )
    })
}
