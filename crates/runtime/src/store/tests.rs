//! The formats on a real disk. `crates/cli/tests/released/` has the files that releases wrote.

use std::collections::HashSet;
use std::io::Write;
use std::time::{Duration, SystemTime};

use agy_programs::agent::Program;
use dsh_turn::agent::{Grant, Hindrance};
use dsh_turn::failure::Code;
use serde_json::json;

use super::agent_record::AgentRecord;
use super::session_record::SessionLock;
use super::shell_proof::{self, Build, Finding};
use super::{grants, refused_images};
use crate::context::Context;
use crate::home::Home;
use crate::server::machine;
use crate::settings::Settings;

fn scratch_home() -> (tempfile::TempDir, Context) {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).unwrap();
    home.create_folders().unwrap();
    let settings = [("transcriptMaxBytes".into(), json!(250))].into_iter().collect();
    let settings = Settings::from_json(settings).unwrap();
    (folder, machine::context(settings, home))
}

fn take(context: &Context, session: &str) -> Option<SessionLock> {
    SessionLock::take(&*context.system, &context.home, session)
}

#[test]
fn a_version_1_record_opens_whole_for_its_own_conversation_and_one_holder() {
    let (_folder, context) = scratch_home();
    let stored = json!({"version": 1, "conversation": "c", "memory": {
        "session": "s", "dialect": "eager", "held": {"len": 2, "digest": "ab".repeat(32)},
        "reply": {"text": "hi", "call": {"id": "acp_1", "name": "bash", "arguments": "{}"},
            "finished": true},
        "tokens": 9, "has_preamble": true, "directory": "/w", "tools": null}});
    fs_err::write(context.home.session_records().join("s.json"), stored.to_string()).unwrap();

    assert_eq!(take(&context, "s").unwrap().recall("a fork"), None);
    let lock = take(&context, "s").unwrap();
    let (held, mut upgraded) = (lock.recall("c").unwrap(), stored["memory"].clone());
    upgraded["reply"] =
        json!({"text": "hi", "calls": [upgraded["reply"]["call"]], "finished": true});
    assert_eq!(json!(held), upgraded);
    lock.record("c".into(), Some(held.clone())).unwrap();
    assert_eq!(lock.recall("c"), Some(held));
    assert!(take(&context, "s").is_none() && take(&context, "../s").is_none());
}

#[test]
fn version_1_of_the_refused_images_opens_and_the_oldest_make_room() {
    let (_folder, context) = scratch_home();
    let stored = br#"{"version": 1, "refusals": [{"conversation": "old", "image": "a"}]}"#;
    fs_err::write(context.home.refused_images(), stored).unwrap();

    refused_images::add(&context, "new", (1..500).map(|n| n.to_string()).collect());
    assert_eq!(refused_images::of(&context, "old"), HashSet::from(["a".to_owned()]));
    refused_images::add(&context, "new", vec!["last".to_owned()]);
    assert_eq!(["old", "new"].map(|id| refused_images::of(&context, id).len()), [0, 500]);
}

#[test]
fn version_1_of_the_grants_opens_whole() {
    let (_folder, context) = scratch_home();
    let stored = json!({"version": 1, "grants": [
        {"kind": "program", "words": ["cargo", "test"], "folder": "/a"},
        {"kind": "line", "line": "rm b", "folder": "/a"},
        {"kind": "outside", "line": "npm install", "folder": "/a"},
        {"kind": "tool", "server": "github", "name": "list"}]});
    context.system.replace(&context.home.grants("c"), stored.to_string().as_bytes()).unwrap();

    assert_eq!(json!(grants::of(&context, "c")), stored["grants"]);
    assert_eq!(grants::of(&context, "c")[0], Grant::for_command("cargo test --lib", "/a"));
    assert_eq!(grants::of(&context, "another"), []);
}

#[test]
fn version_1_of_the_shell_proofs_opens_and_a_bypass_is_final() {
    let (_folder, context) = scratch_home();
    let stored = json!({"version": 1, "builds": [
        {"program": "cli", "path": "/agy", "release": "1", "finding": "proven"},
        {"program": "cli", "path": "/agy", "release": "2", "finding": "bypassed"}]});
    fs_err::write(context.home.shell_proofs(), stored.to_string()).unwrap();

    let builds = ["1", "2", "3"].map(|release| Build {
        program: Program::Cli,
        path: "/agy".into(),
        release: release.into(),
    });
    shell_proof::record(&context, &builds[1], Finding::Proven).unwrap();
    let bypassed = Hindrance::Bypassed(context.home.shell_proofs());
    let found = builds.map(|build| shell_proof::check(&context, |it| *it == build));
    assert_eq!(found, [Ok(()), Err(bypassed), Err(Hindrance::Unproven)]);
}

#[test]
fn transcripts_expire_by_age_and_size_unless_in_use() {
    let (_folder, context) = scratch_home();
    let conversations = context.home.server_data().join("conversations");
    fs_err::create_dir_all(&conversations).unwrap();
    let _in_use = take(&context, "held").unwrap();
    let files = |session| {
        let record = context.home.session_records().join(format!("{session}.json"));
        [conversations.join(format!("{session}.db")), record]
    };
    let sessions = [
        ("new", 2, "r"),
        ("orphan", 3, ""),
        ("fits", 4, "r"),
        ("excess", 5, "r"),
        ("old", 500, "r"),
        ("held", 500, ""),
    ];
    for (session, hours, record) in sessions {
        let transcript = "x".repeat(if session == "old" { 1 } else { 100 });
        for (path, content) in files(session).iter().zip([&transcript, record]) {
            let mut file = std::fs::File::options().append(true).create(true).open(path).unwrap();
            file.write_all(content.as_bytes()).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
        }
    }
    context.system.tidy();
    let kept =
        sessions.iter().map(|it| it.0).filter(|it| files(it).iter().any(|file| file.exists()));
    assert_eq!(Vec::from_iter(kept), ["new", "fits", "held"]);
}

#[test]
fn version_1_of_the_remembered_settings_opens() {
    let (_folder, Context { home, .. }) = scratch_home();
    let stored = br#"{"version": 1, "settings": {"proxy": "none"}}"#;
    fs_err::write(home.remembered_settings(), stored).unwrap();
    assert_eq!(json!(Settings::last_given(&home)), json!({"proxy": "none"}));
}

#[test]
fn version_1_of_an_agents_record_opens_and_a_later_one_is_not_taken_for_none() {
    let (_folder, context) = scratch_home();
    let file = context.home.agent_records().join("2e7d2c03a9507ae265ecf5b5356885a5.json");
    fs_err::create_dir_all(context.home.agent_records()).unwrap();
    fs_err::write(&file, r#"{"version": 1, "program": "cli", "session": "s"}"#).unwrap();
    let current =
        Some(super::agent_record::StoredSession { program: Program::Cli, session: "s".into() });
    let record = AgentRecord { current, ..AgentRecord::default() };
    assert_eq!(AgentRecord::of(&context, "c"), Ok(Some(record)));
    assert_eq!(AgentRecord::of(&context, "a branch"), Ok(None));

    fs_err::write(&file, r#"{"version": 3, "program": "cli", "session": "s"}"#).unwrap();
    assert_eq!(AgentRecord::of(&context, "c").unwrap_err().code, Code::Storage);
}

#[test]
fn version_1_of_the_trusted_projects_opens() {
    let (_folder, context) = scratch_home();
    let file = context.home.trusted_projects();
    fs_err::create_dir_all(file.parent().unwrap()).unwrap();
    fs_err::write(file, r#"{"version": 1, "projects": {"/p": "ab"}}"#).unwrap();
    let is_trusted = |digest| super::trusted_projects::has(&context, "/p".as_ref(), digest);
    assert!(is_trusted("ab") && !is_trusted("cd"));
}
