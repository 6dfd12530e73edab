//! What each release stored, as its own binary wrote it in `recordings/`, still opens whole.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use testkit::dsh::text;
use testkit::sidecar::{AgentChat, Chat, Sidecar};
use testkit::sim::{Entry, Script, Sim};
use testkit::{PNG, Shape, assert_says};

use crate::machine::{ACCOUNT_FLAGS, Machine, account, copy, files_under, read_json, write};
use crate::recording::{PROGRAMS, record};

#[test]
fn conversations_resume_and_only_what_is_new_is_sent() {
    for recording in recordings() {
        assert_conversations_resume(&recording);
    }
}

/// `cargo xtask pin` runs this to record a new release.
#[test]
fn this_build_can_be_recorded() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = env::var_os("RECORD_RELEASE_IN").map_or(scratch.path().into(), PathBuf::from);
    record(&folder);
    let recorded = files_under(&folder.join("home"));
    // Windows has no shell of ours.
    let is_expected =
        |name: &&str| cfg!(unix) || !["shell-proofs.json", "sandbox.json"].contains(name);
    for name in stored_names().filter(is_expected) {
        assert!(
            recorded.iter().any(|file| file.iter().any(|it| it == name)),
            "{name} is not in {recorded:#?}"
        );
    }
    assert_conversations_resume(&folder);
}

#[test]
fn a_refused_image_stays_out_of_its_conversation() {
    for recording in recordings() {
        let machine = upgraded(&recording, Script::new());
        let plugin = machine.plugin();
        plugin.attach("scan", "image/png", PNG);
        let mut chat = stored_chat(&recording, "refused");
        let mut fork = chat.clone();
        fork.options["sessionId"] = "fork".into();
        let images_held = [&mut chat, &mut fork].map(|chat| {
            chat.ask(&plugin, "New message").said();
            let history = machine.sim.log().model_calls().pop().unwrap().history;
            let count = |entry: &Entry| match entry {
                Entry::User { images, .. } => images.len(),
                _ => 0,
            };
            history.iter().map(count).sum::<usize>()
        });
        assert_eq!(images_held, [0, 1]);
    }
}

#[test]
fn a_home_from_before_the_choice_is_asked_once_and_keeps_its_sign_in() {
    let recording = recordings().into_iter().find(|it| it.ends_with("1.0.0-893a228")).unwrap();
    let machine = upgraded(&recording, Script::new().signed_out());
    let mut chat = stored_chat(&recording, "answered");
    let session = give_the_server_its_session(&machine, &chat);
    machine.log_in();
    fs_err::remove_file(machine.dsh.home().join("dsh-antigravity-acp/account.json")).unwrap();
    let plugin = Sidecar::start(machine.binary(), json!({}));
    let turn = plugin.generate_on_a_page(chat.say("New words").request());
    assert_eq!(plugin.page("state", json!({}))["question"], "account");
    plugin.page("save", json!({"fields": account()}));
    assert_eq!(chat.keep(turn).said(), "ACP_OK");
    let opened = machine.sim.log().sessions().pop().unwrap();
    assert_eq!((opened.id, opened.resumed), (session, true));
    plugin.close();

    let plugin = Sidecar::start(machine.binary(), json!({}));
    assert_eq!(plugin.page("state", json!({}))["question"], Value::Null);
    assert_eq!(chat.ask(&plugin, "More").said(), "ACP_OK");
    assert_eq!(machine.sim.log().links().len(), 1);
}

#[test]
fn the_catalog_fills_the_picker_without_a_server() {
    for recording in recordings() {
        let machine = upgraded(&recording, Script::new());
        let plugin = machine.plugin();
        let flash = ["gemini-3.8-flash", "gemini-3.7-flash", "gemini-3.6-flash"];
        assert_eq!(plugin.listed_models()[1..], [&flash[..], &["gemini-3.1-pro"]].concat());
        let pro = plugin.request("resolveModel", json!({"model": "gemini-3.1-pro"}));
        assert_eq!(pro["name"], "Gemini 3.1 Pro");
        let efforts = json!([{"id": "low", "name": "Low"}, {"id": "high", "name": "High"}]);
        assert_eq!(pro["reasoning"], json!({"efforts": efforts, "defaultEffort": "high"}));
        assert_eq!(machine.sim.log().launches().len(), 0);
    }
}

#[test]
fn the_last_quota_is_shown_without_a_server() {
    for recording in recordings_with("cache/antigravity-acp/quota.json") {
        let machine = upgraded(&recording, Script::new());
        let state = machine.plugin().request("page", json!({"intent": "state"}));
        let group = &state["quota"]["groups"][0];
        assert_eq!(group["name"], "Gemini Models", "{state}");
        assert_eq!(group["limits"][0]["percentLeft"], 87);
        assert_eq!(machine.sim.log().launches().len(), 0);
    }
}

#[test]
fn the_account_its_key_the_host_and_the_clis_models_and_quota_are_known() {
    for recording in recordings_with("cache/antigravity-acp/host.json") {
        let machine = upgraded(&recording, Script::new());
        let settings = json!({"agentCommand": machine.sim.cli(), "warmStart": false});
        fs_err::remove_file(machine.dsh.home().join("cache/antigravity-acp/models.json")).unwrap();
        let plugin = Sidecar::start(machine.binary(), settings);
        assert!(plugin.listed_models().contains(&"gemini-3.1-pro".to_owned()));
        let state = plugin.page("state", json!({}));
        assert_eq!(state["cli"]["quota"]["groups"][1]["tightest"]["percentLeft"], 33, "{state}");
        plugin.close();

        assert_eq!(machine.report("status")["auth"], "oauth-personal");
        assert_says(&machine.run("doctor").stdout, &["0.2.1-old", "oldService"]);
        assert_eq!(machine.run("probe --auth gemini-api-key").answer(), "ACP_OK");
        assert_eq!(machine.sim.log().launches().pop().unwrap().env["GEMINI_API_KEY"], "1234");
    }
}

#[test]
fn an_agents_conversation_keeps_its_program_and_resumes() {
    for recording in recordings_with("cache/antigravity-acp/cli-models.json") {
        let machine = upgraded(&recording, Script::new());
        let plugin = Sidecar::start(machine.binary(), json!({"agentCommand": machine.sim.cli()}));
        let program = |id| plugin.page("program", json!({"sessionId": id}))["program"].take();
        assert_eq!(["server", "cli"].map(program), ["server", "cli"]);

        let home = recording.join("home");
        let is_record =
            |file: &PathBuf| file.parent().unwrap().to_str().unwrap().ends_with("agents");
        let records = files_under(&home).into_iter().filter(is_record);
        let mut records = records.map(|file| read_json(&home.join(file)));
        let record = records.find(|record| record["program"] == "server").unwrap();
        give_the_server(&machine, record["session"].as_str().unwrap());
        let mut chat = AgentChat::new("server", &machine.dsh.workspace());
        chat.options["hasHistory"] = true.into();
        assert_eq!(chat.say(&plugin, "New task").text, "ACP_OK");
        let opened = machine.sim.log().sessions().into_iter().find(|it| it.resumed).unwrap();
        assert_eq!(opened.id, record["session"]);
    }
}

#[test]
fn the_log_is_continued_and_reported() {
    const LOG: &str = "cache/antigravity-acp/logs/plugin.log";
    for recording in recordings_with(LOG) {
        let old = fs_err::read_to_string(recording.join("home").join(LOG)).unwrap();
        let machine = upgraded(&recording, Script::new());
        machine.plugin().close();
        let new = fs_err::read_to_string(machine.dsh.home().join(LOG)).unwrap();
        assert!(new.starts_with(&old) && new.len() > old.len(), "{new}");
        assert_says(machine.run("report").answer(), &["1.5.2", old.lines().last().unwrap()]);
    }
}

#[test]
fn the_command_line_uses_the_remembered_settings() {
    for recording in recordings() {
        let machine = upgraded(&recording, Script::new());
        let probe = machine.run(&format!("probe {ACCOUNT_FLAGS}"));
        assert_eq!(probe.answer(), "ACP_OK");
        assert_says(machine.run("report").answer(), &["defaultModel", "maxSessionsPerProcess: 3"]);
        assert_eq!(machine.sim.log().model_calls()[0].model, "gemini-3.7-flash-low");
    }
}

#[test]
fn a_spare_session_opens_from_the_recipe_before_any_turn() {
    for recording in recordings() {
        let machine = upgraded(&recording, Script::new().signed_out());
        machine.log_in();
        let earlier = machine.sim.log().received().len();
        let _plugin = Sidecar::start_for_good(machine.binary(), account());
        machine.sim.wait_until("the recipe's instructions, model and effort", |log| {
            let received = log.received().split_off(earlier);
            let sent: String = received.iter().map(|line| line.message.to_string()).collect();
            ["Old instructions", "gemini-3.6-flash", "low\""].iter().all(|it| sent.contains(it))
        });
    }
}

#[test]
fn an_install_is_known_by_its_receipt_and_not_fetched_again() {
    for recording in recordings() {
        let machine = Machine::without_server();
        let receipt = read_json(&recording.join("receipt.json"));
        let [version, sha256] =
            ["version", "archiveSha256"].map(|key| receipt[key].as_str().unwrap());
        let target = format!("{}-{}", env::consts::OS, env::consts::ARCH)
            .replace("macos", "darwin")
            .replace("aarch64", "arm64");
        let servers = machine.dsh.home().join("cache/antigravity-acp/servers/agy-acp-server");
        let folder = servers.join(format!("{version}-{target}-{sha256:.12}"));
        copy(&recording.join("receipt.json"), &folder.join("receipt.json"));
        let executable = fs_err::metadata(Sim::executable()).unwrap().permissions();
        for (name, content) in PROGRAMS {
            write(&folder.join(name), content);
            fs_err::set_permissions(folder.join(name), executable.clone()).unwrap();
        }

        let installed = machine.report(&format!(
            "install --set serverVersion={version} --set downloadUrl=absent.zip \
             --set downloadSha256={sha256}"
        ));
        let path = installed["path"].as_str().map(PathBuf::from);
        assert_eq!(path, Some(folder.join(PROGRAMS[0].0)), "{installed}");
    }
}

fn assert_conversations_resume(recording: &Path) {
    for (name, shape) in [
        ("answered", Shape::V1_5_2),
        ("calling", Shape::V1_5_2),
        ("stopped", Shape::V1_5_2),
        ("lazy", Shape::V1_3_0),
    ] {
        let machine = upgraded(recording, Script::new().shape(shape));
        let mut chat = stored_chat(recording, name);
        let last = chat.messages.last().unwrap().clone();
        let session = give_the_server_its_session(&machine, &chat);
        match last["content"].as_array().unwrap().iter().find(|it| it["type"] == "tool-call") {
            Some(call) => chat.messages.push(
                json!({"role": "tool", "toolCallId": call["id"], "content": [text("New words")]}),
            ),
            None => _ = chat.say("New words"),
        }
        assert_eq!(chat.run(&machine.plugin()).said(), "ACP_OK");

        let log = machine.sim.log();
        let sessions: Vec<_> = log.sessions().into_iter().map(|it| (it.id, it.resumed)).collect();
        assert_eq!(sessions, [(session, true)], "{name}");
        let sent = log.prompts().concat();
        assert_eq!(sent.matches("New words").count(), 1, "{name}: {sent}");
        // Every recorded message begins with "Old".
        for held in ["Old ", "You are in DSH.", "/project"] {
            assert!(!sent.contains(held), "{name} was sent {held:?} again: {sent}");
        }
        assert_eq!(log.calls_sent(), 0);
        machine.sim.assert_clean();
    }
}

/// The name of each JSON file in the manual's table, or of its folder if there are many.
fn stored_names() -> impl Iterator<Item = &'static str> {
    let manual = include_str!("../../../../docs/stored-formats.md");
    let cells = manual.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let paths = cells.flat_map(|cell| cell.split('`')).filter(|it| it.ends_with(".json"));
    paths.filter_map(|path| path.rsplit('/').find(|name| !name.starts_with('<')))
}

fn recordings() -> Vec<PathBuf> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/recordings");
    let found: Vec<_> = fs_err::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!found.is_empty(), "{folder} is empty");
    found
}

/// Those of the releases that already had this file.
pub(crate) fn recordings_with(file: &str) -> Vec<PathBuf> {
    let mut found = recordings();
    found.retain(|recording| recording.join("home").join(file).exists());
    assert!(!found.is_empty(), "no recording has {file}");
    found
}

/// A machine on which the recorded release ran last.
pub(crate) fn upgraded(recording: &Path, script: Script) -> Machine {
    let (machine, home) = (Machine::new(script), recording.join("home"));
    for file in files_under(&home) {
        copy(&home.join(&file), &machine.dsh.home().join(&file));
    }
    machine
}

fn stored_chat(recording: &Path, name: &str) -> Chat {
    let mut options = read_json(&recording.join("requests.json"))[name].take();
    let Value::Array(messages) = options["messages"].take() else { panic!("no {name}") };
    Chat { messages, options, ..Chat::new(name) }
}

fn give_the_server_its_session(machine: &Machine, chat: &Chat) -> String {
    let mut named =
        chat.messages.iter().rev().map(|it| &it["source"]["replayState"]["response"]["session"]);
    let id = named.find_map(Value::as_str).unwrap();
    give_the_server(machine, id);
    id.to_owned()
}

/// The simulator's files are no stored format, so it makes them itself, under another id.
fn give_the_server(machine: &Machine, id: &str) {
    const SERVER_DATA: &str = "antigravity-acp/antigravity-acp";
    let donor = Machine::new(Script::new());
    Chat::new("donor").ask(&donor.plugin(), "Hello").said();
    let donated = donor.sim.log().sessions().remove(0).id;
    let [from, to] = [&donor, machine].map(|machine| machine.dsh.home().join(SERVER_DATA));
    for file in files_under(&from) {
        copy(&from.join(&file), &to.join(file.to_str().unwrap().replace(&donated, id)));
    }
}
