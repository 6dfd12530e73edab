//! Who the chosen account is now, so that a fact about it is never taken for one about the next.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::context::Context;
use crate::settings::{AuthMethod, Settings};
use crate::store::last_quota::Account;
use crate::store::sign_ins::{self, Standing};

/// The account of Google's server.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chosen {
    /// `None` until the user has chosen.
    pub account: Option<Account>,
    pub standing: Standing,
    pub plan: Option<String>,
}

pub async fn chosen(context: &Arc<Context>) -> Chosen {
    let settings = context.settings();
    let Some(method) = settings.auth else { return Chosen::default() };
    let record = context.unblock(move |context| sign_ins::of(context, method)).await;
    let project = project(&settings);
    let key = context.api_key(&settings).await.map(|key| hex::encode(&Sha256::digest(key)[..4]));
    let is_signing_in = context.state.sign_in_link().is_some();
    Chosen {
        standing: if is_signing_in { Standing::SignedOut } else { record.standing },
        plan: record.plan.filter(|plan| plan.project == project).map(|plan| plan.name),
        account: Some(Account {
            auth: method.id().to_owned(),
            billed_to: key.or(project),
            sign_in: record.serial,
        }),
    }
}

/// The project and its location, if the chosen method uses one.
pub(crate) fn project(settings: &Settings) -> Option<String> {
    let uses_one = matches!(settings.auth?, AuthMethod::Business | AuthMethod::AgentPlatform);
    settings.project().filter(|_| uses_one).map(|(id, location)| format!("{id}/{location}"))
}
