//! The one set of commands behind the slash command, the page and the command line.

use agy_programs::agent;
use agy_runtime::shared::Shared;
use agy_runtime::system::Executable;
use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;
use dsh_turn::{Text, text};
use serde::Serialize;

use super::jobs::Job;
use super::{Adapter, Check, Cleaned, Findings, Model, Status, Usage};

const PROBE: &str = "Reply exactly with ACP_OK. Do not use tools.";

/// Something that a user can ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Tells what is on this machine, and whether a turn could go ahead. It starts nothing.
    Status,
    /// Asks for the five-hour and the weekly quota.
    Usage,
    /// The same of the user's own CLI, which [`Usage`](Self::Usage) asks only if no account signs in.
    CliUsage,
    /// Signs in, unless the user already is. The link comes as [`Progress::SignIn`].
    Login,
    /// Completes a sign-in whose browser runs on another machine.
    CompleteLogin {
        /// That of the page which failed to load there.
        address: String,
    },
    /// Has the server forget its sign-in, and ends every session. A key stays.
    Logout,
    /// Asks the server which models the account is offered.
    Models,
    /// Ends the server. The next turn starts it again.
    Restart,
    /// The same, but DSH does not send the requests under way again.
    Stop,
    /// Tries each step up to an open session. It opens no browser and spends no quota.
    Doctor,
    /// Holds a scripted conversation, and reports on each assumption that we make of the server.
    Check {
        /// In place of the default.
        model: Option<String>,
    },
    /// Asks the model for `ACP_OK`.
    Probe {
        /// In place of the default.
        model: Option<String>,
    },
    /// Downloads the server, or checks and repairs it.
    Install,
    /// Removes servers of other versions, expired transcripts and left-over temp folders.
    Clean,
    /// Gathers what a bug report needs. It starts nothing.
    Report,
}

/// What a [`Command`] tells while it runs.
#[derive(Clone, Debug)]
pub enum Event {
    /// What it waits for.
    Progress(Progress),
    /// A step of `doctor` or `check` has ended.
    Checked(Check),
}

/// What came of a [`Command`]. It has words for people, and is serialised for scripts.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "each variant is named after its command")]
pub enum Outcome {
    Status(Box<Status>),
    Usage(Usage),
    Login {
        signed_in: bool,
        /// Google checks a key only at the first message.
        #[serde(skip)]
        is_by_key: bool,
    },
    CompleteLogin,
    Logout {
        signed_in: bool,
        /// Messages are still billed to the chosen account, which has no sign-in to forget.
        #[serde(skip)]
        is_still_billed: bool,
    },
    Models(Vec<Model>),
    Restart,
    Doctor(Findings),
    Check {
        #[serde(flatten)]
        findings: Findings,
        /// The traffic with the server, without secrets: a JSON object on each line.
        #[serde(skip)]
        recording: String,
    },
    Probe {
        answer: String,
    },
    Install(Executable),
    Clean(Cleaned),
    Report {
        report: String,
    },
}

impl Adapter {
    /// Carries out `command`. Dropping the future stops it, except for a download.
    ///
    /// A slow command is also shown as a job on the settings page, wherever it was begun.
    pub async fn run(
        &self,
        command: Command,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Outcome, Failure> {
        let job = Shared::new(Job::default());
        let stop = job.read(|job| job.stop.clone());
        let task = command.task();
        let _shown = task.map(|task| self.show_job(task, job.clone()));
        let on_event = |event: Event| {
            job.update(|job| job.note(event.clone()));
            on_event(event);
        };
        self.reload().await;
        let settings = self.context.settings();
        let outcome = stop.run_until_cancelled(self.carry_out(command, on_event)).await;
        let outcome = outcome.ok_or_else(Failure::stopped)?;
        if task.is_some() && self.context.host.is_present() {
            let mut then = self.circumstances().await;
            // If the settings have changed under `doctor`, its first rows are about the old ones.
            if outcome.as_ref().is_ok_and(|outcome| outcome.findings().is_some()) {
                then.settings = settings;
            }
            job.update(|job| job.ending = Some((outcome.as_ref().err().cloned(), then)));
        }
        outcome.inspect_err(|failure| {
            tracing::warn!(?task, code = failure.code.as_str(), "a command failed");
        })
    }

    async fn carry_out(
        &self,
        command: Command,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Outcome, Failure> {
        let on_progress = |step| on_event(Event::Progress(step));
        Ok(match command {
            Command::Status => {
                Outcome::Status(Box::new(self.status(&self.circumstances().await).await))
            }
            Command::Usage => {
                let settings = self.context.settings();
                let has_own = settings.auth.is_some_and(|auth| auth.uses_a_browser());
                Outcome::Usage(
                    self.usage(if has_own {
                        agent::Program::Server
                    } else {
                        settings.agent_program()
                    })
                    .await?,
                )
            }
            Command::CliUsage => Outcome::Usage(self.usage(agent::Program::Cli).await?),
            Command::Login => {
                self.login(on_progress).await?;
                let is_by_key = self.context.api_key(&self.context.settings()).await.is_some();
                Outcome::Login { signed_in: true, is_by_key }
            }
            Command::CompleteLogin { address } => {
                self.complete_login(&address).await?;
                Outcome::CompleteLogin
            }
            Command::Logout => {
                self.logout().await?;
                let account = self.context.usable_account().await;
                let is_still_billed = account.is_ok_and(|account| !account.uses_a_browser());
                Outcome::Logout { signed_in: false, is_still_billed }
            }
            Command::Models => Outcome::Models(self.models().await?),
            Command::Restart => {
                self.context.state.restarts.update(|count| *count += 1);
                self.restart().await;
                Outcome::Restart
            }
            Command::Stop => {
                self.context.state.stops.update(|count| *count += 1);
                self.restart().await;
                Outcome::Restart
            }
            Command::Doctor => Outcome::Doctor(self.doctor(on_event).await),
            Command::Check { model } => {
                let (findings, recording) = self.check(model.as_deref(), on_event).await?;
                Outcome::Check { findings, recording }
            }
            Command::Probe { model } => {
                let mut answer = String::new();
                self.ask(model.as_deref(), PROBE, on_progress, |text| answer += text).await?;
                Outcome::Probe { answer }
            }
            Command::Install => Outcome::Install(self.install(on_progress).await?),
            Command::Clean => Outcome::Clean(self.clean().await?),
            Command::Report => {
                Outcome::Report { report: self.context.unblock(super::report::report).await }
            }
        })
    }
}

impl Outcome {
    /// The steps of `doctor` or `check`.
    pub fn findings(&self) -> Option<&Findings> {
        match self {
            Self::Doctor(findings) | Self::Check { findings, .. } => Some(findings),
            _ => None,
        }
    }

    /// In words, after the steps of `doctor` or `check`.
    pub(crate) fn text_with_rows(&self) -> Text {
        let checks = self.findings().into_iter().flat_map(|findings| &findings.checks);
        Text::lines(checks.map(|check| check.row(12)).chain([self.text()]))
    }

    /// In words. The steps of `doctor` and `check` are left out, since they came as events.
    pub fn text(&self) -> Text {
        match self {
            Self::Status(status) => status.text(),
            Self::Usage(usage) => Text::verbatim(&usage.text),
            Self::Login { is_by_key: false, .. } => text!("Signed in.", "已登录。"),
            Self::Login { .. } => text!(
                "The key is in place. Google checks it only at the first message.",
                "密钥已就位。Google 要到第一条消息时才会验证它。"
            ),
            Self::CompleteLogin => {
                text!("Passed on to Google's server.", "已转交给 Google 的服务端。")
            }
            Self::Logout { is_still_billed: false, .. } => text!("Signed out.", "已退出登录。"),
            Self::Logout { .. } => text!(
                "Any browser sign-in is forgotten, but messages are still billed to the chosen \
                 key or project. Remove the key, or choose another account.",
                "浏览器登录已清除，但消息仍会计入所选密钥或项目的账单。请移除密钥，或换一个账号。"
            ),
            Self::Models(models) => {
                Text::lines(models.iter().map(|it| Text::verbatim(it.to_string())))
            }
            Self::Restart => text!(
                "Google's server has ended. The next turn starts it again.",
                "Google 的服务端已退出。下一轮对话会重新启动它。"
            ),
            Self::Doctor(Findings { is_ok: true, .. }) => {
                text!(
                    "All is well. `probe` also tries the model.",
                    "一切正常。`probe` 还会测试模型。"
                )
            }
            Self::Doctor(_) => text!(
                "Mend the first failed step, and run this again.",
                "请先解决第一个失败的步骤，然后再运行一次。"
            ),
            Self::Check { findings: Findings { is_ok: true, .. }, .. } => {
                text!("Every assumption holds.", "所有假设都成立。")
            }
            Self::Check { .. } => text!(
                "Run this again with `--record FILE`, and attach the file and this output to a bug \
                 report.",
                "请加上 `--record FILE` 再运行一次，并把该文件和这段输出附在问题报告中。"
            ),
            Self::Probe { answer } => Text::verbatim(answer.trim_end_matches('\n')),
            Self::Install(program) => text!("Installed: {}", "已安装：{}", program.path.display()),
            Self::Clean(cleaned) => Text::verbatim(cleaned.to_string()),
            Self::Report { report } => Text::verbatim(report),
        }
    }
}
