//! What is particular to agent mode on the user's own CLI.

use serde_json::{Value, json};
use testkit::dsh::Dsh;
use testkit::sidecar::{AgentChat, Chat, Sidecar};
use testkit::sim::{Action, Model, Script, Sim, step};
use testkit::{assert_says, wait_for};

use crate::agent::On;
use crate::{BINARY, OK, Rig};

fn with_claude(script: Script) -> Script {
    let more = [
        Model::family("claude-5", "Claude 5", &[]),
        Model::family("gemini-4", "Gemini 4", &["high", "xhigh"]),
    ];
    Script { models: [script.models.clone(), more.concat()].concat(), ..script }
}

#[test]
fn one_on_the_path_is_offered_and_then_answers_with_no_account_and_no_server() {
    let sim = Sim::new(with_claude(Script::new()));
    let rig = Rig { dsh: Dsh::new().without_account().with_program(&sim.cli()), sim };
    let sidecar = Sidecar::start_for_good(rig.dsh.command(BINARY), json!({}));
    let offered = sidecar.page("state", json!({}))["cli"].take();
    assert_eq!((&offered["version"], &offered["isChosen"]), (&json!("1.5.18"), &json!(false)));

    let mut chat = AgentChat::new("main", &rig.dsh.workspace());
    let waiting = chat.step(&sidecar, "person", json!([{"text": "Hello"}]));
    sidecar.page("save", json!({"fields": {"agentCommand": offered["path"]}}));
    assert_eq!(waiting.wait().said(), OK);
    assert!(sidecar.listed_models().contains(&"claude-5".to_owned()));
    (chat.options["model"], chat.options["reasoningEffort"]) = ("gemini-4".into(), "xhigh".into());
    chat.say(&sidecar, "Think");
    assert_eq!(rig.last_model_call().model, "gemini-4-xhigh");

    let groups = wait_for("the quota", || {
        sidecar.page("state", json!({}))["cli"]["quota"]["groups"].as_array().cloned()
    });
    assert_eq!(
        (&groups[1]["models"], &groups[1]["tightest"]["percentLeft"]),
        (&json!(["claude-5"]), &json!(33))
    );
    assert_says(&sidecar.command("usage").unwrap(), &["Five Hour Limit Remaining: 71%"]);
    assert_says(&sidecar.command("doctor").unwrap(), &["1.5.18", "claude-5", "All is well"]);
    assert_says(
        &sidecar.command("status").unwrap(),
        &["Agent mode: on your Antigravity CLI 1.5.18"],
    );
    assert_says(
        &wait_for("the log", || {
            sidecar.command("report").ok().filter(|it| it.contains("CLI: 1.5.18"))
        }),
        &["`agentCommand` is set"],
    );
    assert_eq!(rig.sim.log().commands().iter().filter(|it| *it == "--version").count(), 1);
    assert_eq!((rig.counts()[0], rig.dsh.outbound_requests()), (1, vec![]));
}

#[test]
fn an_old_one_is_never_started_and_none_serves_dshs_tools() {
    let rig = Rig::new(Script { cli_version: "1.5.15".into(), ..Script::new() });
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    assert_says(chat.say(&sidecar, "Hello").end.failure().1, &["1.5.15", "agy update"]);
    assert_says(&sidecar.command("doctor").unwrap(), &["FAILED CLI", "agy update"]);
    let (sidecar, mut chat) = rig.open_with(json!({"command": rig.sim.cli()}));
    assert_says(chat.ask(&sidecar, "Hello").failure().1, &["`agentCommand`"]);
    assert!(rig.sim.log().launches().iter().all(|it| !it.args.contains(&"acp".to_owned())));
}

#[test]
fn signed_out_the_message_waits_until_the_user_has_signed_in_themselves() {
    let rig = Rig::new(Script::new().signed_out());
    let (sidecar, chat) = rig.open_agent(On::Cli);
    let waiting = chat.step(&sidecar, "person", json!([{"text": "Hello"}]));
    let is_told = |it: &Value| it["progress"]["step"] == "cliSignIn";
    wait_for("the panel", || sidecar.notified("progress").iter().any(is_told).then_some(()));
    rig.sim.edit(|script| Script { sign_in: None, ..script });
    assert_eq!(waiting.wait().said(), OK);
}

#[test]
fn sixteen_conversations_share_one_process_and_each_is_closed_when_it_is_let_go() {
    let rig = Rig::new(Script::new().on("", [step::wait_for("all"), step::text("Hi")]));
    let (sidecar, _) = rig.open_agent(On::Cli);
    let chats = (0..16).map(|id| AgentChat::new(&id.to_string(), &rig.dsh.workspace()));
    let steps: Vec<_> =
        chats.map(|chat| chat.step(&sidecar, "person", json!([{"text": "Hello"}]))).collect();
    rig.sim.wait_until("all sixteen at once", |log| log.model_calls().len() == 16);
    rig.sim.open_gate("all");
    steps.into_iter().for_each(|step| assert_eq!(step.wait().said(), "Hi"));
    (0..16).for_each(|id| sidecar.notify("close", json!({"sessionId": id.to_string()})));
    rig.sim.wait_until("every close", |log| log.messages("session/close").len() == 16);
    assert_eq!(rig.counts(), [1, 16, 0]);
}

#[test]
fn a_conversation_stays_with_the_program_that_began_it() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut on_server) = rig.open_agent(On::Server);
    on_server.say(&sidecar, "Hello");
    sidecar.configure(json!({"agentCommand": rig.sim.cli()}));
    let mut on_cli = AgentChat::new("second", &rig.dsh.workspace());
    for chat in [&mut on_cli, &mut on_server] {
        assert_eq!(chat.say(&sidecar, "Hello").cards.len(), 0);
    }
    let program = |id| sidecar.page("program", json!({"sessionId": id}))["program"].take();
    assert_eq!(["main", "second"].map(program), ["server", "cli"]);
    sidecar.configure(json!({}));
    assert_says(on_cli.say(&sidecar, "Hello").end.failure().1, &["Set `agentCommand` again"]);
}

#[test]
fn signing_out_ends_the_servers_answer_for_good_and_leaves_the_clis_alone() {
    let slow = [step::text("On"), step::wait_for("signed out"), step::text(" and on")];
    let rig = Rig::new(Script::new().on("Take long", slow));
    let sidecar = rig.open_with(json!({"agentCommand": rig.sim.cli()})).0;
    let chat = AgentChat::new("agent", &rig.dsh.workspace());
    let on_cli = chat.step(&sidecar, "person", json!([{"text": "Take long"}]));
    let on_server = sidecar.generate(Chat::new("provider").say("Take long").request());
    wait_for("both model calls", || (rig.sim.log().model_calls().len() == 2).then_some(()));

    sidecar.command("logout").unwrap();
    let ended = on_server.wait();
    assert_eq!(ended.failure().0, "ACP_AUTH_REQUIRED");
    assert_says(ended.failure().1, &["You signed out"]);
    rig.sim.open_gate("signed out");
    assert_eq!(on_cli.wait().said(), "On and on");
}

#[test]
fn a_failure_keeps_the_process_but_a_session_that_has_gone_mute_gets_a_new_one() {
    let script = Script::new().once("Spend", [step::error_text(testkit::QUOTA)]);
    let rig = Rig::new(Script { closes: Some(step::Closed::Empty), ..script });
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    assert_eq!(chat.say(&sidecar, "Spend").end.failure().0, "ACP_QUOTA_EXHAUSTED");
    assert_eq!(chat.say(&sidecar, "Hello").end.failure().0, "EMPTY_RESPONSE");
    assert_eq!(rig.sim.log().messages("initialize").len(), 1);
    assert_eq!(chat.say(&sidecar, "Hello").text, OK);
}

#[test]
fn a_resume_that_a_stop_has_left_running_never_meets_the_next_prompt() {
    let rig = Rig::new(Script::new());
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    chat.say(&sidecar, "Hello");
    sidecar.command("restart").unwrap();
    rig.sim.edit(|script| script.intercept("session/resume", Some(1), Action::Hang));
    let stopped = chat.step(&sidecar, "person", json!([{"text": "Unsent"}]));
    rig.sim.wait_until("the resume", |log| log.messages("session/resume").len() == 1);
    chat.stop(&sidecar);
    stopped.wait();

    let marked = "> **Antigravity:** The agent did not get your message “Unsent”.\n\n";
    assert_eq!(chat.say(&sidecar, "Again").text, format!("{marked}{OK}"));
    assert_eq!(rig.agents_prompts(), ["Hello", "Again"]);
    assert_eq!(rig.sim.log().messages("initialize").len(), 3);
}

#[test]
fn it_starts_in_an_empty_folder_with_its_own_keys_and_without_the_mirror() {
    let variables = [
        ("GEMINI_API_KEY", "key-1111"),
        ("AGY_LLM_GATEWAY_API_KEY", "key-2222"),
        ("AGY_ACP_DOWNLOAD_URL", "http://me:password@127.0.0.1:9/a.zip"),
        ("CLOUDSDK_AUTH_ACCESS_TOKEN", "another program's"),
    ];
    let dsh = variables.iter().fold(Dsh::new(), |dsh, (name, value)| dsh.with_env(name, value));
    let rig = Rig { dsh, sim: Sim::new(Script::new()) };
    let (sidecar, mut chat) = rig.open_agent(On::Cli);
    assert_eq!(chat.say(&sidecar, "Hello").text, OK);

    let launch = rig.sim.log().launches().pop().unwrap();
    let given = variables.map(|(name, _)| launch.env.get(name).map(String::as_str));
    assert_eq!(given, [Some("1111"), Some("2222"), None, None]);
    assert!(launch.cwd.starts_with(rig.dsh.home()), "{:?}", launch.cwd);
    assert_eq!(fs_err::read_dir(launch.cwd).unwrap().count(), 0);
}
