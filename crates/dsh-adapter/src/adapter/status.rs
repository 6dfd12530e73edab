//! What is known without asking the server.

use agy_runtime::context::{LastSeen, Timing};
use agy_runtime::server::cli::Cli;
use agy_runtime::server::install;
use agy_runtime::sessions::{Counts, not_signed_in};
use agy_runtime::store::{model_catalog, server_settings};
use agy_runtime::system::Executable;
use dsh_turn::failure::{Code, Failure, Occasion};
use dsh_turn::{Text, text};
use serde::Serialize;

use super::Adapter;
use super::circumstances::Circumstances;

/// The state of the install.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// This program's version.
    pub version: &'static str,
    /// Whether a turn could go ahead with nobody there. Only Google can tell whether a sign-in or
    /// a key is still good.
    pub ready: bool,
    /// What would stop that turn.
    pub problem: Option<Failure>,
    /// The server that would be started, if there is one.
    pub server: Option<Executable>,
    /// The user's own CLI, if `agentCommand` names one that can be used.
    pub cli: Option<Cli>,
    /// What would stop a person's message in agent mode, as far as is known without a session.
    pub agent_problem: Option<Failure>,
    /// The chosen account.
    pub auth: Option<&'static str>,
    /// The method of the last sign-in.
    pub last_sign_in: Option<String>,
    /// The ids in the stored model catalog.
    pub models: Vec<String>,
    /// Whether the browser sign-in that the account needs is lacking.
    #[serde(skip)]
    is_signed_out: bool,
    /// What would stop that message from being answered at once.
    #[serde(skip)]
    agent_obstacle: Option<Failure>,
    #[serde(skip)]
    running: Option<Running>,
}

/// What only the plugin knows.
#[derive(Clone, Debug)]
struct Running {
    counts: Counts,
    seen: LastSeen,
    sign_in_link: Option<String>,
    plan: Option<String>,
}

impl Adapter {
    pub(super) async fn status(&self, now: &Circumstances) -> Status {
        let (context, Circumstances { settings, server, cli, .. }) = (&self.context, now);
        let stored = context.unblock(|it| {
            (server_settings::method(&*it.system, &it.home), model_catalog::load(it))
        });
        let (last_sign_in, catalog) = stored.await;
        let server_problem = self.readiness(now).await.err();
        let problem = settings.provider_account().err().or(server_problem.clone());
        let agent_problem = match cli {
            Some(cli) => settings.check().err().or(cli.clone().err()),
            None => context.usable_account().await.err().or(server.clone().err()),
        };
        Status {
            cli: cli.clone().and_then(Result::ok),
            is_signed_out: now.uses_a_browser() && !now.is_signed_in(),
            agent_obstacle: if cli.is_some() { agent_problem.clone() } else { server_problem },
            agent_problem,
            version: crate::VERSION,
            ready: problem.is_none(),
            problem,
            server: server.clone().ok().flatten(),
            auth: settings.auth.map(|auth| auth.id()),
            last_sign_in,
            models: catalog.models.into_iter().map(|model| model.id).collect(),
            running: context.host.is_present().then(|| Running {
                counts: self.sessions.counts(),
                seen: context.last_seen.read(LastSeen::clone),
                sign_in_link: now.sign_in_link.clone(),
                plan: now.chosen.plan.clone(),
            }),
        }
    }

    /// Whether Google's server could open a session with nobody there, in either mode.
    async fn readiness(&self, now: &Circumstances) -> Result<(), Failure> {
        if self.context.usable_account().await?.uses_a_browser() && !now.is_signed_in() {
            return Err(not_signed_in(&self.context));
        }
        if now.server.clone()?.is_none() && !now.settings.auto_install {
            return Err(install::not_installed());
        }
        Ok(())
    }
}

impl Running {
    fn lines(&self) -> Vec<Text> {
        let Self {
            counts: Counts { processes, sessions, busy, waiting },
            seen,
            sign_in_link,
            plan,
        } = self;
        let lines = [
            seen.server_version
                .as_ref()
                .map(|it| text!("Server version: {it}", "服务端版本: {it}")),
            sign_in_link
                .as_ref()
                .map(|it| text!("Waiting for you to sign in: {it}", "正在等待你登录: {it}")),
            plan.as_ref().map(|plan| text!("Plan: {plan}", "套餐: {plan}")),
            Some(text!(
                "Sessions: {sessions} open, {busy} busy, {waiting} waiting; server processes: {processes}",
                "会话: {sessions} 个已打开，{busy} 个忙碌，{waiting} 个在等待；服务端进程 {processes} 个"
            )),
            seen.answer.as_ref().map(timings),
            seen.usage.as_ref().map(tokens),
        ];
        lines.into_iter().flatten().collect()
    }
}

fn tokens(usage: &serde_json::Value) -> Text {
    let [input, cached, output, thought] =
        ["inputTokens", "cachedReadTokens", "outputTokens", "thoughtTokens"]
            .map(|key| usage[key].as_u64().unwrap_or_default());
    text!(
        "Tokens of the last turn: {input} in, {cached} cached, {output} out, {thought} thought",
        "上一轮的 token: 输入 {input}，缓存 {cached}，输出 {output}，思考 {thought}"
    )
}

fn timings(timing: &Timing) -> Text {
    let [sent, first_text, done] = [timing.sent, timing.first_text, Some(timing.total)]
        .map(|time| time.map_or("-".to_owned(), |time| time.as_millis().to_string()));
    text!(
        "Last turn ({}): sent after {sent} ms, first text after {first_text} ms, done after {done} ms",
        "上一轮（{}）: {sent} 毫秒后发出，{first_text} 毫秒后出现文字，{done} 毫秒后完成",
        timing.step.unwrap_or("-")
    )
}

impl Status {
    /// A fact to a line.
    pub fn text(&self) -> Text {
        let server = match &self.server {
            Some(Executable { path, source }) => {
                text!("Server: {} (from {source})", "服务端: {}（来自 {source}）", path.display())
            }
            None => text!("Server: not installed yet", "服务端: 尚未安装"),
        };
        let sign_in = match self.auth {
            None => text!("Sign-in: no account has been chosen", "登录: 尚未选择账号"),
            Some(auth) if self.is_signed_out => text!(
                "Sign-in: none yet; the next turn signs in by {auth}",
                "登录: 尚未登录；下一轮会用 {auth} 登录"
            ),
            Some(auth) => text!("Sign-in: {auth}", "登录: {auth}"),
        };
        let models = match &self.models[..] {
            [] => {
                text!("Models: not known until the first session", "模型: 打开第一个会话后才能知道")
            }
            models => text!("Models: {}", "模型: {}", models.join(", ")),
        };
        let words = |problem: &Failure| problem.words(Occasion::Command);
        let (ready, told) = match (&self.problem, &self.agent_obstacle) {
            (None, None) => (text!("Ready: yes", "就绪: 是"), None),
            (None, Some(_)) => (text!("Ready: for provider mode", "就绪: 仅提供方模式"), None),
            (Some(problem), None) => {
                let provider =
                    text!("Provider mode: not ready.", "提供方模式: 未就绪。") + words(problem);
                (
                    Text::lines([provider, text!("Ready: for agent mode", "就绪: 仅智能体模式")]),
                    None,
                )
            }
            // On a personal plan, agent mode is the one to get ready.
            (Some(Failure { code: Code::PersonalUse, .. }), Some(problem)) | (Some(problem), _) => {
                (text!("Ready: no.", "就绪: 否。") + words(problem), Some(problem))
            }
        };
        let agent = match (&self.agent_problem, &self.cli) {
            (Some(problem), _) if Some(problem) == told => {
                text!("Agent mode: not ready", "智能体模式: 未就绪")
            }
            (Some(problem), _) => {
                text!("Agent mode: not ready.", "智能体模式: 未就绪。") + words(problem)
            }
            (None, Some(Cli { path, version })) => text!(
                "Agent mode: on your Antigravity CLI {version}, {}",
                "智能体模式: 使用你的 Antigravity CLI {version}，{}",
                path.display()
            ),
            (None, None) => {
                text!("Agent mode: on Google's server", "智能体模式: 使用 Google 的服务端")
            }
        };
        let name = Text::verbatim(format!("{} {}", crate::NAME, self.version));
        let running = self.running.iter().flat_map(Running::lines);
        Text::lines(
            [name, server, sign_in, models, agent].into_iter().chain(running).chain([ready]),
        )
    }
}
