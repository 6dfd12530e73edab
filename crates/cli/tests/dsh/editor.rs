//! DSH's `acp` profile, as an editor drives it. An editor shows no stderr.

use serde_json::{Value, json};
use testkit::dsh::{Dsh, Running};
use testkit::sim::{Script, Sim};
use testkit::{assert_says, wait_for};

fn request(editor: &mut Running, id: u32, method: &str, params: Value) -> Value {
    let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    editor.write_line(&message.to_string());
    wait_for(method, || {
        let printed = editor.stdout();
        let mut messages = printed.lines().flat_map(serde_json::from_str::<Value>);
        messages.find(|message| message["id"] == id && message["method"].is_null())
    })
}

#[test]
fn the_acp_profile_uses_the_plugin_and_an_editor_sees_its_errors() {
    let sim = Sim::new(Script::new());
    let dsh = Dsh::new().without_account().with_settings(sim.settings());
    let dsh = dsh.with_env("GEMINI_API_KEY", "key");
    let mut editor = dsh.spawn(&mut dsh.profile_command("acp", Vec::new()));
    request(&mut editor, 1, "initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
    let place = json!({"cwd": dsh.workspace(), "mcpServers": []});
    let session = request(&mut editor, 2, "session/new", place)["result"]["sessionId"].take();
    let prompt = json!({"sessionId": session, "prompt": [{"type": "text", "text": "Hello"}]});

    let refusal = request(&mut editor, 3, "session/prompt", prompt.clone());
    assert_says(&refusal["error"].to_string(), &["No account has been chosen", "login"]);

    let mut login = dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"));
    dsh.spawn(login.args(["login", "--auth=gemini-api-key"])).wait().answer();
    let answered = request(&mut editor, 4, "session/prompt", prompt);
    assert_eq!(answered["result"]["stopReason"], "end_turn", "{answered}");
    assert_says(&editor.stdout(), &["ACP_OK"]);
}
