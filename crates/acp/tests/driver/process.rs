use std::{
    env,
    io::{ErrorKind, Read},
    net::{TcpListener, TcpStream},
    process::Stdio,
};

use super::*;

/// Each process of `family.mjs` holds a connection to this for as long as it lives.
struct Roll {
    listener: TcpListener,
    members: Vec<TcpStream>,
}

impl Roll {
    fn new() -> Self {
        Self { listener: TcpListener::bind("127.0.0.1:0").unwrap(), members: Vec::new() }
    }

    fn port(&self) -> String {
        self.listener.local_addr().unwrap().port().to_string()
    }

    async fn wait_for_both(&mut self) {
        self.listener.set_nonblocking(true).unwrap();
        let listener =
            tokio::net::TcpListener::from_std(self.listener.try_clone().unwrap()).unwrap();
        for _ in ["root", "child"] {
            self.members.push(soon(listener.accept()).await.unwrap().0.into_std().unwrap());
        }
    }

    /// Blocks, so that a passing test can't owe the deaths to a task of the runtime.
    fn assert_all_die(self) {
        for mut member in self.members {
            member.set_nonblocking(false).unwrap();
            member.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            let ended = member.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
            assert!(matches!(ended, Ok(0) | Err(ErrorKind::ConnectionReset)), "alive: {ended:?}");
        }
    }
}

async fn start(temper: &str) -> (AgentProcess, Client, Roll) {
    let mut roll = Roll::new();
    let (process, client, _) = spawn("family.mjs", &[&roll.port(), temper]);
    roll.wait_for_both().await;
    (process, client, roll)
}

#[tokio::test]
async fn a_missing_program_is_not_found() {
    let error = AgentProcess::spawn(Command::new("no-such-acp-agent")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn shutdown_first_closes_stdin() {
    let (process, _client, roll) = start("polite").await;
    soon(process.shutdown(Duration::from_secs(3600))).await;
    roll.assert_all_die();
    assert_eq!(process.exited().await.status.unwrap().code(), Some(0));
}

#[cfg(unix)]
#[tokio::test]
async fn shutdown_then_sends_sigterm() {
    let (process, _client, roll) = start("deaf").await;
    soon(process.shutdown(Duration::from_secs(8))).await;
    roll.assert_all_die();
    assert_eq!(process.exited().await.status.unwrap().code(), Some(15));
}

#[tokio::test]
async fn shutdown_kills_an_agent_that_reads_nothing_and_ignores_sigterm() {
    let (process, client, roll) = start("stubborn").await;
    let fills_stdin = acp_driver::schema::AuthenticateRequest::new("x".repeat(4 << 20));
    let (call, first, second, ()) = tokio::join!(
        soon(client.authenticate(fills_stdin)),
        soon(process.exited()),
        soon(process.exited()),
        soon(process.shutdown(Duration::from_millis(200))),
    );
    roll.assert_all_die();
    assert_eq!(call, Err(Error::Closed));
    assert_eq!(first, second);
    assert!(!first.status.unwrap().success());
}

#[tokio::test]
async fn drop_kills_the_tree() {
    let (process, _client, roll) = start("stubborn").await;
    drop(process);
    roll.assert_all_die();
}

async fn crash_in_a_turn(temper: &str) -> Roll {
    let (process, client, roll) = start(temper).await;
    let (mut session, _) = soon(client.new_session(new_session())).await.unwrap();
    session.prompt(vec!["hi".into()]).await.unwrap();

    assert_eq!(soon(client.logout()).await, Err(Error::Closed));
    assert_eq!(soon(process.exited()).await.status.unwrap().code(), Some(3));
    for index in 0..2000 {
        assert_eq!(next_text(&mut session).await, index.to_string());
    }
    assert_eq!(next_end(&mut session).await, Err(Error::Closed));
    roll
}

#[tokio::test]
async fn a_crash_takes_the_children_and_loses_nothing() {
    crash_in_a_turn("polite").await.assert_all_die();
}

#[tokio::test]
async fn a_crash_is_noticed_though_a_daemon_keeps_the_pipes() {
    crash_in_a_turn("daemon").await;
}

/// The test runs a second copy of itself, which owns the agent, and kills that.
#[tokio::test]
async fn the_tree_dies_when_its_owner_is_killed() {
    const PORT: &str = "ACP_DRIVER_TEST_PORT";
    if let Ok(port) = env::var(PORT) {
        let (process, ..) = spawn("family.mjs", &[&port, "stubborn"]);
        soon(process.exited()).await;
        return;
    }

    let mut roll = Roll::new();
    let mut owner = tokio::process::Command::new(env::current_exe().unwrap())
        .args(["--exact", "process::the_tree_dies_when_its_owner_is_killed"])
        .env(PORT, roll.port())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    roll.wait_for_both().await;
    owner.kill().await.unwrap();
    roll.assert_all_die();
}
