//! The surroundings of the `sim-server` executable.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;

use tokio::net::TcpStream;

use super::oauth;
use super::system::{must, pause, print};
use crate::sim::folder::Folder;
use crate::sim::{
    Event, Exit, Later, ModelCall, Script, SignIn, Socket, Step, Stream, Surroundings, platform,
};

pub(super) struct Machine {
    /// `None` when launched with no script.
    pub(super) folder: Option<Folder>,
    /// The shells that it has started, by their lines.
    pub(super) shells: Rc<RefCell<BTreeMap<String, Child>>>,
}

impl Surroundings for Machine {
    fn script(&self) -> Rc<Script> {
        self.folder.as_ref().map(|folder| must(folder.read_script())).unwrap_or_default().into()
    }

    fn respond(&self, _: &ModelCall) -> Option<Vec<Step>> {
        None
    }

    fn log(&self, event: Event) {
        if let Some(folder) = &self.folder {
            must(folder.append(event));
        }
    }

    fn claim(&self, key: &str, times: u32) -> bool {
        self.folder.as_ref().is_none_or(|folder| folder.claim(key, times))
    }

    fn gate(&self, name: &str) -> Later<()> {
        let gate = self.folder.as_ref().map(|folder| folder.gate(name));
        Box::pin(async move {
            while gate.as_ref().is_some_and(|gate| !gate.exists()) {
                pause(5).await;
            }
        })
    }

    fn pause(&self, ms: u64) -> Later<()> {
        Box::pin(pause(ms))
    }

    fn start_command(&self, session: &str, folder: &Path, line: &str) -> Later<()> {
        if self.script().runs_commands {
            let mut shell = Command::new("bash");
            shell
                .args(["-c", line])
                .current_dir(folder)
                .env("ANTIGRAVITY_CONVERSATION_ID", session);
            shell.env("ANTIGRAVITY_TRAJECTORY_ID", "1");
            shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            self.shells.borrow_mut().insert(line.into(), must(shell.spawn()));
        }
        Box::pin(std::future::ready(()))
    }

    fn shell_returns(&self, line: &str) -> Later<()> {
        let (shells, line) = (self.shells.clone(), line.to_owned());
        let has_returned =
            move || Some(must(shells.borrow_mut().get_mut(&line)?.try_wait()).is_some());
        Box::pin(async move {
            loop {
                match has_returned() {
                    None => std::future::pending().await,
                    Some(false) => pause(5).await,
                    Some(true) => return,
                }
            }
        })
    }

    fn print(&self, stream: Stream, line: &str) {
        print(stream, line);
    }

    fn die(&self, exit: Exit) {
        platform::die(exit)
    }

    fn has_variable(&self, name: &str) -> bool {
        std::env::var_os(name).is_some_and(|value| !value.is_empty())
    }

    fn connect(&self, address: SocketAddr) -> Later<io::Result<Box<dyn Socket>>> {
        Box::pin(async move {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            Ok(Box::new(stream) as _)
        })
    }

    fn sign_in(self: Rc<Self>, sign_in: SignIn) -> Later<Result<(), &'static str>> {
        Box::pin(async move { oauth::run(self, &sign_in).await })
    }

    fn read(&self, file: &Path) -> Option<Vec<u8>> {
        fs_err::read(file).ok()
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let draft = file.with_added_extension(std::process::id().to_string());
        fs_err::create_dir_all(file.parent().unwrap_or(file))?;
        fs_err::write(&draft, bytes)?;
        fs_err::rename(draft, file)
    }

    fn append(&self, file: &Path, bytes: &[u8]) -> io::Result<u64> {
        let mut file = fs_err::File::options().append(true).open(file)?;
        let before = file.metadata()?.len();
        file.write_all(bytes).map(|()| before)
    }

    fn remove(&self, file: &Path) {
        let _ = fs_err::remove_file(file);
    }

    fn is_empty_folder(&self, folder: &Path) -> bool {
        fs_err::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
    }
}
