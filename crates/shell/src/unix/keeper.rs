//! The process that runs one command for the supervisor.
//!
//! A thread waits on each source, and the main thread handles their events in order. The thread that
//! reads orders ends the command by itself, so that works even while the caller reads no output.

use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use pty_process::Size;
use serde::Serialize;

use super::command::{self, Group, Started};
use super::front::Front;
use super::installation::{OWNER_MARKER, SOCKET};
use super::output::Output;
use crate::{NOT_RUN, Order, Plan, Report, Request};

/// The least time between two reports of output.
const REPORT_INTERVAL: Duration = Duration::from_millis(50);
/// How long output is awaited after the exit, since a child that lives on may hold it open.
const LAST_OUTPUT: Duration = Duration::from_secs(1);
/// How long the main thread has to tell the caller that the supervisor has gone.
const LAST_WORDS: Duration = Duration::from_secs(5);

enum Event {
    Order(Order),
    SupervisorGone,
    FrontGone,
    Output(Vec<u8>),
    OutputEnded,
    Exited(u8),
}

enum Phase {
    Running,
    /// The command has exited, and the rest of its output may come until the deadline.
    Draining {
        code: u8,
        deadline: Instant,
    },
    Reported,
    /// Only children that the command left behind keep this process alive.
    Finished,
}

struct Keeper {
    supervisor: UnixStream,
    output: Output,
    terminal: Option<Size>,
    events: SyncSender<Event>,
    group: Arc<OnceLock<Group>>,
    phase: Phase,
    has_output_ended: bool,
    /// False once the group is killed: in a container that reaps no orphans it never looks empty.
    keeps_children: bool,
    next_report: Instant,
}

/// `arguments` are the shell's name, the line and, with a terminal, its rows and columns.
pub(super) fn run(arguments: &[OsString]) -> io::Result<()> {
    rustix::process::setsid()?;
    let front = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let number = |at: usize| arguments.get(at)?.to_str()?.parse().ok();
    let terminal = number(2).zip(number(3)).map(|(rows, columns)| Size::new(rows, columns));
    let mut output = Output::new(Front(front.try_clone()?), terminal.is_some());
    let supervisor = match ask(arguments) {
        Ok(supervisor) => supervisor,
        Err(error) => {
            output.say(&format!("[Not run: the shell cannot reach its supervisor: {error}]"));
            output.dismiss_front(NOT_RUN);
            return Ok(());
        }
    };

    // The queue is short, so a command that prints faster than the caller reads has to wait.
    let (events, queue) = mpsc::sync_channel(4);
    let group = Arc::default();
    follow_orders(supervisor.try_clone()?, Arc::clone(&group), events.clone());
    let front_events = events.clone();
    thread::spawn(move || {
        let _ = io::copy(&mut &front, &mut io::sink());
        front_events.send(Event::FrontGone)
    });
    let keeper = Keeper {
        supervisor,
        output,
        terminal,
        events,
        group,
        phase: Phase::Running,
        has_output_ended: false,
        keeps_children: false,
        next_report: Instant::now(),
    };
    keeper.serve(&queue);
    Ok(())
}

fn ask(arguments: &[OsString]) -> io::Result<UnixStream> {
    let text = |at: usize| {
        let text = arguments.get(at).and_then(|it| it.to_str());
        text.map(str::to_owned).ok_or_else(|| io::Error::other("the line is not UTF-8"))
    };
    let owner = env::var_os(OWNER_MARKER).and_then(|name| env::var(name).ok()).unwrap_or_default();
    let request = Request {
        shell: text(0)?,
        line: text(1)?,
        folder: env::current_dir()?,
        owner,
        keeper: process::id(),
    };
    let supervisor = UnixStream::connect(env::var_os(SOCKET).unwrap_or_default())?;
    send(&supervisor, &request).map(|()| supervisor)
}

fn send(mut supervisor: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    supervisor.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn follow_orders(supervisor: UnixStream, group: Arc<OnceLock<Group>>, events: SyncSender<Event>) {
    thread::spawn(move || {
        let stop = || group.get().copied().map(Group::stop);
        let orders = serde_json::Deserializer::from_reader(BufReader::new(supervisor)).into_iter();
        for order in orders.map_while(Result::ok) {
            if order == Order::Stop {
                stop();
            }
            let _ = events.send(Event::Order(order));
        }
        stop();
        thread::spawn(move || events.send(Event::SupervisorGone));
        thread::sleep(LAST_WORDS);
        process::exit(0);
    });
}

impl Keeper {
    fn serve(mut self, queue: &Receiver<Event>) {
        while !matches!(self.phase, Phase::Finished) || self.has_processes() {
            let event = queue.recv_timeout(REPORT_INTERVAL).ok();
            let was_quiet = event.is_none();
            match event {
                Some(Event::Order(order)) => self.obey(order),
                Some(Event::SupervisorGone) => {
                    self.kill();
                    self.output.say("[Ended: the shell's supervisor has gone.]");
                    return self.output.dismiss_front(NOT_RUN);
                }
                Some(Event::FrontGone) if self.output.has_front() => {
                    self.output.dismiss_front(NOT_RUN);
                    self.report(&Report::Abandoned);
                }
                Some(Event::Output(bytes)) => self.output.write(&bytes),
                Some(Event::OutputEnded) => self.has_output_ended = true,
                Some(Event::Exited(code)) => {
                    self.phase = Phase::Draining { code, deadline: Instant::now() + LAST_OUTPUT };
                }
                Some(Event::FrontGone) | None => {}
            }
            self.report_what_is_due(was_quiet);
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Run(plan) => {
                if let Err(error) = self.start(&plan) {
                    self.output.say(&format!("[Not run: {}: {error}]", plan.program.display()));
                    self.has_output_ended = true;
                    self.phase = Phase::Draining { code: NOT_RUN, deadline: Instant::now() };
                }
            }
            Order::Say(line) => self.output.say(&line),
            Order::Release { log } => {
                if let Err(error) = self.output.begin_log(&log) {
                    self.output.say(&format!("[The log is incomplete: {error}]"));
                }
                self.output.dismiss_front(0);
            }
            // The thread that read the order has done so too, unless the command was yet to start.
            Order::Stop => self.kill(),
            Order::Finish(code) => {
                self.output.dismiss_front(code);
                self.phase = Phase::Finished;
            }
        }
    }

    /// A sandbox may tie its life to the thread that starts it, so this runs on the main thread.
    fn start(&mut self, plan: &Plan) -> io::Result<()> {
        let Started { mut child, mut output, input } = command::start(plan, self.terminal)?;
        let group = *self.group.get_or_init(|| Group::of(&child));
        if let Some(mut input) = input {
            thread::spawn(move || io::copy(&mut io::stdin(), &mut input));
        }
        let events = self.events.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            // A terminal reports its end as an error.
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                events.send(Event::Output(buffer[..count].to_vec()))?;
            }
            events.send(Event::OutputEnded)
        });
        self.keeps_children = plan.keeps_children;
        let (events, keeps_children) = (self.events.clone(), plan.keeps_children);
        thread::spawn(move || {
            let code = child.wait().map_or(u8::MAX, command::exit_code);
            if !keeps_children {
                group.kill();
            }
            events.send(Event::Exited(code))
        });
        Ok(())
    }

    fn report_what_is_due(&mut self, was_quiet: bool) {
        let now = Instant::now();
        let exit = match self.phase {
            // Past the deadline, output that is still queued may be the command's own.
            Phase::Draining { code, deadline }
                if self.has_output_ended
                    || (was_quiet && now > deadline)
                    || now > deadline + LAST_OUTPUT =>
            {
                Some(code)
            }
            _ => None,
        };
        if (exit.is_some() || now >= self.next_report)
            && let Some(report) = self.output.take_report()
        {
            self.report(&report);
            self.next_report = now + REPORT_INTERVAL;
        }
        if let Some(code) = exit {
            self.report(&Report::Exited(code));
            self.phase = Phase::Reported;
        }
    }

    /// A supervisor that has gone is noticed where its orders end.
    fn report(&self, report: &Report) {
        let _ = send(&self.supervisor, report);
    }

    fn has_processes(&self) -> bool {
        self.keeps_children && self.group.get().is_some_and(|group| !group.is_empty())
    }

    fn kill(&mut self) {
        self.keeps_children = false;
        if let Some(group) = self.group.get() {
            group.kill();
        }
    }
}
