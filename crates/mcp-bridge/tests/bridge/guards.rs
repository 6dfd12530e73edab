//! Who is turned away. Each test has a call parked meanwhile, which must not notice.

use serde_json::json;

use crate::client::{Client, Pair, next_call};

/// Every verb is refused, the ones that would cancel call 1 or end its session included.
async fn assert_shut_out(client: &Client, status: u16, words: &str) {
    let cancel = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}"#;
    for (method, body) in [("POST", cancel), ("GET", ""), ("DELETE", "")] {
        client.send(method, body).await.reply().await.assert_refused(status, words);
    }
    client.start_call(2, json!({})).await.reply().await.assert_refused(status, words);
}

#[tokio::test]
async fn a_missing_or_wrong_bearer_is_refused() {
    let mut pair = Pair::new().await;
    let parked = pair.park(1).await;
    let right = pair.endpoint.authorization().to_owned();
    let all_but_last = &right[..right.len() - 1];
    assert_shut_out(&pair.client.without("Authorization"), 401, "bearer").await;
    for wrong in [
        "Bearer",
        all_but_last,
        &format!("{all_but_last}x"),
        &format!("{right}0"),
        &right.replace("Bearer", "Basic"),
    ] {
        assert_shut_out(&pair.client.with("Authorization", wrong), 401, "bearer").await;
    }
    let lower_case = pair.client.with("Authorization", &right.to_lowercase());
    assert_eq!(lower_case.request("ping", json!({})).await.result(), json!({}));
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn another_endpoints_bearer_or_session_is_refused() {
    let mut pair = Pair::new().await;
    let parked = pair.park(1).await;
    let other = Pair::on(&pair.bridge).await;
    for (name, status, words) in
        [("Authorization", 401, "bearer"), ("Mcp-Session-Id", 404, "session")]
    {
        assert_shut_out(&pair.client.with(name, other.client.header(name)), status, words).await;
        assert_shut_out(&other.client.with(name, pair.client.header(name)), status, words).await;
    }
    assert_shut_out(&pair.client.without("Mcp-Session-Id"), 400, "Mcp-Session-Id").await;
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn an_expired_bearer_is_refused() {
    let mut pair = Pair::new().await;
    let parked = pair.park(1).await;
    let Pair { endpoint, client, .. } = Pair::on(&pair.bridge).await;
    drop(endpoint);
    assert_shut_out(&client, 401, "expired").await;
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused() {
    let mut pair = Pair::new().await;
    let parked = pair.park(1).await;
    let ours = pair.client.address.clone();
    let rebound = ours.replace("127.0.0.1", "localhost.example");
    for host in [&rebound, "127.0.0.1", "127.0.0.1:1", &format!("{ours}.example")] {
        assert_shut_out(&pair.client.with("Host", host), 403, "Host").await;
        assert_shut_out(&pair.client.with("Origin", &format!("http://{host}")), 403, "Origin")
            .await;
    }
    assert_shut_out(&pair.client.without("Host"), 403, "Host").await;
    assert_shut_out(&pair.client.with("Origin", "null"), 403, "Origin").await;

    let by_name = ours.replace("127.0.0.1", "LocalHost");
    let client = pair.client.with("Host", &by_name).with("Origin", &format!("http://{ours}"));
    assert_eq!(client.request("ping", json!({})).await.result(), json!({}));
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn what_is_not_mcp_is_refused_with_the_reason() {
    let mut pair = Pair::new().await;
    let parked = pair.park(1).await;
    for (body, words) in [
        ("", "can't be read as JSON"),
        (r#"{"jsonrpc":"2.0","#, "can't be read as JSON"),
        (r#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#, "batches"),
        (r#"{"jsonrpc":"1.0","id":1,"method":"ping"}"#, "it needs"),
        (r#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, "it needs"),
        (r#"{"jsonrpc":"2.0"}"#, "it has no method"),
    ] {
        pair.client.send("POST", body).await.reply().await.assert_refused(400, words);
    }
    let form = pair.client.with("Content-Type", "text/plain");
    form.request("ping", json!({})).await.assert_refused(415, "application/json");
    pair.client.send("PUT", "").await.reply().await.assert_refused(405, "GET, POST and DELETE");
    pair.client.request("resources/list", json!({})).await.assert_refused(200, "not served");
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn secrets_are_in_no_url_and_no_debug_output() {
    let mut pair = Pair::new().await;
    let _connection = pair.client.start_call(1, json!({"text": "private"})).await;
    let call = next_call(&mut pair.endpoint).await;
    let token = pair.endpoint.authorization().strip_prefix("Bearer ").unwrap();
    let shown = format!("{} {:?} {:?} {call:?}", pair.endpoint.url(), pair.endpoint, pair.bridge);
    assert_eq!(token.len(), 64);
    assert!(!shown.contains(token) && !shown.contains("private"), "{shown}");
}
