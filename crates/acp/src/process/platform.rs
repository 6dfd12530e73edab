//! A process tree as each system knows it: a process group, or a Job Object.

use std::{
    io,
    process::ExitStatus,
    task::{Context, Poll},
};

use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

#[cfg(unix)]
pub(super) use unix::Tree;
#[cfg(windows)]
pub(super) use windows::Tree;

pub(super) type IsSpared = Box<dyn Fn(u32) -> bool + Send>;
type Pipes = (ChildStdin, ChildStdout, ChildStderr);

#[cfg(unix)]
mod unix {
    use std::{
        io::{PipeWriter, Write},
        pin::pin,
        process::Stdio,
        sync::Arc,
    };

    use nix::{
        sys::signal::{Signal, killpg},
        unistd::Pid,
    };
    use tokio::process::Child;

    use super::*;
    use crate::process::descendants::{self, Descendants};

    const WATCHDOG: &str = include_str!("watchdog.sh");

    #[derive(Debug)]
    pub(crate) struct Tree {
        root: Child,
        group: Pid,
        /// The name of a variable that only this tree has.
        mark: String,
        descendants: Option<Descendants>,
        /// `None` once the group is killed: its id may be reused, so it gets no further signal.
        watchdog: Option<Watchdog>,
    }

    /// Fields drop in order: the shell is killed before its pipe closes, and so does nothing.
    #[derive(Debug)]
    struct Watchdog {
        _shell: Child,
        pipe: Arc<PipeWriter>,
    }

    impl Watchdog {
        fn spawn() -> io::Result<Self> {
            let (input, pipe) = io::pipe()?;
            let shell = Command::new("/bin/sh")
                .args(["-c", WATCHDOG])
                .env_clear()
                .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
                .current_dir("/")
                .stdin(input)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                // A signal to our own group must not take the watchdog with us.
                .process_group(0)
                .kill_on_drop(true)
                .spawn()
                // Not `NotFound`, which callers would take to be about the agent.
                .map_err(|error| io::Error::other(format!("can't start /bin/sh: {error}")))?;
            Ok(Self { _shell: shell, pipe: Arc::new(pipe) })
        }
    }

    impl Tree {
        pub(crate) fn spawn(mut command: Command) -> io::Result<Self> {
            let watchdog = Watchdog::spawn()?;
            let mark = descendants::new_mark();
            let root = command.env(&mark, "1").process_group(0).spawn()?;
            let id = root.id().expect("a child has an id until it is awaited");
            let told = (&*watchdog.pipe).write_all(format!("{id}\n").as_bytes());
            let group = Pid::from_raw(id.cast_signed());
            let tree = Self { root, group, mark, descendants: None, watchdog: Some(watchdog) };
            told.map(|()| tree)
        }

        pub(crate) fn id(&self) -> u32 {
            self.group.as_raw().cast_unsigned()
        }

        pub(crate) fn take_pipes(&mut self) -> Option<Pipes> {
            let root = &mut self.root;
            Some((root.stdin.take()?, root.stdout.take()?, root.stderr.take()?))
        }

        pub(crate) fn poll_root(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<ExitStatus>> {
            pin!(self.root.wait()).poll(cx)
        }

        pub(crate) fn watch_descendants(&mut self, is_spared: IsSpared) {
            if let (Some(watchdog), None) = (&self.watchdog, &self.descendants) {
                self.descendants =
                    Some(Descendants::watch(&self.mark, watchdog.pipe.clone(), is_spared));
            }
        }

        pub(crate) fn terminate(&mut self) {
            self.signal(Signal::SIGTERM);
        }

        pub(crate) fn kill(&mut self) {
            // They go first, while their ancestors still tell who they are.
            if let Some(descendants) = self.descendants.take() {
                descendants.kill();
            }
            self.signal(Signal::SIGKILL);
            // The root may have moved to another group.
            let _ = self.root.start_kill();
            self.watchdog = None;
        }

        pub(crate) fn is_empty(&mut self) -> bool {
            killpg(self.group, None).is_err()
        }

        fn signal(&self, signal: Signal) {
            if self.watchdog.is_some() {
                let _ = killpg(self.group, signal);
            }
        }
    }

    impl Drop for Tree {
        fn drop(&mut self) {
            self.kill();
        }
    }
}

#[cfg(windows)]
mod windows {
    use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};

    use super::*;

    const CREATE_NO_WINDOW: u32 = 0x0800_0000;

    #[derive(Debug)]
    pub(crate) struct Tree {
        job: Box<dyn ChildWrapper>,
        id: u32,
    }

    impl Tree {
        pub(crate) fn spawn(command: Command) -> io::Result<Self> {
            let job = CommandWrap::from(command)
                .wrap(CreationFlags(CREATE_NO_WINDOW))
                // Makes the system kill the job when our handle closes, however we die.
                .wrap(KillOnDrop)
                .wrap(JobObject)
                .spawn()?;
            let id = job.id().expect("a child has an id until it is awaited");
            Ok(Self { job, id })
        }

        pub(crate) fn id(&self) -> u32 {
            self.id
        }

        pub(crate) fn take_pipes(&mut self) -> Option<Pipes> {
            let job = &mut self.job;
            Some((job.stdin().take()?, job.stdout().take()?, job.stderr().take()?))
        }

        pub(crate) fn poll_root(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<ExitStatus>> {
            self.job.inner_mut().wait().as_mut().poll(cx)
        }

        pub(crate) fn watch_descendants(&mut self, _: IsSpared) {}

        pub(crate) fn terminate(&mut self) {
            self.kill();
        }

        pub(crate) fn kill(&mut self) {
            let _ = self.job.start_kill();
        }

        pub(crate) fn is_empty(&mut self) -> bool {
            !matches!(self.job.try_wait(), Ok(None))
        }
    }
}
