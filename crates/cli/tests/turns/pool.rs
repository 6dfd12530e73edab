//! How many processes and sessions there are: the cap, the queue and the spare.

use serde_json::json;
use testkit::dsh::text;
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::{Action, Script, SignIn, browse, step};
use testkit::wait_for;

use crate::{BINARY, OK, Rig, bash, side_call};

#[test]
fn at_the_cap_a_process_is_retired_and_its_conversations_resume() {
    let rig = Rig::new(Script::new());
    let (sidecar, _) = rig.open_with(json!({"maxSessionsPerProcess": 2}));
    let mut chats = ["a", "b", "c"].map(Chat::new);
    for chat in &mut chats {
        chat.ask(&sidecar, "remember 42").said();
    }
    wait_for("the first process to end", || (rig.sim.alive().len() == 1).then_some(()));
    chats[0].ask(&sidecar, "what was it?").said();
    assert_eq!((rig.held("remember 42"), rig.counts()), (1, [2, 3, 1]));
}

#[test]
fn side_calls_never_move_a_conversation_where_that_is_slow() {
    let rig = Rig::new(Script::new().slow_to_open());
    let (sidecar, mut chat) = rig.open();
    for _ in 0..9 {
        chat.ask(&sidecar, "go on").said();
        side_call(&chat, "compaction").run(&sidecar).said();
    }
    // The conversation's, the compactions', and one for the turn that follows a real compaction.
    assert_eq!(rig.counts(), [4, 1 + 9 + 1, 0]);
}

#[test]
fn a_title_that_hangs_delays_no_turn() {
    let rig = Rig::new(Script::new().side_calls([step::silence()]));
    let (sidecar, mut chat) = rig.open();
    let _title = side_call(&chat, "session-title").start(&sidecar);
    assert_eq!(chat.ask(&sidecar, "hello").said(), OK);
    rig.sim.wait_until("the title's model call", |log| log.model_calls().len() == 2);
    assert_eq!(chat.ask(&sidecar, "again").said(), OK);
}

#[test]
fn turns_queue_when_all_are_busy_and_can_be_stopped_there() {
    let rig = Rig::new(Script::new().on("hold", [step::wait_for("go"), step::text("Free.")]));
    let (sidecar, mut chat) = rig.open_with(json!({"maxActiveToolSessions": 1}));
    let holding = chat.say("hold").start(&sidecar);
    rig.sim.wait_until("its model call", |log| log.model_calls().len() == 1);
    let [stopped, patient] = ["stopped", "patient"].map(|id| {
        let mut generation = Chat::new(id).say("hello").start(&sidecar);
        generation.read_until(|so_far| so_far.reasoning.contains("Waiting for a free"));
        generation
    });
    sidecar.abort(stopped.id());
    assert_eq!(stopped.wait().reason(), "aborted");
    rig.sim.open_gate("go");
    assert_eq!(
        (holding.wait().said(), patient.wait().said(), rig.counts()),
        ("Free.", OK, [1, 2, 0])
    );
}

#[test]
fn a_parent_whose_tool_waits_for_subagents_does_not_starve_them() {
    let rig = Rig::new(Script {
        call_deadline_ms: 100_000,
        ..Script::new().once("delegate", [bash("wait for them")])
    });
    let (sidecar, mut parent) = rig.open_with(json!({"maxActiveToolSessions": 1}));
    let asked = parent.ask(&sidecar, "delegate");
    assert_eq!(Chat::new("sub").ask(&sidecar, "work").said(), OK);
    assert_eq!(parent.give_result(&asked, "all done").run(&sidecar).said(), OK);
    assert_eq!(["all done", "timed out after"].map(|text| rig.held(text)), [1, 0]);
}

#[test]
fn many_conversations_at_once_all_finish_their_tool_rounds() {
    let rig = Rig::new(Script::new().on("result of", [step::echo()]).on("start", [bash("ls")]));
    let (sidecar, _) = rig.open();
    std::thread::scope(|scope| {
        for number in 0..24 {
            let sidecar = &sidecar;
            scope.spawn(move || {
                let (mut chat, result) =
                    (Chat::new(&format!("c{number}")), format!("result of {number}."));
                for _ in 0..2 {
                    let asked = chat.ask(sidecar, "start");
                    assert!(
                        chat.give_result(&asked, &result).run(sidecar).said().contains(&result)
                    );
                }
                assert_eq!(chat.retried, [""; 0]);
            });
        }
    });
    assert_eq!((rig.sim.log().calls_sent(), rig.counts()[1]), (48, 24));
}

#[test]
fn a_spare_serves_the_next_conversation_with_the_same_system_prompt() {
    let rig = Rig::new(Script::new().slow_to_open());
    let sidecar = Sidecar::start_for_good(rig.command(BINARY), json!({}));
    Chat::new("first").ask(&sidecar, "hello").said();
    let spare =
        rig.sim.wait_until("a spare", |log| log.sessions_opened() == 2).sessions().remove(1);
    assert_eq!(rig.sim.log().model_calls().len(), 1);

    rig.sim.edit(|script| script.intercept("session/new", None, Action::WaitFor("open".into())));
    Chat::new("second").ask(&sidecar, "hello").said();
    assert_eq!(rig.last_model_call().session, spare.id);

    rig.sim.open_gate("open");
    let mut other = Chat::new("third");
    other.messages[0]["content"] = json!([text("Other instructions.")]);
    other.ask(&sidecar, "hello").said();
    assert_eq!(["Other instructions.", "You are in DSH."].map(|text| rig.held(text)), [1, 0]);
}

#[test]
fn once_signed_in_the_server_and_a_spare_start_with_the_host_and_lapse_when_idle() {
    let rig = Rig::new(Script { sign_in: Some(SignIn::default()), ..Script::new().slow_to_open() });
    let start = |settings| Sidecar::start_for_good(rig.command(BINARY), settings);
    let sidecar = start(json!({"openBrowser": false}));
    let generation = Chat::new("first").say("hello").start(&sidecar);
    browse(&sidecar.link_shown_in(&generation)).unwrap();
    generation.wait().said();
    rig.sim.wait_until("a spare", |log| log.sessions_opened() == 2);
    sidecar.close();

    let cold = start(json!({"warmStart": false}));
    assert!(cold.command("status").unwrap().contains("server processes: 0"));

    let _warm = start(json!({"idleProcessTimeoutMs": 1_000}));
    rig.sim.wait_until("a spare", |log| log.sessions_opened() == 3);
    rig.sim.wait_until_all_gone();
    assert_eq!((rig.counts(), rig.sim.log().model_calls().len()), ([2, 3, 0], 1));
}
