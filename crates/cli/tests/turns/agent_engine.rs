//! What Google's real engine does in agent mode, beside what the person is asked and shown.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use testkit::dsh::{Dsh, Process, Signal};
use testkit::engine::{Engine, Reply, Request};
use testkit::sidecar::{AgentChat, AgentTurn, Card, Sidecar};
use testkit::{Shape, assert_says, wait_for};

use crate::BINARY;

const CHILDS_TASK: &str = "The subagent's task";

/// Its model gives the replies that the test has queued, and then says "Done.".
struct Agent {
    dsh: Dsh,
    engine: Engine,
    replies: Arc<Mutex<[VecDeque<Reply>; 2]>>,
}

impl Agent {
    fn new() -> Self {
        let replies = Arc::new(Mutex::new([VecDeque::new(), VecDeque::new()]));
        let queued = replies.clone();
        let engine = Engine::new(Shape::V1_5_2, move |request: &Request| {
            let is_child = request.user_texts().first().is_none_or(|it| it.contains(CHILDS_TASK));
            let next = queued.lock().unwrap()[usize::from(is_child)].pop_front();
            next.unwrap_or_else(|| Reply::text(if is_child { "# Report" } else { "Done." }))
        });
        Self { dsh: Dsh::new().with_server(engine.command()), engine, replies }
    }

    fn open(&self, access: &str) -> (Sidecar, AgentChat) {
        self.open_with(access, json!({}))
    }

    fn open_with(&self, access: &str, mut settings: Value) -> (Sidecar, AgentChat) {
        (settings["auth"], settings["warmStart"]) = ("oauth-personal".into(), false.into());
        // A busy machine is slow to cancel.
        settings.as_object_mut().unwrap().entry("cancelGraceMs").or_insert(10_000.into());
        let sidecar = Sidecar::start(self.dsh.command(BINARY), settings);
        let chat = AgentChat::new("main", &self.dsh.workspace());
        sidecar.set_access(&chat, access);
        (sidecar, chat)
    }

    fn will(&self, replies: impl IntoIterator<Item = Reply>) {
        self.replies.lock().unwrap()[0].extend(replies);
    }

    /// One turn in which the model makes this call, and the person grants what is asked.
    fn card_of(&self, access: &str, call: Reply) -> Card {
        self.will([call]);
        let (sidecar, mut chat) = self.open(access);
        chat.say(&sidecar, "Go").cards.remove(0)
    }

    fn run(&self, line: &str, wait_ms: u64) -> Reply {
        Reply::run_command(line, &self.dsh.workspace()).with("WaitMsBeforeAsync", wait_ms)
    }

    fn replace(&self, file: &str, old: &str, new: &str) -> Reply {
        Reply::replace_in_file(&self.dsh.workspace().join(file), old, new)
    }

    fn write(&self, file: &str, content: &str, appends: bool) -> Reply {
        let write = Reply::write_file(&self.dsh.workspace().join(file), content);
        write.with("Overwrite", !appends).with("Append", appends)
    }

    fn wait_for_process(&self, line: &str) {
        wait_for(line, || self.dsh.processes().iter().any(|it| it.command == line).then_some(()));
    }
}

fn diff(card: &Card) -> &str {
    card.arguments["command"].as_str().unwrap()
}

fn results(turn: &AgentTurn) -> Vec<&str> {
    turn.cards.iter().map(Card::text).collect()
}

#[test]
fn a_subagents_request_with_its_parents_arguments_is_neither_asked_nor_run() {
    let agent = Agent::new();
    let child =
        json!({"Subagents": [{"TypeName": "self", "Role": "Helper", "Prompt": CHILDS_TASK}]});
    agent.will([agent.run("echo parent", 5_000), Reply::function("invoke_subagent", child)]);
    agent.replies.lock().unwrap()[1].push_back(agent.run("echo child > ran", 5_000));
    let (sidecar, mut chat) = agent.open("auto");
    let turn = chat.say(&sidecar, "Go");
    agent.engine.wait_for_request(|it| it.count("# Report") > 0);

    let asked = turn.cards.iter().filter(|card| !card.asks.is_empty());
    assert_eq!(Vec::from_iter(asked.map(|card| card.tool.as_str())), ["bash", "antigravity"]);
    assert!(!agent.dsh.workspace().join("ran").exists());
}

#[test]
fn the_model_is_offered_no_schedule() {
    let agent = Agent::new();
    let (sidecar, mut chat) = agent.open("danger-full-access");
    chat.say(&sidecar, "Go");
    let request = agent.engine.last_request();
    let tools = request.tool_names();
    assert!(tools.contains(&"run_command") && !tools.contains(&"schedule"), "{tools:?}");
}

#[test]
fn a_path_that_the_engine_reads_otherwise_asks_and_so_does_an_edit_with_stray_arguments() {
    let agent = Agent::new();
    agent.dsh.write("a.txt", "two\n");
    let stray = json!({
        "TargetFile": agent.dsh.workspace().join("a.txt"), "TargetContent": "two", "ReplacementContent": "REAL",
        "CodeContent": "shown", "StartLine": 1, "EndLine": 1, "AllowMultiple": false, "Instruction": "Do", "Description": "Done",
    });
    agent.will([r".git\hooks\a", r"src\..\..\b"].map(|file| agent.write(file, "x", false)));
    agent.will([Reply::function("replace_file_content", stray)]);
    let (sidecar, mut chat) = agent.open("workspace-write");
    let turn = chat.say_and(&sidecar, "Go", |_| json!("refused"));
    assert_eq!(Vec::from_iter(turn.cards.iter().map(|card| card.asks.len())), [1; 3]);
    assert_says(&turn.cards[2].arguments.to_string(), &["REAL"]);
    assert!(!agent.dsh.workspace().join(".git").exists());
}

#[test]
fn the_token_by_any_spelling_and_dshs_own_keys_stop_the_turn_and_stay_off_the_page() {
    let dsh = Dsh::new();
    let folder = dsh.home().join("antigravity-acp/antigravity-acp");
    fs_err::create_dir_all(&folder).unwrap();
    let keys = [".credentials.yaml", ".env"].map(|name| dsh.home().join(name));
    for file in keys.iter().chain([&folder.join("acp_token.json")]) {
        fs_err::write(file, "KEY: s3cret").unwrap();
    }
    // The person names the file, so a model call that is cancelled uses up no other turn's reply.
    let engine = Engine::new(Shape::V1_5_2, |request| match request.new_result() {
        None => Reply::view_file(request.user_texts().last().unwrap().trim_start_matches("Read ")),
        Some(_) => Reply::hang(),
    });
    let agent = Agent { dsh: dsh.with_server(engine.command()), engine, replies: Arc::default() };
    let (sidecar, mut chat) = agent.open("read-only");
    let spellings = ["file://@/acp_%74oken.json", "@/no/../acp_token.json", r"@\acp_token.json"];
    let spellings = spellings.map(|it| it.replace('@', folder.to_str().unwrap()));
    for path in spellings.into_iter().chain(keys.map(|it| it.display().to_string())) {
        let turn = chat.say(&sidecar, &format!("Read {path}"));
        assert_says(&turn.end.finish.to_string(), &["sign out"]);
        assert!(!format!("{turn:?}").contains("s3cret"), "{turn:?}");
    }
}

#[test]
fn a_hard_link_asks() {
    let agent = Agent::new();
    let outside = agent.dsh.home().join("store.js");
    fs_err::write(&outside, "1\n").unwrap();
    fs_err::hard_link(outside, agent.dsh.workspace().join("a.js")).unwrap();
    assert_says(
        agent.card_of("workspace-write", agent.replace("a.js", "1", "2")).approval(),
        &["hard link"],
    );
}

#[test]
fn a_link_that_leads_outside_says_where() {
    let agent = Agent::new();
    let outside = agent.dsh.home().canonicalize().unwrap().join("profile");
    fs_err::write(&outside, "1\n").unwrap();
    std::os::unix::fs::symlink(&outside, agent.dsh.workspace().join("a.txt")).unwrap();
    let card = agent.card_of("workspace-write", agent.replace("a.txt", "1", "2"));
    assert_says(card.approval(), &["wants to edit a.txt, in /", outside.to_str().unwrap()]);
}

#[test]
fn a_file_that_is_not_plain_utf8_asks() {
    let agent = Agent::new();
    agent.dsh.write("gbk.txt", b"\xd6\xd0\xce\xc4 1\n");
    agent.dsh.write("bom.txt", "\u{feff}a 1\n");
    agent.will(["gbk.txt", "bom.txt"].map(|file| agent.replace(file, "1", "2")));
    let (sidecar, mut chat) = agent.open("workspace-write");
    let turn = chat.say_and(&sidecar, "Go", |_| json!("refused"));
    assert_eq!(turn.cards.len(), 2);
    turn.cards.iter().for_each(|card| assert_says(card.approval(), &["rewrite its encoding"]));
    assert_eq!(agent.dsh.read("bom.txt"), "\u{feff}a 1\n");
}

#[test]
fn every_match_and_an_appended_line_show_as_the_file_gets_them() {
    let agent = Agent::new();
    agent.dsh.write("a.txt", "x\nx\n-\nx\n");
    agent.will([agent.replace("a.txt", "x", "y"), agent.write("a.txt", "z\n", true)]);
    let (sidecar, mut chat) = agent.open("auto");
    let [all, appended] = &chat.say(&sidecar, "Go").cards[..] else { panic!("no two cards") };
    assert_eq!(diff(all), "- x\n- x\n+ y\n+ y\n  -\n- x\n+ y");
    assert_eq!(diff(appended), "@@ 2 @@\n  y\n  -\n  y\n+ z");
    assert_says(appended.approval(), &["add to the end of a.txt"]);
    assert_eq!(agent.dsh.read("a.txt"), "y\ny\n-\ny\nz\n");
}

#[test]
fn a_line_that_is_written_over_forty_removes_forty() {
    let agent = Agent::new();
    agent.dsh.write("a.txt", "old\n".repeat(40));
    let card = agent.card_of("auto", agent.write("a.txt", "new\n", false));
    assert_eq!(diff(&card), "- old\n".repeat(40) + "+ new");
    let shown = &card.result["meta"]["diffs"][0];
    assert_eq!(
        (shown["oldText"].as_str().unwrap().lines().count(), &shown["newText"]),
        (40, &json!("new"))
    );
}

#[test]
fn a_read_of_the_token_stops_the_turn_and_says_to_sign_out() {
    let agent = Agent::new();
    let token = agent.dsh.home().join("antigravity-acp/antigravity-acp/acp_token.json");
    fs_err::create_dir_all(token.parent().unwrap()).unwrap();
    fs_err::write(&token, "{}").unwrap();
    agent.will([Reply::view_file(token), Reply::hang()]);
    let (sidecar, mut chat) = agent.open("danger-full-access");
    assert_says(
        chat.say(&sidecar, "Go").end.failure().1,
        &["acp_token.json", "/antigravity logout"],
    );
}

#[test]
fn the_password_of_the_proxy_stays_off_the_page() {
    let agent = Agent::new();
    let repeated = Reply::text("It is hunt").then(Reply::text("er2-secret."));
    agent.will([agent.run("env | grep -i proxy", 5_000), repeated]);
    let proxy = agent.dsh.proxy_url().replace("://", "://me:hunter2-secret@");
    let (sidecar, mut chat) = agent.open_with("danger-full-access", json!({"proxy": proxy}));
    let turn = chat.say(&sidecar, "Go");
    assert!(turn.text.starts_with("It is *"), "{}", turn.text);
    assert!(
        turn.cards[0].text().contains("://") && !format!("{turn:?}").contains("hunter2"),
        "{turn:?}"
    );
}

#[test]
fn a_stop_says_which_command_ran_and_which_never_did() {
    let agent = Agent::new();
    let (sidecar, mut chat) = agent.open("auto");
    let stopper = chat.clone();
    agent.will([agent.run("sleep 987", 10_000)]);
    let step = chat.step(&sidecar, "person", json!([{"text": "Go"}])).wait();
    let card = std::thread::scope(|scope| {
        scope.spawn(|| (agent.wait_for_process("sleep 987"), stopper.stop(&sidecar)));
        chat.run_card(&sidecar, step.call(), |_| json!("granted"))
    });
    assert_says(card.text(), &["stopped while it ran"]);

    agent.will([agent.run("touch ran", 10_000)]);
    let step = chat.step(&sidecar, "person", json!([{"text": "Go on"}])).wait();
    let card = chat.run_card(&sidecar, step.call(), |_| {
        stopper.stop(&sidecar);
        json!("granted")
    });
    assert_says(card.text(), &["never ran"]);
    assert_eq!(chat.say(&sidecar, "And now").text, "Done.");
    assert!(!agent.dsh.workspace().join("ran").exists());
}

#[test]
fn a_restart_gives_a_command_in_the_background_its_end() {
    let agent = Agent::new();
    agent.will([agent.run("sleep 987", 100)]);
    let (sidecar, mut chat) = agent.open("danger-full-access");
    assert_eq!(results(&chat.say(&sidecar, "Go")), ["It went on in the background."]);
    sidecar.command("restart").unwrap();
    let late = chat.open_turn(&sidecar, 1, |_| Value::Null);
    assert_says(results(&late)[0], &["stopped while it ran"]);
    assert_eq!(chat.say(&sidecar, "Go on").end.said(), "Done.");
}

/// Ends the sidecar in the middle of a command, and then has two more turns.
fn assert_turns_end_after(end: impl FnOnce(Sidecar)) {
    let agent = Agent::new();
    agent.will([agent.run("sleep 987", 10_000)]);
    let (sidecar, chat) = agent.open("danger-full-access");
    chat.step(&sidecar, "person", json!([{"text": "Go"}])).wait();
    agent.wait_for_process("sleep 987");
    end(sidecar);
    agent.dsh.assert_no_processes();

    let (sidecar, mut chat) = agent.open("danger-full-access");
    assert_says(&crate::agent::notes(&sidecar, "main"), &["“sleep 987” was stopped while it ran"]);
    assert_says(&chat.say(&sidecar, "Again").text, &["was stopped while it ran", "Done."]);
    assert_eq!(chat.say(&sidecar, "Once more").end.said(), "Done.");
}

#[test]
fn turns_end_after_dsh_was_closed_in_a_command() {
    assert_turns_end_after(|sidecar| assert!(sidecar.close().success()));
}

#[test]
fn turns_end_after_the_sidecar_was_killed_in_a_command() {
    assert_turns_end_after(|sidecar| {
        Process { pid: sidecar.pid(), command: String::new() }.signal(Signal::Kill)
    });
}

#[test]
fn an_engine_that_dies_after_an_edit_is_named_and_nothing_is_to_be_sent_again() {
    let agent = Agent::new();
    agent.will([agent.write("a.txt", "x", false), Reply::hang()]);
    let (sidecar, mut chat) = agent.open("workspace-write");
    let turn = std::thread::scope(|scope| {
        scope.spawn(|| {
            agent.engine.wait_for_request(|it| it.new_result().is_some());
            agent
                .dsh
                .processes()
                .iter()
                .filter(|it| it.command.contains("localharness"))
                .for_each(|it| it.signal(Signal::Kill));
        });
        chat.say(&sidecar, "Go")
    });
    assert_eq!(
        turn.end.failure().1,
        "Google's server ended unexpectedly. Send a message to go on."
    );
}

#[test]
fn a_message_that_was_steered_before_a_restart_is_marked_as_not_sent() {
    let agent = Agent::new();
    agent.will([Reply::hang()]);
    let (sidecar, chat) = agent.open("auto");
    let step = chat.step(&sidecar, "person", json!([{"text": "Go"}]));
    agent.engine.wait_for_request(|_| true);
    chat.steer(&sidecar, "Not that");
    step.wait();
    let _waiting = chat.step(&sidecar, "card", json!([]));
    let records = agent.dsh.home().join("dsh-antigravity-acp/agents");
    let is_stored = |file: fs_err::DirEntry| {
        fs_err::read_to_string(file.path()).is_ok_and(|it| it.contains("Not that"))
    };
    wait_for("the record", || {
        fs_err::read_dir(&records).ok()?.flatten().any(is_stored).then_some(())
    });
    sidecar.close();

    let (sidecar, mut chat) = agent.open("auto");
    assert_says(&chat.say(&sidecar, "Hello").text, &["did not get your message “Not that”"]);
    assert_eq!(agent.engine.last_request().count("Not that"), 0);
}

#[test]
fn the_message_after_a_stop_at_an_approval_is_answered() {
    let agent = Agent::new();
    agent.will(
        ["a", "b", "c"].map(|file| agent.write(file, "x", false)).into_iter().reduce(Reply::then),
    );
    let (sidecar, mut chat) = agent.open("auto");
    let step = chat.step(&sidecar, "person", json!([{"text": "Go"}])).wait();
    chat.run_card(&sidecar, step.call(), |_| {
        chat.stop(&sidecar);
        Value::Null
    });
    assert_eq!(chat.say(&sidecar, "Something else").end.said(), "Done.");
    assert_eq!(agent.engine.last_request().count("Something else"), 1);
}

#[test]
fn a_steer_is_heard_between_two_edits() {
    let agent = Agent::new();
    agent.will(
        (1..=8).map(|number| agent.write(&format!("{number}.txt"), "x", false)).reduce(Reply::then),
    );
    let (sidecar, mut chat) = agent.open("auto");
    let steerer = chat.clone();
    let turn = chat.say_and(&sidecar, "Go", |card| {
        if card.approval().contains("2.txt") {
            steerer.steer(&sidecar, "Wrong file");
        }
        json!("granted")
    });
    assert_eq!(turn.end.said(), "Done.");
    assert_eq!(agent.engine.last_request().count("Wrong file"), 1);
    let written =
        (1..=8).filter(|number| agent.dsh.workspace().join(format!("{number}.txt")).exists());
    assert_eq!(Vec::from_iter(written), [1, 2]);
}

#[test]
fn a_full_disk_is_told_at_once() {
    const DISK_BYTES: u64 = 200_000_000;
    let agent = Agent::new();
    let (pid_file, home) = (agent.dsh.workspace().join("pid"), agent.dsh.home());
    let mut sandbox = agent.dsh.command("bwrap");
    sandbox.args(["--dev-bind", "/", "/", "--size", &DISK_BYTES.to_string(), "--tmpfs"]).arg(&home);
    sandbox.args(["sh", "-c", r#"echo $$ > "$0"; exec "$@""#]).arg(&pid_file).arg(BINARY);
    let sidecar = Sidecar::start(sandbox, json!({"auth": "oauth-personal"}));
    let pid = fs_err::read_to_string(pid_file).unwrap();
    let filler = format!("/proc/{}/root{}/filler", pid.trim(), home.display());
    let mut chat = AgentChat::new("main", &agent.dsh.workspace());

    agent.will([agent.write("a.txt", "x", false)]);
    let turn = chat.say_and(&sidecar, "Go", |_| {
        let full = io::copy(
            &mut io::repeat(0).take(2 * DISK_BYTES),
            &mut std::fs::File::create(&filler).unwrap(),
        );
        assert_eq!(full.unwrap_err().kind(), io::ErrorKind::StorageFull);
        json!("granted")
    });
    assert_says(&turn.text, &["is full", "will not know it after a restart"]);
    assert_eq!(chat.say(&sidecar, "Go on").end.failure().0, "ACP_STORAGE_FAILED");
    assert_eq!(agent.engine.last_request().count("Go on"), 0);
}
