use deferred_mcp::{Abandoned, CallId, Content, Endpoint, Event, ToolResult};
use serde_json::{Value, json};

use crate::client::{Client, Pair, Parked, is_ready, next_call, soon, text};

async fn next_abandoned(endpoint: &mut Endpoint) -> CallId {
    match soon(endpoint.next_event()).await {
        Event::Abandoned(id) => id,
        other => panic!("expected an abandoned call, not {other:?}"),
    }
}

#[tokio::test]
async fn arguments_and_results_cross_unchanged() {
    let Pair { mut endpoint, client, .. } = Pair::new().await;
    let odd = "中文 🦀 \0 \u{2028} \r\n\r\ndata: \"\\";
    let arguments = json!({"z": odd, "a": u64::MAX});
    let connection = client.start_call(7, arguments.clone()).await;
    let call = next_call(&mut endpoint).await;
    assert_eq!((call.name(), &json!(call.arguments())), ("work", &arguments));

    let content = vec![Content::text(odd), Content::image("aGk=", "image/png")];
    call.respond(ToolResult::error(content)).unwrap();
    let content = json!([
        {"type": "text", "text": odd},
        {"type": "image", "data": "aGk=", "mimeType": "image/png"},
    ]);
    let expected =
        json!({"jsonrpc": "2.0", "id": 7, "result": {"content": content, "isError": true}});
    assert_eq!(connection.reply().await.json(), expected);
    assert!(!is_ready(endpoint.next_event()).await);
}

#[tokio::test]
async fn calls_are_answered_in_any_order() {
    let mut pair = Pair::new().await;
    let (first, second) = (pair.park(1).await, pair.park(2).await);
    assert!(first.call.id().get() < second.call.id().get());
    second.call.respond(text("second")).unwrap();
    assert_eq!(second.connection.reply().await.result()["content"][0]["text"], "second");
    pair.assert_undisturbed(first).await;
}

#[tokio::test]
async fn arguments_must_be_an_object_or_a_string_that_holds_one() {
    let Pair { mut endpoint, client, .. } = Pair::new().await;
    for (sent, read) in [(json!(r#" {"a": [1]} "#), json!({"a": [1]})), (Value::Null, json!({}))] {
        let connection = client.start_call(1, sent).await;
        assert_eq!(json!(next_call(&mut endpoint).await.arguments()), read);
        connection.reply().await;
    }
    for sent in [json!([1]), json!(3), json!(true), json!("text"), json!("[1]")] {
        let reply = client.start_call(2, sent).await.reply().await;
        reply.assert_refused(200, "arguments must be a JSON object");
        assert_eq!(
            (&reply.json()["id"], &reply.json()["error"]["code"]),
            (&json!(2), &json!(-32602))
        );
    }
    client.request("tools/call", json!({})).await.assert_refused(200, "missing field `name`");
    assert!(!is_ready(endpoint.next_event()).await);
}

#[tokio::test]
async fn a_cancelled_call_is_abandoned_once_and_gets_no_response() {
    let mut pair = Pair::new().await;
    let (Parked { call, connection }, other) = (pair.park(1).await, pair.park(2).await);
    pair.client.notify("notifications/cancelled", json!({"requestId": 1, "reason": "late"})).await;
    assert_eq!(next_abandoned(&mut pair.endpoint).await, call.id());
    assert_eq!(call.respond(text("too late")), Err(Abandoned));
    assert_eq!(connection.reply().await.body, "");
    pair.assert_undisturbed(other).await;
}

#[tokio::test]
async fn a_dropped_connection_abandons_its_call_once() {
    let mut pair = Pair::new().await;
    let (Parked { call, connection }, other) = (pair.park(1).await, pair.park(2).await);
    drop(connection);
    assert_eq!(next_abandoned(&mut pair.endpoint).await, call.id());
    pair.client.notify("notifications/cancelled", json!({"requestId": 1})).await;
    assert_eq!(call.respond(text("too late")), Err(Abandoned));
    pair.assert_undisturbed(other).await;
}

#[tokio::test]
async fn a_cancellation_reaches_only_its_own_sessions_call() {
    let mut pair = Pair::new().await;
    let other_session = Client::connect(&mut pair.endpoint).await;
    let parked = pair.park(1).await;
    other_session.notify("notifications/cancelled", json!({"requestId": 1})).await;
    for params in [json!({"requestId": 2}), json!({"requestId": "1"}), json!({}), json!(5)] {
        pair.client.notify("notifications/cancelled", params).await;
    }
    pair.assert_undisturbed(parked).await;
}

#[tokio::test]
async fn ending_a_session_abandons_its_calls() {
    let mut pair = Pair::new().await;
    let parked = pair.park(1).await;
    assert_eq!(pair.client.send("DELETE", "").await.reply().await.status, 200);
    assert_eq!(next_abandoned(&mut pair.endpoint).await, parked.call.id());
    pair.client.request("ping", json!({})).await.assert_refused(404, "initialize again");
}

#[tokio::test]
async fn a_dropped_call_is_answered_with_an_error() {
    let mut pair = Pair::new().await;
    let Parked { call, connection } = pair.park(1).await;
    drop(call);
    let result = connection.reply().await.result();
    assert_eq!(result["isError"], true);
    assert!(result["content"][0]["text"].as_str().unwrap().contains("dropped this call"));
    assert!(!is_ready(pair.endpoint.next_event()).await);
}

#[tokio::test]
async fn a_dropped_endpoint_fails_its_calls_and_ends_its_streams() {
    let mut pair = Pair::new().await;
    let stream = pair.client.open_stream().await;
    let Parked { call, connection } = pair.park(1).await;
    drop(pair.endpoint);
    assert_eq!(connection.reply().await.result()["isError"], true);
    assert_eq!(call.respond(text("too late")), Err(Abandoned));
    assert_eq!(stream.rest().await, "");
}
