//! The questions that a terminal is asked, and a terminal that nobody sits at.

use testkit::dsh::Running;
use testkit::sim::Script;
use testkit::{assert_says, wait_for};

use crate::machine::*;

fn log_in(machine: &Machine, dialogue: &[(&str, &str)]) -> Running {
    let mut login = machine.dsh.spawn_in_terminal(machine.binary().arg("login"));
    for (question, answer) in dialogue {
        wait_for(question, || login.stdout().contains(question).then_some(()));
        login.write_line(answer);
    }
    login
}

#[test]
fn login_asks_for_the_account_and_its_key() {
    let machine = Machine::new(Script::new().signed_out()).without_account();
    let login = log_in(&machine, &[("Type its number", "3"), ("Paste your", "key-3333")]);
    wait_for("the end", || login.stdout().contains("The key is in place").then_some(()));
    login.wait().answer();
    assert_eq!(first_turn(&machine.plugin()).said(), "ACP_OK");
    assert_eq!(machine.sim.log().launches().pop().unwrap().env["GEMINI_API_KEY"], "3333");
}

#[test]
fn only_a_yes_after_googles_words_allows_dshs_tools_on_a_personal_sign_in() {
    for (answer, is_ready) in [("", false), ("Yes", true)] {
        let machine = Machine::new(Script::new().signed_out()).without_account();
        let login = log_in(&machine, &[("Type its number", "1"), ("[y/N]", answer)]);
        assert_says(machine.follow_link(login).answer(), &["Google has said", "suspend", "[y/N]"]);
        assert_eq!(machine.report(&["status"])["ready"], is_ready);
    }
}

#[test]
fn under_ci_a_terminal_counts_as_nobody() {
    let machine = Machine::new(Script::new().signed_out()).with_env("CI", "true");
    let mut headless = machine.dsh.profile_command("headless", Vec::new());
    let run = machine.dsh.spawn_in_terminal(headless.arg("Hello")).wait();
    assert!(!run.status.success(), "{run:?}");
    assert_says(&run.stdout, &["ACP_AUTH_REQUIRED", "nobody is here"]);
}
