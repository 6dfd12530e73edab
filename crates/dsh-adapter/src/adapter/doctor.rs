//! Walks the way to a first answer, short of a sign-in and a model call, and reports each step.

use agy_programs::network;
use agy_runtime::env::inherited;
use agy_runtime::host::HostReport;
use agy_runtime::progress::{Reporter, reporting};
use agy_runtime::server::install::{self, Download};
use agy_runtime::server::proxy::{self, GOOGLE, Route};
use agy_runtime::store::last_host;
use agy_runtime::store::model_catalog;
use agy_runtime::{account, platform};
use dsh_turn::failure::{Code, Failure, Occasion};
use dsh_turn::scrub::scrub;
use dsh_turn::{Text, text};
use serde::Serialize;
use tokio::time::Instant;

use super::sandbox::Confinement;
use super::{Adapter, Check, Event, Verdict};

/// The releases of DSH that the tests run on.
const TESTED_HOSTS: [&str; 2] = ["0.1.5-rc.1", "0.2.1-rc.2"];

/// The steps of `doctor` or `check`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// Whether none has failed.
    #[serde(rename = "ok")]
    pub is_ok: bool,
    /// In their order.
    pub checks: Vec<Check>,
}

pub(super) struct Report<F> {
    pub(super) on_event: F,
    since: Instant,
    pub(super) findings: Findings,
}

impl<F: FnMut(Event)> Report<F> {
    pub(super) fn new(on_event: F) -> Self {
        let findings = Findings { is_ok: true, checks: Vec::new() };
        Self { on_event, since: Instant::now(), findings }
    }

    pub(super) fn add(&mut self, step: Text, verdict: Verdict, code: Option<Code>, detail: Text) {
        let milliseconds =
            std::mem::replace(&mut self.since, Instant::now()).elapsed().as_millis() as u64;
        self.findings.is_ok &= verdict != Verdict::Failed;
        let mut scrubbed = detail.map(scrub);
        if code == Some(Code::Ineligible) && scrubbed.en != detail.en {
            scrubbed = scrubbed
                + text!("(`login` prints the link in full.)", "（`login` 会显示完整的链接。）");
        }
        if verdict == Verdict::Failed {
            tracing::warn!(step = step.en, code = code.map(Code::as_str), "a check failed");
        }
        let check = Check { step, verdict, milliseconds, code, detail: scrubbed };
        self.findings.checks.push(check.clone());
        (self.on_event)(Event::Checked(check));
    }

    /// Returns whether the step passed.
    fn step(&mut self, step: Text, outcome: Result<Text, Failure>) -> bool {
        match &outcome {
            Ok(detail) => self.add(step, Verdict::Ok, None, detail.clone()),
            Err(failure) => {
                self.add(step, Verdict::Failed, Some(failure.code), failure.words(Occasion::Doctor))
            }
        }
        outcome.is_ok()
    }
}

impl Adapter {
    pub(super) async fn doctor(&self, on_event: impl FnMut(Event)) -> Findings {
        let mut report = Report::new(on_event);
        let context = &self.context;
        let plugin = format!("{} {}, {}", crate::NAME, crate::VERSION, platform::node_platform());
        report.step(text!("plugin", "插件"), Ok(Text::verbatim(plugin)));
        let (verdict, host) = describe_host(self.host_report().await);
        report.add(Text::verbatim("DSH"), verdict, None, host);
        let Confinement { is_confined, words } = self.confinement().await;
        let verdict = if is_confined { Verdict::Ok } else { Verdict::Note };
        report.add(text!("sandbox", "沙箱"), verdict, None, words);
        let checked = context.settings().check().map(|()| self.changed_settings());
        let mut can_go_on = report.step(text!("settings", "设置"), checked);
        if can_go_on && self.check_cli(&mut report).await && context.settings().auth.is_none() {
            let unused =
                text!("none, so only agent mode is available", "未选择，因此只能使用智能体模式");
            report.add(text!("account", "账号"), Verdict::Note, None, unused);
            return report.findings;
        }
        can_go_on = can_go_on && report.step(text!("account", "账号"), self.check_account().await);
        let folder = Text::verbatim(context.home.data().display().to_string());
        let folders = context.probe_disk().await.map_err(Failure::storage);
        can_go_on &= report.step(text!("folders", "目录"), folders.map(|()| folder));
        can_go_on &= report.step(text!("proxy", "代理"), self.check_proxy().await);
        let certificates =
            network::check_certificates(inherited).map(|()| text!("found", "已找到"));
        report.step(text!("certificates", "证书"), certificates);

        let reporter = Reporter::default();
        if can_go_on {
            let on_progress = |step| (report.on_event)(Event::Progress(step));
            let server = reporting(&reporter, on_progress, self.check_install(&reporter)).await;
            can_go_on = report.step(text!("server", "服务端"), server)
                && report.step(text!("start", "启动"), self.check_start().await);
        }
        if can_go_on {
            // Only a session shows whether the sign-in is good, and it can fail in other ways.
            let outcome = self.check_sign_in().await;
            let step = match outcome.as_ref().err().map(|failure| failure.code) {
                Some(
                    Code::SessionFailed | Code::Disconnected | Code::LaunchFailed | Code::Timeout,
                ) => {
                    text!("session", "会话")
                }
                _ => text!("sign-in", "登录"),
            };
            if report.step(step, outcome)
                && let Some(id) = &context.settings().default_model
            {
                let catalog = context.unblock(model_catalog::load).await;
                let found = catalog.choose(id, None).map(|(model, _)| Text::verbatim(&model.name));
                report.step(Text::verbatim("defaultModel"), found);
            }
        }
        let untried = text!(
            "`check` tries it, since that spends quota.",
            "它会消耗额度，因此由 `check` 来测试。"
        );
        report.add(text!("web search", "网页搜索"), Verdict::Note, None, untried);
        report.findings
    }

    /// What the shim finds of DSH now or, on the command line, what it last found.
    pub(crate) async fn host_report(&self) -> Option<HostReport> {
        let found = self.context.ask_host(self.context.host.describe()).await;
        let stored = self.context.unblock(|context| match found {
            Some(found) => Some(found).inspect(|found| last_host::save(context, found)),
            None => last_host::load(context),
        });
        stored.await
    }

    /// Returns whether the user has chosen their own CLI.
    async fn check_cli(&self, report: &mut Report<impl FnMut(Event)>) -> bool {
        let Some(cli) = self.chosen_cli().await else { return false };
        let cli = cli.map(|it| Text::verbatim(format!("{}, {}", it.path.display(), it.version)));
        if report.step(Text::verbatim("CLI"), cli) {
            let models = self.ask_cli_for_models().await.map(|catalog| {
                let ids: Vec<_> = catalog.models.into_iter().map(|model| model.id).collect();
                text!("models: {}", "模型：{}", ids.join(", "))
            });
            report.step(text!("CLI sign-in", "CLI 登录"), models);
        }
        true
    }

    async fn check_account(&self) -> Result<Text, Failure> {
        let id = self.context.usable_account().await?.id();
        Ok(match self.context.settings().provider_account() {
            Ok(_) => Text::verbatim(id),
            Err(_) => text!("{id}, for agent mode alone", "{id}，仅用于智能体模式"),
        })
    }

    /// Names only: a value may be private.
    fn changed_settings(&self) -> Text {
        let settings = self.context.settings();
        let names: Vec<_> = settings.changed.keys().map(String::as_str).collect();
        let summary = match &names[..] {
            [] => text!("the defaults", "全部为默认值"),
            names => text!("the defaults, but for {}", "除 {} 外均为默认值", names.join(", ")),
        };
        Text::lines([summary].into_iter().chain(settings.warnings().iter().cloned()))
    }

    async fn check_proxy(&self) -> Result<Text, Failure> {
        let route = Route::choose(self.context.settings().proxy.as_deref())?;
        let Some(address) = route.proxy_for(GOOGLE).map(str::to_owned) else {
            return Ok(text!("none", "无"));
        };
        let named = Text::verbatim(format!("{address} —"));
        let reach = self.context.unblock(move |it| it.system.reach_google(Some(&address))).await;
        proxy::explain(reach).map(|found| named + found)
    }

    async fn check_install(&self, reporter: &Reporter) -> Result<Text, Failure> {
        if self.context.state.download.read(Option::is_some) {
            return self.context.unless_held_up(std::future::pending()).await;
        }
        let program = install::obtain(&self.context, Download::IfMissing, reporter).await?;
        let (path, source) = (program.path.display(), program.source);
        Ok(match install::repair(&self.context, &program, reporter).await? {
            Some(_) => text!("{path} (from {source}, repaired)", "{path}（来自 {source}，已修复）"),
            None => text!("{path} (from {source})", "{path}（来自 {source}）"),
        })
    }

    async fn check_start(&self) -> Result<Text, Failure> {
        // A server that waits for a sign-in has started.
        if self.context.state.sign_in_link().is_none() {
            self.context.unless_held_up(self.sessions.server()).await?;
        }
        let version = self.context.last_seen.read(|seen| seen.server_version.clone());
        Ok(text!("version {}", "版本 {}", version.as_deref().unwrap_or("?")))
    }

    async fn check_sign_in(&self) -> Result<Text, Failure> {
        let ids: Vec<_> = self.models().await?.into_iter().map(|model| model.id).collect();
        let plan = account::chosen(&self.context).await.plan;
        let plan = plan.map(|plan| format!("{plan}; ")).unwrap_or_default();
        Ok(text!("{plan}models: {}", "{plan}模型：{}", ids.join(", ")))
    }
}

fn describe_host(report: Option<HostReport>) -> (Verdict, Text) {
    let Some(HostReport { dsh_version, missing }) = report else {
        return (
            Verdict::Note,
            text!("it has not run a turn with the plugin yet", "还没有用此插件运行过对话"),
        );
    };
    let version = dsh_version.as_deref().unwrap_or("?");
    let is_tested = TESTED_HOSTS.contains(&version);
    let standing = match is_tested {
        true => text!("{version}, a tested release", "{version}，经过测试的版本"),
        false => text!(
            "{version}, accepted, but not a tested release",
            "{version}，可以使用，但未经测试"
        ),
    };
    let lacks = missing.iter().map(|service| {
        let Text { en, zh } = cost_of_lacking(service);
        text!(
            "Its service `{service}` is missing or fails, so {en}.",
            "它的服务 `{service}` 缺失或出错，因此{zh}。"
        )
    });
    let verdict = if is_tested && missing.is_empty() { Verdict::Ok } else { Verdict::Note };
    (verdict, Text::lines([standing].into_iter().chain(lacks)))
}

fn cost_of_lacking(service: &str) -> Text {
    match service {
        "loader" => text!(
            "a headless run opens a session that it does not need",
            "headless 运行时会多开一个会话"
        ),
        "launchEnvironment" => text!(
            "the plugin reads the project's .env itself, to leave it out",
            "插件会自己读取项目的 .env，以便排除它"
        ),
        "sessions" | "workingDirectory" => {
            text!("the model may not learn the working directory", "模型可能不知道工作目录")
        }
        "attachments" => text!("images cannot be sent", "无法发送图片"),
        "web" => text!("there is no search through Google", "无法使用 Google 搜索"),
        "agents" | "agentDefaultModel" => {
            text!("a search may go to DSH's own provider", "搜索可能交给 DSH 自己的提供方")
        }
        "connection" => text!("there is no settings page", "没有设置页面"),
        "commands" => text!("there is no /antigravity", "没有 /antigravity 命令"),
        "settings" => text!(
            "the page saves only the account, the proxy and the mirror",
            "页面只能保存账号、代理和镜像"
        ),
        "credentials" => {
            text!("a key in DSH's credentials is not used", "不会使用 DSH 凭据中的密钥")
        }
        "sessionQuery" => text!(
            "a stored conversation is not resumed while you type",
            "输入时不会提前恢复已保存的对话"
        ),
        _ => text!("agent mode may not work", "智能体模式可能无法使用"),
    }
}
