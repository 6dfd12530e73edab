//! The invariants of `docs/architecture.md`, judged by what the simulated server holds.

use std::borrow::Cow;
use std::time::Duration;

use dsh_turn::history::{Entry, Part};
use testkit::Shape;
use testkit::sim::ModelCall;

use super::chat::Chat;
use super::mishap::Mishap;
use super::model::UNREACHABLE;
use super::shim::Answer;
use super::transcript::{self, Block};
use super::world::{World, world};

/// A few starts, sessions and model calls at their slowest, but less than a crowd lasts.
pub(super) const BOUNDED_WAIT: Duration = Duration::from_secs(150);

/// The parts of a conversation, in a form that DSH's history and a transcript share.
#[derive(Debug, PartialEq)]
enum Piece<'a> {
    /// A session may hold more words and calls than DSH kept, and words later than their calls.
    Word(&'a str),
    Call(&'a str),
    /// Kind, text, whether it is an error, and whether an image follows.
    Message(&'a str, Cow<'a, str>, bool, bool),
}

/// What one of DSH's turns has been given.
pub(super) struct Turn {
    /// `None` for a side call.
    chat: Option<usize>,
    disturbances: u32,
    /// Words with a lower number were said in an earlier turn.
    first_number: u64,
    is_whole: bool,
    words: Vec<u64>,
}

impl Turn {
    pub(super) fn begin(chat: Option<usize>) -> Self {
        let (disturbances, first_number) =
            world(|world| (world.disturbances, world.fresh_number()));
        Self { chat, disturbances, first_number, is_whole: true, words: Vec::new() }
    }

    /// Invariants 1, 3, 8 and 11, for an answer to `chat` that was asked for at `since`.
    pub(super) fn check(&mut self, chat: &Chat, answer: &Answer, since: Duration) {
        let words = words(&answer.text).map(|word| word[1..].parse::<u64>().unwrap());
        let calls =
            answer.calls.iter().map(|it| it.arguments.trim_matches(|c: char| !c.is_numeric()));
        let numbers: Vec<_> = words.chain(calls.map(|number| number.parse().unwrap())).collect();
        let is_kept = answer.failure_code().is_none() && !answer.finish.is_null();
        assert!(!is_kept || !numbers.is_empty(), "generation {} is an empty success", answer.id);
        self.is_whole &= is_kept;
        if answer.calls.len() > 1 {
            world(|world| world.saw(Mishap::Batch));
        }
        for number in numbers {
            let (knew, shape) = world(|world| {
                let word = world.words.get_mut(&number).unwrap();
                let is_repeated = std::mem::replace(&mut word.has_reached_host, true);
                assert!(!is_repeated, "word or call {number} reaches DSH twice");
                (word.knew.take(), world.shape)
            });
            if let Some(knew) = knew.filter(|_| is_kept) {
                let held = transcript::read(&knew);
                check_history(&held, chat);
                check_surroundings(&knew, &held, chat, shape);
                if let Some(chat) = self.chat {
                    world(|world| world.sessions.check_answer(&knew.session, chat));
                }
            }
            self.words.extend(Some(number).filter(|number| *number > self.first_number));
        }
        if let Some(code) = answer.failure_code() {
            world(|world| check_cause(world, code, answer.failure_message(), since));
        }
        if let Some((_, session)) = answer.failure_message().split_once(UNREACHABLE) {
            world(|world| world.sessions.note_cut_off(session, world.awake()));
        }
    }

    /// All that the model said in a turn that succeeded reaches DSH, once and in order.
    pub(super) fn check_nothing_is_lost(&self) {
        world(|world| {
            if !self.is_whole || world.disturbances != self.disturbances {
                return;
            }
            let responses: Vec<_> = self.words.iter().map(|it| world.words[it].response).collect();
            let said =
                world.words.iter().filter(|(_, it)| it.is_sent && responses.contains(&it.response));
            let heard = self.words.iter().filter(|number| world.words[number].is_sent);
            assert_eq!(Vec::from_iter(heard), Vec::from_iter(said.map(|it| it.0)), "text is lost");
        });
    }
}

/// A failure is put down to something that did happen.
fn check_cause(world: &World, code: &str, message: &str, since: Duration) {
    use Mishap::*;
    let was_full = world.full_since.is_some_and(|full| full < since);
    let causes: &[Mishap] = match code {
        "ACP_SESSION_BUSY" | "ACP_INVALID_REQUEST" | "ACP_TOOL_RESULTS_MISSING" => &[],
        "ABORTED" => &[Dispose],
        "ACP_TIMEOUT" => Mishap::STALLS,
        "ACP_PLUGIN_BUG" => &[Panic],
        "ACP_DISPOSED" => &[Shutdown],
        "ACP_STORAGE_FAILED" => &[DiskFull],
        "ACP_AUTH_REQUIRED" if was_full && message.contains("Check its credentials") => &[],
        "ACP_AUTH_REQUIRED" if message.contains("Check its credentials") => &[TokenExpires],
        "ACP_AUTH_REQUIRED" => &[SignedOut, TokenExpires],
        "ACP_SESSION_FAILED" if was_full => &[Panic],
        _ => return assert!(world.disturbances > 0, "{code} comes of nothing"),
    };
    assert!(world.has_seen(causes), "{code} has no cause");
}

/// Each of a chat's images fails one request at most.
pub(super) fn check_images(id: usize, chat: &Chat, answer: &Answer) {
    let parts = chat.messages.iter().flat_map(|(entry, _)| entry.parts());
    let message = answer.failure_message();
    world(|world| {
        let is_excused = world.has_seen(&[Mishap::DiskFull, Mishap::Panic]);
        let (images, refusals) = world.images.entry(id).or_default();
        for part in parts {
            if let Part::Image(image) = part {
                images.insert(image.id().to_owned());
            }
        }
        *refusals += usize::from(message.contains("could not read an image"));
        assert!(*refusals <= images.len() || is_excused, "a refused image is sent again");
    });
}

/// A side call is answered within a bound, whatever else is under way.
pub(super) fn check_side_call_wait(waited: Duration) {
    use Mishap::*;
    let first_run = [NotInstalled, SignedOut, TokenExpires];
    let is_excused = world(|world| world.has_seen(Mishap::STALLS) || world.has_seen(&first_run));
    assert!(is_excused || waited < BOUNDED_WAIT, "a side call waits {waited:?}");
}

/// The processes stay within the memory limit.
pub(super) fn check_memory() {
    world(|world| {
        let mebibytes: usize = world.processes.values().map(|it| 300 + 150 * it).sum();
        let limit = 2_250 - 150 * (8 - world.sessions_per_process);
        // A process whose task has panicked ends beside its successor.
        // The agent's processes may take what the machine has to spare.
        let is_excused = world.has_seen(&[Mishap::Panic, Mishap::RoomyMachine]);
        assert!(mebibytes <= limit || is_excused, "the processes take {mebibytes} MiB");
    });
}

/// The session holds all of the history in order, each message once and whole, and no other.
fn check_history(held: &[Block], chat: &Chat) {
    let held: Vec<_> = held.iter().flat_map(pieces_of_block).collect();
    let expected = chat.messages.iter().flat_map(|(entry, _)| pieces_of_entry(entry));
    let ((held_rules, held), (rules, expected)) =
        (split_off_rules(held), split_off_rules(expected));
    assert_eq!(held_rules, rules, "the model follows another system prompt than DSH's");
    let (said, told): (Vec<_>, Vec<_>) =
        expected.into_iter().partition(|it| !matches!(it, Piece::Message(..)));
    let messages: Vec<_> = held.iter().filter(|it| matches!(it, Piece::Message(..))).collect();
    for index in 0..told.len().max(messages.len()) {
        let (has, due) = (messages.get(index).copied(), told.get(index));
        assert!(has == due, "the session holds {} where DSH has {}", brief(&has), brief(&due));
    }
    let may_be_unsaved = |piece: &Piece<'_>| match piece {
        Piece::Word(word) => world(|world| {
            let was_stopped = world.has_seen(&[Mishap::Stop]);
            let word = world.words.get(&word[1..].parse().unwrap());
            word.is_some_and(|it| it.follows_a_call || it.is_broken_off && was_stopped)
        }),
        _ => false,
    };
    let lacked = said.iter().find(|piece| !held.contains(piece) && !may_be_unsaved(piece));
    assert_eq!(lacked, None, "the session lacks what the model said");
}

/// The system prompt in force with its amendments, and all that is no system prompt.
fn split_off_rules<'a>(
    pieces: impl IntoIterator<Item = Piece<'a>>,
) -> (Vec<Piece<'a>>, Vec<Piece<'a>>) {
    let (mut rules, rest): (Vec<_>, _) =
        pieces.into_iter().partition(|it| matches!(it, Piece::Message("system" | "amends", ..)));
    let current = rules.iter().rposition(|it| matches!(it, Piece::Message("system", ..)));
    (rules.split_off(current.unwrap_or(0)), rest)
}

fn brief(piece: &impl std::fmt::Debug) -> String {
    format!("{piece:?}").replace("....", "")
}

fn pieces_of_entry(entry: &Entry) -> Vec<Piece<'_>> {
    let message = |kind, is_error| match entry.parts() {
        [Part::Text(text), image @ ..] => {
            vec![Piece::Message(kind, text.into(), is_error, !image.is_empty())]
        }
        parts => panic!("the simulated user never sends {parts:?}"),
    };
    match entry {
        Entry::System(text) => vec![Piece::Message("system", text.into(), false, false)],
        Entry::Amendment(text) => vec![Piece::Message("amends", text.into(), false, false)],
        Entry::Human(_) => message("user", false),
        Entry::Context { .. } => message("context", false),
        Entry::ToolResult { status, .. } => message("tool-result", status.is_error()),
        Entry::Assistant { text, calls } => {
            let calls = calls.iter().map(|call| Piece::Call(&call.arguments));
            words(text).map(Piece::Word).chain(calls).collect()
        }
    }
}

fn pieces_of_block(block: &Block) -> Vec<Piece<'_>> {
    match &*block.kind {
        "note" | "tools" => Vec::new(),
        "assistant" => words(&block.content).map(Piece::Word).collect(),
        "tool-call" => vec![Piece::Call(&block.content)],
        kind => {
            let kind = if block.attributes == " amends" { "amends" } else { kind };
            let before_image = block.content.rsplit_once("[A").map(|(text, _)| text.trim_end());
            let text = before_image.unwrap_or(&block.content);
            let text = if text.contains('\\') { unescaped(text).into() } else { text.into() };
            vec![Piece::Message(
                kind,
                text,
                block.attributes.ends_with(" error"),
                before_image.is_some(),
            )]
        }
    }
}

/// As the model is told to read it. A backslash before anything else stays, and fails the check.
fn unescaped(text: &str) -> String {
    let tags = ["USER_REQUEST>", "/USER_REQUEST>", r"\/USER_REQUEST>"];
    let mut pieces = text.split(r"<\");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |all, rest| {
        all + if tags.iter().any(|tag| rest.starts_with(tag)) { "<" } else { r"<\" } + rest
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(' ')
        .filter(|word| word.strip_prefix('w').is_some_and(|it| it.parse::<u64>().is_ok()))
}

/// The right model answers, and knows how to read, where it is, and which tools it has.
fn check_surroundings(call: &ModelCall, held: &[Block], chat: &Chat, shape: Shape) {
    assert_eq!(call.model, chat.model, "the wrong model answers");
    let tools: Vec<_> = call.tools.iter().map(|tool| &tool.name["dsh_".len()..]).collect();
    assert_eq!(tools, chat.tools, "the model has the wrong tools");
    assert!(held[0].is_note("You are the model behind"), "the preamble is missing");
    let newest =
        |is_it: fn(&Block) -> bool| held.iter().rfind(|it| is_it(it)).map_or("", |it| &it.content);
    let told = newest(|block| block.kind == "note" && block.content.starts_with("DSH's working"));
    assert!(told.contains(&chat.directory), "the model was not told of {}", chat.directory);
    let told = newest(|block| block.kind == "tools");
    assert_eq!(told.starts_with("You have no tools"), tools.is_empty(), "{told}");
    if shape == Shape::V1_3_0 {
        let listed: Vec<_> = told.lines().skip(1).flat_map(|line| line.split('"').nth(3)).collect();
        assert_eq!(listed, Vec::from_iter(call.tools.iter().map(|tool| &tool.name)));
    }
}
