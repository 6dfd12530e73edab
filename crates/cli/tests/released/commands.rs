//! Every released command and flag is still understood.

use testkit::assert_says;
use testkit::sim::Script;

use crate::machine::Machine;

/// Each with the arguments that it needs, and then with those that it may take.
const COMMANDS: &[&str] = &[
    "",
    "doctor",
    "status",
    "probe",
    "login",
    "logout",
    "install",
    "models",
    "clean",
    "setup --profile web",
    "setup --profile web --dsh absent",
    "completions bash",
    "completions elvish",
    "completions fish",
    "completions powershell",
    "completions zsh",
];

const GLOBAL_FLAGS: &[&str] = &[
    "--command absent",
    "--arg --one --arg two",
    "--model gemini",
    "--auth gemini-api-key",
    "--set proxy=none --set warmStart=false",
    "--json",
];

const WRONG_USAGE: Option<i32> = Some(2);

#[test]
fn each_command_runs_with_no_more_arguments_than_before() {
    // With no DSH to find and no archive to fetch, `setup` and `install` end at once.
    let mut machine = Machine::new(Script::new());
    machine.dsh = machine.dsh.with_env("PATH", "").with_env("AGY_ACP_DOWNLOAD_URL", "absent.zip");
    assert_eq!(machine.run("no-such-command").status.code(), WRONG_USAGE);
    for command in COMMANDS {
        let run = machine.run(command);
        assert!(matches!(run.status.code(), Some(0 | 1)), "{command}: {run:?}");
    }
}

#[test]
fn each_global_flag_goes_before_or_after_any_command() {
    let machine = Machine::without_server();
    // Words are checked in order, so `--help` is reached only past valid ones.
    assert_eq!(machine.run("status --no-such-flag --help").status.code(), WRONG_USAGE);
    let flags = GLOBAL_FLAGS.join(" ");
    for command in COMMANDS {
        for line in [format!("{flags} {command} --help"), format!("{command} {flags} -h")] {
            assert_says(machine.run(&line).answer(), &["Usage:"]);
        }
    }
}

#[test]
fn the_version_and_the_help_are_printed() {
    let machine = Machine::without_server();
    for flag in ["--version", "-V"] {
        let expected = concat!("dsh-antigravity-acp ", env!("CARGO_PKG_VERSION"));
        assert_eq!(machine.run(flag).answer(), expected);
    }
    assert_says(machine.run("help setup").answer(), &["--profile", "[default: dsh]"]);
}
