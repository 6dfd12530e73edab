//! DSH's agent loop behind the shim: it asks, runs tools, retries and compacts.

use std::sync::Arc;

use super::driver::{Command, Route};
use super::twist::Twist;
use super::world::{Event, World};
use crate::failure::{Code, Failure};
use crate::host::chunk::{Block, Chunk, Finish};
use crate::host::history::{Entry, History, Part, ToolCall};
use crate::host::request::{Request, Role, Selection, Setup};
use crate::host::tools::Catalog;

const MAX_RETRIES: u32 = 5;
const RETRIED: [Code; 5] =
    [Code::Disconnected, Code::EmptyResponse, Code::RateLimit, Code::Server, Code::Transport];

pub(super) struct Chat {
    /// Each message, with the session that its replay state names.
    pub(super) messages: Vec<(Entry, Option<String>)>,
    pub(super) setup: Setup,
    pub(super) directory: String,
    pub(super) is_subagent: bool,
    pub(super) state: State,
    pub(super) beat: u64,
    pub(super) retries: u32,
    /// The turns that began after the last twist.
    pub(super) calm_turns: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Resting,
    Asking(usize),
    RunningTool(usize),
    Compacting(usize),
    WaitingToRetry,
    Done,
}

pub(super) struct Generation {
    chat: usize,
    pub(super) request: Request,
    text: String,
    call: Option<ToolCall>,
    /// These two follow the chunks as they leave the sidecar.
    pub(super) open_block: Option<usize>,
    pub(super) is_finished: bool,
}

impl World {
    pub(super) fn wait(&mut self, chat: usize, state: State, max_millis: u64) {
        self.enter(chat, state);
        let due = self.within(max_millis);
        self.schedule(due, Event::Chat(chat, self.chats[chat].beat));
    }

    pub(super) fn enter(&mut self, chat: usize, state: State) {
        (self.chats[chat].state, self.chats[chat].beat) = (state, self.fresh_number());
    }

    pub(super) fn append(&mut self, chat: usize, entry: Entry) {
        self.trace(format_args!("chat {chat} adds {entry:?}"));
        self.chats[chat].messages.push((entry, None));
    }

    pub(super) fn wake_chat(&mut self, chat: usize, beat: u64) {
        match self.chats[chat].state {
            _ if self.chats[chat].beat != beat => {}
            State::Resting => self.begin_turn(chat),
            State::RunningTool(generation) => self.finish_tool(chat, generation),
            _ => self.ask(chat),
        }
    }

    pub(super) fn ask(&mut self, chat: usize) {
        let Chat { messages, setup, directory, is_subagent, .. } = &self.chats[chat];
        let request = Request {
            role: Role::Conversation { id: chat.to_string(), is_subagent: *is_subagent },
            origin: chat.to_string(),
            history: History::new(messages.iter().map(|(entry, _)| entry.clone()).collect()),
            setup: setup.clone(),
            directory: Some(directory.clone()),
            replay: messages.iter().rev().find_map(|(_, session)| session.clone()),
            refused_images: Default::default(),
        };
        let generation = self.generate(chat, Route::Chat(chat), request);
        self.enter(chat, State::Asking(generation));
    }

    pub(super) fn ask_aside(&mut self, chat: usize, mut entries: Vec<Entry>) -> usize {
        entries.push(Entry::Human(vec![Part::Text("Sum this up.".into())]));
        let selection = Selection { model: "small".into(), effort: None };
        let request = Request {
            role: Role::SideCall,
            origin: chat.to_string(),
            history: History::new(entries),
            setup: Setup { selection, tools: Arc::new(Catalog::default()) },
            directory: None,
            replay: None,
            refused_images: Default::default(),
        };
        self.generate(chat, Route::SideCall(self.generations.len()), request)
    }

    fn generate(&mut self, chat: usize, route: Route, request: Request) -> usize {
        let id = self.generations.len();
        let (text, call) = (String::new(), None);
        let generation =
            Generation { chat, request, text, call, open_block: None, is_finished: false };
        self.generations.push(generation);
        self.tell_sidecar(Some(route), Command::Generate(id));
        id
    }

    pub(super) fn tell_sidecar(&mut self, route: Option<Route>, command: Command) {
        let earliest = self.within(30);
        let due = self.to_sidecar.arrival(earliest);
        self.schedule(due, Event::Command(route, command));
    }

    pub(super) fn receive_chunk(&mut self, id: usize, chunk: Chunk) {
        let generation = &mut self.generations[id];
        let chat = generation.chat;
        let state = self.chats[chat].state;
        match chunk {
            Chunk::TextDelta { text, .. } => generation.text.push_str(&text),
            Chunk::BlockEnd { block: Block::ToolCall(call), .. } => generation.call = Some(call),
            Chunk::Finish { reason, replay_state } if state == State::Asking(id) => {
                let named = replay_state.as_ref().map(|state| &state["response"]["session"]);
                self.conclude(chat, id, reason, named.and_then(|id| id.as_str()).map(Into::into));
            }
            Chunk::Finish { reason, .. } if state == State::Compacting(id) => {
                if reason == Finish::Stop {
                    let is_whole = !self.generations[id].text.contains("incomplete");
                    assert!(is_whole, "half a summary replaces the history");
                    self.replace_with_summary(chat);
                }
                self.ask(chat);
            }
            _ => {}
        }
    }

    fn conclude(&mut self, chat: usize, id: usize, reason: Finish, session: Option<String>) {
        match reason {
            Finish::Error { failure } => return self.recover(chat, &failure),
            Finish::Aborted { .. } => panic!("generation {id} was aborted, but not by DSH"),
            _ => {
                assert!(self.keep_message(chat, id, session), "generation {id} is an empty success")
            }
        }
        self.chats[chat].retries = 0;
        if reason != Finish::ToolCalls {
            return match self.chats[chat].calm_turns {
                0 => self.rest(chat),
                _ => self.leave(chat),
            };
        }
        if self.happens(Twist::ResultNeverComes, 20) {
            return self.rest(chat);
        }
        if self.chats.len() < 6 && self.happens(Twist::Subagent, 10) {
            self.start_chat(None, true);
        }
        let max_millis = if self.happens(Twist::SlowTool, 3) { 3_000_000 } else { 3_000 };
        self.wait(chat, State::RunningTool(id), max_millis);
    }

    /// Whether there was anything to keep.
    fn keep_message(&mut self, chat: usize, id: usize, session: Option<String>) -> bool {
        let Generation { text, call, .. } = &self.generations[id];
        let is_kept = call.is_some() || !text.trim().is_empty();
        if is_kept {
            let calls = call.iter().cloned().collect();
            self.append(chat, Entry::Assistant { text: text.clone(), calls });
            self.chats[chat].messages.last_mut().unwrap().1 = session;
        }
        is_kept
    }

    /// A failed generation leaves no message, whatever it had streamed.
    fn recover(&mut self, chat: usize, failure: &Failure) {
        let misuse = [Code::SessionBusy, Code::InvalidRequest, Code::ToolResultsMissing];
        assert!(!misuse.contains(&failure.code), "a proper request got {failure}");
        self.chats[chat].retries += 1;
        match failure.code {
            _ if self.chats[chat].retries > MAX_RETRIES => self.rest(chat),
            Code::ContextWindowExceeded => self.compact(chat),
            code if RETRIED.contains(&code) => self.wait(chat, State::WaitingToRetry, 10_000),
            _ => self.rest(chat),
        }
    }

    fn finish_tool(&mut self, chat: usize, generation: usize) {
        let (parts, is_error) = (self.compose(), self.rng.u8(..5) == 0);
        self.append_result(chat, generation, is_error, parts);
        self.add_reminder(chat);
        self.change_surroundings(chat);
        if self.happens(Twist::Interjection, 15) {
            let parts = self.compose();
            self.append(chat, Entry::Human(parts));
        }
        if self.happens(Twist::CompactionBeforeResult, 15) {
            return self.compact(chat);
        }
        self.ask(chat);
    }

    fn append_result(&mut self, chat: usize, generation: usize, is_error: bool, parts: Vec<Part>) {
        if let Some(call_id) = self.generations[generation].call.as_ref().map(|c| c.id.clone()) {
            self.append(chat, Entry::ToolResult { call_id, is_error, parts });
        }
    }

    pub(super) fn compact(&mut self, chat: usize) {
        let messages = &self.chats[chat].messages;
        let older = messages.iter().take(3).map(|(entry, _)| entry.clone()).collect();
        let generation = self.ask_aside(chat, older);
        self.enter(chat, State::Compacting(generation));
    }

    fn replace_with_summary(&mut self, chat: usize) {
        let summary = Entry::Context { source: "checkpoint".into(), parts: self.compose() };
        let messages = &mut self.chats[chat].messages;
        let tail = messages.len().saturating_sub(self.rng.usize(1..4)).max(1);
        messages.splice(1..tail, [(summary, None)]);
    }

    /// The shim ends the stream by itself, so DSH keeps what has reached it by now.
    pub(super) fn stop(&mut self, chat: usize) {
        let state = self.chats[chat].state;
        let id = match state {
            State::Resting | State::Done => return,
            State::WaitingToRetry => return self.rest(chat),
            State::Asking(id) | State::RunningTool(id) | State::Compacting(id) => id,
        };
        self.trace(format_args!("chat {chat} stops while {state:?}"));
        self.tell_sidecar(None, Command::Abort(id));
        if state == State::Asking(id) {
            if self.generations[id].is_finished {
                self.saw(Twist::StopCrossesFinish);
            }
            self.keep_message(chat, id, None);
        }
        if state != State::Compacting(id) {
            self.append_result(chat, id, true, vec![Part::Text("Stopped.".into())]);
        }
        self.rest(chat);
    }

    /// The shim fails what was open, unless DSH went down too.
    pub(super) fn lose_sidecar(&mut self) {
        self.generations.iter_mut().for_each(|generation| generation.is_finished = true);
        let has_restarted = self.happens(Twist::HostRestart, 2);
        for chat in 0..self.chats.len() {
            match self.chats[chat].state {
                State::Resting | State::Done => {}
                _ if has_restarted => self.rest(chat),
                State::Asking(id) | State::Compacting(id) => {
                    self.receive_chunk(id, Chunk::failed(Failure::new(Code::Disconnected, "Gone.")))
                }
                _ => {}
            }
        }
    }
}
