//! The simulated server, apart from what it runs in. It shares no code with the product, so that a
//! bug can't cancel out.

mod agent;
mod announce;
mod auth;
mod background;
mod calls;
mod dispatch;
mod history;
mod http;
mod limits;
mod mcp;
mod play;
mod session;
mod turn;
mod usage;
mod wire;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::pending;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub(super) use self::usage::context;
use super::{Event, Exit, Script, Stream, Surroundings, Violation};
use crate::Shape;
use crate::json::{items, string};

/// A JSON-RPC result, or error object.
type Reply = Result<Value, Value>;

/// The state of one process. Its tasks all run on one thread.
struct Server {
    outside: Rc<dyn Surroundings>,
    shape: Shape,
    /// `$GEMINI_HOME/antigravity-acp`.
    home: PathBuf,
    wire: wire::Wire,
    account: auth::Account,
    sessions: RefCell<BTreeMap<String, Rc<session::Session>>>,
    /// Whether the client has announced `elicitation.form`.
    takes_forms: Cell<bool>,
    poisoned: Cell<bool>,
    ended: CancellationToken,
}

/// Ends the server's tasks and sessions, which hold on to it.
struct Running(Rc<Server>);

/// Answers the client's `lines` until they end, within a `LocalSet`. `home` is `GEMINI_HOME`.
pub async fn serve(
    outside: Rc<dyn Surroundings>,
    shape: Shape,
    home: &Path,
    lines: mpsc::UnboundedReceiver<Vec<u8>>,
) {
    let home = home.join("antigravity-acp");
    let running = Running(Rc::new(Server {
        shape,
        takes_forms: Cell::default(),
        account: auth::Account::load(&*outside, &home),
        home,
        wire: wire::Wire::new(outside.clone(), shape),
        sessions: RefCell::default(),
        poisoned: Cell::default(),
        ended: CancellationToken::new(),
        outside,
    }));
    dispatch::until_eof(&running.0, lines).await;
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.ended.cancel();
        self.0.sessions.take();
    }
}

impl Server {
    fn script(&self) -> Rc<Script> {
        self.outside.script()
    }

    fn log(&self, event: Event) {
        self.outside.log(event);
    }

    fn violation(&self, kind: Violation, detail: impl Into<String>) {
        self.log(Event::Violation(kind, detail.into()));
    }

    fn claim(&self, key: &str, times: Option<u32>) -> bool {
        times.is_none_or(|times| self.outside.claim(key, times))
    }

    fn complain(&self, line: &str) {
        self.outside.print(Stream::Stderr, line);
    }

    fn spawn<T: 'static>(
        &self,
        task: impl Future<Output = T> + 'static,
    ) -> tokio::task::AbortHandle {
        tokio::task::spawn_local(self.ended.clone().run_until_cancelled_owned(task)).abort_handle()
    }

    async fn die<T>(&self, exit: Exit) -> T {
        self.outside.die(exit);
        pending().await
    }
}

fn rpc_error(code: i64, message: &str, data: Value) -> Value {
    json!({"code": code, "message": message, "data": data})
}

pub(super) fn random_hex(digits: usize) -> String {
    (0..digits).map(|_| fastrand::digit(16)).collect()
}
