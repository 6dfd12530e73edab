//! The quota of a browser sign-in, or of the user's CLI: asking for it, and when to ask again.

use std::time::Duration;

use agy_programs::agent::Program;
use agy_programs::quota::{self, Group};
use agy_runtime::home_state::Quota;
use agy_runtime::server::cli;
use agy_runtime::server::sign_in::is_signed_in;
use agy_runtime::shared::Shared;
use agy_runtime::store::last_quota;
use agy_runtime::time;
use dsh_turn::answer::Finish;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::Serialize;

use super::Adapter;

/// Each question about the quota costs a session, which can't be closed.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(15 * 60);

/// Google's report of the five-hour and the weekly quota.
#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    /// In Google's words.
    #[serde(rename = "usage")]
    pub text: String,
    groups: Vec<Group>,
}

impl Adapter {
    /// It neither downloads nor signs in.
    pub(super) async fn usage(&self, program: Program) -> Result<Usage, Failure> {
        let usage = match program {
            Program::Server => {
                let report = self.lease_for_a_command().await?.usage().await?;
                Usage { text: quota::plain_text(&report), groups: quota::groups(&report) }
            }
            Program::Cli => {
                let groups = cli::quota(&self.context).await?;
                Usage { text: quota::describe(&groups), groups }
            }
        };
        if usage.groups.is_empty() {
            let text = text!(
                "Google gave no figures, so the last ones stay.",
                "Google 没有给出数字，因此保留上一次的数字。"
            );
            return Err(Failure::new(Code::EmptyResponse, text).quoting(&usage.text));
        }
        let groups = usage.groups.clone();
        let has_some = groups.iter().flat_map(|it| &it.limits).all(|it| it.percent_left > 0);
        self.quota_of(program).update(|quota| quota.is_spent &= !has_some);
        self.context.unblock(move |context| last_quota::save(context, program, groups)).await;
        Ok(usage)
    }

    pub(super) fn quota_of(&self, program: Program) -> &Shared<Quota> {
        let state = &self.context.state;
        if program == Program::Cli { &state.cli_quota } else { &state.quota }
    }

    /// Keeps the page's figure fresh after a turn, when the server is up and signed in anyway.
    pub(crate) async fn refresh_quota_after(&self, program: Program, finish: &Finish) {
        let is_spent = match finish {
            Finish::Stop => false,
            Finish::Error { failure } if failure.code == Code::Quota => true,
            _ => return,
        };
        let is_due = self.quota_of(program).update(|quota| {
            let is_old = quota.asked_at.is_none_or(|at| time::now() > at + ASK_AGAIN_AFTER);
            let is_due = is_old || quota.is_spent != is_spent;
            quota.asked_at = if is_due { Some(time::now()) } else { quota.asked_at };
            quota.is_spent = is_spent;
            is_due
        });
        let has_quota = self.context.settings().key_variable().is_none();
        if is_due && (program == Program::Cli || has_quota && is_signed_in(&self.context).await) {
            // A failure leaves the last answer in place.
            let _ = self.usage(program).await;
            // Google's figures can lag behind its refusal.
            self.quota_of(program).update(|quota| quota.is_spent |= is_spent);
        }
    }
}
