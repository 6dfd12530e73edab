//! Measures the agent's commands in DSH's sandbox: real DSH, Google's real engine and real bubblewrap.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use testkit::deepseek::DeepSeek;
use testkit::dsh::{Conversation, Dsh, Sdk};
use testkit::engine::{Engine, Reply};
use testkit::sim::{Rule, Script, Step, step};
use testkit::{Shape, wait_for};

use crate::Profile;
use crate::agent::{Bare, host};
use crate::spread::Spread;

const TASK: &str = "Please fix the bug.";
const GOES: usize = 3;
const QUICK_COMMANDS: usize = 40;
const BROKEN: &str = "sum() {\n  echo $(($1 - $2))\n}\n";

/// What is measured, its figure, its target, and whether that is met.
pub(crate) type Row = (&'static str, String, &'static str, bool);

#[derive(Clone)]
enum Action {
    Run(String),
    Read(String),
    Write(String),
    Fix,
}

/// What the engine's model does after each prompt, and how long each of its calls takes.
#[derive(Default)]
struct Plan {
    replies: Vec<Reply>,
    latency: Duration,
}

struct Rig {
    plan: Arc<Mutex<Plan>>,
    sdk: Sdk,
    bare: Bare,
    dsh: Dsh,
    _engine: Engine,
}

pub(crate) fn rows() -> Vec<Row> {
    let mut rig = Rig::new();
    let (task, latency) = (bug_fix(), Profile::Recorded.latency().model_call_ms);
    let (_, first) = rig.with_plugin(&task, 0);
    let mut later = 0;
    let ours = median(|| {
        let (time, approvals) = rig.with_plugin(&task, latency);
        later += approvals;
        time
    });
    let (to_bare, to_own) = (ours / median(|| rig.with_bare(&task, latency)), ours / own(&task));
    let quick = vec![Action::Run("true".into()); QUICK_COMMANDS];
    let added = median(|| rig.with_plugin(&quick, 0).0) - median(|| rig.with_bare(&quick, 0));
    let (added, delay, memory) = (added / QUICK_COMMANDS as f64, rig.delay(), rig.flood());
    let beside = rig.beside_a_server(latency);
    let approvals = format!("{first}; {later}");
    vec![
        ("approvals: the first time ever; afterwards", approvals, "1; 0", (first, later) == (1, 0)),
        ("time ÷ a bare client's", format!("{to_bare:.3} ×"), "1.05", to_bare <= 1.05),
        ("time ÷ that of DSH's own agent", format!("{to_own:.3} ×"), "1.05", to_own <= 1.05),
        ("added to each command", format!("{added:.0} ms"), "25", added <= 25.0),
        (
            "a first text beside a dev server ÷ one without",
            format!("{beside:.3} ×"),
            "1.1",
            beside <= 1.1,
        ),
        ("from a printed line to DSH's job, at worst", format!("{delay} ms"), "250", delay <= 250),
        (
            "our memory, from 100 MB of output to its Stop",
            format!("{memory} MB"),
            "50",
            memory < 50,
        ),
    ]
}

/// 25 actions, 13 of them commands. Each result holds the [`cue`] of its place.
fn bug_fix() -> Vec<Action> {
    let commands = ["ls", "git status --short", "grep -rn sum .", "cat sum.sh", "sh test.sh; true"];
    let action = |at: usize| match at {
        13 => Action::Read("sum.sh".into()),
        15 => Action::Fix,
        19 | 23 => Action::Write(format!("{}.md", cue(at))),
        _ if at % 2 == 1 => Action::Read(format!("{}.txt", cue(at))),
        _ => Action::Run(format!("({}) | wc -l; echo {}", commands[at / 2 % 5], cue(at))),
    };
    (0..25).map(action).collect()
}

fn cue(at: usize) -> String {
    match at {
        13 => "$1 - $2".into(),
        15 => "has been updated".into(),
        _ => format!("step-{at:02}"),
    }
}

fn furnish(dsh: &Dsh, task: &[Action]) {
    dsh.write("sum.sh", BROKEN);
    dsh.write("test.sh", ". ./sum.sh\ntest $(sum 2 3) = 5\n");
    for action in task {
        match action {
            Action::Read(name) if name != "sum.sh" => dsh.write(name, "Some notes.\n"),
            Action::Write(name) => drop(fs_err::remove_file(dsh.workspace().join(name))),
            _ => {}
        }
    }
    assert!(dsh.command("git").args(["init", "-qb", "main"]).output().unwrap().status.success());
}

impl Action {
    fn of_engine(&self, project: &Path) -> Reply {
        match self {
            Self::Run(line) => Reply::run_command(line, project),
            Self::Read(name) => Reply::view_file(project.join(name)),
            Self::Write(name) => Reply::write_file(&project.join(name), "Fixed."),
            Self::Fix => Reply::replace_in_file(&project.join("sum.sh"), "$1 - $2", "$1 + $2"),
        }
    }

    fn of_dsh(&self) -> Step {
        match self {
            Self::Run(line) => step::call("bash", json!({"command": line, "description": "Look"})),
            Self::Read(name) => step::call("read", json!({"file_path": name})),
            Self::Write(name) => {
                step::call("write", json!({"file_path": name, "content": "Fixed."}))
            }
            Self::Fix => step::call(
                "edit",
                json!({"file_path": "sum.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"}),
            ),
        }
    }
}

impl Rig {
    fn new() -> Self {
        let plan = Arc::<Mutex<Plan>>::default();
        let script = Arc::clone(&plan);
        let engine = Engine::new(Shape::V1_5_2, move |_| {
            let mut plan = script.lock().unwrap();
            let reply = plan.replies.pop().unwrap_or_else(|| Reply::text("Done."));
            Reply::pause(plan.latency).then(reply)
        });
        let dsh = host().with_server(engine.command());
        let mut command = dsh.command(engine.command());
        command.env("GEMINI_HOME", dsh.home().join("bare")).stderr(Stdio::null());
        Self { plan, sdk: dsh.sdk(), bare: Bare::start(command), dsh, _engine: engine }
    }

    fn set(&self, task: &[Action], latency_ms: u64) {
        furnish(&self.dsh, task);
        let replies = task.iter().rev().map(|it| it.of_engine(&self.dsh.workspace())).collect();
        *self.plan.lock().unwrap() = Plan { replies, latency: Duration::from_millis(latency_ms) };
    }

    /// A conversation under Workspace Write whose session is open, with a person who allows all.
    fn conversation(&self) -> Conversation<'_> {
        let chat = self.sdk.conversation();
        chat.enter_agent_mode();
        chat.command("/permission workspace-write");
        chat.attend();
        chat.type_timed("Hello.");
        chat
    }

    /// The milliseconds that `task` takes, and its approvals.
    fn with_plugin(&self, task: &[Action], latency_ms: u64) -> (f64, u64) {
        let chat = self.conversation();
        self.set(task, latency_ms);
        let [_, time] = chat.type_timed(TASK);
        assert_done(&self.dsh, &chat, task);
        (time, chat.attended()["approvals"].as_u64().unwrap())
    }

    fn with_bare(&mut self, task: &[Action], latency_ms: u64) -> f64 {
        let session = self.bare.open(&self.dsh.workspace(), None);
        self.bare.prompt(&session, "Hello.");
        self.set(task, latency_ms);
        let [_, time] = self.bare.prompt(&session, TASK);
        assert!(self.plan.lock().unwrap().replies.is_empty());
        time
    }

    /// Each go has a new server, since only the first message after it has to release it.
    fn beside_a_server(&self, latency_ms: u64) -> f64 {
        let chat = self.conversation();
        let first_text = || {
            self.set(&[], latency_ms);
            chat.type_timed("Hello.")[0]
        };
        let alone = median(first_text);
        let beside = median(|| {
            let serve = Reply::run_command("sleep 985", &self.dsh.workspace());
            self.plan.lock().unwrap().replies = vec![serve.with("WaitMsBeforeAsync", 200)];
            chat.type_timed(TASK);
            first_text()
        });
        chat.stop_jobs();
        let is_over = || self.dsh.processes().iter().all(|it| !it.command.contains("sleep 985"));
        wait_for("the servers to end", || is_over().then_some(()));
        beside / alone
    }

    fn delay(&self) -> u64 {
        let chat = self.conversation();
        let line = "for i in $(seq 30); do date +%s%3N; sleep 0.07; done";
        self.set(&[Action::Run(line.into())], 0);
        chat.type_timed(TASK);
        let mut delays = Vec::new();
        for piece in chat.attended()["jobOutput"].as_array().unwrap() {
            let printed =
                piece["text"].as_str().unwrap().lines().map(|it| it.parse::<u64>().unwrap());
            delays.extend(printed.map(|time| piece["time"].as_u64().unwrap() - time));
        }
        assert_eq!(delays.len(), 30);
        delays.into_iter().max().unwrap()
    }

    /// The peak memory of the sidecar and of our shell's two processes, in MB.
    fn flood(&self) -> u64 {
        let chat = self.conversation();
        let line = "yes $(seq -s - 30) | head -c 100000000; touch printed; sleep 984";
        self.set(&[Action::Run(line.into())], 0);
        chat.type_only(TASK);
        wait_for("100 MB", || self.dsh.workspace().join("printed").exists().then_some(()));
        let peak = |pid: u32| {
            let program = fs_err::read_link(format!("/proc/{pid}/exe")).ok()?;
            let status = fs_err::read_to_string(format!("/proc/{pid}/status")).ok()?;
            let peak =
                status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok();
            peak.filter(|_| program.ends_with("dsh-antigravity-acp"))
        };
        let peaks: Vec<_> = self.dsh.processes().iter().filter_map(|it| peak(it.pid)).collect();
        assert_eq!(peaks.len(), 3);
        chat.stop_jobs();
        let is_over = || self.dsh.processes().iter().all(|it| !it.command.contains("sleep 984"));
        wait_for("the command to end", || is_over().then_some(()));
        peaks.iter().sum::<u64>() * 1024 / 1_000_000
    }
}

/// The milliseconds that DSH's own agent takes, on a loopback mock with the same latency.
fn own(task: &[Action]) -> f64 {
    let cues = [TASK.to_owned()].into_iter().chain((0..task.len()).map(cue));
    let steps = task.iter().map(Action::of_dsh).chain([step::text("Done.")]);
    let mut rules: Vec<_> = cues.zip(steps).map(|(cue, step)| Rule::new(&cue, [step])).collect();
    rules.reverse();
    rules.push(Rule::new("", [step::text("Hello.")]));
    let model =
        DeepSeek::new(Script { rules, latency: Profile::Recorded.latency(), ..Script::new() });
    let dsh = model.serving(Dsh::new());
    let sdk = DeepSeek::sdk(&dsh);
    median(|| {
        let chat = sdk.conversation();
        chat.ask("Hello.");
        chat.command("/permission workspace-write");
        furnish(&dsh, task);
        let began = Instant::now();
        chat.ask(TASK);
        let time = began.elapsed().as_secs_f64() * 1e3;
        assert_done(&dsh, &chat, task);
        time
    })
}

fn assert_done(dsh: &Dsh, chat: &Conversation<'_>, task: &[Action]) {
    let results = chat.events().tool_results();
    assert_eq!(results.iter().filter(|it| !it.is_error).count(), task.len(), "{results:#?}");
    assert_eq!(dsh.read("sum.sh") != BROKEN, task.iter().any(|it| matches!(it, Action::Fix)));
}

fn median(go: impl FnMut() -> f64) -> f64 {
    Spread::of_goes(GOES, go).median
}
