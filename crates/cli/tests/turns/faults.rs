//! A server that misbehaves, in each way that has been reported.

use serde_json::json;
use testkit::sidecar::Chat;
use testkit::sim::{Action, Exit, LaunchFailure, Script, SignIn, browse, step};
use testkit::{assert_says, wait_for};

use crate::{OK, Rig, bash};

#[test]
fn an_answer_whose_turn_never_ends_fails_and_the_process_is_replaced() {
    let rig = Rig::new(Script::new().once("hello", [step::text("All of it."), step::hang()]));
    let (sidecar, mut chat) = rig.open_with(json!({"timeoutMs": 5_000, "cancelGraceMs": 100}));
    let answer = chat.ask(&sidecar, "hello");
    assert_eq!((answer.failure().0, &*answer.text), ("ACP_TIMEOUT", "All of it."));
    assert_eq!(chat.ask(&sidecar, "next").said(), OK);
    assert_eq!((rig.held("All of it."), rig.counts()), (0, [2, 2, 0]));
    wait_for("the first process to end", || (rig.sim.alive().len() == 1).then_some(()));
}

#[test]
fn silence_gets_a_sign_of_life_then_a_failure_and_stop_needs_no_answer() {
    let rig =
        Rig::new(Script::new().once("first", [step::silence()]).once("second", [step::hang()]));
    let (sidecar, mut chat) = rig.open_with(json!({"timeoutMs": 6_000}));
    let answer = chat.ask(&sidecar, "first");
    assert!(answer.reasoning.contains("No word from Google"), "{answer:?}");
    let (code, message) = answer.failure();
    assert!(code == "ACP_TIMEOUT" && message.contains("timeoutMs"), "{message}");

    let generation = chat.say("second").start(&sidecar);
    rig.sim.wait_until("the second model call", |log| log.model_calls().len() == 2);
    sidecar.abort(generation.id());
    assert_eq!(chat.keep(generation).reason(), "aborted");
    assert_eq!(chat.ask(&sidecar, "third").said(), OK);
}

#[test]
fn a_death_before_or_during_the_answer_is_retried() {
    let at_launch = LaunchFailure { stderr: "oops".into(), exit: Exit::Code(3), times: Some(1) };
    let at = |method| Script::new().intercept(method, Some(1), Action::Die(Exit::Killed));
    for script in [
        Script { launch_failure: Some(at_launch), ..Script::new() },
        at("initialize"),
        at("session/new"),
        at("session/set_config_option"),
        at("session/prompt"),
        Script::new().once("", [step::text("Half"), step::die()]),
    ] {
        let rig = Rig::new(Script { children: 2, ..script });
        let (sidecar, mut chat) = rig.open();
        chat.options["model"] = "gemini-3.6-flash".into();
        assert_eq!(chat.ask(&sidecar, "my question").said(), OK);
        assert_eq!((rig.held("my question"), rig.counts()[0]), (1, 2), "{:?}", chat.retried);
        sidecar.close();
        rig.sim.wait_until_all_gone();
    }
}

#[test]
fn a_death_around_a_tool_run_keeps_the_result_and_runs_nothing_twice() {
    let while_it_runs =
        Script::new().once("deploy", [bash("ship"), step::wait_for("die"), step::die()]);
    let with_its_result =
        Script::new().once("deploy", [bash("ship")]).once("shipped", [step::die()]);
    for (script, dies_first) in [(while_it_runs, true), (with_its_result, false)] {
        let rig = Rig::new(Script { children: 2, ..script });
        let (sidecar, mut chat) = rig.open();
        let asked = chat.ask(&sidecar, "deploy");
        if dies_first {
            rig.sim.open_gate("die");
            rig.sim.wait_until_all_gone();
        }
        assert_eq!(chat.give_result(&asked, "shipped").run(&sidecar).said(), OK);
        assert_eq!((rig.held("shipped"), rig.sim.log().calls_sent(), rig.counts()[0]), (1, 1, 2));
    }
}

#[test]
fn a_process_that_fails_every_later_prompt_is_left_by_all() {
    let rig = Rig::new(Script::new().once("poison", [step::poison()]));
    let ((sidecar, mut chat), mut other) = (rig.open(), Chat::new("other"));
    other.ask(&sidecar, "hello");
    assert_eq!(
        (chat.ask(&sidecar, "poison").said(), &chat.retried),
        (OK, &vec!["TRANSPORT".into()])
    );
    assert_eq!((other.ask(&sidecar, "again").said(), other.retried.len()), (OK, 0));
    assert_eq!(rig.counts(), [2, 2, 2]);
}

#[test]
fn a_server_that_retries_the_turn_by_itself_runs_no_tool_twice() {
    let after_the_result = Script::new().once("shipped", [step::lose_engine()]);
    let while_it_runs =
        Script::new().once("deploy", [bash("ship"), step::wait_for("lose"), step::lose_engine()]);
    for (script, loses_first) in [(after_the_result, false), (while_it_runs, true)] {
        // Like a real model, it deploys whenever it is asked to and has no result.
        let rig =
            Rig::new(script.on("shipped", [step::text("Done.")]).on("deploy", [bash("ship")]));
        let (sidecar, mut chat) = rig.open();
        let asked = chat.ask(&sidecar, "deploy");
        if loses_first {
            rig.sim.open_gate("lose");
            rig.sim.wait_until("the retry", |log| {
                log.model_calls().len() == 2 || !log.messages("session/cancel").is_empty()
            });
        }
        assert_eq!(chat.give_result(&asked, "shipped").run(&sidecar).said(), "Done.");
        assert_eq!(rig.held("shipped"), 1);
    }
}

#[test]
fn noise_changes_nothing() {
    let late = [step::wait_for("late"), step::text("late"), step::call_unasked("bash", json!({}))];
    let rig = Rig::new(Script::new().once(
        "first",
        [
            step::stdout("Opening in existing browser session."),
            step::stdout(r#"{"half": "#),
            step::stdout(r#"{"jsonrpc":"2.0","id":9999,"result":{}}"#),
            step::stderr_flood(8_000_000),
            step::update(json!({"sessionUpdate": "weather", "sky": "blue"})),
            step::update(json!({"sessionUpdate": "agent_message_chunk", "content": 7})),
            step::request("fs/read_text_file", json!({"path": "/project/notes"})),
            step::request("_novel/thing", json!(null)),
            step::text("Clean."),
            step::reply_twice(),
            step::after_turn(late),
        ],
    ));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "first").said(), "Clean.");
    rig.sim.open_gate("late");
    let log = rig.sim.wait_until("the stray call's refusal", |log| !log.tool_results().is_empty());
    assert!(log.tool_results()[0].text.contains("Not run"));
    assert_eq!(
        (chat.ask(&sidecar, "second").said(), chat.retried.len(), rig.counts()),
        (OK, 0, [1, 1, 0])
    );
}

#[test]
fn text_that_comes_while_the_next_turn_is_set_up_is_not_its_answer() {
    let late = [step::wait_for("late"), step::text("late"), step::request("_sent", json!({}))];
    let script = Script::new().once("first", [step::text("One."), step::after_turn(late)]);
    let rig = Rig::new(script.intercept(
        "session/set_config_option",
        None,
        Action::WaitFor("set".into()),
    ));
    let (sidecar, mut chat) = rig.open();
    chat.ask(&sidecar, "first").said();
    chat.options["model"] = "gemini-3.6-flash".into();
    let generation = chat.say("second").start(&sidecar);
    rig.sim.wait_until("the switch", |log| !log.messages("session/set_config_option").is_empty());
    rig.sim.open_gate("late");
    rig.sim.wait_until("the late text", |log| {
        log.received().iter().any(|line| line.answers.is_some())
    });
    rig.sim.open_gate("set");
    assert_eq!(generation.wait().said(), OK);
}

#[test]
fn a_question_or_a_request_for_trust_is_not_granted() {
    let questions = ["Do you trust this workspace?", "Run dsh_bash?"]
        .map(|title| step::question(title, &["Yes", "No"]));
    let rig =
        Rig::new(Script::new().on("", questions.into_iter().chain([step::text("Going on.")])));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "hello").said(), "Going on.");
    let granted: Vec<_> = rig.sim.log().permissions().iter().map(|asked| asked.granted).collect();
    assert_eq!(granted, [false, false]);
}

#[test]
fn the_model_may_ask_the_bridge_for_its_resources() {
    let ask = step::builtin_asks("list_resources", "other", json!({"ServerName": "dsh-bridge"}));
    let rig = Rig::new(Script::new().once("", [ask]));
    let (sidecar, mut chat) = rig.open();
    assert_eq!(chat.ask(&sidecar, "hello").said(), OK);
    assert!(rig.sim.log().permissions()[0].granted);
}

#[test]
fn another_program_and_an_administrators_refusal_are_named() {
    let agy = json!({"protocolVersion": 1, "agentInfo": {"name": "Antigravity ACP Server", "version": "1"}});
    let forbidden = json!({"code": -32001, "message": "Not allowed"});
    for (method, action, says) in [
        ("initialize", Action::Reply(agy), "`agentCommand`"),
        ("session/new", Action::Fail(forbidden), "administrator"),
    ] {
        let rig = Rig::new(Script::new().intercept(method, None, action));
        let (sidecar, mut chat) = rig.open();
        assert_says(chat.ask(&sidecar, "hello").failure().1, &[says]);
        assert_eq!(chat.retried.len(), 0);
    }
}

#[test]
fn a_sign_in_link_is_known_by_its_address() {
    for lead in ["Bitte besuchen Sie ", "Open this page:\n\n"] {
        let sign_in = Some(SignIn { link_lead: lead.into(), ..SignIn::default() });
        let rig = Rig::new(Script { sign_in, ..Script::new() });
        let (sidecar, mut chat) = rig.open_with(json!({"openBrowser": false}));
        let mut generation = chat.say("hello").start(&sidecar);
        generation.read_until(|answer| answer.reasoning.contains("https://accounts.google.com/"));
        browse(&rig.sim.log().links()[0]).unwrap();
        assert_eq!(generation.wait().said(), OK);
    }
}

#[test]
fn text_after_a_call_reaches_dsh_also_when_the_result_is_handed_over() {
    for bytes in [10, 50_000] {
        let steps = [bash("ls"), step::text("Meanwhile. "), step::request("_sent", json!({}))];
        let rig = Rig::new(Script::new().once("list", steps));
        let (sidecar, mut chat) = rig.open();
        let asked = chat.ask(&sidecar, "list");
        rig.sim.wait_until("the text", |log| {
            log.received().iter().any(|line| line.answers.as_deref() == Some("_sent"))
        });
        let answer = chat.give_result(&asked, &"x".repeat(bytes)).run(&sidecar);
        assert_eq!(asked.text + answer.said(), format!("Meanwhile. {OK}"));
    }
}

#[test]
fn a_built_in_that_runs_unasked_stops_the_turn() {
    let view = step::builtin_unasked("view_file", "read", json!({"AbsolutePath": "/project/a"}));
    let rig = Rig::new(Script::new().once("", [view, step::silence()]));
    let (sidecar, mut chat) = rig.open();
    let answer = chat.ask(&sidecar, "hello");
    let (code, message) = answer.failure();
    assert!(code == "ACP_NATIVE_TOOLS_UNSUPPORTED" && message.contains("view_file"), "{message}");
    rig.sim.wait_until_all_gone();
}

#[test]
fn a_server_that_will_not_leave_is_gone_with_its_litter_however_the_sidecar_ends() {
    let script = Script {
        ignore_eof: true,
        ignore_sigterm: true,
        children: 2,
        litter_bytes: 1 << 30,
        ..Script::new()
    };
    let rig = Rig::new(script);
    let settings = json!({"disposeGraceMs": 100, "warmStart": false});
    let litter = || rig.sim.log().litter().iter().filter(|file| file.exists()).count();
    let started = || {
        let (sidecar, mut chat) = rig.open_with(settings.clone());
        chat.ask(&sidecar, "hello").said();
        assert_eq!((rig.sim.alive().len(), litter()), (3, 1));
        sidecar
    };
    assert!(started().close().success());
    assert_eq!(litter(), 0);
    rig.sim.wait_until_all_gone();

    started().kill();
    rig.sim.wait_until_all_gone();
    assert_eq!(litter(), 1);
    let _next_start = rig.open_with(settings.clone());
    wait_for("the sweep", || (litter() == 0).then_some(()));
}

#[test]
fn a_request_that_the_server_never_answers_times_out_and_the_next_turn_works() {
    for method in ["session/new", "session/set_config_option"] {
        let rig = Rig::new(Script::new().intercept(method, Some(1), Action::Hang));
        let (sidecar, mut chat) = rig.open_with(json!({"requestTimeoutMs": 4_000}));
        chat.options["model"] = "gemini-3.6-flash".into();
        let answer = chat.ask(&sidecar, "hello");
        assert!(answer.failure().1.contains("requestTimeoutMs"), "{answer:?}");
        assert_eq!((chat.run(&sidecar).said(), rig.counts()[0]), (OK, 2));
    }
}

#[cfg(unix)]
#[test]
fn a_machine_that_sleeps_through_the_deadline_gives_the_server_its_time_again() {
    use std::thread::sleep;
    use std::time::Duration;

    use testkit::dsh::{Process, Signal};

    let rig = Rig::new(Script::new().on("", [step::wait_for("awake"), step::text("Morning.")]));
    let (sidecar, mut chat) = rig.open_with(json!({"timeoutMs": 6_000}));
    let generation = chat.say("hello").start(&sidecar);
    rig.sim.wait_until("the model call", |log| log.model_calls().len() == 1);
    let process = Process { pid: sidecar.pid(), command: String::new() };
    process.signal(Signal::Stop);
    // The deadline, and more than a busy machine could be late for it.
    sleep(Duration::from_secs(6 + 21));
    process.signal(Signal::Continue);
    sidecar.command("status").unwrap();
    rig.sim.open_gate("awake");
    assert_eq!(generation.wait().said(), "Morning.");
}
