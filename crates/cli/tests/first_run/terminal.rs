//! The questions that a terminal is asked, and a terminal that nobody sits at.

use testkit::dsh::Running;
use testkit::sim::Script;
use testkit::{assert_says, wait_for};

use crate::machine::*;

fn converse(machine: &Machine, command: &str, dialogue: &[(&str, &str)]) -> Running {
    let mut run = machine.dsh.spawn_in_terminal(machine.binary().arg(command));
    for (question, answer) in dialogue {
        wait_for(question, || run.stdout().contains(question).then_some(()));
        run.write_line(answer);
    }
    run
}

#[test]
fn login_asks_for_the_account_and_its_key() {
    let machine = Machine::new(Script::new().signed_out()).without_account();
    let login =
        converse(&machine, "login", &[("Type its number", "3"), ("Paste your", "key-3333")]);
    wait_for("the end", || login.stdout().contains("The key is in place").then_some(()));
    login.wait().answer();
    assert_eq!(first_turn(&machine.plugin()).said(), "ACP_OK");
    assert_eq!(machine.sim.log().launches().pop().unwrap().env["GEMINI_API_KEY"], "3333");
}

#[test]
fn the_risk_of_a_personal_sign_in_is_put_only_to_one_who_wants_provider_mode() {
    let machine = Machine::new(Script::new().signed_out()).without_account();
    let login = machine.follow_link(converse(&machine, "login", &[("Type its number", "1")]));
    assert_says(login.answer(), &["keep DSH's own default model"]);
    assert_omits(login.answer(), &["suspend"]);

    for (answer, is_ready) in [("", false), ("Yes", true)] {
        let probe = converse(&machine, "probe", &[("[y/N]", answer)]);
        let end = if is_ready { "ACP_OK" } else { "error:" };
        wait_for(end, || probe.stdout().contains(end).then_some(()));
        assert_says(&probe.wait().stdout, &["Google has said", "suspend"]);
        assert_eq!(machine.report(&["status"])["ready"], is_ready);
    }
}

#[test]
fn setup_offers_the_users_own_cli_and_then_asks_for_no_account() {
    let mut machine = Machine::new(Script::new()).without_account();
    machine.dsh = machine.dsh.with_program(&machine.sim.cli());
    for is_first in [true, false] {
        let mut setup = machine.binary();
        setup.args(["setup", "--profile=headless", "--dsh"]).arg(machine.dsh.executable());
        let mut setup = machine.dsh.spawn_in_terminal(&setup);
        if is_first {
            wait_for("the offer", || setup.stdout().contains("[Y/n]").then_some(()));
            setup.write_line("");
        }
        wait_for("the notice", || setup.stdout().contains("begin in the mode").then_some(()));
        assert_omits(setup.wait().answer(), &["Type its number"]);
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
