//! The simulator's hand-made MCP client against a server built on the official Rust SDK.

use deferred_mcp::{Bridge, Call, Content, Endpoint, Event, Tool, ToolResult};
use serde_json::{Map, json};
use testkit::sim::{Entry, Script, Sim, step};

use crate::client::{Client, PATIENCE};

async fn next_call(endpoint: &mut Endpoint) -> Call {
    loop {
        let event = tokio::time::timeout(PATIENCE, endpoint.next_event()).await.unwrap();
        if let Event::Call(call) = event {
            return call;
        }
    }
}

#[tokio::test]
async fn images_errors_and_a_new_tool_reach_the_model() {
    let script = Script::new()
        .once("go", [step::call("look", json!({}))])
        .once("a square", [step::call("added", json!({}))]);
    let sim = Sim::new(script);
    let bridge = Bridge::bind("bridge", "1").await.unwrap();
    let mut endpoint = bridge.endpoint();
    let tool = |name| Tool::new(name, "", Map::new());
    endpoint.set_tools(vec![tool("dsh_look")]).unwrap().await;
    let headers = json!([{"name": "Authorization", "value": endpoint.authorization()}]);
    let entry =
        json!({"type": "http", "name": "bridge", "url": endpoint.url(), "headers": headers});

    let mut client = Client::start(&sim);
    let turn = tokio::task::spawn_blocking(move || {
        let session = client.open(json!([entry]));
        let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
        let prompt = json!([image, {"type": "text", "text": "go"}]);
        client.request("session/prompt", json!({"sessionId": session, "prompt": prompt}));
        client.text()
    });
    let look = next_call(&mut endpoint).await;
    let relisted = endpoint.set_tools(vec![tool("dsh_look"), tool("dsh_added")]).unwrap();
    tokio::time::timeout(PATIENCE, relisted).await.unwrap();
    let picture = vec![Content::text("a square"), Content::image("BBBB", "image/png")];
    look.respond(ToolResult::success(picture)).unwrap();
    next_call(&mut endpoint).await.respond(ToolResult::error(vec![Content::text("no")])).unwrap();
    assert_eq!(turn.await.unwrap(), "ACP_OK");

    let history = sim.log().model_calls().pop().unwrap().history;
    let [Entry::User { images, .. }, _, Entry::Result(seen), _, Entry::Result(failed)] =
        &history[..]
    else {
        panic!("{history:?}")
    };
    assert_eq!((&*images[0].data, &*seen.images[0].data), ("AAAA", "BBBB"));
    assert_eq!(failed.text, "Encountered error in step execution: no");
    sim.assert_clean();
}
