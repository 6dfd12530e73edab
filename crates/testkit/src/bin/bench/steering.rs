//! Times how soon the agent hears the person, in real DSH on the simulated programs.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use testkit::dsh::{Conversation, Sdk};
use testkit::sim::act::Run;
use testkit::sim::{Event, Script, Sim, step};
use testkit::wait_for;

use crate::Profile;
use crate::agent::{GREETING, begin, goes, host};
use crate::commands::Row;
use crate::report::millis;

const WORK: &str = "Do two things.";
const CORRECTION: &str = "Stop, wrong file.";
const SERVE: &str = "Start the dev server.";
const FIRST_ACTION: &str = "first-action";
const CONVERSATIONS: usize = 16;
/// About the time that it takes to open a conversation and type.
const TYPING: Duration = Duration::from_secs(1);

pub(crate) fn rows() -> Vec<Row> {
    let model_call_ms = Profile::Recorded.latency().model_call_ms as f64;
    let sim = Sim::new(script());
    let dsh = sim.env().into_iter().fold(host(), |dsh, (name, value)| dsh.with_env(name, value));
    let sdk = dsh.sdk();
    let first_texts = Vec::from_iter((0..CONVERSATIONS).map(|_| first_text_of_a_new(&sdk)));
    let to_second = |time: f64| time / first_texts[1];
    let last = to_second(first_texts[CONVERSATIONS - 1]);
    let worst = to_second(first_texts[1..].iter().copied().fold(0.0, f64::max));
    let chat = sdk.conversation();
    begin(&chat);
    let on_server = goes(|| steer(&sim, &chat).from_action_to_model);
    drop(sdk);

    let sim = Sim::new(script());
    let dsh = host().with_settings(json!({"agentCommand": sim.cli()}));
    let sdk = dsh.sdk();
    let chat = sdk.conversation();
    begin(&chat);
    let on_cli = goes(|| steer(&sim, &chat).to_program);
    let alone = goes(|| chat.type_timed(GREETING)[0]).median;
    chat.type_timed(SERVE);
    let beside = goes(|| chat.type_timed(GREETING)[0]).median / alone;
    let ratio = |name, ratio: f64, target: &'static str| {
        (name, format!("{ratio:.3} ×"), target, target.parse().is_ok_and(|most| ratio <= most))
    };
    let is_heard_in_time = on_server.median <= 1.1 * model_call_ms;
    vec![
        ratio("the sixteenth conversation's first text ÷ the second's", last, "1.5"),
        ratio("the same for the slowest between them", worst, "1.5"),
        ("from a steered message to the CLI", millis(on_cli), "100", on_cli.median <= 100.0),
        (
            "on the server, from the action's end to the model",
            millis(on_server),
            "1.1 model calls",
            is_heard_in_time,
        ),
        ratio("a first text beside a dev server ÷ one without, on the CLI", beside, "1.1"),
    ]
}

fn script() -> Script {
    let slow =
        |line: &str| Run { line: line.into(), output: line.into(), ms: 800, ..Run::default() };
    let server =
        Run { gate: Some("never".into()), is_background: true, is_daemon: true, ..slow("serve") };
    Script { latency: Profile::Recorded.latency(), ..Script::new() }
        .on(CORRECTION, [step::text("As you say.")])
        .on(WORK, [slow(FIRST_ACTION).into(), slow("second-action").into()])
        .on(SERVE, [server.into()])
        .on("", [step::text("Done.")])
}

fn first_text_of_a_new(sdk: &Sdk) -> f64 {
    let chat = sdk.conversation();
    chat.enter_agent_mode();
    sleep(TYPING);
    chat.type_timed(GREETING)[0]
}

/// In milliseconds.
struct Delays {
    to_program: f64,
    from_action_to_model: f64,
}

/// Steers while the first of two actions runs.
fn steer(sim: &Sim, chat: &Conversation<'_>) -> Delays {
    let seen = sim.log().records.len();
    let time_of = |is_wanted: &dyn Fn(&Event) -> bool| {
        let find = || sim.log().records.into_iter().skip(seen).find(|it| is_wanted(&it.event));
        wait_for("the program's log", find).at_micros as f64 / 1e3
    };
    chat.type_only(WORK);
    time_of(&|event| matches!(event, Event::Acted(line) if line == FIRST_ACTION));
    let steered = chat.steer_and_wait(CORRECTION);
    let received = time_of(
        &|event| matches!(event, Event::Received(it) if it.message["params"]["prompt"][0]["text"] == CORRECTION),
    );
    let ended = time_of(&|event| matches!(event, Event::Finished(line) if line == FIRST_ACTION));
    let heard = time_of(
        &|event| matches!(event, Event::ModelCall(it) if it.history.last().is_some_and(|last| last.text().contains(CORRECTION))),
    );
    Delays { to_program: received - steered, from_action_to_model: heard - ended }
}
