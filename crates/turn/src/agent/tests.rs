//! The timeline's rarer orders of events. The usual ones run through the real binary.

use std::time::{Duration, Instant};

use super::*;
use crate::answer::{Finish, Piece};

struct Bench(Timeline, Instant);

impl Bench {
    /// A turn whose prompt is out.
    fn prompted() -> Self {
        let now = Instant::now();
        let mut bench = Self(Timeline::new("c".into(), now), now);
        let message = Message { text: "Go".into(), ..Message::default() };
        assert_eq!(
            bench.feed(Input::Step(1, Cause::Person, vec![message.clone()])),
            [Output::Prompt(message)]
        );
        bench
    }

    fn feed(&mut self, input: Input) -> Vec<Output> {
        self.0.handle(input, self.1);
        std::iter::from_fn(|| self.0.poll()).collect()
    }

    fn request(&mut self, id: &str, line: &str, verdict: Verdict) -> Vec<Output> {
        self.feed(Input::Request(id.into(), command(line), verdict))
    }
}

fn command(line: &str) -> Action {
    Action::Command { line: line.into(), folder: None }
}

fn closing(card: &str, line: &str, outcome: Outcome) -> Output {
    Output::Card(card.into(), CardEvent::Close(command(line), outcome))
}

#[test]
fn a_request_behind_a_command_that_never_ends_still_reaches_the_person() {
    let mut bench = Bench::prompted();
    bench.request("a", "serve", Verdict::Allow);
    bench.feed(Input::Card("c_1".into()));
    assert_eq!(bench.request("b", "curl", Verdict::Ask), []);
    bench.1 = bench.0.deadline().unwrap();
    assert_eq!(bench.feed(Input::Tick), [closing("c_1", "serve", Outcome::StillRunning)]);
    bench.feed(Input::Step(2, Cause::Card, Vec::new()));
    let ask = CardEvent::Ask { action: command("curl"), unsent: None };
    assert_eq!(bench.feed(Input::Card("c_2".into())), [Output::Card("c_2".into(), ask)]);
    bench.1 += Duration::from_secs(86_400);
    assert_eq!((bench.feed(Input::Tick), bench.0.awaits_model()), (vec![], false));
}

#[test]
fn a_yes_to_one_action_never_grants_another_of_the_same_id() {
    let mut bench = Bench::prompted();
    bench.request("a", "ls", Verdict::Ask);
    bench.feed(Input::Card("c_1".into()));
    bench.request("a", "rm -r .", Verdict::Ask);
    assert_eq!(bench.feed(Input::Answer("c_1".into(), Answer::Granted)), []);
    let dealt = bench.feed(Input::Step(2, Cause::Card, Vec::new()));
    assert_eq!(dealt[0], Output::Piece(2, Piece::Card("c_2".into(), command("rm -r ."))));
}

#[test]
fn stop_grants_nothing_hides_nothing_that_ran_and_tells_of_an_unsent_message() {
    let mut bench = Bench::prompted();
    bench.request("a", "asks", Verdict::Ask);
    bench.feed(Input::Step(2, Cause::Person, vec![Message::default()]));
    bench.request("b", "asks too", Verdict::Ask);
    let ran = Outcome::Exited { code: 0, output: String::new() };
    bench.feed(Input::Event(Event::Ended("c".into(), command("ran"), ran.clone())));

    let stopped = bench.feed(Input::Stop);
    let expected = [Output::Cancel, Output::Reply("b".into(), Answer::Unanswered)];
    assert!(
        stopped.starts_with(&expected)
            && matches!(stopped[2..], [Output::Notice(_), Output::OpenTurn])
    );
    assert_eq!(
        bench.request("d", "late", Verdict::Allow),
        [Output::Reply("d".into(), Answer::Unanswered)]
    );
    bench.feed(Input::Event(Event::PromptEnded(Finish::Stop, None)));
    bench.feed(Input::Step(3, Cause::Agent, Vec::new()));
    assert_eq!(bench.feed(Input::Card("c_3".into())), [closing("c_3", "ran", ran)]);
}
