//! What the user has chosen, and so what may be done in their name.

use serde::Serialize;

use super::{AuthMethod, Settings};
use crate::env::inherited;
use crate::failure::{Code, Failure};

/// What is said before `personalAsProvider` is offered.
pub const PERSONAL_USE_NOTICE: &str = "Google has said that a personal sign-in may not serve as \
    the model of another coding agent, such as DSH with its own tools and prompts. It may refuse \
    these requests, or suspend your access to Antigravity.";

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
            let message = "No account has been chosen, so nothing was sent. Run \
                `dsh-antigravity-acp login` in a terminal, or `dsh-antigravity-acp login --auth \
                METHOD` in a script, or choose one in DSH's web UI.";
            Failure::new(Code::NoAccount, message)
        })
    }

    /// The account, if DSH's prompts and ours may be sent on it.
    pub(crate) fn provider_account(&self) -> Result<AuthMethod, Failure> {
        let account = self.account()?;
        if self.question() != Some(Question::PersonalUse) {
            return Ok(account);
        }
        let message = format!(
            "Nothing was sent. {PERSONAL_USE_NOTICE} Choose an API key, Google Cloud or Gemini \
             Enterprise under Settings > Antigravity or with `dsh-antigravity-acp login --auth \
             METHOD`. To take the risk instead, run `dsh-antigravity-acp login --set \
             personalAsProvider=true`."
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

    /// Fails if the account needs a key or a project that it does not have.
    pub(crate) fn check_credentials(&self, has_key: bool) -> Result<(), Failure> {
        let account = self.account()?;
        let lacking = match (account, has_key, self.project().is_some()) {
            (AuthMethod::ApiKey, false, _) => {
                "a key. Enter it in DSH under Settings > Antigravity or with `dsh-antigravity-acp \
                 login`, or set GEMINI_API_KEY"
            }
            (AuthMethod::Business, _, false) => "a project. Set `gcpProject` and `gcpLocation`",
            (AuthMethod::AgentPlatform, false, false) => {
                "GOOGLE_API_KEY, or Application Default Credentials with `gcpProject` and \
                 `gcpLocation`"
            }
            _ => return Ok(()),
        };
        let message = format!("`auth` is `{}`, which needs {lacking}.", account.id());
        Err(Failure::new(Code::AuthRequired, message))
    }

    /// The Google Cloud project and its location.
    pub fn project(&self) -> Option<(String, String)> {
        let project = self.gcp_project.clone().or_else(|| inherited("GOOGLE_CLOUD_PROJECT"));
        project.zip(self.gcp_location.clone().or_else(|| inherited("GOOGLE_CLOUD_LOCATION")))
    }

    pub(crate) fn key_variable(&self) -> Option<&'static str> {
        self.auth?.key_variable()
    }

    pub(crate) fn saved_key(&self) -> Option<&str> {
        self.saved_keys.get(self.key_variable()?).map(String::as_str)
    }

    /// Whether the server's `used` counts cached tokens twice on this account.
    pub(crate) fn counts_cache_twice(&self) -> bool {
        self.key_variable().is_none()
    }

    pub(crate) fn has_account_of(&self, other: &Self) -> bool {
        (self.auth, self.saved_key()) == (other.auth, other.saved_key())
            && (&self.gcp_project, &self.gcp_location) == (&other.gcp_project, &other.gcp_location)
    }
}
