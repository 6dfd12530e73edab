//! DSH's `acp` profile, as an editor drives it. An editor shows no stderr.

use serde_json::{Value, json};
use testkit::deepseek::DeepSeek;
use testkit::dsh::{Dsh, Running};
use testkit::sim::{Script, Sim, step};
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
fn an_editor_gets_our_model_once_the_account_can_serve_it_and_sees_its_errors() {
    let (sim, deepseek) = (Sim::new(Script::new()), Script::new().on("", [step::text("Theirs")]));
    let deepseek = DeepSeek::new(deepseek);
    let dsh = Dsh::new().without_account().with_settings(sim.settings());
    let dsh = deepseek.env().iter().fold(dsh, |dsh, (name, value)| dsh.with_env(name, value));
    let log_in = |flags: &str| {
        let mut login = dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp"));
        dsh.spawn(login.envs(sim.env()).arg("login").args(flags.split(' '))).wait()
    };
    log_in("--auth=oauth-personal").answer();
    let mut editor = dsh.spawn(&mut dsh.profile_command("acp", Vec::new()));
    request(&mut editor, 1, "initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
    let mut ask_in_a_new_session = |id| {
        let place = json!({"cwd": dsh.workspace(), "mcpServers": []});
        let session = request(&mut editor, id, "session/new", place)["result"]["sessionId"].take();
        let prompt = json!({"sessionId": session, "prompt": [{"type": "text", "text": "Hello"}]});
        request(&mut editor, id + 1, "session/prompt", prompt);
        editor.stdout()
    };
    assert_says(&ask_in_a_new_session(10), &["Theirs"]);

    log_in("--auth=gemini-api-key").failure();
    assert_says(&ask_in_a_new_session(20), &["needs a key"]);

    log_in("--auth=oauth-personal --set=personalAsProvider=true").answer();
    assert_says(&ask_in_a_new_session(30), &["ACP_OK"]);
}
