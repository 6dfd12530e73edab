//! What Google's server has shown of each browser sign-in.
//!
//! Its own settings name only the method that was used last, and we never look at its tokens.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::format::Format;
use super::server_settings;
use crate::context::Context;
use crate::settings::AuthMethod;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SignIns {
    /// Changes whenever the user signs out.
    sign_out: u64,
    methods: BTreeMap<String, SignInRecord>,
}

impl Format for SignIns {
    const VERSION: u32 = 1;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SignInRecord {
    pub standing: Standing,
    /// Changes whenever a sign-in ends, since the next may be another person's.
    pub serial: u64,
    pub plan: Option<Plan>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    #[default]
    SignedOut,
    SignedIn,
    /// Somebody has signed in, and Google does not serve their account.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    /// An organisation's plan can differ from one project to the next.
    pub project: Option<String>,
}

/// A key or a project counts as signed in while it is the method that the server has stored.
pub fn of(context: &Context, method: AuthMethod) -> SignInRecord {
    let last_method = server_settings::method(&*context.system, &context.home);
    let all = SignIns::load(context, &context.home.sign_ins());
    match all.and_then(|mut all| all.methods.remove(method.id())) {
        // The server's own `/logout`, or a removal of its folder, leaves no method.
        Some(record) if record.standing == Standing::SignedIn && last_method.is_none() => {
            SignInRecord { standing: Standing::SignedOut, ..record }
        }
        Some(record) => record,
        None if last_method.as_deref() == Some(method.id()) => {
            SignInRecord { standing: Standing::SignedIn, ..SignInRecord::default() }
        }
        None => SignInRecord::default(),
    }
}

/// Whether the server holds a token that signing out would remove, even one that is not in use.
pub fn is_any_held(context: &Context) -> bool {
    browser_methods().any(|method| of(context, method).standing != Standing::SignedOut)
}

pub(crate) fn note(context: &Context, method: AuthMethod, standing: Standing, plan: Option<Plan>) {
    if !method.uses_a_browser() {
        return;
    }
    SignIns::amend(context, &context.home.sign_ins(), |all| {
        let known = all.methods.get(method.id());
        let has_ended = standing == Standing::SignedOut
            && known.is_none_or(|known| known.standing != Standing::SignedOut);
        let serial = if has_ended { new_serial() } else { known.map_or(0, |it| it.serial) };
        // The reply to a resume may not name the plan.
        let plan = plan.or_else(|| known?.plan.clone()).filter(|_| standing == Standing::SignedIn);
        all.methods.insert(method.id().to_owned(), SignInRecord { standing, serial, plan });
    });
}

pub fn note_sign_out(context: &Context) {
    browser_methods().for_each(|method| note(context, method, Standing::SignedOut, None));
    SignIns::amend(context, &context.home.sign_ins(), |all| all.sign_out = new_serial());
}

/// A number that changes whenever the user signs out, in whichever process.
pub fn last_sign_out(context: &Context) -> u64 {
    SignIns::load(context, &context.home.sign_ins()).unwrap_or_default().sign_out
}

/// Not a count, which would repeat once the file is deleted.
fn new_serial() -> u64 {
    fastrand::u32(1..).into()
}

fn browser_methods() -> impl Iterator<Item = AuthMethod> {
    AuthMethod::ALL.into_iter().filter(|method| method.uses_a_browser())
}
