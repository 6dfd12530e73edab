//! A day's work in agent mode: what the agent sends for DSH's panels, and what of the user's set-up
//! goes along.

use serde_json::{Value, json};
use testkit::sidecar::{AgentChat, Sidecar};
use testkit::sim::act::{self, Run};
use testkit::sim::{Model, Script, TerminalConversation, step};
use testkit::{assert_says, wait_for};

use crate::agent::{On, choose, notes, on_both};
use crate::{BINARY, OK, Rig};

/// Tells what DSH has, as the shim does before each message, and returns the names in the menu.
fn describe(sidecar: &Sidecar, chat: &AgentChat, mut has: Value) -> Vec<String> {
    (has["action"], has["sessionId"], has["cwd"]) =
        ("describe".into(), chat.options["sessionId"].clone(), chat.options["cwd"].clone());
    let menu = sidecar.request("setup", has)["menu"].take();
    menu.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

fn servers_of_last_session(rig: &Rig) -> Value {
    let log = rig.sim.log();
    let last = ["session/resume", "session/new"].iter().find_map(|it| log.messages(it).pop());
    last.unwrap().message["params"]["mcpServers"].clone()
}

#[test]
fn a_plan_and_a_checklist_never_ask_and_fill_dshs_own_panels() {
    let work = [
        act::artifact("task.md", "- `[x]` Read [a.txt](file:///a.txt)\n- `[/]` Plan\n"),
        act::artifact(act::PLAN, "Change [a.txt](file:///a.txt)."),
        act::artifact("walkthrough.md", "- [x] Done"),
        act::steps(&[("Build", "in_progress"), ("Test", "done")]),
    ];
    on_both(Script::new().on("/plan it", work), |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        sidecar.set_access(&chat, "read-only");
        let turn = chat.say_and(&sidecar, "/plan it", |card| panic!("{card:?} asks"));

        assert_eq!(turn.tools(), ["todo_write", "exit_plan_mode", "write", "todo_write"]);
        let [list, plan, other, steps] = &turn.cards[..] else { unreachable!() };
        let todo = |content, status| json!({"content": content, "status": status});
        assert_eq!(
            list.result["todos"],
            json!([todo("Read a.txt", "completed"), todo("Plan", "in_progress")])
        );
        assert_eq!(
            steps.result["todos"],
            json!([todo("Build", "in_progress"), todo("Test", "completed")])
        );
        assert_eq!(plan.arguments["plan"], "# implementation_plan.md\n\nChange [a.txt](/a.txt).");
        assert_eq!(plan.result["review"]["plan"], plan.arguments["plan"]);
        assert!(other.result["review"].is_null() && other.result["todos"].is_null());
    });
}

#[test]
fn links_reads_questions_the_title_and_the_context_are_shown() {
    let work = [
        act::title("Mending sums"),
        step::text("See [a](fi"),
        step::text("le:///p/a.txt#L2)."),
        act::read("a.txt"),
        act::ask("Keep [b](file:///p/b.txt)?", &["Yes", "No"]),
    ];
    let script =
        Script::new().on("Look", work).on("Answer:", [step::used(52_000), step::text("!")]);
    on_both(script, |rig, on| {
        rig.dsh.write("a.txt", "\u{feff}one\r\ntwo\r\n");
        let (sidecar, mut chat) = rig.open_agent(on);
        let turn = chat.say_and(&sidecar, "Look", |_| json!("unanswered"));

        assert_eq!(turn.text, "See [a](/p/a.txt#L2).\n\n[b](/p/b.txt)!");
        let [read, question] = &turn.cards[..] else { panic!("{:?}", turn.cards) };
        let lines = json!([{"number": 1, "text": "one"}, {"number": 2, "text": "two"}]);
        assert_eq!(read.result["meta"]["lines"], lines);
        assert_eq!(
            (question.question(), &question.result["code"]),
            ("Keep b?", &json!("ASK_CANCELLED"))
        );
        // Only the CLI can pass on the person's own words.
        assert_eq!(question.asks[0].to_string().contains("Pick one of these"), on == On::Server);
        assert_eq!(
            sidecar.notified("title"),
            [json!({"sessionId": "main", "title": "Mending sums"})]
        );

        sidecar.close();
        let (sidecar, _) = rig.open_agent(on);
        let fill = sidecar.page("program", json!({"sessionId": "main"}))["fill"].take();
        assert_eq!(fill, json!({"used": 52_000, "size": 1_048_576}));
    });
}

#[test]
fn a_subagents_card_has_its_task_and_its_work_bears_its_role() {
    let helper = act::subagent("Tester", Run::default(), [act::run("make test", "", 0)]);
    let rig =
        Rig::new(Script::new().on("Delegate", [helper]).on("Started", [step::thought("Hm.")]));
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    let turn = chat.say(&sidecar, "Delegate");
    assert_says(turn.cards[0].text(), &["Tester: Help"]);
    let command = turn.cards.iter().find(|card| card.tool == "bash").unwrap();
    assert_eq!(command.arguments["description"], "Subagent “Tester”: make test");
}

#[test]
fn the_menu_has_the_agents_commands_and_dshs_skills_and_they_are_sent() {
    let rig = Rig::new(Script::new());
    rig.dsh.write("SKILL.md", "Review with care.");
    let file = rig.dsh.workspace().join("SKILL.md");
    let skill =
        |name: &str, path: &std::path::Path| json!({"name": name, "description": "", "path": path});
    let skills = [
        skill("review", &file),
        skill("permission", &file),
        skill("goal", &file),
        skill("Not a name", &file),
        skill("packed", &file.with_extension("gone")),
    ];
    let has = json!({"skills": skills, "taken": ["permission"]});
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    assert_eq!(describe(&sidecar, &chat, has.clone()), ["plan", "compact", "review"]);

    assert_eq!(chat.say(&sidecar, "/review my change").end.said(), OK);
    wait_for("the announcement", || sidecar.notified("commandsChanged").pop());
    assert_eq!(describe(&sidecar, &chat, has), ["compact", "plan", "review"]);
    let compaction = chat.say(&sidecar, "/compact");
    assert_eq!(compaction.end.reason(), "stop");
    assert_says(&compaction.text, &["The agent has run /compact."]);
    assert_says(chat.say(&sidecar, "/goal win").end.failure().1, &["by itself"]);
    assert_says(chat.say(&sidecar, "/schedule daily").end.failure().1, &["no scheduled jobs"]);
    assert_eq!(
        rig.agents_prompts(),
        [format!("/review my change\n{}", file.display()), "/compact".into()]
    );
}

#[test]
fn a_mention_is_questioned_before_anything_is_sent() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open_agent(On::Server);
    for (answer, prompts) in [("Don't send", 0), ("Send it", 1)] {
        let message = json!([{"text": "As in @Sums", "typed": "As in @[Sums](dsh-session:InMi)"}]);
        let turn =
            chat.finish(&sidecar, chat.step(&sidecar, "person", message), |_| choose(answer));
        assert_says(turn.cards[0].question(), &["only the title"]);
        assert_eq!(rig.agents_prompts(), ["As in @Sums"][..prompts]);
    }
}

#[test]
fn dshs_mcp_servers_go_along_and_one_that_fails_is_left_out() {
    let failure = "The MCP server 'wiki' failed to initialize: 503. Fix the MCP server, or remove it \
        from your configuration and start a new session, to continue.";
    let script = Script::new()
        .on("First", [step::error_text(failure)])
        .on("Leak", [step::text("It is wiki-token-123.")]);
    let servers = json!({"servers": [
        {"serverName": "wiki", "url": "http://127.0.0.1:9/", "headers": {"Authorization": "Bearer wiki-token-123"}, "isConnected": true},
        {"serverName": "notes", "command": "notes", "args": ["a b"], "env": {"A": "1"}, "cwd": "/", "isConnected": true},
        {"serverName": "down", "command": "down"},
    ]});
    on_both(script, |rig, on| {
        let (sidecar, mut chat) = rig.open_agent(on);
        describe(&sidecar, &chat, servers.clone());
        assert_says(
            chat.say(&sidecar, "First").end.failure().1,
            &["could not start an MCP server", "wiki"],
        );
        let sent = servers_of_last_session(rig);
        assert_eq!(sent.as_array().unwrap().len(), 2);
        assert_eq!(
            sent[0]["headers"],
            json!([{"name": "Authorization", "value": "Bearer wiki-token-123"}])
        );
        assert_eq!(sent[1]["env"], json!([{"name": "A", "value": "1"}]));
        assert_eq!(sent[1]["args"].as_array().unwrap().last().unwrap(), "a b");

        assert_says(
            &notes(&sidecar, "main"),
            &["wiki, which it could not start", "down, since DSH has no"],
        );
        assert_eq!(chat.say(&sidecar, "Leak").text, "It is ********.");
        assert_eq!(servers_of_last_session(rig), json!([sent[1]]));

        sidecar.command("restart").unwrap();
        assert!(!notes(&sidecar, "main").contains("wiki"));
        chat.say(&sidecar, "Again").end.said();
        assert_eq!(servers_of_last_session(rig), sent);
    });
}

#[test]
fn an_mcp_tool_that_is_always_allowed_asks_no_more_and_another_still_does() {
    let script = Script::new()
        .on("Look", [act::tool("mcp_notes_lookup")])
        .on("Erase", [act::tool("mcp_notes_erase")]);
    let rig = Rig::new(script);
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    let mut asks = |words| chat.say(&sidecar, words).cards.remove(0).asks;
    let grant = asks("Look")[0]["always"]["grant"].take();
    sidecar.page("remember", json!({"sessionId": "main", "grant": grant}));
    assert_eq!([asks("Look").len(), asks("Erase").len()], [0, 1]);
}

#[test]
fn a_server_that_runs_a_file_of_the_project_needs_trust_and_a_change_ends_no_work() {
    let daemon =
        Run { is_background: true, is_daemon: true, ..crate::agent::held("serve", "never") };
    let rig = Rig::new(Script::new().on("Serve", [daemon.into()]));
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    let row = json!({"serverName": "own", "command": "node", "args": ["./mcp.js"], "cwd": rig.dsh.workspace(), "isConnected": true});
    describe(&sidecar, &chat, json!({"servers": [row]}));
    let mut asks = |answer| chat.say_and(&sidecar, "Hello", |_| choose(answer)).cards.len();
    rig.dsh.write("mcp.js", "one");
    assert_eq!((asks("Don't send"), rig.sim.log().sessions_opened()), (1, 0));
    assert_eq!([asks("Trust it and send"), asks("")], [1, 0]);
    rig.dsh.write("mcp.js", "two");
    assert_eq!(asks("Trust it and send"), 1);

    chat.say(&sidecar, "Serve");
    describe(&sidecar, &chat, json!({"servers": []}));
    assert_eq!(chat.say(&sidecar, "Go on").end.reason(), "stop");
    let log = rig.sim.log();
    assert!(log.messages("session/cancel").is_empty() && log.messages("session/close").is_empty());
}

#[test]
fn the_picker_names_each_default_and_says_where_a_model_can_be_had() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut on_server) = rig.open_agent(On::Server);
    on_server.say(&sidecar, "Hello");
    sidecar.close();
    rig.sim.edit(|script| Script { models: Model::family("claude-5", "Claude 5", &[]), ..script });
    let (sidecar, _) = rig.open_with(json!({"agentCommand": rig.sim.cli()}));
    let mut on_cli = AgentChat::new("other", &rig.dsh.workspace());
    on_cli.options["reasoningEffort"] = "high".into();
    assert_eq!(on_cli.say(&sidecar, "Hello").end.said(), OK);
    let set = rig.sim.log().messages("session/set_config_option").into_iter();
    assert_eq!(set.filter(|it| it.message["params"]["configId"] == "thought_level").count(), 0);
    let name = sidecar.request("listModels", json!({}))[0]["name"].take();
    assert_says(name.as_str().unwrap(), &["Default (Gemini", "CLI: Claude 5"]);

    rig.sim.edit(|script| Script { models: Script::new().models, ..script });
    sidecar.command("restart").unwrap();
    on_server.options["model"] = "claude-5".into();
    let refusal = on_server.say(&sidecar, "Think").end;
    assert_says(refusal.failure().1, &["Claude 5 is offered only by your Antigravity CLI"]);
}

#[test]
fn a_terminals_conversation_is_listed_read_and_continued_unless_it_is_open_there() {
    let rig = Rig::new(Script::new());
    let project = rig.dsh.workspace();
    let stored = |id: &str, cwd: &std::path::Path| TerminalConversation {
        id: id.into(),
        cwd: cwd.into(),
        title: id.into(),
        turns: 2,
    };
    let terminal = vec![stored("ours", &project), stored("elsewhere", &rig.dsh.home())];
    rig.sim.edit(|script| Script { terminal, ..script });
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    let call = |action: &str| {
        let wish = json!({"action": action, "cwd": project, "session": "ours", "sessionId": "main", "provider": "p"});
        sidecar.request("setup", wish)
    };
    let listed = call("listTerminal")["conversations"].take();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["title"]), (1, &json!("ours")));

    let command = rig.dsh.command(BINARY);
    let user = command.get_envs().find(|(name, _)| *name == "HOME").unwrap().1.unwrap();
    let presence = std::path::Path::new(user).join(".gemini/antigravity-cli/presence");
    fs_err::create_dir_all(&presence).unwrap();
    let lock = fs_err::File::create(presence.join("ours.lock")).unwrap();
    lock.file().lock().unwrap();
    assert_says(&call("readTerminal").to_string(), &["still open in a terminal"]);
    lock.file().unlock().unwrap();

    let events = call("readTerminal")["events"].to_string();
    assert_says(&events, &["system/message", "Question 2", "> Ran: step 2", "[a.txt](/a.txt)"]);
    call("adoptTerminal");
    assert_eq!(call("listTerminal")["conversations"], json!([]));
    assert_says(&call("readTerminal").to_string(), &["in DSH already"]);
    chat.options["hasHistory"] = true.into();
    assert_eq!(chat.say_and(&sidecar, "Go on", |card| panic!("{card:?} asks")).end.said(), OK);
    assert_eq!(rig.sim.log().messages("session/prompt")[0].message["params"]["sessionId"], "ours");
}
