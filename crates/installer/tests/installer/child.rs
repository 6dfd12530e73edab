//! An install in a process of its own: this test binary again, running [`install`] alone.

use std::env;
use std::io::{BufRead, BufReader, Lines, stdin};
use std::process::{self, ChildStderr, Command, Stdio};

use agy_installer::{Archive, Installer};

use crate::support::{Home, pinned_at};

/// Prints each step and the outcome. It halts at the step named by `INSTALL_PAUSE`, if any.
#[test]
#[ignore = "other tests run this as their child process"]
fn install() {
    let setting = |name| env::var(name).expect("only other tests can run this one");
    let archive =
        pinned_at(&setting("INSTALL_URL")).with_sha256(&setting("INSTALL_SHA256")).unwrap();
    let mut installer = Installer::new(setting("INSTALL_CACHE"));
    if let Ok(proxy) = env::var("INSTALL_PROXY") {
        installer = installer.proxy(&proxy);
    }
    let mut steps = 0;
    let outcome = installer.install(&archive, |step| {
        eprintln!("{step:?}");
        let is_named =
            |pause: String| format!("{step:?}").starts_with(&pause) || pause.parse() == Ok(steps);
        if env::var("INSTALL_PAUSE").is_ok_and(is_named) {
            eprintln!("Paused");
            stdin().read_line(&mut String::new()).unwrap();
        }
        steps += 1;
    });
    match outcome {
        Ok(_) => eprintln!("Installed"),
        Err(error) => eprintln!("Failed: {error} ({})", error.hint()),
    }
}

/// Makes `command`, which ends in this binary, run [`install`] with no proxy of the host's.
pub(crate) fn installing(mut command: Command, home: &Home, archive: &Archive) -> Command {
    command.args(["--exact", "child::install", "--ignored", "--nocapture"]);
    for name in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_DIR"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command.env("INSTALL_CACHE", home.cache());
    command.env("INSTALL_URL", archive.url()).env("INSTALL_SHA256", archive.sha256());
    command
}

pub(crate) fn command(home: &Home, archive: &Archive) -> Command {
    installing(Command::new(env::current_exe().unwrap()), home, archive)
}

/// It is killed when dropped.
pub(crate) struct Child {
    process: process::Child,
    lines: Lines<BufReader<ChildStderr>>,
}

impl Child {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { lines: BufReader::new(process.stderr.take().unwrap()).lines(), process }
    }

    #[track_caller]
    pub(crate) fn wait_for(&mut self, start: &str) {
        let mut seen = Vec::new();
        let mut lines = self.lines.by_ref().map(Result::unwrap);
        let found = lines.any(|line| {
            let found = line.starts_with(start);
            seen.push(line);
            found
        });
        assert!(found, "no {start:?} in {seen:?}");
    }

    /// Lets it go on, and returns its last line.
    pub(crate) fn finish(mut self) -> String {
        drop(self.process.stdin.take());
        self.lines.by_ref().last().expect("an outcome").unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
