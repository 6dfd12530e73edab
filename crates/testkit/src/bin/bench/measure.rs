//! Has each side do its task, and times it.

use std::{ops::Range, thread, time::Duration};

use serde_json::json;
use testkit::{
    dsh::{Events, Sdk},
    sim::now_micros,
};

use crate::{
    Profile,
    side::{Cost, Side},
    task::{self, GREETING, HELLO, Task, Work},
};

/// Before each go, as a user would read and type.
const PAUSE: Duration = Duration::from_secs(20);
const SHORT_PAUSE: Duration = Duration::from_secs(2);
/// The sides mostly sleep, so they overlap. This keeps their moments of work apart.
const STAGGER: Duration = Duration::from_millis(370);

/// A task on one profile. Each side has the first go, and perhaps a repeat.
pub(crate) struct Comparison {
    pub(crate) task: Task,
    pub(crate) profile: Profile,
    pub(crate) own: Vec<Cost>,
    pub(crate) plugin: Vec<Cost>,
}

struct Host {
    label: String,
    work: Work,
    sdk: Sdk,
    side: Side,
}

struct Go {
    span: Range<u64>,
    events: Events,
}

/// Starts a DSH for each side of each case, then measures them all side by side.
pub(crate) fn in_running_hosts(cases: &[(Task, Profile)]) -> Vec<Comparison> {
    let mut hosts = Vec::new();
    for &(task, profile) in cases {
        let case = format!("{} ({profile:?})", task.row().0);
        eprintln!("Starting DSH for {case}");
        let start = |side: Side| {
            let label = format!("{case} with {}", side.name());
            Host { label, work: task.work(), sdk: side.start(), side }
        };
        // No clock is running yet, and a start keeps one core busy.
        let sides = Side::both(&task.work(), profile.latency());
        hosts.extend(thread::scope(|scope| {
            let starts = sides.map(|side| scope.spawn(|| start(side)));
            starts.map(|thread| thread.join().expect("DSH starts"))
        }));
    }
    let goes = side_by_side(&hosts, |index, host| {
        thread::sleep(STAGGER * index as u32);
        assert_eq!(host.sdk.conversation().ask(GREETING).answer(), HELLO);
        let goes = [(); 2].map(|()| {
            thread::sleep(PAUSE);
            host.go()
        });
        eprintln!("Measured {}", host.label);
        goes
    });
    // Reading the logs takes processor time, so it waits until no clock is running.
    let costs = side_by_side(&hosts, |index, host| {
        goes[index].each_ref().map(|go| {
            let cost = host.side.cost(&go.span);
            host.work.assert_done(&go.events, cost.reviews);
            cost
        })
    });
    // Deleting a home takes seconds, mostly of waiting for the disk.
    thread::scope(|scope| {
        for host in hosts {
            scope.spawn(move || drop(host));
        }
    });
    let compare = |(&(task, profile), sides): (_, &[[Cost; 2]])| Comparison {
        task,
        profile,
        own: Vec::from(sides[0]),
        plugin: Vec::from(sides[1]),
    };
    cases.iter().zip(costs.chunks(2)).map(compare).collect()
}

/// The first go alone, with one side at a time: at short latencies, sides would slow each other.
pub(crate) fn alone(task: Task, profile: Profile) -> Comparison {
    eprintln!("Measuring {} ({profile:?})", task.row().0);
    let hosts = thread::scope(|scope| {
        let starts = Side::both(&task.work(), profile.latency())
            .map(|side| scope.spawn(|| Host::greeted(task.work(), side)));
        starts.map(|thread| thread.join().expect("DSH starts"))
    });
    let [own, plugin] = hosts.each_ref().map(|host| {
        thread::sleep(SHORT_PAUSE);
        let go = host.go();
        let cost = host.side.cost(&go.span);
        host.work.assert_done(&go.events, cost.reviews);
        vec![cost]
    });
    Comparison { task, profile, own, plugin }
}

/// The servers and the sessions that one turn leaves. Neither is freed before the server ends.
pub(crate) fn idle() -> [usize; 2] {
    let [_, side] = Side::both(&Task::Edit.work(), Profile::Recorded.latency());
    let host = Host::greeted(Task::Edit.work(), side);
    thread::sleep(SHORT_PAUSE);
    let cost = host.side.cost(&(0..now_micros()));
    [cost.launches, cost.sessions]
}

/// How many of eight subagents report what their search found.
pub(crate) fn searches() -> usize {
    let [_, side] = Side::both(&task::searches(), Profile::Slow.latency());
    let answer = Host::greeted(task::searches(), side).go().events.answer();
    (0..8).filter(|child| answer.contains(&format!("finding-{child}"))).count()
}

/// Times whole runs. DSH's start keeps a core busy, so nothing may run beside this.
pub(crate) fn headless(profile: Profile) -> Comparison {
    let task = Task::Headless;
    let [own, plugin] = Side::both(&task.work(), profile.latency()).map(|side| {
        eprintln!("Measuring {} ({profile:?}) with {}", task.row().0, side.name());
        // Installs the plugin before the clock starts.
        side.dsh.plugin_dir("headless");
        let start = now_micros();
        let run = side.dsh.headless(GREETING);
        let span = start..now_micros();
        assert_eq!(run.answer(), HELLO);
        vec![side.cost(&span)]
    });
    Comparison { task, profile, own, plugin }
}

impl Host {
    fn greeted(work: Work, side: Side) -> Self {
        let sdk = side.start();
        assert_eq!(sdk.conversation().ask(GREETING).answer(), HELLO);
        Self { label: side.name().into(), work, sdk, side }
    }

    fn go(&self) -> Go {
        for (name, text) in &self.work.files {
            self.side.dsh.write(name, text);
        }
        let chat = self.sdk.conversation();
        let session = json!({"sessionId": chat.id()});
        if self.work.reviews > 0 {
            // A command needs a session, and this creates one without a turn.
            self.sdk.request("session/working-directory/get", session.clone());
            chat.command("/permission auto");
        }
        let start = now_micros();
        for prompt in &self.work.prompts {
            let _turn = chat.start(prompt);
            // Unlike the turn's end, this waits for subagents and for the answers to their reports.
            self.sdk.request("session/wait", session.clone());
        }
        let events = chat.events();
        // DSH's own timestamp is free of the driver's polling.
        let end = events.0.iter().rfind(|event| event["type"] == "turn/end");
        let end_ms = end.and_then(|event| event["time"].as_u64()).expect("a turn has ended");
        Go { span: start..end_ms * 1000, events }
    }
}

/// Each thread has its host's label as its name, which a failed check then prints.
fn side_by_side<T: Send>(hosts: &[Host], job: impl Fn(usize, &Host) -> T + Sync) -> Vec<T> {
    let job = &job;
    thread::scope(|scope| {
        let threads: Vec<_> = (hosts.iter().enumerate())
            .map(|(index, host)| {
                let thread = thread::Builder::new().name(host.label.clone());
                thread.spawn_scoped(scope, move || job(index, host)).expect("a thread starts")
            })
            .collect();
        threads.into_iter().map(|thread| thread.join().expect("the task is done")).collect()
    })
}
