//! Routes each message from the client.

use std::future::pending;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::yield_now;

use super::{Reply, Server, announce, auth, rpc_error, session, string, turn};
use crate::Shape;
use crate::sim::{Action, Event, Received, Violation};

pub(super) async fn until_eof(server: &Rc<Server>, mut lines: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(line) = lines.recv().await {
        let message: Value =
            serde_json::from_slice(&line).unwrap_or_else(|_| String::from_utf8_lossy(&line).into());
        let is_call = message.get("method").is_some();
        let pending = if is_call { None } else { server.wire.take_pending(&message["id"]) };
        let answers = pending.as_ref().map(|pending| pending.method.clone());
        server.log(Event::Received(Received {
            bytes: line.len(),
            message: message.clone(),
            answers,
        }));
        if let Some(pending) = pending {
            // The turn that asked may have been cancelled since.
            let _ = pending.response.send(message);
        } else if is_call {
            // Local tasks start in order, so a cancel never overtakes its prompt.
            let owned = server.clone();
            server.spawn(async move { handle(&owned, message).await });
        }
    }
    yield_now().await;
}

async fn handle(server: &Rc<Server>, message: Value) {
    let (method, params) = (string(&message["method"]), &message["params"]);
    let Some(id) = message.get("id") else {
        if let ("session/cancel", Ok(session)) = (method, session::find(server, params)) {
            session.cancel();
        }
        return;
    };
    if let Some(reply) = intercept(server, method).await {
        return server.wire.respond(id, &reply);
    }
    let reply = match method {
        "initialize" => {
            server.takes_forms.set(params["clientCapabilities"]["elicitation"]["form"].is_object());
            Ok(announce::agent(server.shape, &params["protocolVersion"]))
        }
        "authenticate" | "logout" if server.shape == Shape::Cli => {
            server.violation(Violation::CliTouched, method);
            Ok(json!({}))
        }
        "session/list" if server.shape == Shape::Cli => Ok(session::list(server, params)),
        "session/load" if server.shape == Shape::Cli => session::load(server, params),
        "session/close" if server.shape == Shape::Cli => session::close(server, params),
        "authenticate" => auth::authenticate(server, params).await,
        "logout" => Ok(auth::logout(server)),
        "session/new" => session::create(server, params).await,
        "session/resume" => session::resume(server, params).await,
        "session/prompt" => return turn::prompt(server, id, params).await,
        "session/set_config_option" => {
            server.outside.pause(server.script().latency.set_option_ms).await;
            session::set_option(server, params, string(&params["configId"]), &params["value"])
        }
        "session/set_mode" => {
            session::set_option(server, params, "mode", &params["modeId"]).map(|_| json!({}))
        }
        _ => method_not_found(server, method),
    };
    server.wire.respond(id, &reply);
    if let ("session/new", Ok(result)) = (method, &reply) {
        server.wire.update(string(&result["sessionId"]), &announce::commands(server.shape));
    }
}

fn method_not_found(server: &Server, method: &str) -> Reply {
    if matches!(method, "session/load" | "session/list") {
        server.violation(Violation::NotSimulated, method);
    }
    Err(rpc_error(-32601, "Method not found", json!({"method": method})))
}

async fn intercept(server: &Server, method: &str) -> Option<Reply> {
    let (_, intercept) =
        (0..).zip(server.script().intercepts.clone()).find(|(index, intercept)| {
            let key = || format!("intercept{}", intercept.id.unwrap_or(*index));
            intercept.method == method && server.claim(&key(), intercept.times)
        })?;
    match intercept.action {
        Action::Reply(result) => Some(Ok(result)),
        Action::Fail(error) => Some(Err(error)),
        Action::WaitFor(gate) => {
            server.outside.gate(&gate).await;
            None
        }
        Action::Hang => pending().await,
        Action::Die(exit) => server.die(exit).await,
    }
}
