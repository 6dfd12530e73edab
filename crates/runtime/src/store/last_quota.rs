//! The last answer about the quota, since each question costs a session.

use std::time::SystemTime;

use agy_programs::agent::Program;
use agy_programs::quota::Group;
use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastQuota {
    /// The sign-in that it belongs to.
    auth: String,
    /// In seconds since 1970.
    pub asked_at: u64,
    pub groups: Vec<Group>,
}

impl Format for LastQuota {
    const VERSION: u32 = 1;
}

pub fn seconds_now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn auth(context: &Context, program: Program) -> &'static str {
    context.settings().auth.filter(|_| program == Program::Server).map_or("", |auth| auth.id())
}

pub fn load(context: &Context, program: Program) -> Option<LastQuota> {
    LastQuota::load(context, &context.home.last_quota(program))
        .filter(|quota| quota.auth == auth(context, program) && !quota.groups.is_empty())
}

/// It is a cache: nothing fails for the want of it.
pub fn save(context: &Context, program: Program, groups: Vec<Group>) {
    let quota =
        LastQuota { auth: auth(context, program).to_owned(), asked_at: seconds_now(), groups };
    // Not `save`, which skips a write by the content: a simulated run must not depend on the date.
    let file = context.home.last_quota(program);
    let _ = quota.encode().and_then(|bytes| context.system.replace(&file, &bytes));
}
