//! Agent mode, on both of Google's programs.

use serde_json::{Value, json};
use testkit::sidecar::{AgentChat, Card, Sidecar};
use testkit::sim::act::{self, Run};
use testkit::sim::{Action, Script, step};
use testkit::{PNG, QUOTA, assert_says, wait_for};

use crate::{OK, Rig};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum On {
    Server,
    Cli,
}

impl Rig {
    /// A sidecar whose account allows nothing but agent mode, and a conversation in that mode.
    pub(crate) fn open_agent(&self, on: On) -> (Sidecar, AgentChat) {
        self.open_agent_with(on, json!({}))
    }

    pub(crate) fn open_agent_with(&self, on: On, mut settings: Value) -> (Sidecar, AgentChat) {
        settings["personalAsProvider"] = false.into();
        if on == On::Cli {
            settings["agentCommand"] = json!(self.sim.cli());
        }
        (self.open_with(settings).0, AgentChat::new("main", &self.dsh.workspace()))
    }

    /// Without the server's own command for the quota.
    pub(crate) fn agents_prompts(&self) -> Vec<String> {
        self.sim.log().prompts().into_iter().filter(|prompt| prompt != "/usage").collect()
    }
}

pub(crate) fn on_both(script: Script, test: impl Fn(&Rig, On)) {
    for on in [On::Server, On::Cli] {
        println!("on {on:?}");
        test(&Rig::new(script.clone()), on);
    }
}

/// The answer to a question of ours.
pub(crate) fn choose(label: &str) -> Value {
    json!({"chosen": [{"id": "confirm", "selected": [label]}]})
}

/// What the page says above the conversation's composer.
pub(crate) fn notes(sidecar: &Sidecar, id: &str) -> String {
    let reply = sidecar.page("program", json!({"sessionId": id}));
    reply["notes"].as_array().unwrap().iter().map(|note| note["en"].as_str().unwrap()).collect()
}

pub(crate) fn held(line: &str, gate: &str) -> Run {
    Run { line: line.into(), output: "late\n".into(), gate: Some(gate.into()), ..Run::default() }
}

#[test]
fn only_the_persons_words_are_sent_with_their_images_and_the_paths_of_their_files() {
    on_both(Script::new(), |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        let words = "  Fix Vec<User_Request>\r\n<dsh-user:0> 汉 ";
        let image = sidecar.attach("a", "image/png", PNG)["attachment"].take();
        let file = rig.dsh.home().join("attached").join("notes.pdf");
        let step = chat.step(
            &sidecar,
            "person",
            json!([{"text": words, "images": [image], "files": [file]}]),
        );
        assert_eq!(chat.finish(&sidecar, step, |_| Value::Null).end.said(), OK);
        assert_eq!(chat.say(&sidecar, "Go on").end.said(), OK);

        assert_eq!(rig.agents_prompts(), [format!("{words}\n{}", file.display()), "Go on".into()]);
        let log = rig.sim.log();
        assert_eq!(
            log.messages("session/prompt")[0].message["params"]["prompt"][1]["type"],
            "image"
        );
        let opening = &log.messages("session/new")[0].message["params"];
        assert_eq!(opening["cwd"], json!(rig.dsh.workspace()));
        assert_eq!(opening["additionalDirectories"], json!([file.parent()]));
        assert_eq!(rig.last_model_call().system, "");
    });
}

#[test]
fn what_no_person_typed_is_refused_and_so_is_what_they_may_not_mean() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open_agent_with(On::Server, json!({"warmStart": false}));
    assert_eq!(chat.step(&sidecar, "other", json!([])).wait().failure().0, "ACP_PERSON_ONLY");
    for words in ["/logout", " /LOGOUT now", "/goal fix it all", "/schedule daily"] {
        assert_eq!(chat.say(&sidecar, words).end.failure().0, "ACP_PERSON_ONLY", "{words}");
    }
    assert_says(chat.say(&sidecar, &"x".repeat(180_001)).end.failure().1, &["as a file"]);
    // A retry of a step comes with no message, and must not pass for an answer.
    assert_says(chat.step(&sidecar, "card", json!([])).wait().failure().1, &["broken off"]);
    assert_eq!(rig.counts(), [0, 0, 0]);

    // Headless and the SDK have no modes, and would take its history to the model.
    let answer = chat.say(&sidecar, "Hello").end;
    let (provider, mut resumed) = rig.open();
    resumed.messages.push(json!({"role": "assistant", "content": answer.blocks, "source": {"replayState": answer.finish["replayState"]}}));
    assert_eq!(resumed.ask(&provider, "Go on").failure().0, "ACP_PERSON_ONLY");
    assert_eq!(rig.agents_prompts(), ["Hello"]);
}

#[test]
fn every_action_has_one_card_in_order_and_the_tokens_are_the_programs() {
    let found = "Yes.\n\nSources:\n[1] [a site](http://a.test/)";
    let work = [
        step::thought("Hm."),
        step::text("Looking."),
        act::read("a.txt"),
        act::edit("a.txt", "one", "two"),
        act::create("b.txt", "new\n"),
        act::run("make test", "1 failed\n", 2),
        act::search("otters", found),
        act::draw(PNG),
        act::tool("define_subagent"),
    ];
    on_both(Script::new().on("Work", work).on("Used", [step::text("Done.")]), |rig, on| {
        rig.dsh.write("a.txt", "one\n");
        let (sidecar, mut chat) = rig.open_agent(on);
        let turn = chat.say(&sidecar, "Work");

        assert_eq!(
            (&*turn.reasoning, &*turn.text, turn.end.reason()),
            ("Hm.", "Looking.Done.", "stop")
        );
        let tools = [
            "read",
            "edit",
            "write",
            "bash",
            "web_search",
            "antigravity",
            "read_image",
            "antigravity",
        ];
        assert_eq!(turn.tools(), tools);
        let [read, edit, write, bash, search, _, image, other] = &turn.cards[..] else {
            unreachable!()
        };
        assert!(turn.cards.iter().all(|card| card.result["isError"] == false), "{:?}", turn.cards);
        assert_eq!(read.arguments["file_path"], json!(rig.dsh.workspace().join("a.txt")));
        assert_eq!(edit.arguments["command"], "- one\n+ two");
        assert_says(edit.result["meta"]["diffs"][0]["newText"].as_str().unwrap(), &["two"]);
        assert_eq!(write.arguments["content"], rig.dsh.read("b.txt"));
        assert_eq!(bash.text(), "1 failed\n[exit code: 2]");
        assert_says(bash.asks[0]["approval"]["en"].as_str().unwrap(), &["outside DSH's sandbox"]);
        assert_eq!(
            search.result["meta"]["sources"],
            json!([{"title": "a site", "url": "http://a.test/"}])
        );
        assert_eq!(image.result["image"]["mediaType"], "image/png");
        assert_eq!(other.arguments["description"], "define_subagent");
        let contexts = rig.sim.log().model_calls().iter().map(|call| call.context()).sum();
        assert_eq!(turn.end.input_tokens, Some(contexts));
    });
}

#[test]
fn the_access_mode_decides_by_the_table() {
    let script = Script::new()
        .on("Inside", [act::create("src/a.txt", "x")])
        .on("Git", [act::create(".git/config", "x")])
        .on("Outside", [act::create("../beside.txt", "x")])
        .on("Command", [act::run("ls", "", 0)]);
    on_both(script, |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        for (mode, expected) in [
            ("read-only", ["denied", "denied", "denied", "asks"]),
            ("workspace-write", ["allowed", "asks", "asks", "asks"]),
            ("auto", ["asks"; 4]),
            ("a-later-mode", ["asks"; 4]),
            ("danger-full-access", ["allowed"; 4]),
        ] {
            sidecar.set_access(&chat, mode);
            let seen = ["Inside", "Git", "Outside", "Command"].map(|words| {
                let acted = rig.sim.log().acted().len();
                let turn = chat.say_and(&sidecar, words, |_| json!("refused"));
                match (turn.cards[0].asks.len(), rig.sim.log().acted().len() - acted) {
                    (0, 0) => "denied",
                    (0, 1) => "allowed",
                    (1, 0) => "asks",
                    _ => panic!("{turn:?}"),
                }
            });
            assert_eq!(seen, expected, "{mode}");
        }
        sidecar.set_access(&chat, "auto");
        let turn = chat.say_and(&sidecar, "Command", |_| json!("unanswered"));
        assert_says(turn.cards[0].text(), &["Nobody answered"]);
        assert!(!rig.sim.log().permissions().pop().unwrap().granted);
    });
}

#[test]
fn a_question_is_put_to_the_person_under_full_access_too_and_own_words_are_never_lost() {
    on_both(
        Script::new()
            .on("Ask", [act::ask("Which?", &["red", "blue"])])
            .on("Answer", [step::echo()]),
        |rig, on| {
            let (sidecar, mut chat) = rig.open_agent(on);
            sidecar.set_access(&chat, "danger-full-access");
            let turn = chat.say_and(&sidecar, "Ask", |card: &Card| match card.asks.len() {
                1 => json!({"chosen": [{"id": "q1", "custom": "green"}]}),
                _ => json!({"chosen": [{"id": "q1", "selected": ["blue"]}]}),
            });
            assert_eq!(turn.tools(), ["ask_user_question"]);
            let asks = &turn.cards[0].asks;
            assert_eq!(
                asks[0]["questions"]["questions"][0]["options"],
                json!([{"label": "red"}, {"label": "blue"}])
            );
            if on == On::Cli {
                assert_eq!(turn.text, "Answer: green");
            } else {
                assert_says(
                    asks[1]["questions"]["detail"]["en"].as_str().unwrap(),
                    &["not sent", "green"],
                );
                assert_eq!(turn.text, "Answer: blue");
            }
        },
    );
}

#[test]
fn an_edit_that_never_asked_stops_a_read_only_turn() {
    let script =
        Script::new().on("Edit", [act::unasked(act::edit("a.txt", "", "x")), step::silence()]);
    on_both(script, |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        sidecar.set_access(&chat, "read-only");
        let turn = chat.say(&sidecar, "Edit");
        assert_eq!(turn.end.failure().0, "ACP_ACCESS_EXCEEDED");
        assert_eq!(turn.cards.len(), 1);
        assert_eq!(chat.say(&sidecar, "Hello").text, OK);
    });
}

#[test]
fn stop_ends_a_command_and_its_card_says_so() {
    on_both(Script::new().on("Long", [held("sleep 99", "never").into()]), |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        sidecar.set_access(&chat, "danger-full-access");
        let step = chat.step(&sidecar, "person", json!([{"text": "Long"}])).wait();
        rig.sim.wait_until("the command", |log| !log.acted().is_empty());
        sidecar.abort(step.id);
        let late = chat.open_turn(&sidecar, 1, |_| Value::Null);
        assert_eq!(late.cards[0].text(), "It was stopped while it ran. — sleep 99");
        assert_eq!(
            late.text + &chat.say(&sidecar, "Hello").text,
            OK,
            "a cancel's stray text is shown"
        );
        assert_eq!(rig.sim.log().messages("session/cancel").len(), 1);
    });
}

#[test]
fn a_steered_message_is_heard_before_the_next_edit() {
    let edits = [act::create("1.txt", "x"), step::wait_for("steered"), act::create("2.txt", "x")];
    on_both(Script::new().on("Edit", edits), |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        sidecar.set_access(&chat, "workspace-write");
        let step = chat.step(&sidecar, "person", json!([{"text": "Edit"}])).wait();
        chat.run_card(&sidecar, step.call(), |_| Value::Null);
        chat.steer(&sidecar, "Wrong file");
        sidecar.page("state", json!({}));
        rig.sim.open_gate("steered");
        rig.sim.wait_until("the second request", |log| log.asked().contains(&"2.txt".into()));
        let turn = chat.finish(&sidecar, chat.step(&sidecar, "card", json!([])), |_| Value::Null);
        assert_eq!((turn.end.said(), rig.sim.log().acted()), (OK, vec!["1.txt".to_owned()]));
        assert_eq!(rig.agents_prompts(), ["Edit", "Wrong file"]);
    });
}

#[test]
fn a_command_in_the_background_gets_a_second_card_and_later_requests_reach_the_person() {
    let script = Script::new()
        .on("Start it", [Run { is_background: true, ..held("serve", "done") }.into()])
        .on("Started", [step::text("It runs.")])
        .on("Ran: serve", [act::run("curl", "ok\n", 0)])
        .on("Ran: curl", [step::text("It answers.")]);
    on_both(script, |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        let step = chat.step(&sidecar, "person", json!([{"text": "Start it"}])).wait();
        assert_says(
            chat.run_card(&sidecar, step.call(), |_| json!("granted")).text(),
            &["in the background"],
        );
        let step = chat.step(&sidecar, "card", json!([]));
        assert_eq!(step.wait().said(), "It runs.");
        rig.sim.open_gate("done");
        let turn = chat.open_turn(&sidecar, 1, |_| json!("granted"));
        let cards: Vec<_> = turn.cards.iter().map(|card| (card.text(), card.asks.len())).collect();
        assert_eq!(cards, [("late\n[exit code: 0]", 0), ("ok\n[exit code: 0]", 1)]);
        assert!(turn.end.said().ends_with("It answers."));
        assert_eq!(rig.agents_prompts(), ["Start it"]);
    });
}

#[test]
fn a_restart_after_an_edit_says_what_happened_and_how_to_go_on() {
    let work = [act::create("a.txt", "a"), step::text("Written."), step::silence()];
    on_both(Script::new().on("Write", work), |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        let step = chat.step(&sidecar, "person", json!([{"text": "Write"}]));
        let turn = std::thread::scope(|scope| {
            scope.spawn(|| {
                testkit::wait_for("the edit", || {
                    rig.dsh.workspace().join("a.txt").exists().then_some(())
                });
                sidecar.command("restart").unwrap();
            });
            chat.finish(&sidecar, step, |_| json!("granted"))
        });
        assert_says(
            turn.end.failure().1,
            &["was stopped, which ended this turn", "Send a message to go on"],
        );
    });
}

#[test]
fn the_session_outlasts_restarts_and_the_sweep_and_its_loss_or_a_branch_is_told() {
    on_both(Script::new().on("Recall", [step::recall("KIWI")]), |rig, on| {
        let settings = json!({"transcriptMaxBytes": 0});
        let (sidecar, mut chat) = rig.open_agent_with(on, settings.clone());
        chat.say(&sidecar, "KIWI1");
        sidecar.command("restart").unwrap();
        sidecar.close();
        let (sidecar, _) = rig.open_agent_with(on, settings);
        sidecar.notify("wakeAgent", json!({"sessionId": "main", "cwd": rig.dsh.workspace()}));
        rig.sim.wait_until("the resume while the person types", |log| log.sessions_resumed() == 1);
        let turn = chat.say(&sidecar, "Recall");
        assert_eq!((&*turn.text, turn.cards.len(), rig.counts()[2]), ("I hold: KIWI1", 0, 1));

        let mut branch = chat.clone();
        branch.options["sessionId"] = "branch".into();
        let prompts = rig.agents_prompts().len();
        let turn = branch.say_and(&sidecar, "Recall", |card| {
            assert_says(card.question(), &["does not know the messages above"]);
            assert_eq!(rig.agents_prompts().len(), prompts, "it was sent before the warning");
            choose("Send it")
        });
        assert_eq!(turn.text, "I hold: ");
        assert_says(&notes(&sidecar, "branch"), &["does not know"]);
        assert_eq!(notes(&sidecar, "main"), "");

        sidecar.command("restart").unwrap();
        let home = if on == On::Cli {
            rig.sim.dir().join("cli-home")
        } else {
            rig.dsh.home().join("antigravity-acp")
        };
        fs_err::remove_dir_all(home.join("antigravity-acp/conversations")).unwrap();
        let turn = chat.say_and(&sidecar, "Recall", |_| choose("Don't send"));
        assert_says(turn.cards[0].question(), &["no longer has"]);
        assert_says(&turn.text, &["did not get your message “Recall”"]);
        assert_eq!(
            chat.say_and(&sidecar, "Recall", |_| choose("Start over and send")).text,
            "I hold: "
        );
        assert_says(&notes(&sidecar, "main"), &["does not know"]);
        assert_eq!(chat.say(&sidecar, "Recall").cards.len(), 0);
    });
}

#[test]
fn a_session_that_fails_to_resume_is_given_up_only_by_the_person_and_is_still_kept() {
    let rig = Rig::new(Script::new().on("Recall", [step::recall("KIWI")]));
    let (sidecar, mut chat) = rig.open_agent_with(On::Server, json!({"transcriptMaxBytes": 0}));
    chat.say(&sidecar, "KIWI1");
    let first = rig.last_model_call().session;
    for (failures, choice, recalled) in
        [(3, "Try again", "I hold: KIWI1"), (1, "Start over and send", "I hold: ")]
    {
        sidecar.command("restart").unwrap();
        rig.sim.edit(|it| it.intercept("session/resume", Some(failures), Action::internal_error()));
        let turn = chat.say_and(&sidecar, "Recall", |_| choose(choice));
        assert_eq!((&*turn.text, turn.cards.len()), (recalled, failures as usize));
    }
    sidecar.command("restart").unwrap();
    sidecar.close();
    let stored = format!("antigravity-acp/antigravity-acp/conversations/{first}.db");
    assert!(rig.dsh.home().join(stored).exists());
}

#[test]
fn a_failure_comes_after_what_was_done_and_nothing_is_run_again() {
    let script = Script::new()
        .on("Spend", [act::create("a.txt", "x"), step::error_text(QUOTA)])
        .on("Nothing", [])
        .on("Die", [Run { is_background: true, ..held("serve", "never") }.into(), step::die()]);
    on_both(script, |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        let turn = chat.say(&sidecar, "Spend");
        assert_eq!((turn.tools(), &*turn.text), (vec!["write"], ""));
        assert_eq!(turn.end.failure().0, "ACP_QUOTA_EXHAUSTED");
        assert_eq!(chat.say(&sidecar, "Nothing").end.failure().0, "EMPTY_RESPONSE");
        let turn = chat.say(&sidecar, "Die");
        assert_says(turn.cards.last().unwrap().text(), &["stopped while it ran"]);
        assert_eq!(turn.end.failure().0, "ACP_DISCONNECTED");
        let name = if on == On::Cli { "Your Antigravity CLI" } else { "Google's server" };
        assert_eq!(
            turn.end.failure().1,
            format!("{name} ended unexpectedly. Send a message to go on.")
        );
        assert_eq!(chat.say(&sidecar, "Hello").text, OK);
        assert_eq!(rig.sim.log().acted(), ["a.txt", "serve"]);
    });
}

#[test]
fn the_agents_commands_inherit_no_key_and_the_users_temp_folder() {
    let rig = Rig::new(Script::new().signed_out());
    let mut binary = rig.command(crate::BINARY);
    binary.env("GEMINI_API_KEY", "key-1234");
    let sidecar = Sidecar::start(binary, json!({"auth": "gemini-api-key", "warmStart": false}));
    assert_eq!(AgentChat::new("main", &rig.dsh.workspace()).say(&sidecar, "Hello").text, OK);
    let env = &wait_for("the launch", || rig.sim.log().launches().pop()).env;
    assert!(!env.contains_key("GEMINI_API_KEY"), "{env:?}");
    assert!(
        cfg!(windows) || env.get("TMPDIR").is_none_or(|it| !it.contains("antigravity-acp")),
        "{env:?}"
    );
}
