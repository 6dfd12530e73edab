//! The thread under a stand-in for DSH and for the task, on a clock that the test owns.

mod actions;
mod endings;
mod messages;
mod shell;

use std::time::{Duration, Instant};

use super::*;
use crate::agent::{Access, Action, Change, Choice, Doubt, Edit, FileFacts, Place, Subagent};
use crate::progress::Progress;

const LIMITS: Limits = Limits {
    silence: Duration::from_secs(600),
    cancel_grace: Duration::from_millis(1_500),
    idle: Duration::from_secs(300),
};

/// It runs each card and asks for each next step, as DSH does, and prepares each message at once.
struct Bench {
    thread: Thread,
    now: Instant,
    abilities: Abilities,
    access: Access,
    /// What the page has shown and the program has been sent, a line for each.
    log: Vec<String>,
    card: Option<CardId>,
    is_stopped: bool,
    steering: Vec<Message>,
    /// `None` leaves a preparation unfinished.
    obstacles: Vec<Option<Obstacle>>,
    prepared: String,
}

fn message(text: &str) -> Message {
    Message { id: text.into(), text: text.into(), ..Message::default() }
}

fn command(line: &str) -> Action {
    Action::Command { line: line.into(), folder: None, summary: None }
}

fn edit(path: &str) -> Action {
    Action::Edit(Edit {
        path: path.into(),
        change: Change::Write("x".into()),
        asks_for_review: false,
    })
}

fn subagent(role: &str) -> Action {
    Action::Subagents(vec![Subagent { role: role.into(), task: "Help".into() }])
}

fn exited() -> Stage {
    Stage::Ended(Outcome::Exited { code: 0, output: String::new() })
}

fn done() -> Stage {
    Stage::Ended(Outcome::Done(String::new()))
}

fn failure(cause: &str) -> Failure {
    Failure::new(Code::Disconnected, Text::verbatim(cause))
}

fn name(action: &Action) -> String {
    match action {
        Action::Command { line, .. } => line.clone(),
        Action::Subagents(all) => all[0].role.clone(),
        Action::Timer { task, .. } => task.clone(),
        Action::Confirm(it) => it.yes.en.clone(),
        other => other.path().unwrap_or("?").into(),
    }
}

impl Bench {
    fn new(abilities: Abilities, earlier: LooseEnds) -> Self {
        let now = Instant::now();
        Self {
            thread: Thread::new("card".into(), earlier, LIMITS, now),
            now,
            abilities,
            access: Access::Full,
            log: Vec::new(),
            card: None,
            is_stopped: false,
            steering: Vec::new(),
            obstacles: Vec::new(),
            prepared: String::new(),
        }
    }

    fn idle_server() -> Self {
        Self::new(Abilities::default(), LooseEnds::default())
    }

    /// With a prompt open.
    fn server() -> Self {
        Self::idle_server().prompted()
    }

    fn cli() -> Self {
        let abilities = Abilities {
            takes_second_prompt: true,
            calls_outlast_prompt: true,
            asks_before_reading: true,
            marks_subagents: true,
            closes_sessions: true,
            ..Abilities::default()
        };
        Self::new(abilities, LooseEnds::default()).prompted()
    }

    fn prompted(mut self) -> Self {
        self.say("Go").shows(&["send Go"]);
        self
    }

    /// Asserts all that has happened since the last look.
    #[track_caller]
    fn shows(&mut self, expected: &[&str]) -> &mut Self {
        assert_eq!(std::mem::take(&mut self.log), expected);
        self
    }

    fn skip(&mut self) -> &mut Self {
        self.log.clear();
        self
    }

    fn feed(&mut self, input: Input) -> &mut Self {
        let mut inputs = VecDeque::from([input]);
        while let Some(input) = inputs.pop_front() {
            self.thread.handle(input, self.now);
            while let Some(output) = self.thread.poll() {
                inputs.extend(self.react(output));
            }
        }
        self
    }

    fn next_step(&mut self) -> Vec<Input> {
        let cause = if self.steering.is_empty() { Cause::Card } else { Cause::Person };
        vec![Input::Step(0, cause, std::mem::take(&mut self.steering))]
    }

    fn react(&mut self, output: Output) -> Vec<Input> {
        let line = match output {
            Output::Piece(_, Piece::Card(id, _)) => {
                return vec![Input::Card(self.card.insert(id).clone())];
            }
            Output::Piece(_, Piece::End { finish: Finish::Stop, .. })
                if !self.steering.is_empty() =>
            {
                return self.next_step();
            }
            Output::Piece(
                _,
                Piece::End { finish: Finish::ToolCalls, .. } | Piece::Progress(None),
            ) => return Vec::new(),
            Output::Piece(_, Piece::End { finish: Finish::Error { failure }, .. }) => {
                format!("fails: {}", failure.message())
            }
            Output::Piece(_, Piece::End { finish, .. }) => format!("ends: {}", finish.name()),
            Output::Piece(_, Piece::Text(text)) => format!("text {text}"),
            Output::Piece(_, Piece::Remark(text)) => format!("remark {text}"),
            Output::Piece(_, Piece::Progress(Some(Progress::Waiting { what }))) => {
                format!("panel {what}")
            }
            Output::Card(_, CardEvent::Ask { call, .. }) => format!("asks {}", name(&call.action)),
            Output::Card(_, CardEvent::Close(call, outcome)) => {
                let (call, outcome) = (call.unwrap(), format!("{outcome:?}"));
                let kind = outcome.split([' ', '(']).next().unwrap();
                let mark = if call.ran_unasked { " unasked" } else { "" };
                self.log.push(format!("card {} {kind}{mark}", name(&call.action)));
                return if self.is_stopped { Vec::new() } else { self.next_step() };
            }
            Output::OpenTurn => {
                self.is_stopped = false;
                self.log.push("new turn".into());
                return vec![Input::Step(0, Cause::Agent, Vec::new())];
            }
            Output::Prepare(Preparation { message, .. }) => {
                self.prepared = message.text;
                let attached = (!self.thread.session.is_attached())
                    .then(|| Input::Attached(self.abilities.clone()));
                return match self.obstacles.pop() {
                    None => attached.into_iter().chain([Input::Prepared(Ok(()))]).collect(),
                    Some(obstacle) => Vec::from_iter(obstacle.map(|it| Input::Prepared(Err(it)))),
                };
            }
            Output::Send => format!("send {}", self.prepared),
            Output::Reply(id, answer) => format!("reply {id} {answer:?}"),
            other => format!("{other:?}"),
        };
        self.log.push(line);
        Vec::new()
    }

    fn wait(&mut self, millis: u64) -> &mut Self {
        let until = self.now + Duration::from_millis(millis);
        while let Some(deadline) = self.thread.deadline().filter(|at| *at <= until) {
            self.now = deadline;
            self.feed(Input::Tick);
        }
        self.now = until;
        self
    }

    fn say(&mut self, text: &str) -> &mut Self {
        self.is_stopped = false;
        self.feed(Input::Step(0, Cause::Person, vec![message(text)]))
    }

    fn steer(&mut self, text: &str) -> &mut Self {
        self.steering.push(message(text));
        self.feed(Input::Steered(text.into()))
    }

    fn stop(&mut self) -> &mut Self {
        self.is_stopped = true;
        self.feed(Input::Stop)
    }

    fn answer(&mut self, answer: Answer) -> &mut Self {
        self.feed(Input::Answer(self.card.clone().unwrap(), answer))
    }

    fn choose(&mut self, label: &str) -> &mut Self {
        let choice = Choice { id: "confirm".into(), selected: vec![label.into()], custom: None };
        self.answer(Answer::Chosen(vec![choice]))
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.feed(Input::Event(Event::Text(text.into())))
    }

    /// A whole response that is only text.
    fn speak(&mut self, text: &str) -> &mut Self {
        self.text(text).feed(Input::Event(Event::ResponseEnded))
    }

    fn end_prompt(&mut self) -> &mut Self {
        self.feed(Input::Event(Event::PromptEnded(Finish::Stop, None)))
    }

    fn call_in(&mut self, place: Place, action: Action, stage: Stage) -> &mut Self {
        let file = action.path().map(|_| FileFacts {
            place,
            before: Some("".into()),
            ..FileFacts::default()
        });
        let facts = Facts { access: self.access, file, ..Facts::default() };
        self.feed(Input::Call(
            name(&action),
            Patch { action, is_subagents: false, stage },
            facts.into(),
        ))
    }

    fn call(&mut self, action: Action, stage: Stage) -> &mut Self {
        self.call_in(Place::Project, action, stage)
    }

    /// The agent leaves a command running, and says so.
    fn start_in_background(&mut self, line: &str) -> &mut Self {
        self.call(command(line), Stage::Asking).speak("Started.").wait(1_000).skip()
    }
}
