//! The binary as `bash` and `zsh`, with the test as its supervisor.

#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use supervised_shell::{Installation, Markers, NOT_RUN, Order, Plan, Report, Request, SHELLS};
use tempfile::TempDir;
use testkit::{assert_says, wait_for};

const BINARY: &str = env!("CARGO_BIN_EXE_dsh-antigravity-acp");

struct Supervisor {
    folder: TempDir,
    installation: Installation,
    listener: UnixListener,
}

/// The supervisor's end of one command.
struct Keeper(BufReader<UnixStream>);

impl Supervisor {
    fn new() -> Self {
        let folder = TempDir::with_prefix("it's ").unwrap();
        let markers = Markers { command: "IS_COMMAND", owner: "OWNER" };
        let (installation, listener) =
            Installation::create(folder.path(), Path::new(BINARY), markers).unwrap();
        Self { folder, installation, listener }
    }

    /// As a caller starts something other than a command, such as an MCP server.
    fn helper(&self, shell: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(shell.as_ref());
        let variables = self.installation.variables().unwrap();
        command.envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))));
        command.args(["-c", line]).env("HOME", self.folder.path().join("home")).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    fn command(&self, shell: impl AsRef<Path>, line: &str) -> Child {
        self.helper(shell, line).env("IS_COMMAND", "1").env("OWNER", "me").spawn().unwrap()
    }

    /// Takes the next request, and runs its line.
    fn run(&self, takes_input: bool) -> (Keeper, Request) {
        let mut keeper = Keeper(BufReader::new(self.listener.accept().unwrap().0));
        let request: Request = keeper.read().unwrap();
        keeper.order(Order::Run(Plan {
            program: real(&request.shell),
            arguments: vec!["-c".into(), request.line.clone()],
            environment: vec![("PATH".into(), "/usr/bin:/bin".into())],
            takes_input,
            keeps_children: true,
        }));
        (keeper, request)
    }
}

impl Keeper {
    fn read<T: serde::de::DeserializeOwned>(&mut self) -> Option<T> {
        let line = (&mut self.0).lines().next()?.unwrap();
        Some(serde_json::from_str(&line).unwrap())
    }

    fn order(&mut self, order: Order) {
        // It is one write, since the keeper may exit before it has the line's end.
        let line = serde_json::to_string(&order).unwrap() + "\n";
        self.0.get_mut().write_all(line.as_bytes()).unwrap();
    }

    /// The number that the command prints first.
    fn printed_pid(&mut self) -> String {
        let Some(Report::Output { text, .. }) = self.read() else { panic!("no output") };
        text.trim().to_owned()
    }

    fn exit_code(&mut self) -> u8 {
        loop {
            if let Report::Exited(code) = self.read().unwrap() {
                return code;
            }
        }
    }

    fn finish(&mut self) {
        let code = self.exit_code();
        self.order(Order::Finish(code));
    }
}

fn real(shell: &str) -> PathBuf {
    which::which(shell).unwrap_or_else(|_| panic!("{shell} is not installed"))
}

fn outcome(child: Child) -> (String, i32) {
    let output = child.wait_with_output().unwrap();
    (String::from_utf8(output.stdout).unwrap(), output.status.code().unwrap())
}

fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[test]
fn a_line_comes_unchanged_by_the_path_and_by_the_start_up_file() {
    let supervisor = Supervisor::new();
    let line = " printf '%s' \"汉 $OWNER\r\"; echo oops >&2\nexit 3 ";
    for shell in SHELLS {
        for program in [shell.into(), real(shell)] {
            let front = supervisor.command(&program, line);
            let (mut keeper, request) = supervisor.run(true);
            assert_eq!([&*request.shell, &request.line, &request.owner], [shell, line, "me"]);
            keeper.finish();
            assert_eq!(outcome(front), ("汉 \roops\n".into(), 3), "{program:?}");
        }
    }
}

#[test]
fn what_is_no_command_gets_the_real_shell_with_the_users_own_start_up_file() {
    let supervisor = Supervisor::new();
    let own = supervisor.folder.path().join("home/.zshenv");
    fs_err::create_dir(own.parent().unwrap()).unwrap();
    fs_err::write(&own, "OWN=read").unwrap();
    for shell in SHELLS {
        for program in [shell.into(), real(shell)] {
            let mut helper = supervisor.helper(&program, "echo $OWN");
            helper.env("SUPERVISED_SHELL_BASH_ENV", &own);
            assert_eq!(outcome(helper.spawn().unwrap()), ("read\n".into(), 0), "{program:?}");
        }
        let (environment, _) = outcome(supervisor.helper(shell, "env -u HOME").spawn().unwrap());
        assert!(!environment.contains("it's "), "{environment}");
    }
}

#[test]
fn with_no_supervisor_nothing_runs_and_what_runs_ends() {
    let supervisor = Supervisor::new();
    let front = supervisor.command("bash", "trap '' TERM; sleep 900 & echo $!; wait");
    let pid = supervisor.run(true).0.printed_pid();
    assert_says(&outcome(front).0, &["supervisor has gone"]);
    wait_for("the command to end", || (!is_running(&pid)).then_some(()));

    assert_eq!(supervisor.installation.damaged_file(), None);
    let socket = supervisor.folder.path().join("s");
    fs_err::remove_file(&socket).unwrap();
    assert_eq!(supervisor.installation.damaged_file(), Some(&*socket));
    for shell in SHELLS {
        let (output, code) = outcome(supervisor.command(shell, "echo $((40 + 2))th"));
        assert!(output.starts_with("[Not run") && code == i32::from(NOT_RUN), "{output}");
    }
}

#[test]
fn a_command_reads_what_is_typed_only_if_it_takes_input() {
    let supervisor = Supervisor::new();
    for (takes_input, printed) in [(true, "typed\n"), (false, "")] {
        let mut front = supervisor.command("bash", "cat");
        front.stdin.take().unwrap().write_all(b"typed\n").unwrap();
        supervisor.run(takes_input).0.finish();
        assert_eq!(outcome(front), (printed.into(), 0));
    }
}

#[test]
fn a_command_outlives_the_kill_of_its_shell_until_it_is_stopped() {
    let supervisor = Supervisor::new();
    let mut front = supervisor.command("bash", "echo $$; exec sleep 900");
    let (mut keeper, _) = supervisor.run(true);
    let pid = keeper.printed_pid();
    let kill = format!("kill -KILL -- -{}", front.id());
    assert!(Command::new("bash").args(["-c", &kill]).status().unwrap().success());
    front.wait().unwrap();
    assert_eq!(keeper.read(), Some(Report::Abandoned));
    assert!(is_running(&pid));
    keeper.order(Order::Stop);
    assert_eq!(keeper.exit_code(), 143);
}

#[test]
fn a_released_command_lets_its_caller_go_on_and_writes_to_its_log() {
    let supervisor = Supervisor::new();
    let [gate, log] = ["gate", "log"].map(|name| supervisor.folder.path().join(name));
    let line = format!("echo 1; until [ -e \"{}\" ]; do sleep 0.01; done; echo 2", gate.display());
    let front = supervisor.command("zsh", &line);
    let (mut keeper, _) = supervisor.run(true);
    keeper.printed_pid();
    keeper.order(Order::Release { log: log.clone() });
    assert_eq!(outcome(front), ("1\n".into(), 0));

    fs_err::write(gate, "").unwrap();
    keeper.finish();
    assert_eq!(keeper.read::<Report>(), None);
    assert_eq!(fs_err::read_to_string(log).unwrap(), "1\n2\n");
}

#[test]
fn what_a_command_leaves_running_lasts_as_long_as_its_connection() {
    let supervisor = Supervisor::new();
    let front = supervisor.command("bash", "nohup sleep 900 >/dev/null 2>&1 & echo $!");
    let (mut keeper, _) = supervisor.run(true);
    keeper.finish();
    let pid = outcome(front).0;
    assert!(is_running(pid.trim()));
    drop(keeper);
    wait_for("the child to end", || (!is_running(pid.trim())).then_some(()));
}
