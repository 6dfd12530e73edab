//! Each limit, from both sides, with a call parked meanwhile.

use std::time::Duration;

use deferred_mcp::{Content, Event, Limits, ToolResult};
use serde_json::{Value, json};

use crate::client::{Client, Pair, next_call, soon, tools};
use crate::raw::Raw;

/// Lets a deadline pass without waiting for it, however often the server's timer starts late.
async fn hurried<T>(step: Duration, future: impl Future<Output = T>) -> T {
    let hurry = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            tokio::time::pause();
            tokio::time::advance(step).await;
            tokio::time::resume();
        }
    };
    tokio::select! {
        output = future => output,
        never = hurry => never,
    }
}

#[tokio::test]
async fn the_defaults_hold_500_tools_and_a_20_mb_image_each_way() {
    let Pair { mut endpoint, client, .. } = Pair::new().await;
    let names: Vec<_> = (0..500).map(|n| format!("tool_{n}")).collect();
    endpoint.set_tools(tools(&Vec::from_iter(names.iter().map(String::as_str)))).unwrap().await;
    assert_eq!(client.tool_names().await, names);

    let image = "AAAA".repeat((20 << 20) / 3 + 1);
    let params = format!(r#"{{"name":"work","arguments":{{"image":"{image}"}}}}"#);
    let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
    let connection = client.send("POST", &body).await;
    let call = next_call(&mut endpoint).await;
    assert!(call.arguments()["image"] == image);
    call.respond(ToolResult::success(vec![Content::image(&image, "image/png")])).unwrap();
    assert!(connection.reply().await.body.contains(&format!(r#""data":"{image}""#)));
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused() {
    let mut pair = Pair::with_limits(|limits| limits.max_body_bytes = 1000).await;
    let parked = pair.park(1).await;
    let ping = format!("{:1000}", r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#);
    assert_eq!(pair.client.send("POST", &ping).await.reply().await.result(), json!({}));

    let limit = "1000 bytes (max_body_bytes)";
    pair.client.send("POST", &(ping + " ")).await.reply().await.assert_refused(413, limit);
    let announced = Raw::head(&pair.client.with("Content-Length", "1001")).await;
    announced.reply().await.assert_refused(413, limit);
    let endless = Raw::head(&pair.client.with("Transfer-Encoding", "chunked")).await;
    let chunk = format!("100\r\n{:256}\r\n", "");
    endless.reply_to_endless(&chunk, Duration::ZERO).await.assert_refused(413, limit);
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn slow_headers_and_slow_bodies_are_refused() {
    let mut pair = Pair::with_limits(|limits| {
        limits.header_timeout = Duration::from_secs(20);
        limits.body_timeout = Duration::from_secs(25);
    })
    .await;
    let parked = pair.park(1).await;
    let (step, drip) = (Duration::from_secs(1), Duration::from_millis(20));

    let silent = Raw::open(&pair.client).await;
    let slow_headers = Raw::open(&pair.client).await.write("POST / HTTP/1.1\r\nX: ").await;
    let slow_body = Raw::head(&pair.client.with("Content-Length", "1000000")).await;
    let replies = async {
        let slow_headers = slow_headers.reply_to_endless("x", drip);
        tokio::join!(silent.reply(), slow_headers, slow_body.reply_to_endless(" ", drip))
    };
    let (silent, slow_headers, slow_body) = hurried(step, replies).await;
    silent.assert_refused(408, "20s (header_timeout)");
    slow_headers.assert_refused(408, "20s (header_timeout)");
    slow_body.assert_refused(408, "25s (body_timeout)");
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn nesting_past_the_limit_is_refused() {
    let mut pair = Pair::new().await;
    let parked = pair.park(1).await;
    let limit = Limits::default().max_depth;
    // `params` is the first level, and brackets in strings are no level at all.
    let nested = |levels| (0..levels).fold(json!("\\\"[[{{"), |inner, _| json!({"a": inner}));
    let connection = pair.client.start_call(2, nested(limit - 1)).await;
    assert_eq!(json!(next_call(&mut pair.endpoint).await.arguments()), nested(limit - 1));
    connection.reply().await;

    for arguments in [nested(limit), Value::String(nested(limit + 1).to_string())] {
        let reply = pair.client.start_call(3, arguments).await.reply().await;
        reply.assert_refused(200, "100 levels (max_depth)");
    }
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn calls_past_the_limit_are_refused_until_one_is_answered() {
    let mut pair = Pair::with_limits(|limits| limits.max_pending_calls = 2).await;
    let (parked, second) = (pair.park(1).await, pair.park(2).await);
    let reply = pair.client.start_call(3, json!({})).await.reply().await;
    reply.assert_refused(200, "2 pending calls (max_pending_calls)");
    pair.assert_undisturbed(second).await;
    let third = pair.park(3).await;
    pair.assert_undisturbed(third).await;
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn sessions_past_the_limit_are_refused_until_one_ends() {
    let mut pair = Pair::with_limits(|limits| limits.max_sessions = 2).await;
    let parked = pair.park(1).await;
    let second = Client::connect(&mut pair.endpoint).await;
    let reply = Client::new(&pair.endpoint).initialize("2025-11-25").await;
    reply.assert_refused(200, "2 MCP sessions (max_sessions)");
    second.send("DELETE", "").await.reply().await;
    Client::connect(&mut pair.endpoint).await;
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn sessions_whose_clients_have_died_make_room_unless_a_call_waits() {
    let mut pair = Pair::with_limits(|limits| limits.max_sessions = 2).await;
    let parked = pair.park(1).await;
    let dead = Client::connect(&mut pair.endpoint).await;
    drop((pair.client.open_stream().await, dead.open_stream().await));
    let next = Client::new(&pair.endpoint);
    soon(async { while next.initialize("2025-11-25").await.json()["result"].is_null() {} }).await;
    assert!(matches!(pair.endpoint.next_event().await, Event::Connected));
    assert_eq!(dead.request("ping", json!({})).await.status, 404);
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn connections_past_the_limit_are_refused_until_one_closes() {
    let mut pair = Pair::with_limits(|limits| limits.max_connections = 4).await;
    let parked = pair.park(1).await;
    let mut idle = Vec::new();
    for _ in 0..3 {
        idle.push(Raw::open(&pair.client).await);
    }
    // The refusal may come before the request has left, which an HTTP client takes for an error.
    let body = r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#;
    let client = pair.client.with("Content-Length", &body.len().to_string());
    let ping = async || Raw::head(&client).await.write(body).await.reply().await;
    ping().await.assert_refused(503, "4 open connections (max_connections)");
    drop(idle);
    soon(async { while ping().await.status != 200 {} }).await;
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn events_that_the_owner_never_reads_do_not_pile_up() {
    let mut pair = Pair::with_limits(|limits| {
        (limits.max_pending_calls, limits.max_sessions) = (1, 2);
    })
    .await;
    let parked = pair.park(1).await;
    let stranger = Client::new(&pair.endpoint);
    for _ in 0..3 {
        let reply = stranger.initialize("2025-11-25").await;
        let session = stranger.with("Mcp-Session-Id", reply.session());
        session.send("DELETE", "").await.reply().await;
    }
    stranger.initialize("2025-11-25").await.assert_refused(200, "4 events");

    // Even a full queue has room for the news that a parked call was given up.
    pair.client.notify("notifications/cancelled", json!({"requestId": 1})).await;
    for _ in 0..3 {
        assert!(matches!(pair.endpoint.next_event().await, Event::Connected));
    }
    let event = soon(pair.endpoint.next_event()).await;
    assert!(matches!(event, Event::Abandoned(id) if id == parked.call.id()));
}
