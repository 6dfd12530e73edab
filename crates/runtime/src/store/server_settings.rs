//! The server's own `settings.json`, where it notes the way of signing in.

use std::io;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::format::as_utf8;
use crate::context::Context;
use crate::home::Home;
use crate::system::System;

fn file(home: &Home) -> PathBuf {
    home.server_data().join("settings.json")
}

fn load(system: &dyn System, home: &Home) -> Value {
    let bytes = system.read(&file(home), 0).unwrap_or_default();
    let settings = serde_json::from_slice(&as_utf8(&bytes));
    settings.ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
}

/// The method of the last sign-in. Whether its token is still good, only the server knows.
pub fn method(system: &dyn System, home: &Home) -> Option<String> {
    load(system, home)["auth"]["type"].as_str().map(str::to_owned)
}

/// Whether the last sign-in was by the method that the settings ask for.
pub fn is_signed_in(context: &Context) -> bool {
    let stored = method(&*context.system, &context.home);
    context.settings().auth.is_some_and(|auth| stored.as_deref() == Some(auth.id()))
}

/// `oauth-business` reads its project from here alone.
pub(crate) fn set_project(
    system: &dyn System,
    home: &Home,
    project: &str,
    location: &str,
) -> io::Result<()> {
    let mut settings = load(system, home);
    let gcp = json!({"project": project, "location": location});
    if settings["gcp"] == gcp {
        return Ok(());
    }
    settings["gcp"] = gcp;
    system.replace(&file(home), settings.to_string().as_bytes())
}
