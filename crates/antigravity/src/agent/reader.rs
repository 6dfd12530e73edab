//! Reads all that an agent's session sends, with or without a prompt, into neutral events.

use std::collections::BTreeMap;

use dsh_turn::agent::{Action, CallId, Event};
use dsh_turn::conversation::{Damage, Ending, Fault, Update};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde_json::Value;

use super::{Program, call, request};
use crate::error_text;
use crate::stderr::Stderr;
use crate::turn::TurnReader;

/// The CLI tells a failure as one chunk that begins so.
const WARNING: &str = "\n⚠ ";

#[derive(Debug)]
pub struct AgentReader {
    program: Program,
    /// Tells the model's text from the server's errors, while a prompt is open.
    prompt: Option<TurnReader>,
    /// A warning is the prompt's failure if nothing follows it.
    warning: Option<String>,
    /// Whether the open prompt has brought any text or action.
    has_stirred: bool,
    /// By the id that the program now uses.
    calls: BTreeMap<String, Tracked>,
    unnamed_requests: u64,
}

#[derive(Debug)]
struct Tracked {
    id: CallId,
    action: Action,
    fields: Value,
    /// It was granted, and the program has not said that it runs.
    is_about_to_run: bool,
}

impl AgentReader {
    pub fn new(program: Program) -> Self {
        Self {
            program,
            prompt: None,
            warning: None,
            has_stirred: false,
            calls: BTreeMap::new(),
            unnamed_requests: 0,
        }
    }

    pub fn begin_prompt(&mut self) {
        (self.prompt, self.has_stirred) = (Some(TurnReader::default()), false);
    }

    /// `has_failed` tells whether stderr has marked the prompt as failed.
    pub fn read(&mut self, update: &Value, has_failed: bool) -> Vec<Event> {
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        let is_call = matches!(kind, "tool_call" | "tool_call_update");
        let is_chunk = matches!(kind, "agent_message_chunk" | "agent_thought_chunk");
        let mut events = Vec::new();
        self.has_stirred |= is_call || kind == "agent_message_chunk";
        if is_chunk || kind == "tool_call" {
            events.extend(self.warning.take().map(Event::Text));
        }
        match (&mut self.prompt, update["content"]["text"].as_str().filter(|_| is_chunk)) {
            (Some(_), Some(text)) if self.program == Program::Cli && text.starts_with(WARNING) => {
                self.warning = Some(text.to_owned());
            }
            (Some(prompt), _) => {
                events.extend(prompt.read(update, has_failed).into_iter().filter_map(said))
            }
            (None, Some(text)) if kind == "agent_thought_chunk" => {
                events.push(Event::Thought(text.into()))
            }
            (None, Some(text)) => events.push(Event::Text(text.into())),
            (None, None) => {}
        }
        if is_call {
            events.extend(self.read_call(update).into_iter().flatten());
        }
        events
    }

    fn read_call(&mut self, update: &Value) -> Option<Vec<Event>> {
        let (id, status) = (update["toolCallId"].as_str()?, update["status"].as_str());
        let mut events = Vec::new();
        if !self.calls.contains_key(id) {
            // An update that names nothing is for a call that has ended under another id.
            update.get("title").or(update.get("kind")).or(update.get("rawInput"))?;
            let tracked = self.take_predecessor(update).unwrap_or_else(|| {
                let action = call::action(update);
                events.push(Event::Began(id.to_owned(), action.clone()));
                Tracked {
                    id: id.to_owned(),
                    action,
                    fields: update.clone(),
                    is_about_to_run: false,
                }
            });
            self.calls.insert(id.to_owned(), tracked);
        }
        self.calls.get_mut(id)?.is_about_to_run &= status != Some("in_progress");
        if matches!(status, Some("completed" | "failed")) {
            let Tracked { id, action, .. } = self.calls.remove(id)?;
            let outcome = call::outcome(&action, update);
            events.push(Event::Ended(id.clone(), action, outcome));
            let images = call::images(update).enumerate();
            events
                .extend(images.map(|(at, (action, image))| {
                    Event::Ended(format!("{id} {at}"), action, image)
                }));
        }
        Some(events)
    }

    /// The server writes a new file under a second id, and later fails the one that was granted.
    fn take_predecessor(&mut self, update: &Value) -> Option<Tracked> {
        let path = call::path(update)
            .filter(|_| update["kind"] == "edit" && update["status"] != "pending")?;
        let is_it = |it: &Tracked| {
            it.is_about_to_run && matches!(&it.action, Action::Edit(diff) if diff.path == path)
        };
        let (id, _) = self.calls.iter().find(|(_, it)| is_it(it))?;
        self.calls.remove(&id.clone())
    }

    pub fn note_granted(&mut self, id: &str) {
        self.calls.get_mut(id).into_iter().for_each(|call| call.is_about_to_run = true);
    }

    /// What a permission request is for. ACP lets it bear only the call's id.
    pub fn read_permission(&mut self, params: &Value) -> (CallId, Action) {
        let asked = &params["toolCall"];
        let known = asked["toolCallId"].as_str().and_then(|id| self.calls.get(id));
        let known = known.and_then(|it| it.fields.as_object()).into_iter().flatten();
        let given = asked.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let fields =
            Value::from_iter(known.chain(given).map(|(name, value)| (name.clone(), value.clone())));
        let action = if call::is_question(asked) {
            request::question(params)
        } else {
            call::action(&fields)
        };
        // Leave to ask a question is no question yet.
        let action = match action {
            Action::Questions(none) if none.is_empty() => {
                let (name, input) = ("ask_question".to_owned(), fields["rawInput"].clone());
                Action::Other { name, input, changes_files: false }
            }
            action => action,
        };
        self.track(&asked["toolCallId"], action, fields)
    }

    pub fn read_elicitation(&mut self, params: &Value) -> (CallId, Action) {
        self.track(&params["toolCallId"], request::form(params), Value::Null)
    }

    fn track(&mut self, id: &Value, action: Action, fields: Value) -> (CallId, Action) {
        self.has_stirred = true;
        self.unnamed_requests += 1;
        let id =
            id.as_str().map_or_else(|| format!("request {}", self.unnamed_requests), str::to_owned);
        let tracked =
            Tracked { id: id.clone(), action: action.clone(), fields, is_about_to_run: false };
        self.calls.insert(id.clone(), tracked);
        (id, action)
    }

    /// Whether the last chunk could be an error, which only the server's stderr would mark.
    pub fn needs_stderr(&self, stop_reason: &str) -> bool {
        self.program == Program::Server
            && self.prompt.as_ref().is_some_and(|it| it.needs_stderr(stop_reason))
    }

    /// The prompt's last events, and how it ended.
    pub fn end_prompt(
        &mut self,
        stop_reason: &str,
        session: &str,
        stderr: &Stderr,
    ) -> (Vec<Event>, Ending) {
        let prompt = self.prompt.take().unwrap_or_default();
        let logged = stderr.error_behind(prompt.last_chunk()).cloned();
        let (text, mut ending) = prompt.end(stop_reason, stderr.has_failed(session), logged, false);
        if let Some(warning) = self.warning.take() {
            ending = Ending::Failed(error_text::classify(&warning[WARNING.len()..], None, false));
        }
        // So answers a conversation that the engine has closed.
        if ending == Ending::Answered && !self.has_stirred {
            let message = text!(
                "The agent ended its turn without a word. Send the message again.",
                "智能体没有任何回应就结束了本轮。请重新发送消息。"
            );
            ending = Ending::Failed(Fault {
                failure: Failure::new(Code::EmptyResponse, message),
                damage: Damage::Process,
            });
        }
        if let Ending::Failed(fault) = &mut ending {
            if fault.damage == Damage::Image || fault.failure.code == Code::ContextWindowExceeded {
                // The other mode's cures rewrite the history, which here is Google's.
                fault.failure.code = Code::Api;
                fault.failure.text = text!(
                    "Google refuses this conversation for its length or for an image in it. If that \
                     persists, begin a new one.",
                    "Google 因为长度或其中的某张图片拒绝了这个对话。如果问题持续，请新建对话。"
                );
            }
            // The CLI's one process is replaced only when a session in it has gone mute.
            if self.program == Program::Cli && fault.failure.code != Code::EmptyResponse {
                fault.damage = Damage::Nothing;
            }
        }
        let mut events = Vec::from_iter(text.and_then(said));
        // The server's commands hold the prompt open, and the CLI's outlast it.
        if self.program == Program::Server {
            self.calls.clear();
            events.push(Event::AllEnded);
        }
        (events, ending)
    }
}

fn said(update: Update) -> Option<Event> {
    match update {
        Update::Text(text) => Some(Event::Text(text)),
        Update::Thought(text) => Some(Event::Thought(text)),
        _ => None,
    }
}
