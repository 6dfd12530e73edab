//! The script file: everything that a test can decide about the server.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::step::Closed;
use super::{Rule, Step, step};
use crate::Shape;

pub(super) const VERSION: u32 = 1;

/// How the server behaves. The default is a healthy, signed-in 1.5.2 that answers `ACP_OK`.
///
/// Rules have builder methods; for the switches, write `Script { ignore_eof: true, ..script }`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    /// The version of this format.
    pub version: u32,
    /// Which release to imitate.
    pub shape: Shape,
    /// What the CLI prints as its version.
    pub cli_version: String,
    /// The model. With no match it answers `ACP_OK`.
    pub rules: Vec<Rule>,
    /// What the account is offered. The first is the default.
    pub models: Vec<Model>,
    /// What the CLI holds from its terminal.
    pub terminal: Vec<TerminalConversation>,
    /// The answer to `/usage`.
    pub usage_report: String,
    /// How slow each stage is.
    pub latency: Latency,
    /// When a `tools/call` is abandoned.
    pub call_deadline_ms: u64,
    /// Whether it asks permission for a call only when the one before has its result.
    pub asks_one_at_a_time: bool,
    /// The `stopReason` of a cancelled prompt.
    pub cancel_stop_reason: String,
    /// Closes a conversation whose turn has failed or was cancelled, as the engine can.
    pub closes: Option<Closed>,
    /// Requests that get something other than their usual answer.
    pub intercepts: Vec<Intercept>,
    /// Fails at start-up.
    pub launch_failure: Option<LaunchFailure>,
    /// Aborts at start-up unless given `--enforce_kernel_ipv6_support=false`.
    pub no_ipv6: bool,
    /// Lives on after stdin closes.
    pub ignore_eof: bool,
    /// Lives on after SIGTERM.
    pub ignore_sigterm: bool,
    /// How many children to start, which keep the pipes open and ignore SIGTERM.
    pub children: u32,
    /// The size of a sparse file to leave in the temp folder.
    pub litter_bytes: u64,
    /// Demands a real sign-in. With `None` the user is signed in already.
    pub sign_in: Option<SignIn>,
    /// What the server drops in silence, though the real one is known to heed it.
    pub ignores: Option<Ignored>,
    /// Whether model calls are logged with all that the model holds. Benchmarks turn it off.
    pub log_holdings: bool,
    /// Whether the agent's commands really start, as `bash -c LINE`. Their output is still the script's.
    pub runs_commands: bool,
}

/// A conversation in which the person wrote `Question N`, and the agent ran `step N` and answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TerminalConversation {
    /// Its session's id.
    pub id: String,
    /// Its project.
    pub cwd: std::path::PathBuf,
    /// What the list calls it.
    pub title: String,
    /// How many questions it has.
    pub turns: usize,
}

impl Default for Script {
    fn default() -> Self {
        Self {
            version: VERSION,
            shape: Shape::V1_5_2,
            cli_version: Shape::Cli.version().into(),
            rules: Vec::new(),
            models: Model::catalog(),
            terminal: Vec::new(),
            usage_report: usage_report(64),
            latency: Latency::default(),
            call_deadline_ms: 180_000,
            asks_one_at_a_time: false,
            cancel_stop_reason: "cancelled".into(),
            closes: None,
            intercepts: Vec::new(),
            launch_failure: None,
            no_ipv6: false,
            ignore_eof: false,
            ignore_sigterm: false,
            children: 0,
            litter_bytes: 0,
            sign_in: None,
            ignores: None,
            log_holdings: true,
            runs_commands: false,
        }
    }
}

/// Its limits reset in the future, whenever a test runs.
fn usage_report(percent_left: u8) -> String {
    let [in_days, in_hours] = [100, 3].map(|hours| {
        (Timestamp::now() + SignedDuration::from_hours(hours)).strftime("%b %-d, %Y, %H:%M UTC")
    });
    format!(
        "### Session Usage
- **Session total:** data not available yet

### Quota Limits
- **Gemini Models**
  - **Weekly Limit Remaining:** 87% remaining (resets {in_days})
  - **Five Hour Limit Remaining:** {percent_left}% remaining (resets {in_hours})"
    )
}

impl Script {
    /// The default script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Imitates another release.
    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// Demands a sign-in that goes well.
    pub fn signed_out(self) -> Self {
        Self { sign_in: Some(SignIn::default()), ..self }
    }

    /// Opens sessions slowly enough for spares, and for a process for side calls, to be worth it.
    pub fn slow_to_open(self) -> Self {
        Self { latency: Latency { new_session_ms: 520, resume_ms: 520, ..self.latency }, ..self }
    }

    /// Leaves this much of the five-hour limit.
    pub fn quota_left(self, percent: u8) -> Self {
        Self { usage_report: usage_report(percent), ..self }
    }

    /// Adds a rule after the others.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Answers with `steps` whenever the newest input contains `when`. `""` matches anything.
    pub fn on(self, when: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        self.rule(Rule::new(when, steps))
    }

    /// Like [`on`](Self::on), for the first match only.
    pub fn once(self, when: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        self.times(1, when, steps)
    }

    /// Like [`on`](Self::on), for the first `count` matches.
    pub fn times(self, count: u32, when: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        self.rule(Rule { times: Some(count), ..Rule::new(when, steps) })
    }

    /// Answers every session that has no tools, ahead of all other rules. A title call quotes the
    /// user's prompt, and would otherwise use up a rule meant for the conversation.
    pub fn side_calls(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.rules.insert(0, Rule { has_tools: Some(false), ..Rule::new("", steps) });
        self
    }

    /// Adds a model that does as the command `check` tells it.
    pub fn obeying_check(self) -> Self {
        self.on("reply with the code that it", [step::call("page", json!({"page": 1}))])
            .on("for page 2", [step::call("page", json!({"page": 2}))])
            .on("pages 3 and 4", [3, 4].map(|page| step::call("page", json!({"page": page}))))
            .on(
                "example domain",
                [
                    step::search("q", 0, Ok("Yes.\n\nSources:\n[1] [a](http://a.test/)")),
                    step::silence(),
                ],
            )
            .on("[image]", [step::text("Purple.")])
            .on("from 1 to 2000", [step::text("1 "), step::silence()])
            .on("", [step::recall("KIWI")])
    }

    /// Meets requests for `method` with `action`: the first `times` of them, or all.
    pub fn intercept(mut self, method: &str, times: Option<u32>, action: Action) -> Self {
        self.intercepts.push(Intercept { method: method.into(), times, action, id: None });
        self
    }
}

/// Something that a later server might stop heeding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ignored {
    /// `systemPrompt.append`.
    SystemPrompt,
    /// `mcpMaxOutputBytes`.
    ResultLimit,
    /// The images of a prompt.
    Images,
}

/// One model at one effort.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// Such as `gemini-3.8-flash-high`.
    pub id: String,
    /// Such as `gemini-3.8-flash`.
    pub family: String,
    /// Such as `Gemini 3.8 Flash`.
    pub family_name: String,
    /// Such as `high`.
    pub effort: Option<String>,
}

impl Model {
    /// A family at each of `efforts`, or with none a single model that has no variants.
    pub fn family(family: &str, name: &str, efforts: &[&str]) -> Vec<Self> {
        let variant = |effort: Option<&str>| Self {
            id: effort.map_or(family.into(), |effort| format!("{family}-{effort}")),
            family: family.into(),
            family_name: name.into(),
            effort: effort.map(Into::into),
        };
        match efforts {
            [] => vec![variant(None)],
            _ => efforts.iter().map(|effort| variant(Some(effort))).collect(),
        }
    }

    fn catalog() -> Vec<Self> {
        let flash = |version| {
            let (id, name) = (format!("gemini-{version}-flash"), format!("Gemini {version} Flash"));
            Self::family(&id, &name, &["high", "medium", "low"])
        };
        let mut pro = Self::family("gemini-3.1-pro", "Gemini 3.1 Pro", &["high", "low"]);
        pro[0].id = "gemini-pro-agent".into();
        [flash("3.8"), flash("3.7"), flash("3.6"), pro].concat()
    }
}

/// Simulated delays.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Latency {
    /// Before the process reads its first message.
    pub start_ms: u64,
    /// Of `session/new`.
    pub new_session_ms: u64,
    /// Of `session/resume`.
    pub resume_ms: u64,
    /// Of `session/set_config_option`.
    pub set_option_ms: u64,
    /// Until the engine has taken a prompt or a result in. A cancel can overtake it.
    pub intake_ms: u64,
    /// Before each model response.
    pub model_call_ms: u64,
}

/// A request that gets something other than its usual answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intercept {
    /// The request's method.
    pub method: String,
    /// How often, counted across processes.
    pub times: Option<u32>,
    /// What happens.
    pub action: Action,
    /// As [`Rule::id`].
    pub id: Option<u32>,
}

/// What an [`Intercept`] does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Answers with this result.
    Reply(Value),
    /// Answers with this JSON-RPC error object.
    Fail(Value),
    /// Answers as usual, once the test has opened this gate.
    WaitFor(String),
    /// Never answers.
    Hang,
    /// Ends the process.
    Die(Exit),
}

impl Action {
    /// The bare `Internal error` of a server whose engine can't start.
    pub fn internal_error() -> Self {
        Self::Fail(json!({"code": -32603, "message": "Internal error"}))
    }
}

/// A failure before the first message is read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchFailure {
    /// The last words.
    pub stderr: String,
    /// How the process ends.
    pub exit: Exit,
    /// How many of the fixture's launches fail; all with `None`.
    pub times: Option<u32>,
}

/// How a process ends. On Windows a signal becomes the nearest exit status.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// With this status.
    Code(i32),
    /// SIGABRT.
    Abort,
    /// SIGILL, as on a processor without AVX.
    IllegalInstruction,
    /// SIGKILL.
    Killed,
}

/// A sign-in that has to be gone through. Its outcome is kept under `GEMINI_HOME`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignIn {
    /// Where the link is printed.
    pub link_on: Stream,
    /// What is printed before the link.
    pub link_lead: String,
    /// How long the listener waits for the browser.
    pub timeout_ms: u64,
    /// The method to assume when `settings.json` names none. With no token, `session/new` blocks.
    pub stored_method: Option<String>,
    /// Google's reason for turning the account down once the browser is done.
    pub ineligible: Option<String>,
}

impl Default for SignIn {
    fn default() -> Self {
        Self {
            link_on: Stream::Stderr,
            link_lead: "Open the following link to authenticate the ACP server: ".into(),
            timeout_ms: 300_000,
            stored_method: None,
            ineligible: None,
        }
    }
}

/// An output of the server.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    /// Among the protocol's messages.
    Stdout,
    /// Among the logs.
    Stderr,
}
