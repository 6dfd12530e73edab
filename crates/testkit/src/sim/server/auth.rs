//! Signing in and out, by the server's four methods.

mod oauth;

use std::cell::{Cell, RefCell};
use std::env;
use std::path::Path;

use serde_json::{Value, json};

use super::announce::AUTH_METHODS;
use super::wire::print_stderr;
use super::{Reply, Server, must, rpc_error, string};
use crate::sim::SignIn;

const SETTINGS: &str = "settings.json";
const TOKEN: &str = "acp_token.json";

pub(super) struct Account {
    /// `settings.json`, which is read at start only.
    settings: RefCell<Value>,
    logged_out: Cell<bool>,
}

impl Account {
    pub(super) fn load(home: &Path) -> Self {
        let settings = match fs_err::read(home.join(SETTINGS)) {
            Ok(bytes) => must(serde_json::from_slice(&bytes)),
            Err(_) => json!({}),
        };
        Self { settings: RefCell::new(settings), logged_out: false.into() }
    }

    pub(super) fn has_key(&self) -> bool {
        let settings = self.settings.borrow();
        matches!(string(&settings["auth"]["type"]), "gemini-api-key" | "agent-platform")
    }

    pub(super) fn check_not_logged_out(&self) -> Result<(), Value> {
        match self.logged_out.get() {
            true => Err(required(json!({"reason": "logged_out"}))),
            false => Ok(()),
        }
    }
}

pub(super) async fn authenticate(server: &'static Server, params: &Value) -> Reply {
    let method = string(&params["methodId"]);
    if !AUTH_METHODS.iter().any(|(id, _)| *id == method) {
        return Err(rpc_error(-32602, "Invalid params", json!({"methodId": method})));
    }
    if let Some(sign_in) = server.script().sign_in.filter(|_| method.starts_with("oauth-")) {
        obtain_token(server, &sign_in, method).await?;
    }
    server.account.logged_out.set(false);
    store_auth(server, json!({"type": method}));
    Ok(json!({}))
}

pub(super) fn logout(server: &Server) -> Value {
    if server.home.join(TOKEN).exists() {
        must(fs_err::remove_file(server.home.join(TOKEN)));
    }
    store_auth(server, json!({}));
    server.account.logged_out.set(true);
    server.sessions.take().values().for_each(|session| session.cancel());
    json!({})
}

/// What opening a session demands. It may block on a browser.
pub(super) async fn require(server: &'static Server) -> Result<(), Value> {
    server.account.check_not_logged_out()?;
    let auth = server.account.settings.borrow()["auth"].clone();
    let no_method = || lacking("Call authenticate, or set auth.type in settings.json.");
    let Some(sign_in) = server.script().sign_in else {
        // The user who starts out signed in stays so until a logout empties the setting.
        return if auth == json!({}) { Err(no_method()) } else { Ok(()) };
    };
    let set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_project = set("GOOGLE_CLOUD_PROJECT") && set("GOOGLE_CLOUD_LOCATION");
    match auth["type"].as_str().or(sign_in.stored_method.as_deref()).ok_or_else(no_method)? {
        "gemini-api-key" if set("GEMINI_API_KEY") => Ok(()),
        "gemini-api-key" => Err(lacking("GEMINI_API_KEY is not set.")),
        "agent-platform" if set("GOOGLE_API_KEY") || has_project => Ok(()),
        "agent-platform" => {
            Err(lacking("Set GOOGLE_API_KEY, or GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION."))
        }
        method => obtain_token(server, &sign_in, method).await,
    }
}

async fn obtain_token(
    server: &'static Server,
    sign_in: &SignIn,
    method: &str,
) -> Result<(), Value> {
    let gcp = server.account.settings.borrow()["gcp"].clone();
    if method == "oauth-business" && !(gcp["project"].is_string() && gcp["location"].is_string()) {
        return Err(lacking("Set gcp.project and gcp.location in settings.json."));
    }
    if !server.home.join(TOKEN).exists() {
        print_stderr("Credentials missing or invalid. Launching browser login flow...");
        oauth::run(server, sign_in).await.map_err(onboarding_failed)?;
        write(server, TOKEN, &json!({"simulated": true}));
    }
    match &sign_in.ineligible {
        Some(why) => {
            Err(onboarding_failed(&format!("User is ineligible for free-tier. Reason: {why}")))
        }
        None => Ok(()),
    }
}

fn store_auth(server: &Server, auth: Value) {
    let mut settings = server.account.settings.borrow_mut();
    settings["auth"] = auth;
    write(server, SETTINGS, &settings);
}

/// Replaces a file at one stroke, since another server may be starting.
fn write(server: &Server, name: &str, content: &Value) {
    let draft = server.home.join(format!("{name}.{}", std::process::id()));
    must(fs_err::create_dir_all(&server.home));
    must(fs_err::write(&draft, content.to_string()));
    must(fs_err::rename(draft, server.home.join(name)));
}

fn required(data: Value) -> Value {
    rpc_error(-32000, "Authentication required", data)
}

fn lacking(message: &str) -> Value {
    required(json!({"message": message}))
}

fn onboarding_failed(why: &str) -> Value {
    rpc_error(-32000, &format!("Onboarding failed: {why}"), json!({"reason": "onboarding_failed"}))
}
