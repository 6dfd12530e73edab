//! A command in our shell holds up no message, and ends only when the person means it to.

use super::*;

impl Bench {
    fn shell(&mut self, line: &str, news: ShellNews) -> &mut Self {
        self.feed(Input::Shell(line.into(), news))
    }

    fn serve(&mut self, line: &str) -> &mut Self {
        self.start_in_background(line).shell(line, ShellNews::Started)
    }

    fn has_logged(&self, line: &str) -> bool {
        self.log.iter().any(|logged| logged == line)
    }
}

#[test]
fn a_server_is_released_for_the_next_message_and_its_true_end_gets_a_card() {
    let mut bench = Bench::server();
    bench.serve("serve").say("Next");
    assert!(bench.has_logged(r#"Release("serve")"#) && !bench.has_logged("Cancel"));
    bench.skip().shell("serve", ShellNews::Released).call(command("serve"), exited());
    bench.wait(500).end_prompt().shows(&["Cancel", "send Next"]);
    assert_eq!(bench.speak("Done.").end_prompt().skip().thread.loose_ends().work.len(), 1);

    bench.shell("serve", ShellNews::Ended(Outcome::Exited { code: 1, output: String::new() }));
    bench.shows(&["new turn", "card serve Exited", "ends: stop"]);
    assert_eq!(bench.thread.loose_ends(), LooseEnds::default());
}

#[test]
fn a_brief_command_ends_by_itself_before_a_steer() {
    let mut bench = Bench::server();
    bench
        .call(command("ls"), Stage::Asking)
        .shell("ls", ShellNews::Started)
        .steer("Also")
        .wait(900);
    bench.shell("ls", ShellNews::Ended(Outcome::Stopped)).call(command("ls"), exited());
    bench.wait(500).end_prompt();
    assert!(bench.has_logged("card ls Exited") && bench.has_logged("send Also"));
    assert!(!bench.has_logged(r#"Release("ls")"#));
}

#[test]
fn stop_ends_the_turns_own_command_and_not_an_earlier_turns_server() {
    let mut bench = Bench::cli();
    bench.serve("serve").say("Test it").end_prompt();
    bench.call(command("test"), Stage::Asking).shell("test", ShellNews::Started).skip().stop();
    assert!(bench.has_logged(r#"Release("serve")"#) && !bench.has_logged(r#"Release("test")"#));
    bench.shell("serve", ShellNews::Released).end_prompt().wait(1_000);
    assert!(bench.has_logged("card test Stopped") && !bench.has_logged("card serve Stopped"));

    assert!(bench.feed(Input::Close).has_logged("StopCommands"));
}

#[test]
fn a_server_that_is_late_to_reach_our_shell_holds_the_message_only_until_then() {
    for has_chosen_to_wait in [false, true] {
        let mut bench = Bench::server();
        bench.start_in_background("serve").say("Next").shows(&["asks End it and send now"]);
        if has_chosen_to_wait {
            bench.answer(Answer::Unanswered);
        }
        assert!(bench.shell("serve", ShellNews::Started).has_logged(r#"Release("serve")"#));
    }
}

#[test]
fn a_command_that_our_shell_ends_at_the_close_is_told_of_after_a_restart() {
    let mut bench = Bench::server();
    bench
        .call(command("make"), Stage::Asking)
        .shell("make", ShellNews::Started)
        .speak("On it.")
        .wait(1_000);
    let killed = Outcome::Exited { code: 143, output: String::new() };
    bench.thread.handle(Input::Close, bench.now);
    let patch = Patch { action: command("make"), is_subagents: false, stage: Stage::Ended(killed) };
    bench.thread.handle(Input::Call("make".into(), patch, Box::default()), bench.now);
    assert_eq!(bench.thread.loose_ends().work.len(), 1);
}
