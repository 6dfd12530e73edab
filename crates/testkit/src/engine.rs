//! Google's real engine behind an ACP front, talking to a scripted model.
//!
//! An [`Engine`] is the model's side: it answers each [`Request`] with the [`Reply`] that the
//! test's script picks, and records what the model was sent. The program at [`Engine::command`] is
//! the ACP side, which the code under test starts in place of Google's server.
//!
//! ```no_run
//! use serde_json::json;
//! use testkit::{Shape, dsh::Dsh, engine::{Engine, Reply, in_order}};
//!
//! let engine = Engine::new(
//!     Shape::V1_5_2,
//!     in_order([Reply::call("read", json!({"file_path": "a.txt"})), Reply::text("Done.")]),
//! );
//! let dsh = Dsh::new().with_server(engine.command());
//! dsh.write("a.txt", "hello");
//! assert_eq!(dsh.headless("Read a.txt").answer(), "Done.");
//! assert!(engine.last_request().results()[0].contains("hello"));
//! ```

mod endpoint;
mod own_tools;
mod reply;
mod request;

use std::{path::PathBuf, sync::Arc};

use serde_json::Value;
use tempfile::TempDir;

use self::endpoint::Endpoint;
pub use self::{
    reply::{Gate, Reply, in_order},
    request::{Image, Request},
};
use crate::{Shape, files, loopback::Listener, platform, tools, wait_for};

/// The answer to DSH's title call, unless [`Engine::with_titles`] gives another.
pub const TITLE: &str = "Scripted title";

/// A scripted model, and the front that connects the real engine to it.
#[derive(Debug)]
pub struct Engine {
    endpoint: Arc<Endpoint>,
    _listener: Listener,
    dir: TempDir,
    words: Vec<String>,
    command: PathBuf,
}

impl Engine {
    /// Starts the model. `script` sees every request but DSH's title calls.
    pub fn new(shape: Shape, script: impl FnMut(&Request) -> Reply + Send + 'static) -> Engine {
        let endpoint = Arc::new(Endpoint::new(Box::new(script), Reply::text(TITLE)));
        let listener = Listener::start({
            let endpoint = endpoint.clone();
            move |stream| endpoint.serve(stream)
        });
        let dir = TempDir::with_prefix("engine-").unwrap();
        let log = dir.path().join("log");
        fs_err::create_dir(&log).unwrap();
        let words = vec![
            tools::engine_python().display().to_string(),
            // Keeps bytecode out of the source tree.
            "-B".to_owned(),
            tools::asset("engine").display().to_string(),
            format!("--model-url={}", listener.url()),
            format!("--log={}", log.display()),
        ];
        Engine { endpoint, _listener: listener, dir, words, command: PathBuf::new() }
            .with_flag(format!("--shape={}", shape.version()))
    }

    /// Shortens the 180 s that the engine gives a tool call.
    pub fn with_call_deadline(self, seconds: u32) -> Engine {
        self.with_flag(format!("--call-deadline={seconds}"))
    }

    /// Refuses sessions until `authenticate` has been called in the same `GEMINI_HOME`.
    pub fn signed_out(self) -> Engine {
        self.with_flag("--signed-out".to_owned())
    }

    /// Keeps the engine after a failed turn, where the front would resume in a new one.
    ///
    /// The engine has closed the conversation by then: the next prompt ends empty or fails.
    pub fn without_rebuild(self) -> Engine {
        self.with_flag("--no-rebuild".to_owned())
    }

    /// Retries a 429 or a 503 for minutes, as in the official server.
    pub fn patient(self) -> Engine {
        self.with_flag("--patient".to_owned())
    }

    /// Passes text and usage on late, as on a busy machine, so that each call overtakes its own.
    pub fn lagging(self) -> Engine {
        self.with_flag("--lagging".to_owned())
    }

    /// Answers DSH's title calls with `reply`.
    pub fn with_titles(self, reply: Reply) -> Engine {
        self.endpoint.answer_titles_with(reply);
        self
    }

    /// The ACP server. It needs no arguments, and `GEMINI_HOME` must be set.
    pub fn command(&self) -> PathBuf {
        self.command.clone()
    }

    /// What the model has been sent, oldest first, without title calls.
    pub fn requests(&self) -> Vec<Request> {
        self.endpoint.requests().into_iter().filter(|request| !request.is_title()).collect()
    }

    /// The title calls that the model has been sent.
    pub fn title_requests(&self) -> Vec<Request> {
        self.endpoint.requests().into_iter().filter(Request::is_title).collect()
    }

    /// The newest of [`Engine::requests`].
    #[track_caller]
    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("the model was never called")
    }

    /// Waits until one of [`Engine::requests`] is `wanted`.
    #[track_caller]
    pub fn wait_for_request(&self, wanted: impl Fn(&Request) -> bool) -> Request {
        wait_for("a request to the model", || self.requests().into_iter().find(&wanted))
    }

    /// Every ACP message that the front has received, one process after another.
    pub fn messages(&self) -> Vec<Value> {
        self.logs().iter().flat_map(|log| files::json_lines(&fs_err::read(log).unwrap())).collect()
    }

    /// The `params` of the [`Engine::messages`] with this method, title sessions included.
    pub fn received(&self, method: &str) -> Vec<Value> {
        let matching = self.messages().into_iter().filter(|message| message["method"] == method);
        matching.map(|mut message| message["params"].take()).collect()
    }

    /// How many times the front has started.
    pub fn launches(&self) -> usize {
        self.logs().len()
    }

    fn logs(&self) -> Vec<PathBuf> {
        files::entries(&self.dir.path().join("log"))
    }

    fn with_flag(mut self, flag: String) -> Engine {
        self.words.push(flag);
        let stem = self.dir.path().join("engine-front");
        self.command = platform::write_launcher(&stem, &self.words).unwrap();
        self
    }
}
