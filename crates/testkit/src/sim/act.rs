//! What Google's own agent can do in a session that has its tools on.

use serde::{Deserialize, Serialize};

use super::Step;

/// A path that begins so is in the folder of the session's artifacts.
pub(super) const ARTIFACTS: &str = "artifacts:";
/// The artifact that asks for feedback.
pub const PLAN: &str = "implementation_plan.md";

/// One action. A relative path is in the session's folder, where edits really happen.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "each action is described at its constructor")]
pub enum Act {
    Read(String),
    Edit { path: String, old: String, new: String },
    Create { path: String, content: String },
    Run(Run),
    Search { query: String, found: String },
    Draw { base64: String },
    Tool(String),
    Ask { question: String, options: Vec<String> },
    Subagent { role: String, wait: Run, acts: Vec<Act> },
    Timer(Run),
}

/// A command, which is not really run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    /// The command line.
    pub line: String,
    /// What it prints.
    pub output: String,
    /// Its exit code.
    pub code: i64,
    /// How long it takes.
    pub ms: u64,
    /// It ends only when the test has opened this gate.
    pub gate: Option<String>,
    /// Whether the model goes on meanwhile.
    pub is_background: bool,
    /// Whether the CLI also ends its prompt meanwhile.
    pub is_daemon: bool,
}

impl Act {
    /// How the log names it, as a permission's subject and once it has run.
    pub fn subject(&self) -> &str {
        match self {
            Self::Read(it) | Self::Tool(it) => it,
            Self::Edit { path, .. } | Self::Create { path, .. } => path,
            Self::Run(run) | Self::Timer(run) => &run.line,
            Self::Subagent { role, .. } => role,
            Self::Search { query, .. } => query,
            Self::Draw { .. } => "generate_image",
            Self::Ask { question, .. } => question,
        }
    }
}

impl From<Run> for Step {
    fn from(run: Run) -> Self {
        Self::Act(Act::Run(run))
    }
}

/// Reads a file, without asking.
pub fn read(path: &str) -> Step {
    Step::Act(Act::Read(path.into()))
}

/// Replaces a piece of a file.
pub fn edit(path: &str, old: &str, new: &str) -> Step {
    Step::Act(Act::Edit { path: path.into(), old: old.into(), new: new.into() })
}

/// Writes a whole file.
pub fn create(path: &str, content: &str) -> Step {
    Step::Act(Act::Create { path: path.into(), content: content.into() })
}

/// Writes one of the agent's own documents, such as [`PLAN`] or `task.md`.
pub fn artifact(name: &str, content: &str) -> Step {
    create(&format!("{ARTIFACTS}{name}"), content)
}

/// The CLI's to-do list: each title with its status.
pub fn steps(all: &[(&str, &str)]) -> Step {
    let steps =
        all.iter().map(|(title, status)| serde_json::json!({"title": title, "status": status}));
    super::step::update(serde_json::json!({
        "sessionUpdate": "tool_call", "toolCallId": format!("steps_{}", crate::sim::now_micros()), "name": "update_steps",
        "title": "Run update_steps", "kind": "other", "status": "completed", "rawInput": {"steps": Vec::from_iter(steps)},
    }))
}

/// Names the conversation.
pub fn title(title: &str) -> Step {
    super::step::update(serde_json::json!({"sessionUpdate": "session_info_update", "title": title}))
}

/// Runs a command that ends at once. For others, make a [`Run`].
pub fn run(line: &str, output: &str, code: i64) -> Step {
    Run { line: line.into(), output: output.into(), code, ..Run::default() }.into()
}

/// Searches the web.
pub fn search(query: &str, found: &str) -> Step {
    Step::Act(Act::Search { query: query.into(), found: found.into() })
}

/// Generates a PNG.
pub fn draw(png: &[u8]) -> Step {
    use base64::Engine;
    Step::Act(Act::Draw { base64: base64::prelude::BASE64_STANDARD.encode(png) })
}

/// Uses a tool of no particular kind, such as `invoke_subagent`.
pub fn tool(name: &str) -> Step {
    Step::Act(Act::Tool(name.into()))
}

/// Asks the person. The model reads `Answer: ` and what they said.
pub fn ask(question: &str, options: &[&str]) -> Step {
    Step::Act(Act::Ask {
        question: question.into(),
        options: options.iter().map(|&it| it.into()).collect(),
    })
}

/// Starts a subagent. It is silent for as long as `wait` takes, then does `steps`, and the model
/// reads `Reported: ` and its role.
pub fn subagent(role: &str, wait: Run, steps: impl IntoIterator<Item = Step>) -> Step {
    let act = |step| if let Step::Act(act) = step { act } else { panic!("{step:?} is no action") };
    Step::Act(Act::Subagent { role: role.into(), wait, acts: steps.into_iter().map(act).collect() })
}

/// Sets a timer, whose task is `wait.line`. When that wait is over, the model reads `Timer: ` and it.
pub fn timer(wait: Run) -> Step {
    Step::Act(Act::Timer(wait))
}

/// The same action, let through by the program's own rules.
pub fn unasked(step: Step) -> Step {
    let Step::Act(act) = step else { panic!("{step:?} is no action") };
    Step::ActUnasked(act)
}
