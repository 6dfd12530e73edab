use deferred_mcp::{Bridge, Event};
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::client::{Client, Pair, is_ready, soon, tools};

#[tokio::test]
async fn a_client_that_tries_discovery_first_falls_back_to_the_handshake() {
    let mut endpoint = Bridge::bind("test", "1.2.3").await.unwrap().endpoint();
    endpoint.set_tools(tools(&["read"])).unwrap().await;
    let client = Client::new(&endpoint);

    let newer =
        client.with("Mcp-Protocol-Version", "2026-07-28").with("Mcp-Method", "server/discover");
    let reply = newer.request("server/discover", json!({})).await;
    assert_eq!((reply.status, &reply.json()["error"]["code"]), (200, &json!(-32601)));
    assert_eq!(reply.json()["id"], "r");
    assert!(!is_ready(endpoint.next_event()).await);

    let reply = client.initialize("2025-11-25").await;
    let expected = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {"listChanged": true}},
        "serverInfo": {"name": "test", "version": "1.2.3"},
    });
    assert_eq!(reply.result(), expected);
    assert!(matches!(endpoint.next_event().await, Event::Connected));

    let client =
        client.with("Mcp-Session-Id", reply.session()).with("Mcp-Protocol-Version", "2025-11-25");
    let _stream = client.open_stream().await;
    client.notify("notifications/initialized", json!({})).await;
    for suffix in [client.path.as_str(), ""] {
        let mut probe = client.without("Authorization");
        probe.path = format!("/.well-known/oauth-protected-resource{suffix}");
        assert_eq!(probe.send("GET", "").await.reply().await.status, 404);
    }
    let tool = json!({"name": "read", "description": "A tool", "inputSchema": {"type": "object"}});
    assert_eq!(client.request("tools/list", json!({})).await.result(), json!({"tools": [tool]}));
    client.notify("notifications/roots/list_changed", json!({})).await;
    assert_eq!(client.request("ping", json!(null)).await.result(), json!({}));
    assert!(!is_ready(endpoint.next_event()).await);
}

#[tokio::test]
async fn each_handshake_is_reported_and_gets_a_version_that_is_served() {
    let Pair { mut endpoint, client, .. } = Pair::new().await;
    for (asked, given) in [
        ("2025-03-26", "2025-11-25"),
        ("2025-06-18", "2025-06-18"),
        ("2026-07-28", "2025-11-25"),
        ("tomorrow", "2025-11-25"),
    ] {
        assert_eq!(
            Client::new(&endpoint).initialize(asked).await.result()["protocolVersion"],
            given
        );
        assert!(matches!(endpoint.next_event().await, Event::Connected));
    }
    let reply = client.with("Mcp-Protocol-Version", "2026-07-28").request("ping", json!({})).await;
    reply.assert_refused(400, "MCP-Protocol-Version");
}

#[tokio::test]
async fn a_null_id_a_cursor_and_an_unreadable_version_are_refused() {
    let Pair { client, endpoint: _endpoint, .. } = Pair::new().await;
    let null_id = r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#;
    client.send("POST", null_id).await.reply().await.assert_refused(400, "integer as id");
    client.request("tools/list", json!({"cursor": "2"})).await.assert_refused(200, "no cursor");
    let reply = client.with("Mcp-Protocol-Version", "二〇二五").request("ping", json!({})).await;
    reply.assert_refused(400, "MCP-Protocol-Version");
}

#[tokio::test]
async fn an_ended_session_is_unknown_whatever_the_method() {
    let Pair { client, endpoint: _endpoint, .. } = Pair::new().await;
    client.send("DELETE", "").await.reply().await;
    for method in ["ping", "tools/call", "resources/list"] {
        assert_eq!(client.request(method, json!({})).await.status, 404, "{method}");
    }
}

#[tokio::test]
async fn an_idle_session_and_its_parked_call_outlast_a_day() {
    let mut pair = Pair::new().await;
    let idle = Client::connect(&mut pair.endpoint).await;
    let parked = pair.park(1).await;
    tokio::time::pause();
    tokio::time::sleep(std::time::Duration::from_hours(24)).await;
    tokio::time::resume();
    assert_eq!(idle.request("ping", json!({})).await.result(), json!({}));
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn the_listener_stops_with_its_last_user() {
    let Pair { bridge, endpoint, client } = Pair::new().await;
    drop(bridge);
    assert_eq!(client.request("ping", json!({})).await.result(), json!({}));

    let mut idle = client.dial().await;
    assert_eq!(client.request("ping", json!({})).await.result(), json!({}));
    drop(endpoint);
    // A live listener would answer this silent connection with a timeout message.
    let read = soon(idle.read(&mut [0])).await;
    assert!(matches!(read, Ok(0) | Err(_)));
    let runtime = tokio::runtime::Handle::current().metrics();
    soon(async {
        while runtime.num_alive_tasks() > 0 {
            tokio::task::yield_now().await;
        }
    })
    .await;
}
