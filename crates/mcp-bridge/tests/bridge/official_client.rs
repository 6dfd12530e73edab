use std::path::Path;
use std::process::Stdio;

use deferred_mcp::{Bridge, Content, Event, ToolResult};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::client::{next_call, soon, tools};

#[tokio::test]
async fn the_official_typescript_client_lists_calls_and_cancels() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sdk_home = package.join("../../target/tools/node");
    assert!(
        sdk_home.join("node_modules/@modelcontextprotocol/sdk").is_dir(),
        "the official MCP client is not installed; run `cargo xtask provision`"
    );
    let bridge = Bridge::bind("test", "1.2.3").await.unwrap();
    let mut endpoint = bridge.endpoint();
    endpoint.set_tools(tools(&["first"])).unwrap().await;
    let mut node = Command::new("node")
        .arg(package.join("tests/bridge/official_client.mjs"))
        .env("MCP_SDK_HOME", sdk_home)
        .env("MCP_URL", endpoint.url())
        .env("MCP_AUTHORIZATION", endpoint.authorization())
        .env("NO_PROXY", "127.0.0.1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect("this test needs Node.js on PATH");

    assert!(matches!(soon(endpoint.next_event()).await, Event::Connected));
    let call = next_call(&mut endpoint).await;
    soon(endpoint.set_tools(tools(&["first", "second"])).unwrap()).await;
    let echo = Content::text(call.arguments()["text"].as_str().unwrap());
    call.respond(ToolResult::success(vec![echo, Content::image("aGk=", "image/png")])).unwrap();

    let call = next_call(&mut endpoint).await;
    let mut stdin = node.stdin.take().unwrap();
    stdin.write_all(b"parked\n").await.unwrap();
    assert!(matches!(soon(endpoint.next_event()).await, Event::Abandoned(id) if id == call.id()));
    drop(stdin);

    let output = soon(node.wait_with_output()).await.unwrap();
    assert!(output.status.success(), "{output:?}");
    let content = json!([
        {"type": "text", "text": "你好 🦀"},
        {"type": "image", "data": "aGk=", "mimeType": "image/png"},
    ]);
    let expected = json!({
        "server": {"name": "test", "version": "1.2.3"},
        "before": ["first"],
        "after": ["first", "second"],
        "result": {"content": content, "isError": false},
        "cancelled": true,
        "errors": [],
    });
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), expected);
}
