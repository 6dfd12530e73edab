//! Has each side do its task several times, and times it.

use std::{ops::Range, sync::Mutex, thread, time::Duration};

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

/// Before each run, as a user would read and type.
const PAUSE: Duration = Duration::from_secs(20);
const SHORT_PAUSE: Duration = Duration::from_secs(2);
/// The hosts mostly sleep, so they overlap. This keeps their moments of work apart.
const STAGGER: Duration = Duration::from_millis(370);

#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) task: Task,
    pub(crate) profile: Profile,
    pub(crate) runs: usize,
}

/// What each run of a case took.
pub(crate) struct Comparison {
    pub(crate) case: Case,
    pub(crate) own: Vec<Cost>,
    /// The first time since the plugin's start.
    pub(crate) first: Vec<Cost>,
    /// The second time. It is empty on the recorded profile, where nothing is prepared ahead.
    pub(crate) repeat: Vec<Cost>,
}

/// The running hosts of every case.
pub(crate) struct Hosts {
    contests: Vec<Contest>,
    headless: Vec<Case>,
}

/// The hosts of one case.
struct Contest {
    case: Case,
    own: Host,
    plugins: Vec<Host>,
}

struct Host {
    work: Work,
    sdk: Sdk,
    side: Side,
}

/// A run that has been timed, and not checked yet.
struct Run<'a> {
    host: &'a Host,
    span: Range<u64>,
    events: Events,
}

#[derive(Default)]
struct Runs<'a> {
    own: Vec<Run<'a>>,
    first: Vec<Run<'a>>,
    repeat: Vec<Run<'a>>,
}

/// Starts a DSH for each side of each case. No clock runs yet, since a start keeps a core busy.
pub(crate) fn start(cases: &[Case]) -> Hosts {
    let (headless, others): (_, Vec<_>) = cases.iter().partition(|it| it.task == Task::Headless);
    Hosts { contests: others.into_iter().map(Contest::start).collect(), headless }
}

impl Hosts {
    /// The comparisons come in the order of the tasks.
    pub(crate) fn measure(self) -> Vec<Comparison> {
        let turn = Mutex::new(());
        let runs = side_by_side(&self.contests, |index, contest| {
            let runs = match contest.case.profile {
                Profile::Recorded => contest.run_in_turn(&turn),
                _ => contest.run_at_once(STAGGER * 2 * index as u32),
            };
            eprintln!("Measured {}", contest.case.name());
            runs
        });
        // Reading the logs takes processor time, so it waits until no clock is running.
        let mut comparisons = side_by_side(&self.contests, |index, Contest { case, .. }| {
            let costs = |runs: &[Run<'_>]| runs.iter().map(Run::checked_cost).collect();
            let Runs { own, first, repeat } = &runs[index];
            Comparison { case: *case, own: costs(own), first: costs(first), repeat: costs(repeat) }
        });
        // Deleting a home takes seconds, mostly of waiting for the disk.
        thread::scope(|scope| {
            for contest in self.contests {
                scope.spawn(move || drop(contest));
            }
        });
        comparisons.extend(self.headless.into_iter().map(headless));
        comparisons
    }
}

impl Case {
    fn name(self) -> String {
        format!("{} ({:?})", self.task.row().0, self.profile)
    }
}

impl Contest {
    fn start(case: Case) -> Self {
        eprintln!("Starting DSH for {}", case.name());
        let (work, latency) = (case.task.work(), case.profile.latency());
        let count = if case.profile == Profile::Recorded { 1 } else { case.runs };
        thread::scope(|scope| {
            let start = |side| scope.spawn(move || Host::start(case.task.work(), side));
            let own = start(Side::own(&work, latency));
            let plugins = Vec::from_iter((0..count).map(|_| start(Side::plugin(&work, latency))));
            let started = |it: thread::ScopedJoinHandle<'_, Host>| it.join().expect("DSH starts");
            Self { case, own: started(own), plugins: plugins.into_iter().map(started).collect() }
        })
    }

    /// At short latencies tasks would slow each other, so each waits for its `turn`. The plugin is
    /// started anew for each run, since it prepares for the demand that it has seen.
    fn run_in_turn(&self, turn: &Mutex<()>) -> Runs<'_> {
        let (plugin, mut runs) = (&self.plugins[0], Runs::default());
        self.own.greet();
        for run in 0..self.case.runs {
            if run > 0 {
                plugin.side.end_plugin();
            }
            plugin.greet();
            thread::sleep(SHORT_PAUSE);
            let _turn = turn.lock().expect("no other task has failed");
            thread::scope(|scope| {
                scope.spawn(|| runs.own.push(self.own.run()));
                thread::sleep(STAGGER);
                runs.first.push(plugin.run());
            });
        }
        runs
    }

    /// At long latencies the runs overlap: each has a host of its own with the plugin.
    fn run_at_once(&self, delay: Duration) -> Runs<'_> {
        thread::sleep(delay);
        thread::scope(|scope| {
            let plugins = Vec::from_iter((1..).zip(&self.plugins).map(|(number, host)| {
                scope.spawn(move || {
                    thread::sleep(STAGGER * 3 * number);
                    host.greet();
                    let after_a_pause = || {
                        thread::sleep(PAUSE);
                        host.run()
                    };
                    (after_a_pause(), after_a_pause())
                })
            }));
            self.own.greet();
            let own = (0..self.case.runs).map(|_| self.own.run()).collect();
            let runs = plugins.into_iter().map(|it| it.join().expect("the task is done"));
            let (first, repeat) = runs.unzip();
            Runs { own, first, repeat }
        })
    }
}

/// The servers and the sessions that one turn leaves. Neither is freed before the server ends.
pub(crate) fn idle() -> [usize; 2] {
    let work = Task::Edit.work();
    let side = Side::plugin(&work, Profile::Recorded.latency());
    let host = Host::start(work, side);
    host.greet();
    thread::sleep(SHORT_PAUSE);
    let cost = host.side.cost(&(0..now_micros()));
    [cost.launches, cost.sessions]
}

/// How many of eight subagents report what their search found.
pub(crate) fn searches() -> usize {
    let side = Side::plugin(&task::searches(), Profile::Slow.latency());
    let host = Host::start(task::searches(), side);
    host.greet();
    let answer = host.run().events.answer();
    (0..8).filter(|child| answer.contains(&format!("finding-{child}"))).count()
}

/// Times whole runs, each in a new home. DSH's start keeps a core busy, so nothing may run beside it.
fn headless(case: Case) -> Comparison {
    let time = |side: fn(&Work, _) -> Side| {
        let side = side(&case.task.work(), case.profile.latency());
        // Installs the plugin before the clock starts.
        side.dsh.plugin_dir("headless");
        let start = now_micros();
        let run = side.dsh.headless(GREETING);
        let span = start..now_micros();
        assert_eq!(run.answer(), HELLO);
        side.cost(&span)
    };
    let (own, first) = (0..case.runs).map(|_| (time(Side::own), time(Side::plugin))).unzip();
    eprintln!("Measured {}", case.name());
    Comparison { case, own, first, repeat: Vec::new() }
}

impl Host {
    fn start(work: Work, side: Side) -> Self {
        Self { work, sdk: side.start(), side }
    }

    fn greet(&self) {
        assert_eq!(self.sdk.conversation().ask(GREETING).answer(), HELLO);
    }

    fn run(&self) -> Run<'_> {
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
        Run { host: self, span: start..end_ms * 1000, events }
    }
}

impl Run<'_> {
    fn checked_cost(&self) -> Cost {
        let cost = self.host.side.cost(&self.span);
        self.host.work.assert_done(&self.events, cost.reviews);
        cost
    }
}

/// Each thread has its case's name, which a failed check then prints.
fn side_by_side<'a, T: Send>(
    contests: &'a [Contest],
    job: impl Fn(usize, &'a Contest) -> T + Sync,
) -> Vec<T> {
    let job = &job;
    thread::scope(|scope| {
        let threads: Vec<_> = (contests.iter().enumerate())
            .map(|(index, contest)| {
                let thread = thread::Builder::new().name(contest.case.name());
                thread.spawn_scoped(scope, move || job(index, contest)).expect("a thread starts")
            })
            .collect();
        threads.into_iter().map(|thread| thread.join().expect("the task is done")).collect()
    })
}
