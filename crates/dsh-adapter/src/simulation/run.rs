//! One seed: a sidecar after another, until the mishaps have ceased and every chat has its answer.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hash::Hasher;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use agy_runtime::context::Context;
use agy_runtime::home::Home;
use dsh_turn::history::Entry;
use serde_json::{Value, json};
use testkit::Shape;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::Instant;

use super::chat::Chat;
use super::invariants::BOUNDED_WAIT;
use super::machine::Machine;
use super::mishap::Mishap;
use super::shim::Shim;
use super::world::{WORLD, World, awake, happens, pass, within, world};
use super::{agent, host, process};
use crate::sidecar::serve_in;

/// Far more than any run needs, so that reaching it means a hang.
const PATIENCE: Duration = Duration::from_secs(200_000);
/// A crowd takes as long as dozens of other seeds.
const CROWD_EVERY: u64 = 200;
/// In every fourth seed, conversations in agent mode run beside the others.
const AGENTS_EVERY: u64 = 4;
const IDLE: Duration = Duration::from_secs(300);

thread_local!(static FAULT: RefCell<Option<String>> = const { RefCell::new(None) });

pub(super) struct Run {
    pub(super) happened: BTreeSet<Mishap>,
    pub(super) digest: u64,
}

/// Fails with the first panic in any task: the product's, or that of a broken invariant.
pub(super) fn run(seed: u64, is_traced: bool) -> Result<Run, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if WORLD.with(|world| world.try_borrow().is_ok_and(|world| world.is_none())) {
                return usual(panic);
            }
            FAULT.with_borrow_mut(|fault| _ = fault.get_or_insert(panic.to_string()));
        }));
    });
    let log = tracing_subscriber::fmt().without_time().with_target(false).with_test_writer();
    let _log = is_traced.then(|| tracing::subscriber::set_default(log.finish()));
    fastrand::seed(seed);
    WORLD.set(Some(World::new(seed, is_traced)));
    let home = Home::at("/home").unwrap();
    let mut settings = world(|world| furnish(world, &home, seed.is_multiple_of(CROWD_EVERY)));
    if seed % AGENTS_EVERY == 1 {
        let is_on_cli = world(|world| world.rng.bool());
        settings["agentCommand"] = json!(is_on_cli.then_some("agy"));
        world(|world| {
            world.saw(if is_on_cli { Mishap::AgentOnCli } else { Mishap::AgentOnServer });
            world.make_room_for_agents();
            world.happens(Mishap::RoomyMachine, 2);
            world.agents.chats = vec![Default::default(); world.rng.usize(1..4)];
        });
    }
    let mut is_over = false;
    while !is_over && FAULT.with_borrow(Option::is_none) {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let (runtime, tasks) =
            (builder.enable_time().start_paused(true).build().unwrap(), LocalSet::new());
        let life = AssertUnwindSafe(|| tasks.block_on(&runtime, one_sidecar(&home, &settings)));
        is_over = panic::catch_unwind(life).unwrap_or(true);
        world(|world| (world.is_frozen, world.began) = (true, None));
        drop((tasks, runtime));
    }
    let World { happened, digest, .. } = WORLD.take().unwrap();
    FAULT.take().map_or(Ok(Run { happened, digest: digest.finish() }), Err)
}

/// Returns the plugin's settings.
fn furnish(world: &mut World, home: &Home, is_crowd: bool) -> Value {
    let mut chats = world.rng.usize(1..3);
    let mut max_active = world.rng.choice([1, 2, 16]).unwrap();
    if is_crowd {
        world.saw(Mishap::Crowd);
        world.keep_only(&[Mishap::Command, Mishap::Title]);
        (chats, max_active, world.sessions_per_process) = (world.rng.usize(9..13), 16, 8);
        world.busy_until = BOUNDED_WAIT + Duration::from_secs(30);
    }
    world.chats = vec![Chat::new(vec![Entry::System("Rule 0.".into())]); chats];
    world.is_installed = !world.happens(Mishap::NotInstalled, 5);
    if !world.happens(Mishap::SignedOut, 5) {
        let method = json!({"auth": {"type": "oauth-personal"}}).to_string();
        world.files.insert(home.server_data().join("settings.json"), method.into());
        world.files.insert(home.server_data().join("acp_token.json"), Vec::new());
    }
    json!({
        "auth": "oauth-personal",
    "personalAsProvider": true,
    "maxPromptBytes": world.prompt_bytes,
        "maxSessionsPerProcess": world.sessions_per_process,
        "maxActiveToolSessions": max_active,
        "timeoutMs": world.rng.choice([45_000, 600_000]),
        "reuseSessions": world.rng.u8(..12) > 0,
    })
}

/// Returns whether the run is over.
async fn one_sidecar(home: &Home, settings: &Value) -> bool {
    world(|world| {
        (world.began, world.slept, world.is_frozen) = (Some(Instant::now()), Duration::ZERO, false);
        (world.full_since, world.has_descriptors, world.is_downloading) = (None, true, false);
        world.processes.clear();
        world.chats.iter_mut().for_each(|chat| chat.is_in_turn = false);
        if world.happens(Mishap::ServerUpgrade, 4) {
            world.shape = Shape::V1_5_2;
        }
    });
    let ((launches, mut launched), (connect, connections)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let machine = Arc::new(Machine { launches, connections: Mutex::new(Some(connections)) });
    let (its_home, servers_home) = (home.clone(), home.clone());
    spawn_local(async move {
        while let Some(next) = launched.recv().await {
            spawn_local(process::run(next, servers_home.clone(), connect.clone()));
        }
    });
    let ((ours, theirs), (stop, stopped)) = (tokio::io::duplex(1 << 16), oneshot::channel::<()>());
    let ((input, output), (reader, writer)) = (tokio::io::split(theirs), tokio::io::split(ours));
    let surround = move |settings| Ok(Context::new(settings, its_home.clone(), machine.clone()));
    let sidecar = spawn_local(serve_in(surround, input, output, async { drop(stopped.await) }));
    let (peer, incoming) = duplex_rpc::connect(reader, writer, Default::default());
    let shim = Shim::new(peer);
    spawn_local(shim.clone().listen(incoming));

    let stays_up = world(|world| world.rng.u8(..4) > 0);
    let greeting = json!({"settings": settings, "hostStaysUp": stays_up});
    shim.peer.request::<Value>("initialize", &greeting).await.unwrap();
    for chat in 0..world(|world| world.chats.len()) {
        if !world(|world| world.chats[chat].is_done) {
            host::start(&shim, chat);
        }
    }
    for chat in 0..world(|world| world.agents.chats.len()) {
        if !world(|world| world.agents.chats[chat].is_done) {
            agent::start(&shim, chat);
        }
    }
    let ending = befall(&shim, home).await;
    if ending == Some(Mishap::SidecarCrash) {
        return false;
    }
    if ending.is_none() {
        check_that_all_is_let_go().await;
        let has_room = world(|world| world.sessions_per_process == 8 && world.rng.bool());
        let is_slow = world(|world| world.opening_ms == process::SLOW_OPENING_MS);
        if has_room && is_slow && stays_up && settings["reuseSessions"] == true {
            check_spares(&shim).await;
        }
    }
    shim.is_closing.set(true);
    drop(stop);
    let ended = tokio::time::timeout(Duration::from_secs(5), sidecar).await;
    ended.expect("the shutdown hangs").unwrap();
    let is_clean = world(|world| world.processes.is_empty() || world.has_seen(&[Mishap::Panic]));
    assert!(is_clean, "a process outlives the sidecar");
    // The last chunks are still on their way.
    pass(Duration::from_millis(5)).await;
    ending.is_none()
}

/// The mishaps that can come at any moment. Returns the one that ends this sidecar, if one does.
async fn befall(shim: &Rc<Shim>, home: &Home) -> Option<Mishap> {
    while !world(|world| {
        world.chats.iter().all(|chat| chat.is_done)
            && world.agents.chats.iter().all(|chat| chat.is_done)
    }) {
        assert!(FAULT.with_borrow(Option::is_none) && awake() < PATIENCE, "a chat waits for ever");
        within(if world(|world| world.is_calm()) { 400_000 } else { 60_000 }).await;
        if happens(Mishap::Sleep, 8) {
            let time = Duration::from_secs(world(|world| world.rng.u64(30..4_000)));
            world(|world| world.slept += time);
            tokio::time::advance(time).await;
        }
        if world(|world| world.full_since.is_none()) && happens(Mishap::DiskFull, 8) {
            world(|world| world.full_since = Some(world.awake()));
            spawn_local(free_the_disk());
        }
        if happens(Mishap::NoDescriptors, 20) {
            world(|world| world.has_descriptors = false);
            spawn_local(async {
                within(120_000).await;
                world(|world| world.has_descriptors = true);
            });
        }
        if happens(Mishap::TokenExpires, 30) {
            world(|world| world.files.remove(&home.server_data().join("acp_token.json")));
        }
        if happens(Mishap::Restart, 15) {
            spawn_local(command(shim.clone(), "restart"));
        }
        if happens(Mishap::Command, 3) {
            // `doctor` would make the download itself, and nobody minds that wait.
            let verbs = if world(|it| it.is_installed || it.is_downloading) { 4 } else { 3 };
            let verb = ["status", "usage", "models", "doctor"][world(|it| it.rng.usize(..verbs))];
            spawn_local(command(shim.clone(), verb));
        }
        for ending in [Mishap::SidecarCrash, Mishap::Shutdown] {
            if world(|world| world.full_since.is_none()) && happens(ending, 15) {
                return Some(ending);
            }
        }
    }
    None
}

/// A disk that fills and empties within one prompt leaves no sign, so this one is freed between turns.
async fn free_the_disk() {
    within(4_000_000).await;
    while world(|world| world.chats.iter().any(|chat| chat.is_in_turn)) {
        pass(Duration::from_secs(7)).await;
    }
    pass(Duration::from_secs(4)).await;
    if world(|world| world.chats.iter().any(|chat| chat.is_in_turn)) {
        return Box::pin(free_the_disk()).await;
    }
    world(|world| world.full_since = None);
}

/// Invariants 9 and 11.
async fn command(shim: Rc<Shim>, verb: &'static str) {
    let input = json!({"input": verb});
    let mut reply = std::pin::pin!(shim.peer.request::<Value>("command", &input));
    for limit in [BOUNDED_WAIT, PATIENCE / 20] {
        tokio::select! {
            biased;
            reply = &mut reply => {
                let is_answered = reply.is_ok() || world(|it| it.has_seen(&[Mishap::Shutdown]));
                return assert!(is_answered, "`{verb}` gets {reply:?}");
            }
            () = pass(limit) => {
                let stalls = [Mishap::STALLS, &[Mishap::DownloadFails]].concat();
                assert!(limit == BOUNDED_WAIT && world(|it| it.has_seen(&stalls)), "`{verb}` hangs");
            }
        }
    }
}

async fn check_that_all_is_let_go() {
    pass(IDLE * 5).await;
    world(|world| {
        assert!(world.processes.is_empty(), "a process never ends");
        assert_eq!(world.locked.first(), None, "a conversation is never dropped");
    });
}

/// After a first conversation with its system prompt, neither a subagent nor the next conversation
/// waits for a session. The spares for the prompt before are no use.
async fn check_spares(shim: &Rc<Shim>) {
    for rule in ["The last rule but one.", "The last rule."] {
        host::ask_once(shim, rule, false).await;
        pass(Duration::from_secs(60)).await;
    }
    for is_subagent in [true, false] {
        assert!(host::ask_once(shim, "The last rule.", is_subagent).await, "no spare is ready");
        pass(Duration::from_secs(60)).await;
    }
}
