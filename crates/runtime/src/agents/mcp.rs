//! The MCP servers that the user has set up in DSH, which the agent's program runs for itself.

use std::path::{Path, PathBuf};

use acp_driver::schema::{EnvVariable, HttpHeader, McpServer, McpServerHttp, McpServerStdio};
use dsh_turn::agent::ProjectCode;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, text};
use sha2::{Digest, Sha256};

use crate::context::Context;
use crate::mcp_rows::{McpRow, McpServers};
use crate::store::trusted_projects;

impl McpServers {
    fn why_left_out(&self, row: &McpRow, attempt: u64) -> Option<Text> {
        let name = &row.server_name;
        if !row.is_connected {
            return Some(text!(
                "The agent goes without the MCP server {name}, since DSH has no tools from it.",
                "智能体不会使用 MCP 服务器 {name}，因为 DSH 没有从它那里得到工具。"
            ));
        }
        self.failed.contains(&(row.clone(), attempt)).then(|| {
            text!(
                "The agent goes without the MCP server {name}, which it could not start. To try \
                 again, run `/antigravity restart`.",
                "智能体无法启动 MCP 服务器 {name}，因此不会使用它。要重试，请运行 `/antigravity restart`。"
            )
        })
    }
}

/// It changes whenever a server that has failed deserves another try.
fn current_attempt(context: &Context) -> u64 {
    context.launch_changes.get() + context.state.restarts.get()
}

pub fn set_rows(context: &Context, rows: Vec<McpRow>) {
    context.state.mcp_servers.update(|all| all.rows = rows);
}

pub(super) fn usable(context: &Context) -> Vec<McpRow> {
    let attempt = current_attempt(context);
    context.state.mcp_servers.read(|all| {
        all.rows.iter().filter(|row| all.why_left_out(row, attempt).is_none()).cloned().collect()
    })
}

/// A line for each server that is left out.
pub(super) fn notes(context: &Context) -> Vec<Text> {
    let attempt = current_attempt(context);
    let servers = &context.state.mcp_servers;
    servers.read(|all| all.rows.iter().filter_map(|row| all.why_left_out(row, attempt)).collect())
}

/// Leaves out the server that `failure` blames, if it blames one of these.
pub(super) fn note_failure(context: &Context, rows: &[McpRow], failure: &Failure) {
    if failure.code != Code::McpUnsupported {
        return;
    }
    let (said, attempt) = (failure.message(), current_attempt(context));
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '-');
    let blamed = ["The MCP server '", "MCP load failed for "]
        .iter()
        .find_map(|opening| said.split_once(opening)?.1.split(|it| !is_in_name(it)).next());
    let rows = rows.iter().filter(|row| Some(&*row.server_name) == blamed);
    context.state.mcp_servers.update(|all| all.failed.extend(rows.map(|it| (it.clone(), attempt))));
}

impl McpRow {
    pub(super) fn for_acp(&self) -> McpServer {
        let name = self.server_name.clone();
        if let Some(url) = &self.url {
            let headers = self.headers.iter().map(|(name, value)| HttpHeader::new(name, value));
            return McpServer::Http(McpServerHttp::new(name, url).headers(headers.collect()));
        }
        let (command, args) = crate::platform::in_folder(&self.cwd, &self.command, &self.args);
        let env = self.env.iter().map(|(name, value)| EnvVariable::new(name, value));
        McpServer::Stdio(McpServerStdio::new(name, command).args(args).env(env.collect()))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        [&self.command].into_iter().chain(&self.args).map(String::as_str)
    }
}

/// The key under which the person's trust in a project's own rows is stored.
pub(super) fn trust_key(project: &Path) -> PathBuf {
    project.join("*mcp")
}

/// The rows that run a file of the project, unless the person has agreed to them as they are now.
/// It blocks.
pub(super) fn untrusted_code(
    context: &Context,
    project: &Path,
    rows: &[McpRow],
) -> Option<ProjectCode> {
    let stdio = Vec::from_iter(rows.iter().filter(|row| row.url.is_none()));
    stdio.first()?;
    // What is in the user's home folder is their own.
    let root =
        context.system.resolve(project).filter(|it| Some(it) != std::env::home_dir().as_ref())?;
    let (mut digest, mut items) = (Sha256::new(), Vec::new());
    for row in stdio {
        let files = row.words().filter_map(|word| context.system.resolve(&row.cwd.join(word)));
        let is_own = |file: &PathBuf| {
            file.starts_with(&root) && matches!(context.system.inspect(file), Ok(Some(_)))
        };
        let own = Vec::from_iter(files.filter(is_own));
        if own.is_empty() {
            continue;
        }
        let (name, line) = (&row.server_name, Vec::from_iter(row.words()).join(" "));
        digest.update(Sha256::digest(&line));
        for file in own {
            digest.update(Sha256::digest(context.system.read(&file, 0).unwrap_or_default()));
        }
        items.push(text!("MCP server {name}: {line}", "MCP 服务器 {name}：{line}"));
    }
    let digest = hex::encode(digest.finalize());
    (!items.is_empty() && !trusted_projects::has(context, &trust_key(project), &digest))
        .then_some(ProjectCode { digest, items })
}
