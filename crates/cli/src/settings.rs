//! The plugin's settings, with the flags laid over them. What could surprise is said on stderr.

use dsh_adapter::{Failure, Home, Settings};
use serde_json::{Map, Value};

use crate::args::ServerAction;

pub(crate) fn choose(
    flags: Map<String, Value>,
    action: &ServerAction,
    home: &Home,
) -> Result<Settings, Failure> {
    let mut values = Settings::last_given(home);
    let plugins_auth = Settings::from_json(values.clone()).unwrap_or_default().auth();
    if matches!(action, ServerAction::Logout) {
        // Else signing out would need the key, which may be in DSH's credentials alone.
        values.shift_remove("auth");
        if is_paid(plugins_auth) {
            eprintln!(
                "warning: The plugin uses `{plugins_auth}`, which has no sign-in to forget. Its \
                 messages are billed until you remove the key or change `auth`."
            );
        }
    }
    values.retain(|name, _| !flags.contains_key(name));
    if !values.is_empty() {
        let names: Vec<_> = values.keys().map(String::as_str).collect();
        eprintln!("Using the plugin's settings from DSH's last start: {}.", names.join(", "));
    }
    values.extend(flags);

    let settings = Settings::from_json(values)?;
    for warning in settings.warnings() {
        eprintln!("warning: {warning}");
    }
    if action.opens_a_session() && settings.auth() != plugins_auth {
        eprintln!(
            "warning: The plugin signs in by `{plugins_auth}` until you set `auth: {}` in DSH's \
             patch.",
            settings.auth()
        );
    }
    if matches!(action, ServerAction::Login) && is_paid(settings.auth()) {
        eprintln!("Google checks a key only at the first message. `probe` sends one.");
    }
    Ok(settings)
}

fn is_paid(auth: &str) -> bool {
    !auth.starts_with("oauth-")
}
