use deferred_mcp::Error;

use crate::client::{Client, Pair, is_ready, soon, tools};

const CHANGED: &str = r#"data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

#[tokio::test]
async fn nothing_is_sent_or_awaited_if_nobody_has_listed_or_nothing_changed() {
    let Pair { bridge: _bridge, endpoint, client } = Pair::new().await;
    let stream = client.open_stream().await;
    assert!(is_ready(endpoint.set_tools(tools(&["a"])).unwrap()).await);
    assert_eq!(client.tool_names().await, ["a"]);
    assert!(is_ready(endpoint.set_tools(tools(&["a"])).unwrap()).await);
    drop(endpoint);
    assert!(!stream.rest().await.contains("list_changed"));
}

#[tokio::test]
async fn a_change_is_awaited_until_every_client_has_listed_again() {
    let Pair { mut endpoint, client, .. } = Pair::new().await;
    let other = Client::connect(&mut endpoint).await;
    let (mut stream, mut other_stream) = (client.open_stream().await, other.open_stream().await);
    assert!(client.tool_names().await.is_empty() && other.tool_names().await.is_empty());

    let mut relisted = endpoint.set_tools(tools(&["b", "a"])).unwrap();
    stream.expect(CHANGED).await;
    other_stream.expect(CHANGED).await;
    assert_eq!(client.tool_names().await, ["b", "a"]);
    assert!(!is_ready(&mut relisted).await);
    assert_eq!(other.tool_names().await, ["b", "a"]);
    soon(tokio::spawn(relisted)).await.unwrap();
}

#[tokio::test]
async fn a_stream_that_opens_later_is_told_too() {
    let Pair { endpoint, client, .. } = Pair::new().await;
    client.tool_names().await;
    let mut relisted = endpoint.set_tools(tools(&["a"])).unwrap();
    assert!(!is_ready(&mut relisted).await);
    client.open_stream().await.expect(CHANGED).await;
    // The first stream is gone, and the client has still not listed.
    client.open_stream().await.expect(CHANGED).await;
    assert_eq!(client.tool_names().await, ["a"]);
    soon(relisted).await;
}

#[tokio::test]
async fn a_client_that_has_gone_is_not_awaited() {
    let Pair { endpoint, client, .. } = Pair::new().await;
    let stream = client.open_stream().await;
    client.tool_names().await;
    let mut relisted = endpoint.set_tools(tools(&["a"])).unwrap();
    assert!(!is_ready(&mut relisted).await);
    drop(stream);
    soon(relisted).await;

    let _stream = client.open_stream().await;
    let mut relisted = endpoint.set_tools(tools(&["b"])).unwrap();
    assert!(!is_ready(&mut relisted).await);
    drop(endpoint);
    soon(relisted).await;
}

#[tokio::test]
async fn a_bad_list_is_refused_and_the_old_one_stays() {
    let Pair { endpoint, client, .. } = Pair::with_limits(|limits| limits.max_tools = 2).await;
    endpoint.set_tools(tools(&["a", "b"])).unwrap().await;
    let error = endpoint.set_tools(tools(&["c", "d", "e"])).unwrap_err();
    assert!(error.to_string().contains("limit of 2 (max_tools)"), "{error}");
    let error = endpoint.set_tools(tools(&["c", "c"])).unwrap_err();
    assert!(matches!(&error, Error::DuplicateTool { name, .. } if name == "c"), "{error}");
    assert_eq!(client.tool_names().await, ["a", "b"]);
}
