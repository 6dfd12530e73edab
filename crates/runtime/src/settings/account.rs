//! What the user has chosen, and so what may be done in their name.

use agy_programs::agent::Program;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, command_line, text};
use serde::Serialize;

use super::{AuthMethod, Settings};
use crate::env::inherited;

/// What is said before `personalAsProvider` is offered.
pub fn personal_use_notice() -> Text {
    text!(
        "Google has said that a personal sign-in may not serve as the model of another coding \
         agent, such as DSH with its own tools and prompts. It may refuse these requests, or \
         suspend your access to Antigravity.",
        "Google 已表示，个人账号不得用作其他编程智能体的模型，例如带有自己的工具和提示词的 DSH。Google 可能拒绝这类请求，或停用你的 Antigravity 访问权限。"
    )
}

/// What the user has yet to be asked before a turn with DSH's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    /// Which account to use.
    Account,
    /// Whether DSH's tools and prompts may run on a personal sign-in.
    PersonalUse,
}

impl Settings {
    /// The chosen account. Nothing is started or sent without one.
    pub fn account(&self) -> Result<AuthMethod, Failure> {
        self.check()?;
        self.auth.ok_or_else(|| {
            let message = text!(
                "No account has been chosen. Run \
                `{0} login` in a terminal, or `{0} login --auth \
                METHOD` in a script, or choose one in DSH's web UI.",
                "尚未选择账号。请在 DSH 的网页界面中选择，或在终端运行 `{0} login`，或在脚本中运行 `{0} login --auth METHOD`。",
                command_line::get()
            );
            Failure::new(Code::NoAccount, message)
        })
    }

    /// The account, if DSH's prompts and ours may be sent on it.
    pub fn provider_account(&self) -> Result<AuthMethod, Failure> {
        let account = self.account()?;
        if self.question() != Some(Question::PersonalUse) {
            return Ok(account);
        }
        let message = personal_use_notice()
            + text!(
                "Use the mode Antigravity agent in DSH's web UI, which headless runs and the SDK do not \
                 have. Or choose an API key, Google Cloud or Gemini \
             Enterprise under Settings > Antigravity or with `{0} login --auth \
             METHOD`. To take the risk instead, run `{0} login --set \
             personalAsProvider=true`.",
                "请使用 DSH 网页界面中的 Antigravity 智能体模式（headless 运行和 SDK 没有这个模式）。也可以在“设置 > Antigravity”中，或用 `{0} login --auth METHOD`，改选 API 密钥、Google Cloud 或 Gemini Enterprise。如果愿意承担风险，请运行 `{0} login --set personalAsProvider=true`。",
                command_line::get()
            );
        Err(Failure::new(Code::PersonalUse, message))
    }

    /// `None` under wrong settings too, which an answer would not mend.
    pub fn question(&self) -> Option<Question> {
        match self.auth {
            _ if !self.problems.is_empty() => None,
            None => Some(Question::Account),
            Some(AuthMethod::Personal) if !self.personal_as_provider => Some(Question::PersonalUse),
            Some(_) => None,
        }
    }

    /// The program on which a new conversation with Google's own agent begins.
    pub fn agent_program(&self) -> Program {
        if self.agent_command.is_some() { Program::Cli } else { Program::Server }
    }

    /// What has yet to be asked before that agent can run. The CLI has its own account.
    pub fn agent_question(&self, program: Program) -> Option<Question> {
        self.question().filter(|it| *it == Question::Account && !program.is_self_managed())
    }

    /// Whether agent mode is the only one that the user's choices allow.
    pub fn allows_only_the_agent(&self) -> bool {
        self.question().is_some() && self.agent_question(self.agent_program()).is_none()
    }

    /// Fails if the account needs a key or a project that it does not have.
    pub(crate) fn check_credentials(&self, has_key: bool) -> Result<(), Failure> {
        let account = self.account()?;
        let lacking = match (account, has_key, self.project().is_some()) {
            (AuthMethod::ApiKey, false, _) => {
                text!(
                    "a key. Enter it in DSH under Settings > Antigravity or with `{0} \
                 login`, or set GEMINI_API_KEY",
                    "密钥。请在“设置 > Antigravity”中或用 `{0} login` 输入，或设置 GEMINI_API_KEY",
                    command_line::get()
                )
            }
            (AuthMethod::Business, _, false) => text!(
                "a project. Set `gcpProject` and `gcpLocation`",
                "项目。请设置 `gcpProject` 和 `gcpLocation`"
            ),
            (AuthMethod::AgentPlatform, false, false) => {
                text!(
                    "GOOGLE_API_KEY, or Application Default Credentials with `gcpProject` and \
                 `gcpLocation`",
                    " GOOGLE_API_KEY，或应用默认凭据加上 `gcpProject` 和 `gcpLocation`"
                )
            }
            _ => return Ok(()),
        };
        let Text { en, zh } = lacking;
        let message = text!(
            "`auth` is `{}`, which needs {en}.",
            "`auth` 为 `{}`，它需要{zh}。",
            account.id()
        );
        Err(Failure::new(Code::AuthRequired, message))
    }

    /// The Google Cloud project and its location.
    pub fn project(&self) -> Option<(String, String)> {
        let project = self.gcp_project.clone().or_else(|| inherited("GOOGLE_CLOUD_PROJECT"));
        project.zip(self.gcp_location.clone().or_else(|| inherited("GOOGLE_CLOUD_LOCATION")))
    }

    pub fn key_variable(&self) -> Option<&'static str> {
        self.auth?.key_variable()
    }

    pub fn saved_key(&self) -> Option<&str> {
        self.saved_keys.get(self.key_variable()?).map(String::as_str)
    }

    pub fn has_account_of(&self, other: &Self) -> bool {
        (self.auth, self.saved_key()) == (other.auth, other.saved_key())
            && (&self.gcp_project, &self.gcp_location) == (&other.gcp_project, &other.gcp_location)
    }
}
