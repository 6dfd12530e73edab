//! The `sim-server` process. It shares no code with the product, so that a bug can't cancel out.

mod announce;
mod auth;
mod calls;
mod dispatch;
mod history;
mod http;
mod launch;
mod limits;
mod mcp;
mod play;
mod session;
mod turn;
mod usage;
mod wire;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

pub use self::launch::run;
pub(super) use self::usage::context;
use super::folder::Folder;
use super::{Event, Script, Violation};
use crate::Shape;
use crate::json::{items, string};

/// A JSON-RPC result, or error object.
type Reply = Result<Value, Value>;

/// The state of one process. Its tasks all run on one thread.
struct Server {
    /// `None` when launched with no script.
    folder: Option<Folder>,
    shape: Shape,
    /// `$GEMINI_HOME/antigravity-acp`.
    home: PathBuf,
    wire: wire::Wire,
    account: auth::Account,
    sessions: RefCell<HashMap<String, Rc<session::Session>>>,
    poisoned: Cell<bool>,
}

impl Server {
    fn script(&self) -> Script {
        self.folder.as_ref().map_or_else(Script::default, |folder| must(folder.read_script()))
    }

    fn log(&self, event: Event) {
        if let Some(folder) = &self.folder {
            must(folder.append(event));
        }
    }

    fn violation(&self, kind: Violation, detail: impl Into<String>) {
        self.log(Event::Violation(kind, detail.into()));
    }

    /// Whether something limited to `times` uses may happen once more.
    fn claim(&self, key: &str, times: Option<u32>) -> bool {
        times.zip(self.folder.as_ref()).is_none_or(|(times, folder)| folder.claim(key, times))
    }

    async fn wait_for_gate(&self, name: &str) {
        while self.folder.as_ref().is_some_and(|folder| !folder.gate(name).exists()) {
            pause(5).await;
        }
    }
}

/// Ends the process when its own files fail it: a test must not go on with half a simulator.
fn must<T>(result: Result<T, impl Into<anyhow::Error>>) -> T {
    result.unwrap_or_else(|error| {
        wire::print_stderr(&format!("sim-server: {:#}", error.into()));
        std::process::exit(70)
    })
}

/// Sleeps. Zero costs nothing, where a timer would round up to its next tick.
async fn pause(ms: u64) {
    if ms > 0 {
        tokio::time::sleep(Duration::from_millis(ms)).await;
    }
}

fn rpc_error(code: i64, message: &str, data: Value) -> Value {
    json!({"code": code, "message": message, "data": data})
}

fn random_hex(digits: usize) -> String {
    (0..digits).map(|_| fastrand::digit(16)).collect()
}
