//! Turns all that an agent's session sends, with or without a prompt, into events and patches.

use std::collections::BTreeMap;

use dsh_turn::agent::{Action, CallId, Event, Patch, Stage};
use dsh_turn::answer::Finish;
use dsh_turn::conversation::{Damage, Ending, Fault, Update};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde_json::{Map, Value};

use super::{Program, call, failure, request};
use crate::error_text;
use crate::stderr::Stderr;
use crate::turn::TurnReader;

/// The CLI tells a failure as one chunk that begins so, and ends in a line break.
const WARNING: &str = "\n⚠ ";
/// The fields of a call that say what it does.
const FIELDS: [&str; 8] =
    ["toolCallId", "name", "title", "kind", "rawInput", "locations", "content", "_meta"];

#[derive(Debug)]
pub struct Decoder {
    program: Program,
    /// Tells the model's text from the server's errors, while a prompt is open.
    prompt: Option<TurnReader>,
    /// Whether any text or call has come since the last prompt was sent.
    has_output: bool,
    /// An update may bear only a call's id, so its fields are kept, by the id that is now in use.
    calls: BTreeMap<String, OpenCall>,
    requests_without_id: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decoded {
    Event(Event),
    Call(CallId, Patch),
}

#[derive(Debug, Default)]
struct OpenCall {
    /// The id under which it began.
    id: CallId,
    fields: Map<String, Value>,
    /// What the request was for. The server's later updates say less, and in other words.
    requested: Option<Action>,
    /// It was granted, and the program has not said that it runs.
    is_about_to_run: bool,
}

impl OpenCall {
    fn merge(&mut self, update: &Value) {
        let given = FIELDS.iter().filter(|name| !update[name].is_null());
        self.fields.extend(given.map(|name| (name.to_string(), update[name].clone())));
    }

    fn action(&self) -> Action {
        self.requested.clone().unwrap_or_else(|| call::action(&self.fields.clone().into()))
    }
}

impl Decoder {
    pub fn new(program: Program) -> Self {
        let calls = BTreeMap::new();
        Self { program, prompt: None, has_output: false, calls, requests_without_id: 0 }
    }

    pub fn begin_prompt(&mut self) {
        (self.prompt, self.has_output) = (Some(TurnReader::default()), false);
    }

    /// The prompt is a command, which may do its work without a word. Returns whether it has.
    pub fn allow_silence(&mut self) -> bool {
        !std::mem::replace(&mut self.has_output, true)
    }

    /// `has_failed` tells whether stderr has marked the prompt as failed.
    pub fn read(&mut self, update: &Value, has_failed: bool) -> Vec<Decoded> {
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        let is_call = matches!(kind, "tool_call" | "tool_call_update");
        self.has_output |= is_call || kind == "agent_message_chunk";
        let mut decoded = Vec::from_iter(
            self.read_words(kind, update, has_failed).into_iter().map(Decoded::Event),
        );
        if is_call {
            decoded.extend(self.read_call(update).into_iter().flatten());
        }
        if decoded.is_empty() { vec![Decoded::Event(Event::Alive)] } else { decoded }
    }

    fn read_words(&mut self, kind: &str, update: &Value, has_failed: bool) -> Vec<Event> {
        let text = update["content"]["text"].as_str().filter(|text| !text.is_empty());
        let warning = text.and_then(|text| text.strip_prefix(WARNING)?.strip_suffix('\n'));
        let mut events = match (kind, text, &mut self.prompt) {
            ("agent_message_chunk", Some(text), _) if self.program == Program::Cli => match warning
            {
                Some(warning) => {
                    let fault = error_text::classify(warning, None, false);
                    vec![Event::Warning(text.into(), failure::of_turn(self.program, fault))]
                }
                None => vec![Event::Text(text.into())],
            },
            (_, _, Some(prompt)) => {
                let mut updates = prompt.read(update, has_failed);
                // No usage follows an error, so the chunk that was held back is the model's.
                updates.extend(
                    (kind == "usage_update" && !has_failed).then(|| prompt.release()).flatten(),
                );
                updates.into_iter().filter_map(words).collect()
            }
            ("agent_message_chunk", Some(text), None) => vec![Event::Text(text.into())],
            ("agent_thought_chunk", Some(text), None) => vec![Event::Thought(text.into())],
            _ => Vec::new(),
        };
        events.extend((kind == "usage_update").then_some(Event::ResponseEnded));
        events
    }

    fn read_call(&mut self, update: &Value) -> Option<Vec<Decoded>> {
        let (id, status) = (update["toolCallId"].as_str()?, update["status"].as_str());
        let has_ended = matches!(status, Some("completed" | "failed"));
        let mut is_new = false;
        if !self.calls.contains_key(id) {
            // An update that names nothing is for a call that has ended under another id.
            update.get("title").or(update.get("kind")).or(update.get("rawInput"))?;
            let call = self.take_predecessor(update);
            is_new = call.is_none();
            self.calls.insert(
                id.into(),
                call.unwrap_or(OpenCall { id: id.into(), ..OpenCall::default() }),
            );
        }
        let call = self.calls.get_mut(id)?;
        call.is_about_to_run &= status != Some("in_progress");
        // The content of an end is the outcome.
        if !has_ended || is_new {
            call.merge(update);
        }
        if !has_ended {
            return is_new.then(|| vec![self.patch(id, Stage::Announced)]);
        }
        let stage = Stage::Ended(call::outcome(&call.action(), update));
        let images = call::images(update).enumerate().map(|(number, (action, image))| {
            let patch = Patch { action, is_subagents: false, stage: Stage::Ended(image) };
            Decoded::Call(format!("{id} {number}"), patch)
        });
        let patches = [self.patch(id, stage)].into_iter().chain(images).collect();
        self.calls.remove(id);
        Some(patches)
    }

    fn patch(&self, id: &str, stage: Stage) -> Decoded {
        let call = &self.calls[id];
        // The CLI puts a subagent's own id before that of its call.
        let is_subagents = self.program == Program::Cli && id.contains(':');
        Decoded::Call(call.id.clone(), Patch { action: call.action(), is_subagents, stage })
    }

    /// The server writes a new file under a second id, and later fails the one that was granted.
    fn take_predecessor(&mut self, update: &Value) -> Option<OpenCall> {
        let path = call::path(update)
            .filter(|_| update["kind"] == "edit" && update["status"] != "pending")?;
        let is_it = |it: &OpenCall| match &it.requested {
            Some(Action::Edit(edit)) => it.is_about_to_run && call::is_same_file(&edit.path, &path),
            _ => false,
        };
        let (id, _) = self.calls.iter().find(|(_, it)| is_it(it))?;
        self.calls.remove(&id.clone())
    }

    pub fn note_granted(&mut self, id: &str) {
        if let Some(call) = self.calls.get_mut(id) {
            call.is_about_to_run = true;
        }
    }

    pub fn read_permission(&mut self, params: &Value) -> Decoded {
        let asked = &params["toolCall"];
        self.read_request(asked, |fields| match call::is_question(asked) {
            true => request::question(params),
            false => call::requested_action(fields),
        })
    }

    pub fn read_elicitation(&mut self, params: &Value) -> Decoded {
        self.read_request(params, |_| request::form(params))
    }

    fn read_request(&mut self, asked: &Value, action: impl FnOnce(&Value) -> Action) -> Decoded {
        self.has_output = true;
        let id = asked["toolCallId"].as_str().map(str::to_owned).unwrap_or_else(|| {
            self.requests_without_id += 1;
            format!("request {}", self.requests_without_id)
        });
        let call = self.calls.entry(id.clone()).or_default();
        call.merge(asked);
        (call.id, call.requested) = (id.clone(), Some(action(&call.fields.clone().into())));
        let patch = self.patch(&id, Stage::Asking);
        // No update will ever end a request that belongs to no call.
        self.calls.retain(|known, _| *known != id || asked["toolCallId"].is_string());
        patch
    }

    /// Whether the last chunk could be an error, which only the server's stderr would mark.
    pub fn needs_stderr(&self, stop_reason: &str) -> bool {
        self.prompt.as_ref().is_some_and(|it| it.needs_stderr(stop_reason))
    }

    /// Any text that was held back, how the prompt ended, and whether its process is now of no use.
    pub fn end_prompt(
        &mut self,
        stop_reason: &str,
        session: &str,
        stderr: &Stderr,
    ) -> (Option<Event>, Finish, bool) {
        let prompt = self.prompt.take().unwrap_or_default();
        let logged = stderr.error_behind(prompt.last_chunk()).cloned();
        let (text, ending) = prompt.end(stop_reason, stderr.has_failed(session), logged, false);
        // The server's calls end with their prompt.
        self.calls.retain(|_, _| self.program == Program::Cli);
        let (finish, is_damaged) = match ending {
            // This is how an engine answers once it has closed the conversation.
            Ending::Answered if !self.has_output => {
                let cause = text!(
                    "The agent ended its turn without a word.",
                    "智能体没有任何回应就结束了本轮。"
                );
                let failure =
                    failure::after_sending(self.program, Failure::new(Code::EmptyResponse, cause));
                (Finish::Error { failure }, true)
            }
            Ending::Answered => (Finish::Stop, false),
            Ending::CutShort => (Finish::MaxTokens, false),
            Ending::Refused => (Finish::Error { failure: Failure::declined() }, false),
            Ending::Failed(fault @ Fault { damage, .. }) => {
                let is_damaged = damage != Damage::Nothing && self.program == Program::Server;
                (Finish::Error { failure: failure::of_turn(self.program, fault) }, is_damaged)
            }
        };
        (text.and_then(words), finish, is_damaged)
    }
}

fn words(update: Update) -> Option<Event> {
    match update {
        Update::Text(text) => Some(Event::Text(text)),
        Update::Thought(text) => Some(Event::Thought(text)),
        _ => None,
    }
}
