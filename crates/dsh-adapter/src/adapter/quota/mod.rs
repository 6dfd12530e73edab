//! The quota of a browser sign-in, or of the user's CLI: asking for it, and when to ask again.

mod view;

use std::time::Duration;

use agy_programs::agent::Program;
use agy_programs::quota::{self, Group};
use agy_runtime::server::cli;
use agy_runtime::store::last_quota::{self, Account, LastQuota, Refusal};
use agy_runtime::store::model_catalog;
use agy_runtime::{account, time, window};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::Serialize;

pub(super) use self::view::{QuotaView, Quotas};
use super::Adapter;
use super::circumstances::Circumstances;
use super::jobs::Task;

/// Each question about the quota costs a session, which can't be closed.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(15 * 60);

/// Google's report of the five-hour and the weekly quota.
#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    /// In Google's words.
    #[serde(rename = "usage")]
    pub text: String,
    pub(super) groups: Vec<Group>,
    #[serde(skip)]
    pub(super) program: Program,
}

impl Adapter {
    /// It neither downloads nor signs in.
    pub(super) async fn usage(&self, program: Program) -> Result<Usage, Failure> {
        let account = self.account(program).await.unwrap_or_default();
        let known = self.context.unblock(move |it| last_quota::load(it, program, &account)).await;
        self.ask_for_figures(program, known.refusals).await
    }

    /// Google's figures can lag behind its refusal, so these do not lift it.
    pub(super) async fn usage_after_a_refusal(&self, program: Program) -> Result<Usage, Failure> {
        self.ask_for_figures(program, Vec::new()).await
    }

    /// Good figures lift `refusals`, and none that comes while we wait for them.
    async fn ask_for_figures(
        &self,
        program: Program,
        refusals: Vec<Refusal>,
    ) -> Result<Usage, Failure> {
        let account = self.account(program).await;
        let (text, groups) = match program.is_self_managed() {
            false => {
                let report = self.session_for_a_command().await?.usage().await?;
                (quota::plain_text(&report), quota::groups(&report))
            }
            true => {
                let groups = cli::quota(&self.context).await?;
                (quota::describe(&groups), groups)
            }
        };
        if groups.is_empty() {
            let cause = text!(
                "Google gave no figures, so the last ones stay.",
                "Google 没有给出数字，因此保留上一次的数字。"
            );
            return Err(Failure::new(Code::EmptyResponse, cause).quoting(&text));
        }
        let usage = Usage { text, groups: groups.clone(), program };
        // After a change of account in between, they could be the figures of either.
        let now = self.account(program).await;
        if let Some(account) = account.filter(|account| now.as_ref() == Some(account)) {
            let store = move |quota: &mut LastQuota| {
                (quota.asked_at, quota.groups) = (time::seconds_now(), groups);
                quota.lift_by_figures(&refusals);
            };
            self.context.unblock(move |it| last_quota::amend(it, program, &account, store)).await;
            let task = if program.is_self_managed() { Task::CliUsage } else { Task::Usage };
            self.forget_ended_job(task);
        }
        Ok(usage)
    }

    async fn account(&self, program: Program) -> Option<Account> {
        match program.is_self_managed() {
            false => account::chosen(&self.context).await.account,
            true => Some(Account::default()),
        }
    }

    /// Stores whether Google has answered `model`, or refused it for lack of quota. Returns whether
    /// to ask for figures now, while the program is up and signed in anyway.
    pub(super) async fn note_turn_in_quota(
        &self,
        now: &Circumstances,
        program: Program,
        model: &str,
        failure: Option<&Failure>,
    ) -> bool {
        let is_about_quota = failure.is_none_or(|failure| failure.code == Code::Quota);
        let Some(account) = now.account(program).filter(|_| is_about_quota) else { return false };
        let (owner, picked, words) =
            (account.clone(), model.to_owned(), failure.map(Failure::message));
        let is_news = self.context.unblock(move |context| {
            let (settings, catalog) = (context.settings(), model_catalog::of(context, program));
            let (model, at) = (window::meant_by(&settings, &catalog, &picked), time::seconds_now());
            let refusal = words.map(|words| Refusal {
                model: model.to_owned(),
                at,
                resets_at: quota::reset_time(&words, at),
            });
            last_quota::amend(context, program, &owner, |quota| quota.note_turn(model, refusal))
        });
        let is_news = is_news.await;
        let has_figures = program.is_self_managed() || now.uses_a_browser() && now.is_signed_in();
        has_figures
            && self.remembered.quota_asked.update(|asked| {
                asked.retain(|_, at| time::now() <= *at + ASK_AGAIN_AFTER);
                let is_due = is_news || !asked.contains_key(&account);
                asked.extend(is_due.then(|| (account, time::now())));
                is_due
            })
    }
}
