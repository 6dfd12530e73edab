//! Stops, silences, and the ends of sessions.

use super::*;

fn failed() -> Stage {
    Stage::Ended(Outcome::Failed(String::new()))
}

#[test]
fn a_stop_tells_a_command_that_ran_from_one_that_never_did() {
    let mut bench = Bench::server();
    bench.call(command("sleep"), Stage::Asking).skip().stop().shows(&["Cancel"]);
    bench.call(command("sleep"), failed()).end_prompt().shows(&["card sleep Stopped"]);

    bench.access = Access::Unknown;
    bench.say("Again").call(command("rm"), Stage::Asking).skip().stop();
    bench.call(command("rm"), failed()).end_prompt();
    bench.shows(&["Cancel", "reply rm Unanswered", "card rm NeverRan"]);
}

#[test]
fn a_stop_gives_a_command_in_the_background_its_end() {
    let mut bench = Bench::cli();
    bench.call(command("serve"), Stage::Asking).text("It").skip().stop().end_prompt();
    bench.call(command("serve"), failed());
    bench.shows(&["ends: ABORTED", "Cancel", "new turn", "card serve Stopped", "ends: stop"]);
}

#[test]
fn an_edit_that_ends_as_the_stop_comes_has_its_card() {
    let mut bench = Bench::cli();
    bench.call(edit("a"), Stage::Asking).skip().stop().end_prompt().call(edit("a"), done());
    bench.shows(&["Cancel", "card a Done"]);

    // This one's card had not been dealt yet.
    let mut bench = Bench::server();
    bench.call(command("sleep"), Stage::Asking).call(edit("a"), Stage::Asking).skip().stop();
    bench.call(edit("a"), done()).end_prompt();
    bench.shows(&["Cancel", "card sleep Stopped", "new turn", "card a Done", "ends: stop"]);
}

#[test]
fn a_stop_has_one_deadline_however_much_follows_it() {
    let mut bench = Bench::server();
    bench.stop().skip();
    (0..14).for_each(|_| _ = bench.wait(100).text("more"));
    bench.shows(&[]).wait(100).shows(&["RetireProcess", "Leave"]);
}

#[test]
fn a_stop_leaves_alone_what_an_earlier_turn_started() {
    let mut bench = Bench::cli();
    bench.start_in_background("serve").obstacles.push(None);
    assert!(!bench.say("Next").stop().log.contains(&"Cancel".into()));
    assert_eq!(bench.thread.work().count(), 1);
}

#[test]
fn a_silent_subagent_is_named_and_waited_for() {
    let mut bench = Bench::server();
    bench.call(subagent("Tester"), done()).wait(5_000_000);
    bench.shows(&["card Tester StillRunning", "panel Still running: the subagent “Tester”."]);
    bench.speak("It passed.").end_prompt().shows(&["text It passed.", "ends: stop"]);
    assert!(!bench.thread.is_busy());
}

#[test]
fn a_subagent_outlasts_a_prompt_that_the_cli_ends_early() {
    let refuse = |bench: &mut Bench| {
        bench.access = Access::ReadOnly;
        bench.call(edit("a.txt"), Stage::Asking);
    };
    let fail = |bench: &mut Bench| {
        bench.feed(Input::Event(Event::Warning("⚠ Quota".into(), failure("No quota."))));
    };
    for end_early in [refuse, fail] {
        let mut bench = Bench::cli();
        end_early(bench.call(subagent("Tester"), done()));
        bench.end_prompt().skip().wait(5_000_000).shows(&[]);
        assert_eq!(bench.thread.work_without_a_job().len(), 1);

        // The next prompt is held open for it.
        bench.say("Go on").speak("It passed.").end_prompt().skip();
        assert!(!bench.thread.is_busy());
    }
}

#[test]
fn a_standing_timer_outlasts_its_prompt_until_the_person_ends_it() {
    let timer = Action::Timer { task: "Look".into(), is_standing: true, input: Default::default() };
    let mut bench = Bench::cli();
    bench.call(timer, done()).speak("Set.").end_prompt().skip().wait(5_000_000).shows(&[]);
    bench.feed(Input::StopWork).shows(&["Cancel", "new turn", "card Look Stopped", "ends: stop"]);
}

#[test]
fn a_command_of_an_earlier_turn_neither_stops_the_clock_nor_is_ended_by_it() {
    let mut bench = Bench::cli();
    bench.start_in_background("serve").end_prompt().say("Next").skip().wait(600_000);
    assert!(
        bench.log[1].contains("said nothing for 600 s") && bench.log.len() == 2,
        "{:?}",
        bench.log
    );
    assert_eq!(bench.thread.work().count(), 1);
}

#[test]
fn a_sleeping_machine_does_not_use_the_silence_up() {
    let mut bench = Bench::server();
    bench.now += Duration::from_secs(9_000);
    bench.feed(Input::Tick).wait(500_000).shows(&[]);
}

#[test]
fn a_turn_ends_when_the_agent_has_spoken_though_its_prompt_is_held() {
    let mut bench = Bench::server();
    bench
        .call(command("serve"), Stage::Asking)
        .speak("Up.")
        .skip()
        .wait(500)
        .shows(&["ends: stop"]);
    bench.wait(5_000_000).shows(&[]).call(command("serve"), exited()).speak("Down.").end_prompt();
    bench.shows(&["new turn", "card serve Exited", "text Down.", "ends: stop"]);
}

#[test]
fn a_program_that_dies_with_no_prompt_open_fails_a_turn() {
    let mut bench = Bench::cli();
    bench.start_in_background("serve").end_prompt().feed(Input::Lost(failure("It died.")));
    bench.shows(&["Leave", "new turn", "card serve Stopped", "fails: It died."]);

    let mut bench = Bench::cli();
    bench
        .speak("Done.")
        .end_prompt()
        .skip()
        .feed(Input::Lost(failure("It died.")))
        .shows(&["Leave"]);
}

#[test]
fn before_a_process_ends_its_prompt_is_cancelled_and_its_engine_given_time() {
    let mut bench = Bench::server();
    bench.call(command("sleep"), Stage::Asking).skip().feed(Input::Ending(failure("Restarted.")));
    bench.end_prompt().wait(1_900).shows(&["Cancel", "card sleep Stopped", "fails: Restarted."]);
    bench.wait(100).shows(&["Leave"]);
    assert_eq!(bench.thread.loose_ends(), LooseEnds::default());
}

#[test]
fn after_a_crash_the_loose_ends_are_told_and_turns_end_all_the_same() {
    let mut crashed = Bench::server();
    crashed.call(command("sleep"), Stage::Asking).steer("Hurry");
    let mut bench = Bench::new(Abilities::default(), crashed.thread.loose_ends());
    bench.say("Hello").speak("Hi.").wait(500).shows(&[
        "remark When DSH or the plugin ended, the command “sleep” was stopped while it ran.",
        "remark The agent did not get your message “Hurry”.",
        "send Hello",
        "text Hi.",
        "ends: stop",
    ]);
    // That engine ignores a cancel too.
    bench.say("More").wait(1_500).shows(&["Cancel", "RetireProcess", "Leave", "send More"]);
}

#[test]
fn a_session_is_left_only_when_nothing_runs_in_it() {
    let mut bench = Bench::cli();
    bench.start_in_background("serve").end_prompt().feed(Input::MustLeave).wait(5_000_000);
    bench.say("Next").speak("Yes.").end_prompt().shows(&["send Next", "text Yes.", "ends: stop"]);
    bench.call(command("serve"), exited()).skip().speak("Done.").wait(500);
    bench.shows(&["text Done.", "Leave", "ends: stop"]);
}

#[test]
fn beside_running_work_a_turn_ends_though_nothing_marks_the_end_of_the_response() {
    let mut bench = Bench::server();
    bench.call(command("serve"), Stage::Asking).answer(Answer::Granted).text("It serves.").skip();
    bench.wait(19_000).shows(&[]).wait(1_500).shows(&["ends: stop"]);
}
