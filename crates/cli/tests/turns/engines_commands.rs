//! The commands that Google's real engine runs: what they inherit, and what they can't outlive.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::json;
use testkit::dsh::{Dsh, Process, Signal};
use testkit::engine::{Engine, Reply};
use testkit::sidecar::{AgentChat, Sidecar};
use testkit::{Shape, wait_for};
use walkdir::WalkDir;

use crate::BINARY;

/// An agent whose model makes this one call when it is told to begin.
struct Agent {
    dsh: Dsh,
    engine: Engine,
}

impl Agent {
    fn calling(dsh: Dsh, call: Reply) -> Self {
        let engine = Engine::new(Shape::V1_5_2, move |request| {
            if request.count("Begin now") > 0 && request.results().is_empty() {
                call.clone()
            } else {
                Reply::text("Done.")
            }
        });
        Self { dsh: dsh.with_server(engine.command()), engine }
    }

    fn running(dsh: Dsh, line: &str) -> Self {
        let call = Reply::run_command(line, &dsh.workspace());
        Self::calling(dsh, call)
    }

    fn open(&self) -> (Sidecar, AgentChat) {
        let settings = json!({"auth": "oauth-personal", "warmStart": false});
        let sidecar = Sidecar::start(self.dsh.command(BINARY), settings);
        (sidecar, AgentChat::new("main", &self.dsh.workspace()))
    }

    fn processes(&self, words: &str) -> Vec<Process> {
        self.dsh.processes().into_iter().filter(|it| it.command.contains(words)).collect()
    }
}

#[test]
fn git_works_and_neither_a_secret_nor_the_mirror_is_inherited() {
    let variables = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "user.name"),
        ("GIT_CONFIG_VALUE_0", "Ada"),
        ("GITHUB_TOKEN", "hidden-token"),
        ("AGY_ACP_DOWNLOAD_URL", "http://me:hidden-password@127.0.0.1:9/a.zip"),
    ];
    let dsh = variables.iter().fold(Dsh::new(), |dsh, (name, value)| dsh.with_env(name, value));
    let agent = Agent::running(dsh, "git config user.name > name; env > inherited");
    let (sidecar, mut chat) = agent.open();
    chat.say(&sidecar, "Begin now").end.said();

    assert_eq!(agent.dsh.read("name"), "Ada\n");
    let inherited = agent.dsh.read("inherited");
    assert!(
        inherited.contains("GIT_CONFIG_COUNT") && !inherited.contains("hidden-"),
        "{inherited}"
    );
}

/// Kills something while a command runs that ignores the loss of its terminal. Its first child
/// bears no mark, so it is known only because it has been seen with its parent.
fn assert_the_command_ends(kill: impl FnOnce(&Agent, &Sidecar)) {
    let line = "set -m; trap '' HUP; env -i TESTKIT_FIXTURE=$TESTKIT_FIXTURE sleep 986 & sleep 5; sleep 987";
    let agent = Agent::running(Dsh::new(), line);
    let (sidecar, chat) = agent.open();
    sidecar.set_access(&chat, "danger-full-access");
    let _turn = chat.step(&sidecar, "person", json!([{"text": "Begin now"}]));
    let sleepers = || agent.processes("sleep 98").iter().filter(|it| it.command.len() == 9).count();
    wait_for("the command", || (sleepers() == 2).then_some(()));

    kill(&agent, &sidecar);
    wait_for("its end", || agent.processes("sleep 98").is_empty().then_some(()));
    drop(sidecar);
    agent.dsh.assert_no_processes();
}

#[test]
fn a_command_ends_when_the_engine_alone_is_killed() {
    assert_the_command_ends(|agent, _| agent.processes("localharness")[0].signal(Signal::Kill));
}

#[test]
fn a_command_ends_when_the_server_is_killed() {
    assert_the_command_ends(|agent, _| agent.processes("--model-url")[0].signal(Signal::Kill));
}

#[test]
fn a_command_ends_when_the_sidecar_is_killed() {
    assert_the_command_ends(|_, sidecar| {
        Process { pid: sidecar.pid(), command: String::new() }.signal(Signal::Kill);
    });
}

#[test]
fn a_daemon_outlives_its_command_and_ends_with_the_program() {
    let agent = Agent::running(Dsh::new(), "set -m; nohup sleep 987 >/dev/null 2>&1 & sleep 1");
    let (sidecar, mut chat) = agent.open();
    chat.say(&sidecar, "Begin now").end.said();
    chat.say(&sidecar, "Go on").end.said();
    assert_eq!(
        agent.processes("sleep 987").iter().filter(|it| it.command == "sleep 987").count(),
        1
    );
    sidecar.close();
    agent.dsh.assert_no_processes();
}

#[test]
fn clean_leaves_a_subagents_files_however_old_they_are() {
    let child = json!({"TypeName": "self", "Role": "Helper", "Prompt": "Help"});
    let agent = Agent::calling(
        Dsh::new(),
        Reply::function("invoke_subagent", json!({"Subagents": [child]})),
    );
    let (sidecar, mut chat) = agent.open();
    chat.say(&sidecar, "Begin now");
    agent.engine.wait_for_request(|it| it.count("Begin now") == 0);
    sidecar.close();

    let folders =
        ["antigravity-acp/antigravity-acp/brain", "antigravity-acp/antigravity-acp/conversations"];
    let files = || -> Vec<PathBuf> {
        let all = folders
            .iter()
            .flat_map(|it| WalkDir::new(agent.dsh.home().join(it)).sort_by_file_name());
        all.map(|entry| entry.unwrap().into_path()).collect()
    };
    let (before, long_ago) = (files(), SystemTime::now() - Duration::from_secs(365 * 24 * 3600));
    assert_eq!(before.iter().filter(|it| it.parent().unwrap().ends_with("brain")).count(), 2);
    for file in &before {
        std::fs::File::open(file).unwrap().set_modified(long_ago).unwrap();
    }
    agent.dsh.spawn(agent.dsh.command(BINARY).arg("clean")).wait().answer();
    assert_eq!(files(), before);
}
