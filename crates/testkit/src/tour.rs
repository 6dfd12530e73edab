//! The run that `cargo xtask demo` shows and a test checks: four tool calls through real DSH and
//! the real engine.

use serde_json::{Value, json};

use crate::{
    Shape,
    dsh::{Dsh, Run, SHELL_TOOL},
    engine::{Engine, Reply, Request, in_order},
};

/// What the user asks.
pub const PROMPT: &str = "Write notes.txt, read it back, run a command on it, then delete it.";
/// The file that the model writes.
pub const FILE: &str = "notes.txt";
/// What it writes there.
pub const CONTENT: &str = "Grüße from Antigravity, 你好\n";
/// The model's last words.
pub const ANSWER: &str =
    "I wrote and read notes.txt. Deleting it was denied, so it is still there.";

/// A finished tour, to be inspected.
#[derive(Debug)]
pub struct Tour {
    /// The headless run.
    pub run: Run,
    /// Its home, records and workspace.
    pub dsh: Dsh,
    /// What the model was sent.
    pub engine: Engine,
}

/// The model's calls in order, by DSH's names.
pub fn calls() -> [(&'static str, Value); 4] {
    // Leaving the sandbox takes an approval, which headless DSH has nobody to ask for.
    let denied = json!({
        "command": format!("rm {FILE}"),
        "description": "Delete the file",
        "sandbox_permissions": "danger-full-access",
        "justification": "Clean up",
    });
    [
        ("write", json!({"file_path": FILE, "content": CONTENT})),
        ("read", json!({"file_path": FILE})),
        (SHELL_TOOL, json!({"command": format!("cat {FILE}"), "description": "Print the file"})),
        (SHELL_TOOL, denied),
    ]
}

/// Runs the tour. `watch` sees each request as it reaches the model.
pub fn run(shape: Shape, mut watch: impl FnMut(&Request) + Send + 'static) -> Tour {
    let calls = calls().map(|(tool, arguments)| Reply::call(tool, arguments));
    let mut script = in_order(calls.into_iter().chain([Reply::text(ANSWER)]));
    let engine = Engine::new(shape, move |request| {
        watch(request);
        script(request)
    });
    let dsh = Dsh::new().with_server(engine.command());
    Tour { run: dsh.headless(PROMPT), dsh, engine }
}
