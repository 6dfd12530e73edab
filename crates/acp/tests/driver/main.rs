//! The client against a scripted far end, real processes and the official TypeScript SDK.

mod calls;
mod far;
mod output;
mod process;
mod sdk;
mod sessions;

use std::{path::Path, process::Command, time::Duration};

use acp_driver::{
    AgentProcess, Client, Error, Event, Output, ProtocolVersion, Session, TurnEnd,
    schema::{InitializeRequest, NewSessionRequest},
};
use serde_json::{Value, json};

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("stuck")
}

/// Starts a script from `agents/`.
fn spawn(script: &str, arguments: &[&str]) -> (AgentProcess, Client, Output) {
    let mut command = Command::new("node");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/driver/agents").join(script));
    command.args(arguments);
    AgentProcess::spawn(command).expect("these tests need Node.js on PATH")
}

fn hello() -> InitializeRequest {
    InitializeRequest::new(ProtocolVersion::V1)
}

fn new_session() -> NewSessionRequest {
    NewSessionRequest::new(std::env::temp_dir())
}

async fn next_text(session: &mut Session) -> String {
    match soon(session.next_event()).await {
        Event::Update(update) => update.raw["content"]["text"].as_str().unwrap().to_owned(),
        other => panic!("expected an update, got {other:?}"),
    }
}

async fn next_end(session: &mut Session) -> Result<TurnEnd, Error> {
    match soon(session.next_event()).await {
        Event::TurnEnded(end) => end,
        other => panic!("expected the turn's end, got {other:?}"),
    }
}
