//! Has the binary write a file of each stored format, and keeps them for later releases to open.
//!
//! A recording holds `home/`, with our files of DSH's home; `receipt.json`; and `requests.json`,
//! with DSH's history of each conversation, replay state included.

use std::io::Write;
use std::path::Path;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use testkit::dsh::text;
use testkit::sidecar::{AgentChat, Chat, Sidecar};
use testkit::sim::act::Run;
use testkit::sim::{Script, step};
use testkit::{PNG, Shape, wait_for};
use zip::write::SimpleFileOptions;

use crate::machine::{Machine, account, copy, files_under, write};

/// The name and the content of each program in the recorded install.
pub(crate) const PROGRAMS: [(&str, &str); 2] = if cfg!(windows) {
    [("agy_acp_server.exe", "server"), ("localharness_external.exe", "harness")]
} else {
    [("agy_acp_server.par", "server"), ("localharness_external", "harness")]
};

pub(crate) fn record(folder: &Path) {
    let refusal = "Unable to process input image.";
    let script = Script::new()
        .once("Old request", [step::text("Old plan."), step::call("bash", json!({"command": "a"}))])
        .once("Old error", [step::call("bash", json!({"command": "b"}))])
        .once("Old order", [step::call("bash", json!({"command": "deploy"}))])
        .once("Old monologue", [step::text("Old beginning"), step::silence()])
        .once("Old scan", [step::api_error(400, "INVALID_ARGUMENT", refusal)])
        .on("", [step::text("Old answer.")]);
    let machine = Machine::new(script.shape(Shape::V1_3_0));
    let mut lazy = Chat::new("lazy");
    lazy.ask(&machine.plugin(), "Old greeting").said();

    machine.sim.edit(|script| script.shape(Shape::V1_5_2));
    let plugin = machine.plugin();
    plugin.command("usage").unwrap();
    let chats = [lazy, answered(&plugin), stopped(&plugin), refused(&plugin), calling(&plugin)];
    plugin.close();
    order_a_spare(&machine);
    talk_to_both_agents(&machine);
    work_in_a_project(&machine);
    let mut settings = account();
    settings["defaultModel"] = "gemini-3.7-flash-low".into();
    settings["maxSessionsPerProcess"] = 3.into();
    let plugin = Sidecar::start(machine.binary(), settings);
    // The key is kept for the account that it was typed for, and the personal one is chosen last.
    for fields in [json!({"auth": "gemini-api-key", "apiKey": "old-key-1234"}), account()] {
        assert_eq!(plugin.page("save", json!({"fields": fields}))["refused"], json!({}));
    }
    plugin.close();

    let home = machine.dsh.home();
    let is_ours = |file: &Path| {
        file.iter().any(|name| name.to_string_lossy().starts_with("dsh-"))
            || (file.starts_with("cache") && file.extension().is_some_and(|it| it == "json"))
            || file.ends_with("plugin.log")
    };
    let named = |chat: &Chat| (chat.options["sessionId"].as_str().unwrap().into(), chat.request());
    let requests = Value::from(Map::from_iter(chats.iter().map(named)));
    write(&folder.join("requests.json"), format!("{requests:#}\n"));
    for file in files_under(&home).iter().filter(|file| is_ours(file)) {
        copy(&home.join(file), &folder.join("home").join(file));
    }
    record_receipt(&folder.join("receipt.json"));
}

/// It has an entry of every kind, since a record holds their digest.
fn answered(plugin: &Sidecar) -> Chat {
    let mut chat = Chat::new("answered");
    let image = plugin.attach("photo", "image/png", PNG);
    let asked = chat.say_blocks(vec![text("Old request"), image]).run(plugin);
    chat.give_result(&asked, "Old error").messages.last_mut().unwrap()["isError"] = true.into();
    let asked = chat.run(plugin);
    let reminder =
        json!({"role": "user", "source": {"kind": "plugin"}, "content": [text("Old note")]});
    chat.give_result(&asked, "Old result").messages.push(reminder);
    chat.run(plugin).said();
    chat
}

fn calling(plugin: &Sidecar) -> Chat {
    let mut chat = Chat::new("calling");
    chat.ask(plugin, "Old order").call();
    chat
}

fn stopped(plugin: &Sidecar) -> Chat {
    let mut chat = Chat::new("stopped");
    // A stopped answer has no replay state, so an earlier one must name the session.
    chat.ask(plugin, "Old greeting").said();
    let mut turn = chat.say("Old monologue").start(plugin);
    turn.read_until(|answer| answer.text == "Old beginning");
    plugin.abort(turn.id());
    assert_eq!(chat.keep(turn).reason(), "aborted");
    chat
}

fn refused(plugin: &Sidecar) -> Chat {
    let mut chat = Chat::new("refused");
    let image = plugin.attach("scan", "image/png", PNG);
    let answer = chat.say_blocks(vec![text("Old scan"), image]).run(plugin);
    assert_eq!(answer.failure().0, "ACP_API_ERROR");
    chat
}

fn order_a_spare(machine: &Machine) {
    machine.sim.edit(Script::slow_to_open);
    let opened = machine.sim.log().sessions_opened();
    let plugin = Sidecar::start_for_good(machine.binary(), account());
    let mut chat = Chat::new("before the spare");
    chat.messages[0]["content"] = json!([text("Old instructions")]);
    chat.options["model"] = "gemini-3.6-flash".into();
    chat.options["reasoningEffort"] = "low".into();
    chat.ask(&plugin, "Old greeting").said();
    machine.sim.wait_until("a spare session", |log| log.sessions_opened() == opened + 2);
    plugin.close();
}

/// The conversations are named after their programs. It also leaves what DSH said of itself.
fn talk_to_both_agents(machine: &Machine) {
    let plugin = machine.plugin();
    plugin.describe_host(json!({"dshVersion": "0.2.1-old", "missing": ["oldService"]}));
    AgentChat::new("server", &machine.dsh.workspace()).say(&plugin, "Old task").end.said();
    plugin.configure(json!({"auth": "oauth-personal", "agentCommand": machine.sim.cli()}));
    AgentChat::new("cli", &machine.dsh.workspace()).say(&plugin, "Old task").end.said();
    plugin.command("doctor").unwrap();
    let quota = machine.dsh.home().join("cache/antigravity-acp/cli-quota.json");
    wait_for("the CLI's quota", || {
        plugin.page("state", json!({}));
        quota.exists().then_some(())
    });
    plugin.close();
}

/// It leaves a trusted project, a proof of our shell and a remembered approval.
fn work_in_a_project(machine: &Machine) {
    machine.dsh.write(".agents/hooks.json", r#"{"lint": {"Stop": [{"command": "true"}]}}"#);
    // It lasts until the real shell returns.
    let work = [Run { line: "git version".into(), ms: 600_000, ..Run::default() }.into()];
    machine.sim.edit(|script| {
        Script { runs_commands: true, ..Script::new().shape(script.shape) }.once("Old job", work)
    });
    let plugin = Sidecar::start(machine.binary(), json!({"agentCommand": machine.sim.cli()}));
    let mut chat = AgentChat::new("project", &machine.dsh.workspace());
    plugin.set_access(&chat, "workspace-write");
    chat.say_and(&plugin, "Old job", |card| {
        let ask = &card.asks[0];
        if ask["approval"].is_null() {
            return json!({"chosen": [{"id": "confirm", "selected": ["Trust it and send"]}]});
        }
        plugin.page("remember", json!({"sessionId": "project", "grant": ask["always"]["grant"]}));
        json!("granted")
    })
    .end
    .said();
    plugin.close();
}

fn record_receipt(to: &Path) {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in PROGRAMS {
        zip.start_file(name, SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    let zip = zip.finish().unwrap().into_inner();
    let machine = Machine::without_server();
    machine.dsh.write("server.zip", &zip);
    let sha256 = hex::encode(Sha256::digest(&zip));
    let installed = machine
        .report(&format!("install --set downloadUrl=server.zip --set downloadSha256={sha256}"));
    copy(&Path::new(installed["path"].as_str().unwrap()).with_file_name("receipt.json"), to);
}
