//! The agent's process tree, from start to end.

#[cfg(unix)]
mod descendants;
mod pipe;
mod platform;

use std::{
    future::poll_fn,
    io,
    process::{Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::io::{InspectReader, InspectWriter};

use self::platform::Tree;
use crate::{Client, Output, output::OutputSink};

/// Killed processes vanish at once, but stay listed for ever where nothing reaps orphans.
const REAP_LIMIT: Duration = Duration::from_secs(1);
const REAP_INTERVAL: Duration = Duration::from_millis(5);

/// An agent and every process that it starts. Dropping this kills them all.
///
/// When the agent itself exits, the rest are killed; what it wrote is still delivered, and then
/// pending calls fail. They also die if this process does, even by `SIGKILL`.
///
/// On Unix the tree is a process group, watched by a small `/bin/sh`; a process that leaves the
/// group is reached only after [`watch_descendants`](Self::watch_descendants). On Windows it is a Job Object, and has no console window.
#[derive(Debug)]
pub struct AgentProcess {
    id: u32,
    tree: SharedTree,
    client: Client,
    exit: watch::Receiver<Option<Exit>>,
}

/// Which way bytes go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Into its stdin.
    ToAgent,
    /// Out of its stdout.
    FromAgent,
}

/// How an agent ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    /// The root process's status, unless the system couldn't tell it.
    pub status: Option<ExitStatus>,
}

impl AgentProcess {
    /// Starts `command`, replacing its three standard streams with pipes.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub fn spawn(command: Command) -> io::Result<(Self, Client, Output)> {
        Self::spawn_observed(command, |_, _| {})
    }

    /// Like [`spawn`](Self::spawn), and shows `observer` all that passes through stdin and stdout,
    /// in pieces of any size.
    pub fn spawn_observed(
        mut command: Command,
        observer: impl FnMut(Direction, &[u8]) + Send + 'static,
    ) -> io::Result<(Self, Client, Output)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = Tree::spawn(command.into())?;
        let id = tree.id();
        let (stdin, stdout, stderr) = tree.take_pipes().expect("all three streams are piped");
        let tree = SharedTree(Arc::new(Mutex::new(tree)));

        let (exit_sender, exit) = watch::channel(None);
        let (sink, output) = Output::new();
        let stdout = pipe::until(stdout, exited(exit.clone()));
        let stderr = pipe::until(stderr, exited(exit.clone()));
        let observer = Arc::new(Mutex::new(observer));
        let show = |direction| {
            let observer = Arc::clone(&observer);
            move |bytes: &[u8]| {
                observer.lock().unwrap_or_else(PoisonError::into_inner)(direction, bytes);
            }
        };
        let stdout = InspectReader::new(stdout, show(Direction::FromAgent));
        let stdin = InspectWriter::new(stdin, show(Direction::ToAgent));
        let client = Client::start(stdout, stdin, Some(sink.clone()));
        tokio::spawn(sink.clone().drain_stderr(stderr));
        tokio::spawn(supervise(tree.clone(), exit_sender, sink));
        Ok((Self { id, tree, client: client.clone(), exit }, client, output))
    }

    /// The root's process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Extends the tree to the processes that leave its group, as commands in a terminal of their
    /// own do. Each also ends with the agent's process that started it, though the root lives on.
    ///
    /// They are known by their ancestry and by a variable that they inherit, which a thread looks
    /// for twice a second. One escapes if it clears its environment and is orphaned between looks.
    /// On Windows this does nothing: the job holds them all, until the root ends.
    ///
    /// A process whose id `is_spared` is left alone with its descendants, for someone else to end.
    pub fn watch_descendants(&self, is_spared: impl Fn(u32) -> bool + Send + 'static) {
        self.tree.lock().watch_descendants(Box::new(is_spared));
    }

    /// Waits until the whole tree is gone. Cancel-safe, for any number of waiters.
    pub async fn exited(&self) -> Exit {
        exited(self.exit.clone()).await
    }

    /// Ends the agent, and returns when the whole tree is gone.
    ///
    /// This closes stdin, sends `SIGTERM` after half of `grace`, and `SIGKILL` after all of it.
    /// Windows has no signal to ask with, so there the tree is killed after the first half.
    pub async fn shutdown(&self, grace: Duration) {
        let close_stdin = async { tokio::join!(self.client.peer().close(), self.exited()) };
        if timeout(grace / 2, close_stdin).await.is_ok() {
            return;
        }
        self.tree.lock().terminate();
        if timeout(grace / 2, self.exited()).await.is_err() {
            self.tree.lock().kill();
            self.exited().await;
        }
    }
}

impl Drop for AgentProcess {
    fn drop(&mut self) {
        self.tree.lock().kill();
    }
}

/// Shared with the supervisor, so that `Drop` can kill without the runtime running again.
#[derive(Debug, Clone)]
struct SharedTree(Arc<Mutex<Tree>>);

impl SharedTree {
    fn lock(&self) -> MutexGuard<'_, Tree> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn supervise(tree: SharedTree, exit: watch::Sender<Option<Exit>>, _output_open: OutputSink) {
    let status = poll_fn(|context| tree.lock().poll_root(context)).await.ok();
    tree.lock().kill();
    let reaped = async {
        while !tree.lock().is_empty() {
            sleep(REAP_INTERVAL).await;
        }
    };
    let _ = timeout(REAP_LIMIT, reaped).await;
    exit.send_replace(Some(Exit { status }));
}

async fn exited(mut exit: watch::Receiver<Option<Exit>>) -> Exit {
    let exit = exit.wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
    exit.unwrap_or(Exit { status: None })
}
