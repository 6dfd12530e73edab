//! All that the simulated server touches: a real machine, or a test's memory.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::Pin;
use std::rc::Rc;

use tokio::io::{AsyncRead, AsyncWrite};

use super::{Event, Exit, ModelCall, Script, SignIn, Step, Stream};

/// Work that stays on the server's thread.
pub type Later<T> = Pin<Box<dyn Future<Output = T>>>;

/// A socket, or a pipe in its place.
pub trait Socket: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Socket for T {}

/// What [`serve`](super::serve) runs in.
pub trait Surroundings {
    /// The script as it is now.
    fn script(&self) -> Rc<Script>;
    /// The model's response, or `None` to go by the script's rules.
    fn respond(&self, call: &ModelCall) -> Option<Vec<Step>>;
    /// Takes note of an event.
    fn log(&self, event: Event);
    /// Whether something that is limited to `times` uses may happen once more.
    fn claim(&self, key: &str, times: u32) -> bool;
    /// Waits until the test opens this gate.
    fn gate(&self, name: &str) -> Later<()>;
    /// Lets this much of a latency pass.
    fn pause(&self, ms: u64) -> Later<()>;
    /// Starts the shell of a command.
    fn start_command(&self, _session: &str, _folder: &Path, _line: &str) -> Later<()> {
        Box::pin(std::future::ready(()))
    }
    /// Resolves if that shell returns before the command's time is up.
    fn shell_returns(&self, _line: &str) -> Later<()> {
        Box::pin(std::future::pending())
    }

    /// Prints a line.
    fn print(&self, stream: Stream, line: &str);
    /// Ends the process. If this returns, nothing that the server does has an effect any more.
    fn die(&self, exit: Exit);
    /// Whether this environment variable is set.
    fn has_variable(&self, name: &str) -> bool;
    /// Connects to an address on loopback.
    fn connect(&self, address: SocketAddr) -> Later<io::Result<Box<dyn Socket>>>;
    /// Prints a link, and waits for the user. An error is the server's reason.
    fn sign_in(self: Rc<Self>, sign_in: SignIn) -> Later<Result<(), &'static str>>;

    /// A file's content.
    fn read(&self, file: &Path) -> Option<Vec<u8>>;
    /// Creates or replaces a file at one stroke.
    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Adds to a file that exists, and returns its length before.
    fn append(&self, file: &Path, bytes: &[u8]) -> io::Result<u64>;
    /// Removes a file, if it is there.
    fn remove(&self, file: &Path);
    /// Whether this is a folder with nothing in it.
    fn is_empty_folder(&self, folder: &Path) -> bool;
}
