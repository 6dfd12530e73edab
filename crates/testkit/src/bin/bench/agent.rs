//! Times agent mode in real DSH, beside a bare ACP client on the same simulated program.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testkit::dsh::{Conversation, Dsh};
use testkit::sim::{Latency, Script, Sim, act, step};

use crate::Profile;
use crate::spread::Spread;

pub(crate) const GREETING: &str = "Say hello.";
const TASK: &str = "Please do the task.";
const ACTIONS: usize = 8;
const GOES: usize = 5;
/// Before each go, so that what the last one left to do is done.
const PAUSE: Duration = Duration::from_millis(700);

/// The times in milliseconds, of the bare client and of DSH with the plugin.
pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) is_judged_by_ratio: bool,
    pub(crate) bare: Spread,
    pub(crate) plugin: Spread,
}

pub(crate) fn rows() -> Vec<Row> {
    let row =
        |name, is_judged_by_ratio, bare, plugin| Row { name, is_judged_by_ratio, bare, plugin };

    let sim = Sim::new(script(Profile::Recorded.latency()));
    let mut bare = Bare::start(sim.command());
    let session = bare.open(&sim.workspace(), None);
    let dsh = sim.env().into_iter().fold(host(), |dsh, (name, value)| dsh.with_env(name, value));
    let sdk = dsh.sdk();
    let chat = sdk.conversation();
    begin(&chat);
    let mut rows = vec![
        row(
            "the first text of a follow-up",
            true,
            goes(|| bare.prompt(&session, GREETING)[0]),
            goes(|| chat.type_timed(GREETING)[0]),
        ),
        row(
            "a task of eight actions",
            true,
            goes(|| bare.prompt(&session, TASK)[1]),
            goes(|| chat.type_timed(TASK)[1]),
        ),
    ];
    assert_eq!(sim.log().acted().len(), 2 * GOES * ACTIONS);
    assert_eq!(
        chat.events().tool_results().iter().filter(|it| !it.is_error).count(),
        GOES * ACTIONS
    );
    drop(sdk);

    let latency =
        Latency { start_ms: 140, new_session_ms: 20, resume_ms: 20, ..Profile::Recorded.latency() };
    let sim = Sim::new(script(latency));
    let cli = sim.cli();
    let mut session = None;
    let mut from_stopped = |is_resumed: bool| {
        let (began, mut command) = (Instant::now(), std::process::Command::new(&cli));
        command.arg("acp").env("AGY_CLI_DISABLE_AUTO_UPDATE", "true");
        let mut bare = Bare::start(command);
        let id = bare.open(&sim.workspace(), session.take().filter(|_| is_resumed));
        let set_up = began.elapsed().as_secs_f64() * 1e3;
        set_up + bare.prompt(session.insert(id), GREETING)[0]
    };
    let dsh = host().with_settings(json!({"agentCommand": cli}));
    let sdk = dsh.sdk();
    let old = sdk.conversation();
    begin(&old);
    let stopped = |chat: &Conversation<'_>| {
        chat.command("/antigravity restart");
        chat.type_timed(GREETING)[0]
    };
    let in_new = || {
        let new = sdk.conversation();
        new.enter_agent_mode();
        stopped(&new)
    };
    rows.extend([
        row(
            "the CLI, from stopped to the first text",
            false,
            goes(|| from_stopped(false)),
            goes(in_new),
        ),
        row(
            "the same with a session to resume",
            false,
            goes(|| from_stopped(true)),
            goes(|| stopped(&old)),
        ),
    ]);
    rows
}

/// The `sdk` profile, with the mode menu that only the web profile has.
pub(crate) fn host() -> Dsh {
    let name = "@deepseek-ai/dsh-agent-preset-registry";
    let presets =
        json!({"id": "agent-preset-registry", "name": name, "config": {"default": "antigravity"}});
    Dsh::new().with_row(json!({"insert": [presets]}))
}

/// Like the bare client, it then grants all that is asked.
pub(crate) fn begin(chat: &Conversation<'_>) {
    chat.enter_agent_mode();
    chat.command("/permission danger-full-access");
    chat.type_timed(GREETING);
}

/// Each action is a model call of its own.
fn script(latency: Latency) -> Script {
    let action = |number: usize| match number % 2 {
        0 => act::run(&format!("step-{number}"), "fine\n", 0),
        _ => act::create(&format!("step-{number}"), "text"),
    };
    let start = Script { latency, log_holdings: false, ..Script::new() }.on(TASK, [action(0)]);
    (1..ACTIONS)
        .fold(start, |script, next| script.on(&format!("step-{}", next - 1), [action(next)]))
        .on("", [step::text("Done.")])
}

pub(crate) fn goes(mut go: impl FnMut() -> f64) -> Spread {
    Spread::of_goes(GOES, || {
        std::thread::sleep(PAUSE);
        go()
    })
}

pub(crate) struct Bare {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Bare {
    pub(crate) fn start(mut command: std::process::Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut bare = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        bare.call("initialize", json!({"protocolVersion": 1}), drop);
        bare
    }

    pub(crate) fn open(&mut self, project: &Path, resumed: Option<Value>) -> Value {
        let meta = json!({"agy": {"disabledTools": ["run_workflow", "schedule"]}});
        let params = json!({"cwd": project, "mcpServers": [], "_meta": meta, "sessionId": resumed});
        let mut reply = self.call(
            if resumed.is_some() { "session/resume" } else { "session/new" },
            params,
            drop,
        );
        resumed.unwrap_or_else(|| reply["sessionId"].take())
    }

    /// The milliseconds to the first text, and to the end.
    pub(crate) fn prompt(&mut self, session: &Value, text: &str) -> [f64; 2] {
        let (began, mut first_text) = (Instant::now(), None);
        let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
        self.call("session/prompt", params, |()| _ = first_text.get_or_insert(began.elapsed()));
        [first_text.expect("an answer"), began.elapsed()].map(|time| time.as_secs_f64() * 1e3)
    }

    fn call(&mut self, method: &str, params: Value, mut on_text: impl FnMut(())) -> Value {
        let mut input = self.child.stdin.as_ref().unwrap();
        let mut send = |message: Value| input.write_all(format!("{message}\n").as_bytes()).unwrap();
        send(json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params}));
        for line in (&mut self.output).lines() {
            let mut message: Value = serde_json::from_str(&line.unwrap()).unwrap();
            if message["method"] == "session/request_permission" {
                let allow = json!({"outcome": {"outcome": "selected", "optionId": "allow"}});
                send(json!({"jsonrpc": "2.0", "id": message["id"], "result": allow}));
            } else if message["params"]["update"]["sessionUpdate"] == "agent_message_chunk" {
                on_text(());
            } else if message["method"].is_null() {
                return message["result"].take();
            }
        }
        panic!("the program ended")
    }
}

impl Drop for Bare {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        let _ = self.child.wait();
    }
}
