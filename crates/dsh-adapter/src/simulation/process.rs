//! One process of the testkit's simulated server, on pipes that take their time.

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use agy_programs::agent::Program;
use agy_runtime::home::Home;
use agy_runtime::server::Class;
use supervised_shell::Request;
use testkit::Shape;
use testkit::sim::step::Closed;
use testkit::sim::{
    Action, Event, Exit, Latency, Later, Model, ModelCall, Script, SignIn, Socket, Step, Stream,
    Surroundings,
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::machine::Launched;
use super::mishap::Mishap;
use super::world::{happens, pass, within, world};
use super::{agent, invariants, model};

/// This opening takes from 0.6 s to 8.6 s, so a spare is always worth it.
pub(super) const SLOW_OPENING_MS: u64 = 30_000;
const LINK: &str = "Sign in: https://accounts.google.com/o/oauth2/v2/auth?state=s&\
    redirect_uri=http://127.0.0.1:2/";
const REQUESTS: [&str; 5] =
    ["initialize", "session/new", "session/resume", "session/set_config_option", "session/prompt"];
/// What can meet each of them.
const ACCIDENTS: [Mishap; 3] = [Mishap::Death, Mishap::RequestFails, Mishap::RequestHangs];

struct Process {
    number: u64,
    class: Class,
    /// As it is until the mishaps cease, and after.
    scripts: [Rc<Script>; 2],
    stdout: mpsc::UnboundedSender<String>,
    on_line: Box<dyn Fn(&str) + Send>,
    connections: mpsc::UnboundedSender<DuplexStream>,
    death: CancellationToken,
    is_dead: Cell<bool>,
}

pub(super) async fn run(
    launched: Launched,
    home: Home,
    connections: mpsc::UnboundedSender<DuplexStream>,
) {
    let Launched { launch, stdio, _alive } = launched;
    let number = world(|world| world.fresh_number());
    world(|world| world.processes.insert(number, 0));
    invariants::check_memory();
    let (stdout, mut printed) = mpsc::unbounded_channel();
    let (on_line, death, is_dead) = (launch.on_line, CancellationToken::new(), Cell::default());
    let process = Rc::new(Process {
        number,
        class: launch.class,
        scripts: scripts(launch.class == Class::Agents(Program::Cli)),
        stdout,
        on_line,
        connections,
        death,
        is_dead,
    });

    let ((reader, mut writer), (lines, received)) =
        (tokio::io::split(stdio), mpsc::unbounded_channel());
    let read = async move {
        let mut reader = BufReader::new(reader).split(b'\n');
        while let Ok(Some(line)) = reader.next_segment().await {
            within(8).await;
            let _ = lines.send(line);
        }
    };
    let write = async {
        while let Some(line) = printed.recv().await {
            within(8).await;
            let _ = writer.write_all(line.as_bytes()).await;
        }
    };
    let home =
        if launch.class == Class::Agents(Program::Cli) { "/cli".into() } else { home.google() };
    let serve = async {
        within(16_000).await;
        testkit::sim::serve(process.clone(), process.scripts[0].shape, &home, received).await;
    };
    tokio::select! {
        biased;
        () = process.death.cancelled() => {}
        () = launch.stop.cancelled() => {}
        _ = async { tokio::join!(biased; read, write, serve) } => {}
    }
    process.is_dead.set(true);
    drop(writer);
    within(2_000).await;
    world(|world| world.processes.remove(&number));
}

fn scripts(is_cli: bool) -> [Rc<Script>; 2] {
    let (shape, opening_ms) = world(|world| (world.shape, world.opening_ms));
    let is_lazy = shape == Shape::V1_3_0;
    world(|world| world.saw(if is_lazy { Mishap::LazyServer } else { Mishap::EagerServer }));
    let calm = Script {
        shape: if is_cli { Shape::Cli } else { shape },
        models: ["first", "second"].iter().flat_map(|id| Model::family(id, id, &[])).collect(),
        // The default has today's date.
        usage_report: "### Quota Limits".into(),
        latency: Latency {
            new_session_ms: opening_ms,
            resume_ms: opening_ms,
            set_option_ms: 6_000,
            intake_ms: 400,
            model_call_ms: 5_000,
            ..Latency::default()
        },
        sign_in: (!is_cli).then(SignIn::default),
        ..Script::new()
    };
    let mut wild = calm.clone();
    for method in REQUESTS {
        for action in [Action::Die(Exit::Killed), Action::internal_error(), Action::Hang] {
            wild = wild.intercept(method, Some(1), action);
        }
    }
    if happens(Mishap::CancelEndsAsUsual, 4) {
        wild.cancel_stop_reason = "end_turn".into();
    }
    if happens(Mishap::ClosedConversation, 3) {
        wild.closes = world(|it| it.rng.choice([Closed::Empty, Closed::Raises, Closed::Hangs]));
    }
    if is_cli && happens(Mishap::SignedOut, 5) {
        wild.sign_in = Some(SignIn::default());
    }
    wild.asks_one_at_a_time = happens(Mishap::OneAtATime, 5);
    if happens(Mishap::DroppedCall, 4) {
        wild.call_deadline_ms = 2_000;
    }
    [wild, calm].map(Rc::new)
}

impl Surroundings for Process {
    fn script(&self) -> Rc<Script> {
        self.scripts[usize::from(world(|world| world.is_calm()))].clone()
    }

    fn respond(&self, call: &ModelCall) -> Option<Vec<Step>> {
        Some(world(|world| {
            world.sessions.check_model_call(&call.session);
            match self.class {
                Class::Agents(_) => agent::respond(world, call).unwrap_or_default(),
                _ => model::respond(world, call),
            }
        }))
    }

    fn log(&self, event: Event) {
        match event {
            _ if self.is_dead.get() => {}
            Event::Violation(kind, detail) => panic!("{kind:?}: {detail}"),
            Event::Command(command) => assert_eq!(command, "/usage", "a text passes for a command"),
            Event::Acted(subject) => {
                world(|world| world.agents.note_acted(&subject, world.awake()))
            }
            Event::Finished(subject) => world(|world| world.agents.note_finished(&subject)),
            Event::CutShort(subject) => world(|world| world.check_cut_short(&subject)),
            Event::Permission(it) if self.class.runs_the_agent() => {
                world(|world| world.agents.check_permission(&it))
            }
            Event::Received(received) => {
                let (method, params) = (&received.message["method"], &received.message["params"]);
                let line = format_args!(
                    "to {}: {method} {} {}",
                    self.number, params["sessionId"], params["prompt"]
                );
                world(|world| world.trace(line));
                if method == "session/new" || method == "session/resume" {
                    world(|world| world.sessions.check_opening(self.number, world.awake()));
                }
                if let Some(id) =
                    params["sessionId"].as_str().filter(|_| method == "session/prompt")
                {
                    world(|world| world.sessions.note_prompt(id));
                    if self.class.runs_the_agent() {
                        world(|world| world.agents.check_prompt(id, &params["prompt"]));
                    }
                }
            }
            Event::Session(session) => {
                world(|world| {
                    session.resumed.then(|| world.saw(Mishap::Resume));
                    *world.processes.entry(self.number).or_default() +=
                        usize::from(self.class != Class::Agents(Program::Cli));
                    world.sessions.note_opened(session.id, self.number, world.awake());
                });
                invariants::check_memory();
            }
            _ => {}
        }
    }

    fn claim(&self, key: &str, _: u32) -> bool {
        let index: usize = key.trim_start_matches("intercept").parse().unwrap();
        happens(ACCIDENTS[index % ACCIDENTS.len()], 25)
    }

    fn gate(&self, _: &str) -> Later<()> {
        unreachable!("no response waits at a gate")
    }

    fn pause(&self, ms: u64) -> Later<()> {
        Box::pin(async move {
            // Nothing that takes time at all takes less than a request to our tools.
            pass(Duration::from_millis(ms / 50)).await;
            within(if ms == SLOW_OPENING_MS { 8_000 } else { ms }).await;
        })
    }

    fn start_command(&self, session: &str, _: &Path, line: &str) -> Later<()> {
        let (shell, folder) = ("bash".into(), "/project".into());
        let request =
            Request { shell, line: line.into(), folder, owner: session.into(), keeper: 0 };
        Box::pin(agent::shell::start(self.class.program(), request, self.death.clone()))
    }

    fn shell_returns(&self, line: &str) -> Later<()> {
        Box::pin(agent::shell::returns_early(line.into()))
    }

    fn print(&self, stream: Stream, line: &str) {
        if self.is_dead.get() {
            return;
        }
        world(|world| {
            world.trace(format_args!(
                "from {}: {}",
                self.number,
                line.rsplit("\"params\":").next().unwrap()
            ));
            model::note_sent(world, line);
        });
        match stream {
            Stream::Stdout => drop(self.stdout.send(format!("{line}\n"))),
            Stream::Stderr => line.lines().for_each(&self.on_line),
        }
    }

    fn die(&self, _: Exit) {
        self.is_dead.set(true);
        self.death.cancel();
    }

    fn has_variable(&self, _: &str) -> bool {
        false
    }

    fn connect(&self, _: SocketAddr) -> Later<io::Result<Box<dyn Socket>>> {
        let connections = self.connections.clone();
        Box::pin(async move {
            within(16).await;
            let (ours, theirs) = tokio::io::duplex(1 << 16);
            let _ = connections.send(theirs);
            Ok(Box::new(ours) as _)
        })
    }

    fn sign_in(self: Rc<Self>, sign_in: SignIn) -> Later<Result<(), &'static str>> {
        self.print(Stream::Stderr, LINK);
        Box::pin(async move {
            if happens(Mishap::SignInAbandoned, 3) {
                pass(Duration::from_millis(sign_in.timeout_ms)).await;
                return Err("Timed out waiting for the authentication flow to complete.");
            }
            // The user can't follow a link before it is shown.
            pass(Duration::from_secs(10)).await;
            within(500_000).await;
            Ok(())
        })
    }

    fn read(&self, file: &Path) -> Option<Vec<u8>> {
        world(|world| world.files.get(file).cloned())
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        if self.is_dead.get() { Ok(()) } else { world(|world| world.write(file, bytes)) }
    }

    fn append(&self, file: &Path, bytes: &[u8]) -> io::Result<u64> {
        world(|world| {
            let is_transcript = file.extension().is_some_and(|it| it == "jsonl");
            let can_write = !self.is_dead.get() && (world.full_since.is_none() || is_transcript);
            let content = world.files.get_mut(file).filter(|_| can_write);
            let content = content.ok_or(io::ErrorKind::StorageFull)?;
            if bytes.starts_with(br#"{"type":"CHECKPOINT""#) {
                // A real compaction comes after far more text than a run has.
                content.resize(content.len() + 150_000, b' ');
            }
            content.extend_from_slice(bytes);
            Ok((content.len() - bytes.len()) as u64)
        })
    }

    fn remove(&self, file: &Path) {
        world(|world| world.files.remove(file));
    }

    fn is_empty_folder(&self, _: &Path) -> bool {
        true
    }
}
