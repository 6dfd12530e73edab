//! Where Google's programs keep their own files, and what the CLI's settings let through.

use std::path::{Path, PathBuf};

use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::Deserialize;

use super::Program;

/// The folders of both programs, since either agent can read the other's.
#[derive(Clone, Debug)]
pub struct Folders {
    /// Under the `GEMINI_HOME` that we give the server.
    pub server: PathBuf,
    /// The user's home folder, which has the CLI's.
    pub user: PathBuf,
}

impl Folders {
    fn of(&self, program: Program) -> PathBuf {
        match program {
            Program::Server => self.server.clone(),
            Program::Cli => self.user.join(".gemini").join("antigravity-cli"),
        }
    }

    /// Where the agent writes its plans and lists.
    pub fn artifacts(&self, program: Program, session: &str) -> PathBuf {
        self.of(program).join("brain").join(session)
    }

    /// The file that the CLI's terminal locks while it has the conversation open.
    pub fn presence(&self, session: &str) -> PathBuf {
        self.of(Program::Cli).join("presence").join(format!("{session}.lock"))
    }

    /// The folders whose own files include a sign-in, which [`is_sign_in`] tells from the rest.
    pub fn with_sign_ins(&self) -> [PathBuf; 4] {
        let gemini = self.user.join(".gemini");
        [self.of(Program::Server), self.of(Program::Cli), gemini.join("antigravity-acp"), gemini]
    }

    /// The file in which the user can turn the program's requests off, if it has one.
    pub fn permission_settings(&self, program: Program) -> Option<PathBuf> {
        (program == Program::Cli).then(|| self.of(program).join("settings.json"))
    }
}

pub fn is_sign_in(file_name: &str) -> bool {
    crate::contains_any(&file_name.to_lowercase(), &["token", "cred"])
}

/// Fails if these settings have the CLI run every action with no request. No other key is read.
pub fn check_that_it_asks(file: &Path, settings: &[u8]) -> Result<(), Failure> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Settings {
        tool_permission: String,
    }
    let value = serde_json::from_slice::<Settings>(crate::without_bom(settings));
    if !value.is_ok_and(|it| it.tool_permission.trim().eq_ignore_ascii_case("always-proceed")) {
        return Ok(());
    }
    let message = text!(
        "Your Antigravity CLI has `toolPermission` set to `always-proceed` in {}, so it would run \
         everything without asking. Remove that setting, or choose Full access in DSH.",
        "你的 Antigravity CLI 在 {} 中把 `toolPermission` 设为了 `always-proceed`，因此它会不经询问地运行一切。请删除该设置，或在 DSH 中选择完全访问。",
        file.display()
    );
    Err(Failure::new(Code::AccessExceeded, message))
}
