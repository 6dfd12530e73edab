//! The agent's commands under our shell, on Google's real engine and in real bubblewrap.

use std::collections::VecDeque;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply};
use testkit::sidecar::{AgentChat, AgentTurn, Card, Sidecar};
use testkit::{Shape, assert_says, wait_for};

use crate::BINARY;

const DENIAL: &str = "This command ran in a sandbox";

struct Agent {
    sidecar: Sidecar,
    chat: AgentChat,
    /// What the model answers next. With none left it says that it is done.
    replies: Arc<Mutex<VecDeque<Reply>>>,
    /// The words of the latest turn.
    words: Arc<Mutex<String>>,
    engine: Engine,
    dsh: Dsh,
    /// Not under `/tmp`, which the sandbox replaces.
    outside: TempDir,
}

impl Agent {
    /// Under Workspace Write, and no command has run yet.
    fn unproven() -> Self {
        let replies = Arc::<Mutex<VecDeque<Reply>>>::default();
        let words = Arc::<Mutex<String>>::default();
        let (script, awaited) = (Arc::clone(&replies), Arc::clone(&words));
        let engine = Engine::new(Shape::V1_5_2, move |request| {
            // A model call that a message cancels must not use up that message's reply.
            if !request.transcript().contains(&*awaited.lock().unwrap()) {
                return Reply::hang();
            }
            script.lock().unwrap().pop_front().unwrap_or_else(|| Reply::text("Done."))
        });
        let outside = TempDir::new_in("/var/tmp").unwrap();
        let dsh = Dsh::new().with_server(outside.path().join("server")).with_env("MINE", "kept");
        launch_engine_after(&engine, &outside, "");
        let chat = AgentChat::new("main", &dsh.workspace());
        Self { sidecar: open(&dsh, &chat), chat, replies, words, engine, dsh, outside }
    }

    fn proven() -> Self {
        let mut agent = Self::unproven();
        assert_says(question(&agent.run("true")), &["come through the plugin's shell"]);
        agent
    }

    fn restart(mut self) -> Self {
        self.sidecar.close();
        self.sidecar = open(&self.dsh, &self.chat);
        self
    }

    fn call(&self, line: &str) -> Reply {
        Reply::run_command(line, &self.dsh.workspace())
    }

    fn turn(&mut self, replies: impl IntoIterator<Item = Reply>, answer: &str) -> AgentTurn {
        let words = format!("Go {}", self.engine.requests().len());
        self.words.lock().unwrap().clone_from(&words);
        *self.replies.lock().unwrap() = replies.into_iter().collect();
        self.chat.say_and(&self.sidecar, &words, |_| answer.into())
    }

    /// A turn of one command, with a person who allows what is asked.
    #[track_caller]
    fn run(&mut self, line: &str) -> Card {
        let mut turn = self.turn([self.call(line)], "granted");
        assert_eq!(turn.end.said(), "Done.");
        turn.cards.remove(0)
    }

    /// What the command printed, with its exit code.
    #[track_caller]
    fn run_unasked(&mut self, line: &str) -> String {
        let card = self.run(line);
        assert_eq!(card.asks, [] as [Value; 0], "{line}");
        card.text().to_owned()
    }

    fn outside(&self, name: &str) -> PathBuf {
        self.outside.path().join(name)
    }

    fn touch_outside(&self, name: &str) -> String {
        format!("touch {}", self.outside(name).display())
    }

    fn shell_folder(&self) -> PathBuf {
        let folders = fs_err::read_dir(self.dsh.home().join("cache/antigravity-acp/tmp")).unwrap();
        folders.map(|it| it.unwrap().path()).find(|it| it.join("bashenv").exists()).unwrap()
    }

    /// Waits until a job has printed `text`, and returns its number.
    fn job_that_printed(&self, text: &str) -> Value {
        wait_for(text, || {
            let prints =
                |it: &Value| it["event"]["text"].as_str().is_some_and(|it| it.contains(text));
            self.sidecar.notified("job").into_iter().find(prints).map(|mut it| it["job"].take())
        })
    }

    fn is_running(&self, command: &str) -> bool {
        self.dsh.processes().iter().any(|it| it.command == command)
    }
}

fn open(dsh: &Dsh, chat: &AgentChat) -> Sidecar {
    let sidecar =
        Sidecar::start(dsh.command(BINARY), json!({"warmStart": false, "cancelGraceMs": 10_000}));
    sidecar.provide_sandbox();
    sidecar.set_access(chat, "workspace-write");
    sidecar
}

/// Writes the program that stands for Google's server.
fn launch_engine_after(engine: &Engine, folder: &TempDir, preamble: &str) {
    let script = format!("#!/bin/sh\n{preamble}\nexec '{}' \"$@\"\n", engine.command().display());
    let file = folder.path().join("server");
    fs_err::write(&file, script).unwrap();
    fs_err::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
fn question(card: &Card) -> &str {
    assert_eq!(card.asks.len(), 1, "{card:?}");
    card.asks[0]["approval"]["en"].as_str().unwrap()
}

#[test]
fn one_command_ever_asks_and_each_runs_with_the_rights_of_the_access_mode() {
    let mut agent = Agent::unproven();
    let first = agent.run(&agent.touch_outside("first"));
    assert_says(question(&first), &["come through the plugin's shell"]);
    assert_says(first.text(), &["Read-only file system"]);

    let mut agent = agent.restart();
    let listed = agent.run_unasked("echo 汉 > a; cat a; test -t 1 && exit 3");
    assert_eq!((&*listed, &*agent.dsh.read("a")), ("汉\n[exit code: 3]", "汉\n"));
    let environment = agent.run_unasked("env");
    assert_says(&environment, &["MINE=kept", "GIT_PAGER=cat"]);
    for ours in ["GEMINI_HOME", "BROWSER", "BASH_ENV", "ZDOTDIR", "SUPERVISED", "antigravity-acp"] {
        assert!(!environment.contains(ours), "{ours} in {environment}");
    }

    agent.sidecar.set_access(&agent.chat, "read-only");
    assert_says(&agent.run_unasked("cat a; touch b"), &["汉", "no file can be written"]);
    let secrets =
        ["antigravity-acp/antigravity-acp/acp_token.json", "dsh-antigravity-acp/key", ".env"];
    for secret in secrets.map(|name| agent.dsh.home().join(name)) {
        fs_err::write(&secret, "s3cret").unwrap();
        let read = agent.run_unasked(&format!("cat {}", secret.display()));
        assert!(read.ends_with("[exit code: 1]") && !read.contains("s3cret"), "{read}");
    }

    agent.sidecar.set_access(&agent.chat, "danger-full-access");
    agent.run_unasked(&agent.touch_outside("full"));
    agent.sidecar.set_access(&agent.chat, "auto");
    assert_says(question(&agent.run(&agent.touch_outside("reviewed"))), &["outside DSH's sandbox"]);
    let exist = ["first", "full", "reviewed"].map(|name| agent.outside(name).exists());
    assert_eq!(exist, [false, true, true]);
}

#[test]
fn with_no_sandbox_every_command_asks_and_says_what_would_cure_it() {
    let mut agent = Agent::proven();
    agent.sidecar.close();
    agent.sidecar = Sidecar::start(agent.dsh.command(BINARY), json!({"warmStart": false}));
    agent.sidecar.set_access(&agent.chat, "workspace-write");
    let card = agent.run(&agent.touch_outside("a"));
    assert_says(question(&card), &["outside DSH's sandbox", "install bubblewrap"]);
    assert!(agent.outside("a").exists());
}

#[test]
fn a_denied_line_leaves_the_sandbox_only_if_the_person_allows_it_once_and_with_no_input() {
    let mut agent = Agent::proven();
    let line = format!("{} && cat", agent.touch_outside("a"));
    agent.run_unasked(&line);
    let told = agent.engine.last_request().new_result().unwrap().to_owned();
    assert_says(&told, &["Read-only file system", DENIAL]);

    let refused = agent.turn([agent.call(&line)], "refused");
    assert_says(question(&refused.cards[0]), &["denied", "outside DSH's sandbox"]);
    assert_says(&agent.run_unasked(&format!("{line} ")), &[DENIAL]);
    assert!(!agent.outside("a").exists());

    // A persistent terminal would read this file first. `cat` ends, so nothing can be typed to it.
    fs_err::write(
        agent.dsh.home().with_file_name("user").join(".bashrc"),
        agent.touch_outside("rc"),
    )
    .unwrap();
    let allowed = agent.turn([agent.call(&line).with("RunPersistent", true)], "granted");
    assert_says(question(&allowed.cards[0]), &["outside DSH's sandbox"]);
    assert_eq!(allowed.cards[0].text(), "\n[exit code: 0]");
    assert_eq!(["a", "rc"].map(|name| agent.outside(name).exists()), [true, false]);
    assert_says(&agent.run_unasked(&line), &[DENIAL]);

    let failing = agent.call("false").with("RunPersistent", true);
    assert_eq!(agent.turn([failing], "refused").cards[0].text(), "\n[exit code: 1]");
}

#[test]
fn a_confined_command_commits_but_plants_nothing_unnoticed() {
    let mut agent = Agent::proven();
    let commit = "git add . && git -c user.name=A -c user.email=a@a.test commit -qm Work";
    agent.dsh.write(".agents/rules.md", "Be brief.");
    assert_eq!(agent.run_unasked("git init -qb main"), "\n[exit code: 0]");
    assert_eq!(agent.run_unasked(commit), "\n[exit code: 0]");
    assert_says(&agent.run_unasked("git log --oneline"), &["Work"]);

    let configuration = agent.dsh.read(".git/config");
    let writes = [
        "echo a > .git/hooks/pre-commit",
        "git config core.pager a",
        "mv .git moved",
        "echo {} > .agents/hooks.json",
        "mv .agents moved",
        &format!("echo a > {}/bashenv", agent.shell_folder().display()),
    ];
    for line in writes {
        assert_says(&agent.run_unasked(line), &[DENIAL]);
    }
    // Git exits with 0 though it could not store the upstream.
    let push = "git init -q --bare /tmp/far && git push -u /tmp/far main";
    assert_says(&agent.run_unasked(push), &[DENIAL]);
    assert_eq!(agent.dsh.read(".git/config"), configuration);
    assert_eq!(agent.run_unasked("git worktree add -q tree"), "\n[exit code: 0]");

    // The sandbox can't protect a folder that does not exist.
    let plant = agent.call("mkdir .gemini && echo {} > .gemini/hooks.json");
    let turn = agent.turn([plant, agent.call("touch went-on")], "granted");
    assert_says(turn.end.failure().1, &[".gemini/hooks.json"]);
    assert_eq!(agent.replies.lock().unwrap().len(), 1, "the model was called again");
    agent.run_unasked("true");
}

#[test]
fn a_project_that_holds_dshs_home_is_not_trusted_to_the_sandbox() {
    let mut agent = Agent::proven();
    agent.chat = AgentChat::new("wide", agent.dsh.home().parent().unwrap());
    agent.sidecar.set_access(&agent.chat, "workspace-write");
    assert_says(question(&agent.run("true")), &["could change", "Work in a folder"]);
}

#[test]
fn a_shell_that_is_replaced_or_removed_ends_in_asking() {
    let mut agent = Agent::proven();
    let folder = agent.shell_folder();
    let assert_asks = |agent: &mut Agent| {
        let turn = agent.turn([agent.call(&agent.touch_outside("a"))], "refused");
        assert_says(question(&turn.cards[0]), &["is gone or has changed"]);
        assert!(!agent.outside("a").exists());
    };
    fs_err::remove_file(folder.join("bin/bash")).unwrap();
    symlink(which::which("bash").unwrap(), folder.join("bin/bash")).unwrap();
    assert_asks(&mut agent);
    fs_err::remove_dir_all(folder).unwrap();
    assert_asks(&mut agent);

    let mut agent = agent.restart();
    assert_says(&agent.run_unasked(&agent.touch_outside("a")), &[DENIAL]);
}

#[test]
fn a_shell_that_is_bypassed_stops_the_turn_and_commands_ask_from_then_on() {
    let agent = Agent::proven();
    // Off the PATH, the start-up file still leads to our shell.
    launch_engine_after(&agent.engine, &agent.outside, "PATH=${PATH#*:}");
    let mut agent = agent.restart();
    assert_says(&agent.run_unasked(&agent.touch_outside("a")), &[DENIAL]);

    launch_engine_after(&agent.engine, &agent.outside, "PATH=${PATH#*:}; unset BASH_ENV");
    let mut agent = agent.restart();
    let calls = ["first", "second"].map(|name| agent.call(&agent.touch_outside(name)));
    let turn = agent.turn(calls, "refused");
    assert_says(turn.end.failure().1, &["outside the sandbox", "first"]);

    launch_engine_after(&agent.engine, &agent.outside, "");
    let mut agent = agent.restart();
    for _ in 0..2 {
        assert_says(question(&agent.run("true")), &["without the plugin's shell"]);
    }
    assert_eq!(["first", "second"].map(|name| agent.outside(name).exists()), [true, false]);
}

#[test]
fn a_running_command_is_a_job_whose_stop_lets_the_agent_go_on() {
    let mut agent = Agent::proven();
    let line = "echo $((6 * 7))nd; sleep 985";
    agent.replies.lock().unwrap().push_back(agent.call(line));
    let step = agent.chat.step(&agent.sidecar, "person", json!([{"text": "Go"}]));
    let job = agent.job_that_printed("42nd");
    agent.sidecar.notify("stopJob", json!({"job": job}));
    agent.chat.finish(&agent.sidecar, step, |_| Value::Null);
    agent.engine.wait_for_request(|it| it.count("The user stopped this command") > 0);
    let events = wait_for("the job's end", || {
        let all = agent.sidecar.notified("job").into_iter().filter(|it| it["job"] == job);
        let events: Vec<_> = all.map(|mut it| it["event"].take()).collect();
        (events.last()?["kind"] == "ended").then_some(events)
    });
    assert_eq!([&events[0]["label"], &events.last().unwrap()["status"]], [line, "killed"]);
    assert!(!agent.is_running("sleep 985"));

    // Stop on the turn ends a command too, though it prints without end.
    agent.replies.lock().unwrap().push_back(agent.call("yes flood"));
    let _step = agent.chat.step(&agent.sidecar, "person", json!([{"text": "Go"}]));
    agent.job_that_printed(" B …]");
    agent.chat.stop(&agent.sidecar);
    wait_for("the command to end", || (!agent.is_running("yes flood")).then_some(()));
    agent.sidecar.close();
    agent.dsh.assert_no_processes();
}

#[test]
fn a_long_command_outlives_its_turn_a_later_stop_and_the_program_and_the_agent_can_follow_and_end_it()
 {
    let mut agent = Agent::proven();
    let lines =
        ["echo serving; sleep 983", "until [ -e go ]; do sleep 0.1; done; echo built; exit 4"];
    let calls = lines.map(|line| agent.call(line).with("WaitMsBeforeAsync", 200));
    assert_eq!(agent.turn(calls, "granted").end.said(), "Done.");
    wait_for("both to be in our shell", || {
        (agent.is_running("sleep 983") && agent.is_running("sleep 0.1")).then_some(())
    });

    // This message needs a cancel, about which nobody is asked.
    assert_eq!(agent.run_unasked("echo next"), "next\n[exit code: 0]");
    let told = agent.engine.last_request().transcript();
    let note = told.rsplit_once("serving").unwrap().1.split_once("go to ").unwrap().1;
    let (log, kill) = (note.split_once(". ").unwrap().0, note.split('`').nth(1).unwrap());
    assert_says(&agent.run_unasked(&format!("cat {log}")), &["serving"]);

    agent.replies.lock().unwrap().push_back(agent.call("echo waited for; sleep 982"));
    let step = agent.chat.step(&agent.sidecar, "person", json!([{"text": "Go"}]));
    agent.job_that_printed("waited for");
    agent.chat.stop(&agent.sidecar);
    step.wait();
    wait_for("the turn's command to end", || (!agent.is_running("sleep 982")).then_some(()));
    agent.sidecar.command("restart").unwrap();
    let has_program = || agent.dsh.processes().iter().any(|it| it.command.contains("localharness"));
    wait_for("the program to end", || (!has_program()).then_some(()));
    assert!(agent.is_running("sleep 983"));

    agent.dsh.write("go", "");
    let is_built = |it: &Value| it["event"]["detail"] == "exit code: 4";
    wait_for("the build", || agent.sidecar.notified("job").into_iter().find(is_built));
    let turn = agent.turn([agent.call(kill)], "refused");
    let texts = Vec::from_iter(turn.cards.iter().map(Card::text)).join("\n");
    assert_says(&texts, &["built\n[exit code: 4]", "The command in the background has ended"]);
    assert!(!agent.is_running("sleep 983"));
}

#[test]
fn a_command_in_the_background_ends_with_its_conversation() {
    let mut agent = Agent::proven();
    agent.turn([agent.call("echo serving; sleep 980").with("WaitMsBeforeAsync", 200)], "granted");
    agent.job_that_printed("serving");
    agent.run_unasked("true");
    assert!(agent.is_running("sleep 980"));
    agent.sidecar.notify("close", json!({"sessionId": "main"}));
    wait_for("its end", || (!agent.is_running("sleep 980")).then_some(()));
}

#[test]
fn twenty_commands_of_one_response_all_ask_before_any_ends() {
    let mut agent = Agent::proven();
    agent.sidecar.set_access(&agent.chat, "auto");
    let line = |number| {
        format!("touch on-{number}; until [ $(ls on-* | wc -l) = 20 ]; do sleep 0.5; done")
    };
    let calls = (0..20)
        .map(|number| agent.call(&line(number)).with("WaitMsBeforeAsync", 0))
        .reduce(Reply::then);
    let turn = agent.turn(calls, "granted");
    assert_eq!(turn.cards.iter().map(|card| card.asks.len()).sum::<usize>(), 20);
    wait_for("the last", || agent.dsh.workspace().join("on-19").exists().then_some(()));
}

#[test]
fn what_asks_can_be_remembered_for_one_conversation_over_a_restart_and_withdrawn() {
    let mut agent = Agent::proven();
    agent.sidecar.set_access(&agent.chat, "auto");
    let always = agent.run("git version").asks[0]["always"].take();
    assert_says(always["words"]["en"].as_str().unwrap(), &["“git version …”"]);
    let address = json!({"sessionId": "main", "grant": always["grant"]});
    agent.sidecar.page("remember", address.clone());

    let mut agent = agent.restart();
    agent.sidecar.set_access(&agent.chat, "auto");
    agent.run_unasked("git version --build-options");
    question(&agent.run("git version; true"));
    assert_eq!(agent.sidecar.page("grants", address.clone())["grants"], json!([always]));
    let main = std::mem::replace(&mut agent.chat, AgentChat::new("other", &agent.dsh.workspace()));
    question(&agent.run("git version"));

    agent.chat = main;
    agent.sidecar.page("withdraw", address);
    question(&agent.run("git version"));
}
