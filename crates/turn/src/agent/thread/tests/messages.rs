//! Each message is sent once, before the agent's next action, or is marked as not sent.

use super::*;

#[test]
fn a_message_that_a_stop_overtakes_is_marked() {
    let mut bench = Bench::idle_server();
    bench.obstacles.push(None);
    bench.say("Hello").stop().shows(&[
        "ends: ABORTED",
        "AbandonPreparation",
        "new turn",
        "remark The agent did not get your message “Hello”.",
        "ends: stop",
    ]);
    assert_eq!(bench.thread.loose_ends(), LooseEnds::default());
}

#[test]
fn a_failure_marks_its_message_and_continue_sends_it() {
    let mut bench = Bench::idle_server();
    bench.obstacles.push(Some(failure("No way.").into()));
    bench.say("Hello").shows(&["fails: The agent did not get your message “Hello”. No way."]);
    bench.feed(Input::Step(0, Cause::Continue, Vec::new())).shows(&["send Hello"]);
    bench.feed(Input::Lost(failure("It died."))).skip();
    bench.feed(Input::Step(0, Cause::Continue, Vec::new())).shows(&["send Continue."]);
}

#[test]
fn a_session_is_given_up_only_on_the_persons_word() {
    let locked = || Some(Obstacle::Doubt(Doubt::CannotResume(failure("locked"))));
    let mut bench = Bench::idle_server();
    bench.obstacles = vec![locked(), locked(), locked()];
    bench.say("Hello").skip().choose("Try again");
    bench.shows(&["card Start over and send Answered", "asks Start over and send"]);
    assert!(bench.thread.outbox.accepted.is_empty());
    assert!(bench.answer(Answer::Unanswered).log[1].contains("did not get your message"));
    assert!(bench.say("Again").choose("重新开始并发送").log.contains(&"send Again".into()));
}

#[test]
fn on_the_server_a_steer_waits_for_the_running_edit_and_comes_before_the_next() {
    let mut bench = Bench::server();
    bench.call(edit("1"), Stage::Asking).skip().steer("Stop").shows(&[]);
    bench.call(edit("2"), Stage::Asking).shows(&[]).call(edit("1"), done()).end_prompt();
    bench.shows(&["card 1 Done", "Cancel", "reply 2 Unanswered", "card 2 NeverRan", "send Stop"]);
}

#[test]
fn a_prompt_is_not_cancelled_before_the_agent_has_shown_that_it_holds_it() {
    let mut bench = Bench::server();
    bench.steer("And this").wait(60_000).shows(&[]).text("Well").end_prompt();
    bench.shows(&["Cancel", "text Well", "send And this"]);
}

#[test]
fn on_the_cli_a_steer_goes_out_at_once_and_the_command_runs_on() {
    let mut bench = Bench::cli();
    bench.call(command("make"), Stage::Asking).skip().steer("Also").end_prompt();
    bench.shows(&[
        "card make StillRunning",
        "send Also",
        "panel Still running: the command “make”.",
    ]);
    bench.call(command("make"), exited()).speak("Both.").end_prompt();
    bench.shows(&["card make Exited", "text Both.", "ends: stop"]);
}

#[test]
fn a_steer_that_is_taken_back_holds_nothing_up() {
    let mut bench = Bench::server();
    bench.call(edit("1"), Stage::Asking).feed(Input::Steered("id".into()));
    bench.call(edit("2"), Stage::Asking).skip().feed(Input::Withdrawn("id".into()));
    bench.shows(&["reply 2 Granted"]);
}

#[test]
fn work_that_holds_a_message_is_ended_or_waited_for_as_the_person_chooses() {
    const END: &str = "End it and send now";
    let held = || {
        let mut bench = Bench::server();
        bench.start_in_background("serve").say("Next").shows(&[&format!("asks {END}")]);
        bench
    };
    let mut bench = held();
    bench.choose(END).end_prompt();
    bench.shows(&["Cancel", &format!("card {END} Answered"), "send Next", "card serve Stopped"]);

    let mut bench = held();
    bench.choose("Wait").wait(5_000_000);
    bench.shows(&[&format!("card {END} Answered"), "panel Still running: the command “serve”."]);
    bench.call(command("serve"), exited()).end_prompt().shows(&[
        "Cancel",
        "card serve Exited",
        "send Next",
    ]);

    let mut bench = held();
    bench.call(command("serve"), exited()).end_prompt();
    bench.shows(&["Cancel", &format!("card {END} NeverRan"), "card serve Exited", "send Next"]);
}

#[test]
fn the_rest_of_a_response_is_refused_before_the_cancel_and_a_later_request_moves_the_session() {
    let abilities = Abilities { dies_of_a_late_reply: true, ..Abilities::default() };
    let mut bench = Bench::new(abilities, LooseEnds::default()).prompted();
    bench.access = Access::Unknown;
    bench.call(command("1"), Stage::Asking).skip().stop();
    bench.shows(&["reply 1 Unanswered", "card 1 NeverRan"]);
    bench.wait(40).call(command("2"), Stage::Asking).wait(40).shows(&["reply 2 Unanswered"]);
    bench.wait(20).shows(&["Cancel"]);
    bench.call(command("3"), Stage::Asking).end_prompt();
    bench.shows(&["reply 3 Unanswered", "RetireProcess", "Leave"]);
}

#[test]
fn the_cli_gets_no_second_prompt_while_its_model_responds_since_that_response_would_run() {
    let mut bench = Bench::cli();
    bench.text("I will").skip().steer("Stop").end_prompt().shows(&["Cancel", "send Stop"]);

    let mut bench = Bench::cli();
    bench.start_in_background("serve").end_prompt().say("Edit it").text("I will").skip();
    bench.steer("Stop").wait(5_000).shows(&[]);
    bench.call(edit("a"), Stage::Asking).end_prompt();
    bench.shows(&["reply a Unanswered", "card a NeverRan", "send Stop"]);
}

#[test]
fn an_edit_that_never_reports_its_end_does_not_hold_a_message_for_ever() {
    let mut bench = Bench::server();
    bench.call(edit("a"), Stage::Asking).skip().steer("Stop").call(edit("b"), Stage::Asking);
    assert!(bench.wait(31_000).log.contains(&"Cancel".into()));
}

#[test]
fn the_cli_may_be_silent_after_a_steer_for_as_long_as_its_command_runs() {
    let mut bench = Bench::cli();
    bench.call(command("test"), Stage::Asking).steer("Also lint").end_prompt().skip();
    bench.wait(5_000_000).shows(&[]);
}

#[test]
fn a_session_that_answers_no_prompt_is_left_once_the_person_ends_its_work() {
    let mut bench = Bench::cli();
    bench.start_in_background("serve").end_prompt().say("One").feed(Input::MustLeave);
    let empty = Finish::Error { failure: failure("Not a word.") };
    bench.feed(Input::Event(Event::PromptEnded(empty, None))).skip();
    bench.say("Two").wait(5_000).shows(&["asks End it and send now"]);
    bench.choose("End it and send now").wait(5_000);
    assert!(
        bench.log.contains(&"Leave".into()) && bench.log.contains(&"send Two".into()),
        "{:?}",
        bench.log
    );
}

#[test]
fn a_command_that_starts_unasked_just_as_a_message_cancels_has_its_card() {
    let mut bench = Bench::server();
    bench.steer("Stop").text("Well").skip().call(command("make"), Stage::Announced);
    bench.call(command("make"), Stage::Ended(Outcome::Failed(String::new()))).end_prompt();
    assert!(bench.log.contains(&"card make Stopped".into()), "{:?}", bench.log);
}
