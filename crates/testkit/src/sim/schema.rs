//! Checks the client's messages against the v1 schema that ACP's own SDK ships.
//!
//! The schema's root accepts nearly anything, as an extension. So each message is held to the
//! definition of its own method.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use jsonschema::Validator;
use serde_json::{Value, json};

use super::Received;
use crate::tools::node_modules;

const SCHEMA_PATH: &str = "@agentclientprotocol/sdk/schema/v1/schema.json";

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let bytes = fs_err::read(node_modules().join(SCHEMA_PATH)).expect("the SDK ships its schema");
    serde_json::from_slice(&bytes).expect("ACP's schema is JSON")
});

static VALIDATORS: LazyLock<Mutex<HashMap<String, Validator>>> = LazyLock::new(Mutex::default);

pub(super) fn departures(received: &Received) -> Vec<String> {
    let message = &received.message;
    if message["jsonrpc"] != "2.0" {
        return vec![format!("not a JSON-RPC 2.0 message: {:.200}", message.to_string())];
    }
    let id = message.get("id");
    let mut found = id.map_or_else(Vec::new, |id| check("RequestId", id));
    found.extend(match (message["method"].as_str(), message.get("result"), message.get("error")) {
        (Some(method), None, None) => {
            let kind = if id.is_some() { "Request" } else { "Notification" };
            check_method(method, "client", kind, &message["params"])
        }
        (None, Some(result), None) => match &received.answers {
            Some(method) => check_method(method, "agent", "Response", result),
            None => vec![format!("a result for id {}, which awaits none", message["id"])],
        },
        (None, None, Some(error)) if id.is_some() => check("Error", error),
        _ => vec!["neither a request, a notification nor a response".into()],
    });
    found
}

/// `caller` is the side that makes the method's requests; the schema names the side that serves it.
fn check_method(method: &str, caller: &str, kind: &str, body: &Value) -> Vec<String> {
    let mut definitions = SCHEMA["$defs"].as_object().into_iter().flatten();
    let found = definitions.find(|(name, definition)| {
        name.ends_with(kind) && definition["x-method"] == method && definition["x-side"] != caller
    });
    match found {
        Some((name, _)) => check(name, body),
        None => vec![format!("ACP v1 lets a client send no {kind} for {method}")],
    }
}

fn check(definition: &str, value: &Value) -> Vec<String> {
    let mut validators = VALIDATORS.lock().expect("no validation panicked");
    let validator = validators.entry(definition.into()).or_insert_with(|| {
        let schema = json!({
            "$schema": SCHEMA["$schema"],
            "$defs": SCHEMA["$defs"],
            "$ref": format!("#/$defs/{definition}"),
        });
        jsonschema::validator_for(&schema).expect("ACP's schema compiles")
    });
    let describe = |error: jsonschema::ValidationError<'_>| {
        format!("{definition}{}: {:.300}", error.instance_path(), error.to_string())
    };
    validator.iter_errors(value).map(describe).collect()
}
