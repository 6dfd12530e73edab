//! What runs, and what its cards say.

use super::*;
use crate::agent::{Actor, Denial, Verdict};

#[test]
fn a_request_that_differs_from_its_card_is_asked_on_a_new_one() {
    let mut bench = Bench::server();
    bench.access = Access::Unknown;
    let patch = |line| Patch { action: command(line), is_subagents: false, stage: Stage::Asking };
    bench.feed(Input::Call("1".into(), patch("ls"), Box::default())).shows(&["asks ls"]);
    let first_card = bench.card.clone().unwrap();
    bench.feed(Input::Call("1".into(), patch("rm"), Box::default()));
    bench.shows(&["card rm Postponed", "asks rm"]);
    bench.feed(Input::Answer(first_card, Answer::Granted)).shows(&[]);
    bench.answer(Answer::Granted).shows(&["reply 1 Granted"]);
}

#[test]
fn the_table_asks_for_a_file_that_is_more_than_it_seems() {
    let plain =
        FileFacts { place: Place::Project, before: Some("".into()), ..FileFacts::default() };
    let verdict = |access: Access, action, file| {
        access.verdict(&Call { file: Some(file), ..Call::of(action) })
    };
    let in_place = |place| FileFacts { place, ..plain.clone() };
    assert_eq!(verdict(Access::WorkspaceWrite, edit("a"), plain.clone()), Verdict::Allow);
    for file in [
        FileFacts { is_hard_linked: true, ..plain.clone() },
        FileFacts { has_other_encoding: true, ..plain.clone() },
        FileFacts { before: None, ..plain.clone() },
        in_place(Place::Attachment),
    ] {
        assert_eq!(verdict(Access::WorkspaceWrite, edit("a"), file), Verdict::Ask);
    }
    assert_eq!(
        verdict(Access::ReadOnly, edit("plan.md"), in_place(Place::Artifact)),
        Verdict::Allow
    );
    let read = Action::Read { path: "token".into() };
    assert_eq!(
        verdict(Access::Full, read, in_place(Place::Credentials)),
        Verdict::Deny(Denial::Credentials)
    );
    let unreliable = Action::Unreliable { is_command: true };
    assert_eq!(verdict(Access::Unknown, unreliable, plain), Verdict::Deny(Denial::Unreliable));
}

#[test]
fn a_command_that_never_asked_says_so_and_stops_a_read_only_turn() {
    let mut bench = Bench::cli();
    bench.access = Access::WorkspaceWrite;
    bench.call(command("git"), Stage::Announced).call(command("git"), exited());
    bench.shows(&["card git Exited unasked"]);

    bench.access = Access::ReadOnly;
    bench.call_in(Place::Artifact, edit("plan.md"), done()).shows(&["card plan.md Done"]);
    bench.call(command("serve"), Stage::Announced).speak("Up.").skip().end_prompt().wait(200);
    assert_eq!(bench.log[0], "card serve Stopped unasked");
    assert!(bench.log[1].starts_with("fails: The agent ran a command without asking."));
}

#[test]
fn a_read_of_the_token_is_refused_where_it_asks_and_elsewhere_stops_the_turn() {
    let read = || Action::Read { path: "token".into() };
    let mut bench = Bench::cli();
    bench.call_in(Place::Credentials, read(), Stage::Announced);
    bench.call_in(Place::Credentials, read(), Stage::Asking);
    bench.shows(&["reply token Refused", "card token Denied"]);

    let mut bench = Bench::server();
    bench.call_in(Place::Credentials, read(), Stage::Announced).shows(&["Cancel"]).end_prompt();
    assert!(bench.log[1].contains("sign out"), "{:?}", bench.log);
}

#[test]
fn a_request_says_whose_it_may_be() {
    for (mut bench, is_marked, actor) in [
        (Bench::cli(), true, Actor::Subagent(Some("Tester".into()))),
        (Bench::cli(), false, Actor::Agent),
        (Bench::server(), false, Actor::Either),
    ] {
        bench.call(subagent("Tester"), done());
        let patch = Patch { action: command("ls"), is_subagents: is_marked, stage: Stage::Asking };
        bench.feed(Input::Call("ls".into(), patch, Box::default()));
        assert_eq!(bench.thread.call("ls").unwrap().actor, actor);
    }
}

#[test]
fn parallel_commands_ask_without_waiting_for_each_other() {
    let mut bench = Bench::server();
    bench.access = Access::Unknown;
    bench.call(command("a"), Stage::Asking).answer(Answer::Granted).skip();
    bench.call(command("b"), Stage::Asking).wait(100).shows(&["card a StillRunning", "asks b"]);
}

#[test]
fn two_answers_are_set_apart() {
    let mut bench = Bench::server();
    bench.call(subagent("Look"), Stage::Asking).call(subagent("Look"), done()).skip();
    bench.speak("One.").text("# Two").text(" more");
    bench.shows(&["text One.", "text \n\n# Two", "text  more"]);
}

#[test]
fn slow_work_with_no_prompt_open_is_one_turn() {
    let mut bench = Bench::cli();
    bench.start_in_background("make").end_prompt().wait(60_000).shows(&[]);
    bench.call(command("make"), exited()).wait(20_000);
    bench.call(edit("a"), Stage::Asking).call(edit("a"), done()).wait(20_000);
    bench.text("All").wait(9_000).speak(" done.").wait(500);
    bench.shows(&[
        "new turn",
        "card make Exited",
        "reply a Granted",
        "card a Done",
        "text All",
        "text  done.",
        "ends: stop",
    ]);
}

#[test]
fn a_warning_is_a_failure_only_if_the_model_did_not_write_it() {
    let warning = || Input::Event(Event::Warning("\n⚠ Hot\n".into(), failure("Hot")));
    let mut bench = Bench::cli();
    bench.feed(warning()).feed(Input::Event(Event::ResponseEnded)).end_prompt();
    bench.shows(&["text \n⚠ Hot\n", "ends: stop"]);
    bench.say("More").feed(warning()).end_prompt().shows(&["send More", "fails: Hot"]);
    bench.feed(warning()).wait(500).shows(&["new turn", "fails: Hot"]);
}

#[test]
fn what_waits_behind_an_approval_is_bounded() {
    let mut bench = Bench::server();
    bench.access = Access::Unknown;
    bench.call(command("ls"), Stage::Asking).skip();
    (0..17).for_each(|_| _ = bench.text(&"x".repeat(1_000_000)));
    assert_eq!(bench.log[..3], ["Cancel", "reply ls Unanswered", "card ls NeverRan"]);
    assert!(bench.skip().end_prompt().log[0].contains("16000000 bytes"));
}

#[test]
fn a_usage_in_the_middle_of_an_answer_adds_no_break() {
    // The first pair is from a recording of server 1.4.0.
    for [first, second] in [["###", " Status"], ["| a |\n", "| b |"], ["3.", "14"], ["中", "文"]]
    {
        let mut bench = Bench::server();
        bench.call(subagent("Look"), Stage::Asking).call(subagent("Look"), done());
        bench.speak(first).skip().wait(200).text(second).shows(&[&format!("text {second}")]);
    }
    Bench::server().speak("Console.").skip().text("Write").shows(&["text Write"]);
}
