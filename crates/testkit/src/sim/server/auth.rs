//! Signing in and out, by the server's four methods.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use serde_json::{Value, json};

use super::announce::AUTH_METHODS;
use super::{Reply, Server, rpc_error, string};
use crate::sim::{SignIn, Surroundings};

const SETTINGS: &str = "settings.json";
const TOKEN: &str = "acp_token.json";

pub(super) struct Account {
    /// `settings.json`, which is read at start only.
    settings: RefCell<Value>,
    logged_out: Cell<bool>,
    /// `authenticate` has brought one.
    was_given_key: Cell<bool>,
    /// The CLI is taken to read its sign-in at start only.
    started_signed_in: bool,
}

impl Account {
    pub(super) fn load(outside: &dyn Surroundings, home: &Path) -> Self {
        let settings = outside.read(&home.join(SETTINGS));
        let settings = settings.map_or(json!({}), |it| serde_json::from_slice(&it).expect("JSON"));
        Self {
            settings: RefCell::new(settings),
            logged_out: false.into(),
            was_given_key: false.into(),
            started_signed_in: outside.script().sign_in.is_none(),
        }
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

pub(super) async fn authenticate(server: &Rc<Server>, params: &Value) -> Reply {
    let method = string(&params["methodId"]);
    if !AUTH_METHODS.iter().any(|(id, _)| *id == method) {
        return Err(rpc_error(-32602, "Invalid params", json!({"methodId": method})));
    }
    if let Some(sign_in) = server.script().sign_in.clone().filter(|_| method.starts_with("oauth-"))
    {
        obtain_token(server, &sign_in, method).await?;
    }
    server.account.logged_out.set(false);
    server.account.was_given_key.set(params["_meta"]["api-key"].is_string());
    store_auth(server, json!({"type": method}));
    Ok(json!({}))
}

pub(super) fn logout(server: &Server) -> Value {
    server.outside.remove(&server.home.join(TOKEN));
    store_auth(server, json!({}));
    server.account.logged_out.set(true);
    server.sessions.take().values().for_each(|session| session.cancel());
    json!({})
}

/// What opening a session demands. It may block on a browser.
pub(super) async fn require(server: &Rc<Server>) -> Result<(), Value> {
    if server.shape == crate::Shape::Cli {
        return if server.account.started_signed_in { Ok(()) } else { Err(required(Value::Null)) };
    }
    server.account.check_not_logged_out()?;
    let auth = server.account.settings.borrow()["auth"].clone();
    let no_method = || lacking("Call authenticate, or set auth.type in settings.json.");
    let Some(sign_in) = server.script().sign_in.clone() else {
        // The user who starts out signed in stays so until a logout empties the setting.
        return if auth == json!({}) { Err(no_method()) } else { Ok(()) };
    };
    let set = |name| server.outside.has_variable(name);
    let has_project = set("GOOGLE_CLOUD_PROJECT") && set("GOOGLE_CLOUD_LOCATION");
    match auth["type"].as_str().or(sign_in.stored_method.as_deref()).ok_or_else(no_method)? {
        "gemini-api-key" if set("GEMINI_API_KEY") || server.account.was_given_key.get() => Ok(()),
        "gemini-api-key" => Err(lacking("GEMINI_API_KEY is not set.")),
        "agent-platform" if set("GOOGLE_API_KEY") || has_project => Ok(()),
        "agent-platform" => {
            Err(lacking("Set GOOGLE_API_KEY, or GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION."))
        }
        method => obtain_token(server, &sign_in, method).await,
    }
}

async fn obtain_token(server: &Rc<Server>, sign_in: &SignIn, method: &str) -> Result<(), Value> {
    let gcp = server.account.settings.borrow()["gcp"].clone();
    if method == "oauth-business" && !(gcp["project"].is_string() && gcp["location"].is_string()) {
        return Err(lacking("Set gcp.project and gcp.location in settings.json."));
    }
    if server.outside.read(&server.home.join(TOKEN)).is_none() {
        server.complain("Credentials missing or invalid. Launching browser login flow...");
        server.outside.clone().sign_in(sign_in.clone()).await.map_err(onboarding_failed)?;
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

fn write(server: &Server, name: &str, content: &Value) {
    let _ = server.outside.write(&server.home.join(name), content.to_string().as_bytes());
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
