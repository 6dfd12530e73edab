//! The invariants of `docs/architecture.md`, judged by what the modelled server holds.

use std::rc::Rc;
use std::sync::Arc;

use super::driver::Route;
use super::host::State;
use super::model::{AFTERWORD, WORD};
use super::transcript::{self, Held};
use super::world::World;
use crate::google::dialect::Dialect;
use crate::host::chunk::{Block, Chunk};
use crate::host::history::{Entry, Part};
use crate::host::request::Request;
use crate::host::tools::Catalog;

/// A word or a call of the model, with all that the model knew when it made it.
pub(super) struct Utterance {
    held: Vec<Rc<Held>>,
    model: String,
    tools: Arc<Catalog>,
    has_reached_host: bool,
}

/// The parts of a conversation, in a form that DSH's history and a transcript share.
#[derive(Debug, PartialEq)]
enum Piece<'a> {
    /// A session may hold more of these than DSH kept.
    Word(&'a str),
    Call(&'a str),
    /// Kind, attributes, text, and whether an image follows.
    Message(&'a str, String, std::borrow::Cow<'a, str>, bool),
}

impl World {
    /// Returns the number that the word or the call bears.
    pub(super) fn utter(&mut self, id: usize) -> u64 {
        let (number, engine) = (self.fresh_number(), &self.engines[&id]);
        let utterance = Utterance {
            held: self.sessions[engine.session].held.clone(),
            model: engine.model.clone(),
            tools: engine.tools.clone(),
            has_reached_host: false,
        };
        self.utterances.insert(number, utterance);
        number
    }

    /// Invariant 4, and through the model's words and calls 1, 3 and 8.
    pub(super) fn check_chunk(&mut self, id: usize, chunk: &Chunk) {
        let generation = &mut self.generations[id];
        assert!(!generation.is_finished, "generation {id} goes on after its finish");
        let (needs, leaves) = match *chunk {
            Chunk::BlockStart { index, .. } => (None, Some(index)),
            Chunk::TextDelta { index, .. }
            | Chunk::ReasoningDelta { index, .. }
            | Chunk::ToolCallDelta { index, .. } => (Some(index), Some(index)),
            Chunk::BlockEnd { index, .. } => (Some(index), None),
            Chunk::Usage { .. } | Chunk::Finish { .. } => (None, None),
            Chunk::Progress(_) => return,
        };
        let open = std::mem::replace(&mut generation.open_block, leaves);
        assert_eq!(open, needs, "generation {id} has the wrong block open for {chunk:?}");
        generation.is_finished = matches!(chunk, Chunk::Finish { .. });

        let number = match chunk {
            Chunk::TextDelta { text, .. } => text.strip_prefix([WORD, AFTERWORD]),
            Chunk::BlockEnd { block: Block::ToolCall(call), .. } => call.id.strip_prefix("acp_"),
            _ => None,
        };
        let Some(number) = number.and_then(|number| number.trim().parse().ok()) else { return };
        let utterance = self.utterances.get_mut(&number).unwrap();
        let is_repeated = std::mem::replace(&mut utterance.has_reached_host, true);
        assert!(!is_repeated, "{chunk:?} reaches DSH twice");
        if !matches!(chunk, Chunk::TextDelta { text, .. } if text.starts_with(AFTERWORD)) {
            check_history(&utterance.held, generation.request.history.entries());
            check_surroundings(utterance, &generation.request, self.dialect);
        }
    }

    /// Checks a prompt or a result on its way into the session of this engine.
    pub(super) fn check_writer(&self, id: usize) {
        let (index, route) = (self.engines[&id].session, self.links[id].route);
        assert_eq!(self.sessions[index].opened_for, route, "session {index} is another's");
        let mut others = self.engines.iter().filter(|(other, _)| **other != id);
        let is_shared = others.any(|(_, other)| other.session == index && other.turn.is_some());
        assert!(!is_shared, "session {index} runs in two engines");
    }

    /// Checks that the adapter has no reason to think that the session lost its history.
    pub(super) fn check_not_compacted(&self, id: usize) {
        let session = &self.sessions[self.engines[&id].session];
        let is_side_call = matches!(session.opened_for, Route::SideCall(_));
        assert!(is_side_call || !session.is_known_to_be_compacted, "a compacted session goes on");
    }

    /// Invariant 6.
    pub(super) fn check_bounds(&self) {
        let processes = self.pool.processes.values();
        let mebibytes: usize = processes.map(|process| 300 + 150 * process.engines.len()).sum();
        let limit = 2_250 - 150 * (8 - self.pool.sessions_per_process);
        assert!(mebibytes <= limit, "the processes take {mebibytes} MiB");
        for (route, driver) in &self.drivers {
            let is_stuck = driver.deadline().is_some_and(|due| due <= driver.last_fed);
            assert!(!is_stuck, "{route:?} asks for a tick that it has had");
        }
    }

    /// With nothing left to happen, all is answered and all is let go.
    pub(super) fn check_the_end(&self) {
        let open = self.generations.iter().position(|generation| !generation.is_finished);
        assert_eq!(open, None, "a generation never finishes");
        assert!(self.chats.iter().all(|chat| chat.state == State::Done), "a chat waits for ever");
        assert_eq!(self.drivers.keys().next(), None, "a conversation is never dropped");
        assert_eq!(self.pool.processes.keys().next(), None, "a process never ends");
    }
}

/// The session holds all of the history in order, each message once and whole, and no other.
fn check_history(held: &[Rc<Held>], history: &[Entry]) {
    let image_line = transcript::image_line();
    let mut expected = history.iter().flat_map(pieces_of_entry).peekable();
    for piece in held.iter().flat_map(|block| pieces_of_block(block, &image_line)) {
        if expected.next_if_eq(&piece).is_none() && matches!(piece, Piece::Message(..)) {
            let (held, due) = (brief(&piece), brief(&expected.peek()));
            panic!("the session holds {held} where DSH has {due}");
        }
    }
    if let Some(missing) = expected.next() {
        panic!("the session lacks {}", brief(&missing));
    }
}

fn brief(piece: &impl std::fmt::Debug) -> String {
    format!("{piece:?}").replace("....", "")
}

fn pieces_of_entry(entry: &Entry) -> Vec<Piece<'_>> {
    let message = |kind, attributes| match entry.parts() {
        [Part::Text(text), image @ ..] => {
            vec![Piece::Message(kind, attributes, text.into(), !image.is_empty())]
        }
        parts => panic!("the simulated user never sends {parts:?}"),
    };
    match entry {
        Entry::System(text) => vec![Piece::Message("system", String::new(), text.into(), false)],
        Entry::Human(_) => message("user", String::new()),
        Entry::Context { source, .. } => message("context", format!(" source={source}")),
        Entry::ToolResult { call_id, is_error, .. } => message(
            "tool-result",
            format!(" id={call_id}{}", if *is_error { " error" } else { "" }),
        ),
        Entry::Assistant { text, calls } => {
            words(text).chain(calls.iter().map(|call| Piece::Call(&call.arguments))).collect()
        }
    }
}

fn pieces_of_block<'a>(block: &'a Held, image_line: &str) -> Vec<Piece<'a>> {
    match &*block.kind {
        "note" | "tools" => Vec::new(),
        "assistant" => words(&block.content).collect(),
        "tool-call" => vec![Piece::Call(&block.content)],
        kind => {
            let before_image = block.content.strip_suffix(image_line).map(str::trim_end);
            let text = before_image.unwrap_or(&block.content);
            let text =
                if text.contains('\\') { text.replace(r"<\", "<").into() } else { text.into() };
            vec![Piece::Message(kind, block.attributes.clone(), text, before_image.is_some())]
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let is_word = |word: &&str| word.strip_prefix(WORD).is_some_and(|n| n.parse::<u64>().is_ok());
    text.split(' ').filter(is_word).map(Piece::Word)
}

/// The right model answers, and knows how to read, where it is, and which tools it has.
fn check_surroundings(utterance: &Utterance, request: &Request, dialect: Dialect) {
    assert_eq!(utterance.model, request.setup.selection.model, "the wrong model answers");
    assert_eq!(utterance.tools, request.setup.tools, "the model has the wrong tools");
    assert!(utterance.held[0].is_note("You are the model behind"), "the preamble is missing");
    let newest = |is_it: fn(&Held) -> bool| {
        utterance.held.iter().rfind(|held| is_it(held)).map_or("", |held| &held.content)
    };
    if let Some(directory) = &request.directory {
        let told = newest(|held| held.kind == "note" && held.content.starts_with("DSH's working"));
        assert!(told.contains(directory), "the model was not told of {directory}");
    }
    let (told, tools) = (newest(|held| held.kind == "tools"), request.setup.tools.published());
    assert_eq!(told.starts_with("You have no tools"), tools.is_empty(), "{told}");
    if dialect == Dialect::Lazy {
        let listed: Vec<_> = told.lines().skip(1).map(|line| line.split('"').nth(3)).collect();
        assert_eq!(listed, tools.iter().map(|tool| Some(&*tool.name)).collect::<Vec<_>>());
    }
}
