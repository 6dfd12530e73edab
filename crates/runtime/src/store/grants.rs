//! The approvals that the person has had remembered, in a file for each conversation.

use std::io;

use dsh_turn::agent::Grant;
use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;

#[derive(Default, Serialize, Deserialize)]
struct Grants {
    /// Oldest first.
    grants: Vec<Grant>,
}

impl Format for Grants {
    const VERSION: u32 = 1;
}

/// A file that can't be read grants nothing.
pub fn of(context: &Context, conversation: &str) -> Vec<Grant> {
    Grants::load(context, &context.home.grants(conversation)).unwrap_or_default().grants
}

pub fn add(context: &Context, conversation: &str, grant: &Grant) -> io::Result<()> {
    let mut grants = all_but(context, conversation, grant);
    grants.push(grant.clone());
    Grants { grants }.save(context, &context.home.grants(conversation)).map(drop)
}

pub fn withdraw(context: &Context, conversation: &str, grant: &Grant) -> io::Result<()> {
    let grants = all_but(context, conversation, grant);
    Grants { grants }.save(context, &context.home.grants(conversation)).map(drop)
}

fn all_but(context: &Context, conversation: &str, grant: &Grant) -> Vec<Grant> {
    of(context, conversation).into_iter().filter(|other| other != grant).collect()
}
