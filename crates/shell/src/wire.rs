//! The messages between a keeper and the supervisor.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The keeper's first message. Whoever can reach the socket can send one, so it proves nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// One of [`SHELLS`](crate::SHELLS).
    pub shell: String,
    /// What followed `-c`.
    pub line: String,
    /// The working folder.
    pub folder: PathBuf,
    /// The value of the variable by which the caller says whose command this is.
    pub owner: String,
    /// The keeper's process id.
    pub keeper: u32,
}

/// What the keeper tells after its request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// The newest output. The caller gets all of it, but a flood is thinned here.
    Output {
        /// With invalid UTF-8 replaced.
        text: String,
        /// How many bytes before `text` were left out.
        skipped: u64,
    },
    /// The caller has killed the front. The command runs on until the supervisor stops it.
    Abandoned,
    /// The command has ended with this code, which is 128 plus its number for a signal.
    Exited(u8),
}

/// What the supervisor tells the keeper.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Starts the command.
    Run(Plan),
    /// Adds a line to the output.
    Say(String),
    /// Lets the front exit with code 0 while the command runs on.
    Release {
        /// The file that gets the recent output, and all that follows. It starts anew at 8 MiB.
        log: PathBuf,
    },
    /// Ends the command's process group: SIGTERM, then SIGKILL after a second.
    Stop,
    /// Lets the front exit with this code.
    Finish(u8),
}

/// How a command is started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The executable: the real shell, or a sandbox around it.
    pub program: PathBuf,
    /// Its arguments, the line included.
    pub arguments: Vec<String>,
    /// Its whole environment. Nothing is inherited from the caller.
    pub environment: Vec<(OsString, OsString)>,
    /// Whether it reads what the caller types. Otherwise its input is empty.
    pub takes_input: bool,
    /// Whether what it leaves running lives on until the connection closes, or ends with it.
    pub keeps_children: bool,
}
