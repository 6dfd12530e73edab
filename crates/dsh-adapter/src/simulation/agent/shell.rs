//! Our shell in memory: the sidecar's end, a keeper for each command, and what must hold of a command.

use std::cell::Cell;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use agy_programs::agent::Program;
use agy_runtime::system::Later;
use agy_runtime::system::shell::{Connection, Prepared, Sandbox, Shell};
use dsh_turn::agent::Hindrance;
use serde_json::json;
use supervised_shell::{Order, Plan, Report, Request};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::Agents;
use crate::simulation::mishap::Mishap;
use crate::simulation::world::{World, happens, within, world};

/// After one of these, the finding that a program bypasses our shell may not have been stored.
const FINDING_LOST: &[Mishap] = &[Mishap::SidecarCrash, Mishap::Shutdown, Mishap::Panic];

#[derive(Debug)]
struct Socket(Arc<Mutex<mpsc::UnboundedReceiver<DuplexStream>>>);

/// What the program and a command's keeper tell each other.
#[derive(Clone, Debug, Default)]
pub(super) struct Front {
    has_finished: CancellationToken,
    is_killed: CancellationToken,
    has_returned: CancellationToken,
    is_released: Rc<Cell<bool>>,
}

pub(in crate::simulation) fn open(world: &mut World) -> Arc<dyn Shell> {
    let (sender, connections) = mpsc::unbounded_channel();
    world.agents.socket = Some(sender);
    Arc::new(Socket(Arc::new(Mutex::new(connections))))
}

impl Shell for Socket {
    fn accept(&self) -> Later<io::Result<Box<dyn Connection>>> {
        let connections = self.0.clone();
        Box::pin(async move {
            let next = connections.lock().await.recv().await;
            let Some(connection) = next else { return std::future::pending().await };
            Ok(Box::new(connection) as _)
        })
    }

    fn variables(&self) -> &[(&'static str, Option<OsString>)] {
        &[]
    }

    fn log(&self, _: u64) -> PathBuf {
        "log".into()
    }

    fn check(&self, _: &Sandbox) -> Result<(), Hindrance> {
        if happens(Mishap::ShellDamaged, 10) {
            Err(Hindrance::Damaged("bash".into()))
        } else {
            Ok(())
        }
    }

    /// The plan's program is the name of the sandbox's mode, or `unconfined`.
    fn prepare(&self, _: &Request, sandbox: Option<&Sandbox>) -> Result<Prepared, Hindrance> {
        let program = sandbox.map_or("unconfined", |sandbox| &sandbox.wrapper[0]).into();
        let (arguments, environment) = (Vec::new(), Vec::new());
        let plan =
            Plan { program, arguments, environment, takes_input: true, keeps_children: false };
        Ok(Prepared { plan, denial_signs: Vec::new(), watch: None })
    }
}

/// Starts a command as the program does, and returns once it runs or is refused.
pub(in crate::simulation) async fn start(
    program: Program,
    request: Request,
    death: CancellationToken,
) {
    let line = request.line.clone();
    let socket = world(|world| {
        if world.happens(Mishap::ShellBypassed, 12) {
            world.agents.bypassing.push(program);
        }
        if world.agents.bypassing.contains(&program) {
            world.check_bypass(&line);
            return None;
        }
        world.agents.socket.clone()
    });
    let Some(socket) = socket else { return };
    let (front, has_started) = (Front::default(), CancellationToken::new());
    world(|world| world.agents.act_mut(&line).front = Some(front.clone()));
    let started = has_started.clone().drop_guard();
    let keeper = async move {
        within(20).await;
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        let _ = socket.send(theirs);
        keep(ours, &request, &front, started).await;
        front.has_returned.cancel();
    };
    tokio::task::spawn_local(death.run_until_cancelled_owned(keeper));
    has_started.cancelled().await;
}

/// Resolves if the shell returns to the program before the command's time is up.
pub(in crate::simulation) async fn returns_early(line: String) {
    match world(|world| world.agents.acts.get(&line)?.front.clone()) {
        Some(front) => front.has_returned.cancelled().await,
        None => std::future::pending().await,
    }
}

async fn keep(connection: DuplexStream, request: &Request, front: &Front, started: impl Sized) {
    let (reader, mut writer) = tokio::io::split(connection);
    let (mut orders, mut started) = (BufReader::new(reader).lines(), Some(started));
    let (mut message, mut is_running, mut is_abandoned) = (json!(request), false, false);
    loop {
        if !message.is_null() {
            let _ = writer.write_all(format!("{}\n", message.take()).as_bytes()).await;
        }
        let is_released = front.is_released.get();
        let is_attached = is_running && !is_released && !is_abandoned;
        let report = tokio::select! {
            biased;
            order = orders.next_line() => {
                let Ok(Some(order)) = order else { return };
                match serde_json::from_str(&order).unwrap() {
                    Order::Run(plan) => {
                        world(|world| world.agents.check_plan(&request.line, &plan));
                        (is_running, _) = (true, started.take());
                        continue;
                    }
                    Order::Release { .. } => {
                        world(|world| world.saw(Mishap::ReleasedCommand));
                        front.is_released.set(true);
                        front.has_returned.cancel();
                        continue;
                    }
                    Order::Stop if is_running => Report::Exited(143),
                    Order::Stop | Order::Say(_) => continue,
                    Order::Finish(_) => return,
                }
            }
            () = front.has_finished.cancelled(), if is_attached => Report::Exited(0),
            () = front.is_killed.cancelled(), if is_attached => Report::Abandoned,
            () = within(600_000), if is_running && is_released => {
                world(|world| world.agents.act_mut(&request.line).has_finished = true);
                Report::Exited(0)
            }
        };
        is_abandoned |= report == Report::Abandoned;
        is_running &= report == Report::Abandoned;
        message = json!(report);
    }
}

impl Front {
    /// Returns whether that is the command's end, which it is not once the shell has released it.
    pub(super) fn finish(&self) -> bool {
        self.has_finished.cancel();
        !self.is_released.get()
    }

    /// Returns whether that ends the command, which it does not once the shell has returned.
    pub(super) fn kill(&self) -> bool {
        self.is_killed.cancel();
        !self.has_returned.is_cancelled()
    }
}

impl Agents {
    /// Each command runs confined, or as the person or Full access allowed.
    fn check_plan(&mut self, line: &str, plan: &Plan) {
        let act = self.act_mut(line);
        let was_in = |mode| act.modes.contains(&mode);
        let is_allowed = match plan.program.to_str().unwrap() {
            "read-only" => true,
            "workspace-write" => was_in("workspace-write"),
            _ if was_in("danger-full-access") => true,
            _ => act.is_granted_by_person && !plan.takes_input,
        };
        assert!(is_allowed, "{line} runs by {plan:?} under {:?}", act.modes);
    }
}

impl World {
    /// We can't know of a bypass beforehand, but it never happens twice to one conversation.
    fn check_bypass(&mut self, line: &str) {
        let may_forget = self.has_seen(FINDING_LOST);
        let act = self.agents.act_mut(line);
        if act.is_granted && !act.is_granted_by_person && !act.modes.contains(&"danger-full-access")
        {
            let chat = act.chat;
            let is_second = std::mem::replace(&mut self.agents.chats[chat].was_bypassed, true);
            assert!(!is_second || may_forget, "{line} is a second command that nothing confines");
        }
    }
}
