//! A JSON-RPC server on stdio whose calls run concurrently and report their progress.
//!
//! Try `{"jsonrpc":"2.0","id":1,"method":"countdown","params":{"from":3}}`.

use std::time::Duration;

use duplex_rpc::{ErrorObject, Message, Options, Peer, Request, connect};
use serde::Deserialize;
use serde_json::json;
use tokio::{io, task::JoinSet};

#[derive(Deserialize)]
struct Countdown {
    from: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (peer, mut incoming) = connect(io::stdin(), io::stdout(), Options::default());
    let mut calls = JoinSet::new();
    while let Some(message) = incoming.next().await {
        match message {
            Message::Request(request) => {
                let peer = peer.clone();
                calls.spawn(async move {
                    let outcome = serve(&peer, &request).await;
                    request.respond(outcome).await;
                });
            }
            other => eprintln!("ignored {other:?}"),
        }
        while calls.try_join_next().is_some() {}
    }
    // Input has ended, but the calls in flight still get their answers.
    calls.join_all().await;
    peer.close().await;
}

async fn serve(peer: &Peer, request: &Request) -> Result<&'static str, ErrorObject> {
    if request.method() != "countdown" {
        return Err(ErrorObject::method_not_found(request.method()));
    }
    let Countdown { from } = request.params()?;
    for left in (1..=from).rev() {
        let sent = peer.notify("tick", &json!({ "left": left })).await;
        sent.map_err(|error| ErrorObject::new(1, error.to_string()))?;
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    Ok("liftoff")
}
