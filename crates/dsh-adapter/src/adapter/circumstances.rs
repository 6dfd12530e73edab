//! All that a failure or a result can depend on.
//!
//! Whatever the page remembers is kept with the circumstances in which it came about, and is shown
//! only while the present ones still bear it out. So no change has to know which lines it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use agy_programs::agent::Program;
use agy_runtime::account::{self, Chosen};
use agy_runtime::server::cli::Cli;
use agy_runtime::settings::Settings;
use agy_runtime::store::last_quota::Account;
use agy_runtime::store::sign_ins::Standing;
use agy_runtime::system::Executable;
use dsh_turn::failure::{Code, Failure};

use super::Adapter;

#[derive(Clone, Debug)]
pub(super) struct Circumstances {
    pub(super) settings: Arc<Settings>,
    pub(super) chosen: Chosen,
    pub(super) sign_in_link: Option<String>,
    pub(super) server: Result<Option<Executable>, Failure>,
    /// The one that `agentCommand` names.
    pub(super) cli: Option<Result<Cli, Failure>>,
    answers: Answers,
}

/// How many turns each program has answered.
pub(super) type Answers = BTreeMap<Program, u64>;

impl Adapter {
    pub(super) async fn circumstances(&self) -> Circumstances {
        let context = &self.context;
        Circumstances {
            settings: context.settings(),
            sign_in_link: context.state.sign_in_link(),
            answers: self.remembered.answers.read(Answers::clone),
            chosen: account::chosen(context).await,
            server: context.unblock(|context| context.system.find_server()).await,
            cli: self.chosen_cli().await,
        }
    }
}

impl Circumstances {
    pub(super) fn is_signed_in(&self) -> bool {
        self.chosen.standing == Standing::SignedIn
    }

    pub(super) fn uses_a_browser(&self) -> bool {
        self.settings.auth.is_some_and(|auth| auth.uses_a_browser())
    }

    pub(super) fn account(&self, program: Program) -> Option<Account> {
        if program.is_self_managed() {
            Some(Account::default())
        } else {
            self.chosen.account.clone()
        }
    }

    /// Whether nothing has changed that `doctor` looks at.
    pub(super) fn are_as(&self, then: &Self) -> bool {
        self.settings == then.settings && Program::ALL.iter().all(|it| self.run_like(then, *it))
    }

    /// Whether `program` would be started the same way, on the same account.
    fn run_like(&self, then: &Self, program: Program) -> bool {
        if program.is_self_managed() {
            return (&self.cli, &self.settings.proxy) == (&then.cli, &then.settings.proxy);
        }
        self.settings.launches_like(&then.settings)
            && self.chosen.account == then.chosen.account
            // For a key, the standing only tells whether the server has been handed it yet.
            && (self.chosen.standing == then.chosen.standing || !self.uses_a_browser())
            && (&self.sign_in_link, &self.server) == (&then.sign_in_link, &then.server)
    }

    /// Whether the cause of a failure on `program` still holds, as far as can be known.
    pub(super) fn still_cause(&self, code: Code, program: Program, then: &Self) -> bool {
        let is_unchanged = self.run_like(then, program);
        let has_answered_since = self.answers.get(&program) != then.answers.get(&program);
        let lacked_a_sign_in = !program.is_self_managed()
            && then.uses_a_browser()
            && !then.is_signed_in()
            && then.sign_in_link.is_none();
        match code {
            Code::InvalidSetting => self.settings.problems == then.settings.problems,
            Code::NoAccount | Code::PersonalUse => {
                self.settings.provider_account().is_err_and(|now| now.code == code)
            }
            Code::AuthRequired if lacked_a_sign_in => {
                self.settings.has_account_of(&then.settings)
                    && !self.is_signed_in()
                    && self.sign_in_link.is_none()
            }
            // The quota's own record knows when it comes back.
            Code::Quota => self.account(program) == then.account(program),
            // These are about one message or one model, so another's answer says nothing of them.
            Code::Api
            | Code::InvalidModel
            | Code::ModelOutput
            | Code::NoLongerSupported
            | Code::Refused
            | Code::UseRefused => is_unchanged,
            // A setting sets how long we wait.
            Code::Timeout => is_unchanged && !has_answered_since && self.settings == then.settings,
            _ => is_unchanged && !has_answered_since,
        }
    }
}
