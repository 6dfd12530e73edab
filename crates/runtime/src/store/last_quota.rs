//! What is known of each account's quota: Google's last figures, since each question costs a
//! session, and the messages that it has refused.

use agy_programs::agent::Program;
use agy_programs::models::split_id;
use agy_programs::quota::{Group, group_of};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::format::Format;
use crate::context::Context;

const MAX_ACCOUNTS: usize = 8;
const MAX_REFUSALS: usize = 32;
/// How long a refusal is shown, in seconds, if Google names no reset at all.
const ASSUMED_WAIT: u64 = 3600;

/// Whose quota it is. The default is the one account of the user's CLI.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    pub auth: String,
    /// A project, or the beginning of a key's SHA-256.
    pub billed_to: Option<String>,
    /// The serial of its browser sign-in.
    pub sign_in: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LastQuota {
    /// When `groups` came. All times here are in seconds since 1970.
    pub asked_at: u64,
    pub groups: Vec<Group>,
    pub refusals: Vec<Refusal>,
}

/// Google has refused a message for lack of quota.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub model: String,
    pub at: u64,
    /// If the refusal named it.
    pub resets_at: Option<u64>,
}

/// The one that was changed last comes first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Quotas {
    accounts: Vec<Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    account: Account,
    #[serde(flatten)]
    quota: LastQuota,
}

impl Format for Quotas {
    const VERSION: u32 = 2;

    fn upgrade(_version: u32, content: &mut Value) {
        *content = json!({"accounts": [content.take()]});
    }
}

impl Entry {
    /// Version 1 did not name the project, so its figures serve any until the next come.
    fn is_of(&self, account: &Account) -> bool {
        let Account { auth, billed_to, sign_in } = &self.account;
        (auth, sign_in) == (&account.auth, &account.sign_in)
            && (billed_to.is_none() || *billed_to == account.billed_to)
    }
}

impl LastQuota {
    /// Whether Google would still refuse `model` at `now`, as far as we know.
    pub fn is_spent(&self, model: &str, now: u64) -> bool {
        let holds =
            |it: &Refusal| share_a_quota(&self.groups, &it.model, model) && now < self.end_of(it);
        self.refusals.iter().any(holds)
    }

    fn end_of(&self, refusal: &Refusal) -> u64 {
        let limits = group_of(&self.groups, &refusal.model).map_or(&[][..], |group| &group.limits);
        let resets = limits.iter().filter_map(|limit| {
            Some((limit.percent_left, limit.resets_at.filter(|time| *time > refusal.at)?))
        });
        let last_empty = resets.clone().filter(|(left, _)| *left == 0).map(|(_, time)| time).max();
        // Google's figures can lag behind its refusal, and then no limit is empty.
        let of_figures = last_empty.or_else(|| resets.map(|(_, time)| time).min());
        refusal.resets_at.or(of_figures).unwrap_or(refusal.at + ASSUMED_WAIT)
    }

    /// Takes note of how a message to `model` fared, and returns whether that is news.
    pub fn note_turn(&mut self, model: &str, refusal: Option<Refusal>) -> bool {
        let known = self.refusals.len();
        self.refusals.retain(|it| !share_a_quota(&self.groups, &it.model, model));
        let is_news = (self.refusals.len() < known) != refusal.is_some();
        self.refusals.splice(..0, refusal);
        self.refusals.truncate(MAX_REFUSALS);
        is_news
    }

    /// Forgets each of `refusals` whose group has some of every limit left.
    pub fn lift_by_figures(&mut self, refusals: &[Refusal]) {
        let has_some = |group: &Group| group.limits.iter().all(|limit| limit.percent_left > 0);
        let is_lifted = |it: &Refusal| {
            refusals.contains(it) && group_of(&self.groups, &it.model).is_some_and(has_some)
        };
        self.refusals.retain(|it| !is_lifted(it));
    }
}

/// Without figures, nothing is known to share a model's quota but its other efforts.
fn share_a_quota(groups: &[Group], one: &str, other: &str) -> bool {
    match group_of(groups, one) {
        Some(group) => group_of(groups, other) == Some(group),
        None => split_id(one).0 == split_id(other).0,
    }
}

pub fn load(context: &Context, program: Program, account: &Account) -> LastQuota {
    let all = Quotas::load(context, &context.home.last_quota(program)).unwrap_or_default();
    all.accounts.into_iter().find(|it| it.is_of(account)).map(|it| it.quota).unwrap_or_default()
}

pub fn amend<R>(
    context: &Context,
    program: Program,
    account: &Account,
    change: impl FnOnce(&mut LastQuota) -> R,
) -> R {
    Quotas::amend(context, &context.home.last_quota(program), |Quotas { accounts }| {
        let known = accounts.iter().find(|it| it.is_of(account));
        let before = known.map(|it| it.quota.clone()).unwrap_or_default();
        let mut quota = before.clone();
        let outcome = change(&mut quota);
        if quota != before {
            accounts.retain(|it| !it.is_of(account));
            accounts.insert(0, Entry { account: account.clone(), quota });
            accounts.truncate(MAX_ACCOUNTS);
        }
        outcome
    })
}

/// Removes all that is known of the accounts that sign in by `auth`.
pub fn forget(context: &Context, auth: &str) {
    Quotas::amend(context, &context.home.last_quota(Program::Server), |all| {
        all.accounts.retain(|it| it.account.auth != auth);
    });
}

#[cfg(test)]
mod tests {
    use agy_programs::quota::Limit;

    use super::*;

    fn quota(five_hours: u8, weekly: u8) -> LastQuota {
        let limit =
            |percent_left, time| Limit { period: "".into(), percent_left, resets_at: Some(time) };
        let group = |name: &str| Group {
            name: name.into(),
            limits: vec![limit(five_hours, 500), limit(weekly, 9_000)],
        };
        let groups = vec![group("Gemini Models"), group("Claude and GPT models")];
        LastQuota { groups, ..LastQuota::default() }
    }

    fn refusal(resets_at: Option<u64>) -> Option<Refusal> {
        Some(Refusal { model: "gemini-4-low".into(), at: 100, resets_at })
    }

    #[test]
    fn a_refusal_holds_for_its_group_until_the_reset() {
        for (mut quota, named, end) in [
            (quota(0, 50), Some(200), 200),
            (quota(0, 50), None, 500),
            (quota(0, 0), None, 9_000),
            (quota(3, 50), None, 500),
            (LastQuota::default(), None, 100 + ASSUMED_WAIT),
        ] {
            assert!(quota.note_turn("gemini-4-low", refusal(named)));
            assert!(quota.is_spent("gemini-4", end - 1) && !quota.is_spent("gemini-4", end));
            assert_eq!(quota.is_spent("gemini-3.1-pro", 101), !quota.groups.is_empty());
            assert!(!quota.is_spent("claude-5", 101));
        }
    }

    #[test]
    fn only_an_answer_or_good_figures_of_the_same_group_lift_it_sooner() {
        let mut empty = quota(0, 50);
        empty.note_turn("gemini-4-low", refusal(None));
        assert!(!empty.note_turn("claude-5", None));
        empty.lift_by_figures(refusal(None).as_slice());
        assert!(empty.is_spent("gemini-4", 101));

        let mut refilled = LastQuota { groups: quota(100, 50).groups, ..empty.clone() };
        refilled.lift_by_figures(&[]);
        assert!(
            refilled.is_spent("gemini-4", 101),
            "the figures were asked for before the refusal"
        );
        refilled.lift_by_figures(refusal(None).as_slice());
        assert!(empty.note_turn("gemini-3.1-pro", None));
        assert_eq!((empty.refusals, refilled.refusals), (vec![], vec![]));
    }
}
