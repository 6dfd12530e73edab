//! What the scripted model answers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};

use super::request::{Request, SERVER};

/// One response of the model. Join pieces with [`Reply::then`]; each is streamed by itself.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub(super) steps: Vec<Step>,
    pub(super) prompt_tokens: Option<usize>,
    pub(super) finish_reason: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Part(Value),
    McpCall {
        tool: String,
        arguments: Value,
    },
    Function {
        name: String,
        arguments: Value,
    },
    /// A response that is not streamed.
    Whole(Value),
    /// Ends the stream in good order, with no last event.
    End,
    Pause(Duration),
    Wait(Gate),
    Error {
        status: u16,
        message: String,
        details: Vec<Value>,
    },
}

/// Holds a [`Reply`] back until the test lets it go.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Reply {
    /// A piece of the answer.
    pub fn text(text: impl Into<String>) -> Reply {
        Step::Part(json!({"text": text.into()})).into()
    }

    /// A piece of reasoning.
    pub fn thought(text: impl Into<String>) -> Reply {
        Step::Part(json!({"text": text.into(), "thought": true})).into()
    }

    /// Calls one of DSH's tools by DSH's name, in the form that the session's mode needs.
    pub fn call(tool: &str, arguments: Value) -> Reply {
        Reply::mcp_call(&format!("dsh_{tool}"), arguments)
    }

    /// Like [`Reply::call`], by the name that the MCP server published.
    pub fn mcp_call(tool: &str, arguments: Value) -> Reply {
        Step::McpCall { tool: tool.to_owned(), arguments }.into()
    }

    /// Calls a function by this very name, declared or not.
    pub fn function(name: &str, arguments: Value) -> Reply {
        Step::Function { name: name.to_owned(), arguments }.into()
    }

    /// Ends with this `finishReason`, such as `SAFETY`, in place of `STOP`.
    pub fn finish(self, reason: &'static str) -> Reply {
        Reply { finish_reason: Some(reason), ..self }
    }

    /// Answers a [search](Request::is_search) with a summary and its sources' titles and links.
    pub fn grounded(summary: &str, sources: &[(&str, &str)]) -> Reply {
        let chunks =
            sources.iter().map(|(title, uri)| json!({"web": {"title": title, "uri": uri}}));
        let segment = json!({"startIndex": 0, "endIndex": summary.len(), "text": summary});
        let support =
            json!({"segment": segment, "groundingChunkIndices": Vec::from_iter(0..sources.len())});
        let grounding =
            json!({"groundingChunks": Vec::from_iter(chunks), "groundingSupports": [support]});
        let content = json!({"role": "model", "parts": [{"text": summary}]});
        let candidate =
            json!({"content": content, "finishReason": "STOP", "groundingMetadata": grounding});
        Step::Whole(json!({"candidates": [candidate]})).into()
    }

    /// A 200 whose stream has no event at all, and so no usage.
    pub fn empty_stream() -> Reply {
        Step::End.into()
    }

    /// Says nothing for a while.
    pub fn pause(duration: Duration) -> Reply {
        Step::Pause(duration).into()
    }

    /// Says nothing until `gate` opens.
    pub fn wait(gate: &Gate) -> Reply {
        Step::Wait(gate.clone()).into()
    }

    /// Says nothing until the engine hangs up.
    pub fn hang() -> Reply {
        Reply::wait(&Gate::default())
    }

    /// Fails with an HTTP status; after other pieces, it breaks the stream off instead.
    ///
    /// The engine tries a 429 or a 503 once more, so a turn fails only on two in a row.
    pub fn error(status: u16, message: impl Into<String>) -> Reply {
        Reply::detailed_error(status, message, Vec::new())
    }

    /// Like [`Reply::error`], with the `details` that Google's API adds to some errors.
    pub fn detailed_error(status: u16, message: impl Into<String>, details: Vec<Value>) -> Reply {
        Step::Error { status, message: message.into(), details }.into()
    }

    /// Goes on with `next` in the same response.
    pub fn then(mut self, next: Reply) -> Reply {
        self.steps.extend(next.steps);
        Reply { prompt_tokens: next.prompt_tokens.or(self.prompt_tokens), ..self }
    }

    /// Reports this size of context, in place of a quarter of the request's bytes.
    pub fn prompt_tokens(self, tokens: usize) -> Reply {
        Reply { prompt_tokens: Some(tokens), ..self }
    }
}

impl From<Step> for Reply {
    fn from(step: Step) -> Reply {
        Reply { steps: vec![step], ..Reply::default() }
    }
}

impl Gate {
    /// Lets every reply that waits here go on, now and later.
    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

/// A script that gives one reply to each request, and an error once they have run out.
pub fn in_order<I>(replies: I) -> impl FnMut(&Request) -> Reply + Send + 'static + use<I>
where
    I: IntoIterator<Item = Reply, IntoIter: Send + 'static>,
{
    let mut replies = replies.into_iter();
    move |_| replies.next().unwrap_or_else(|| Reply::error(400, "The script has run out."))
}

/// Lazy tools are reached through `call_mcp_tool`; eager ones are functions of their own.
pub(super) fn mcp_call(request: &Request, tool: &str, arguments: Value) -> Value {
    if request.declaration("call_mcp_tool").is_some() {
        let wrapped = json!({"ServerName": SERVER, "ToolName": tool, "Arguments": arguments});
        function_call(request, "call_mcp_tool", wrapped)
    } else {
        function_call(request, &format!("mcp_{SERVER}_{tool}"), arguments)
    }
}

pub(super) fn function_call(request: &Request, name: &str, mut arguments: Value) -> Value {
    let schema = request.declaration(name).map(|function| &function["parametersJsonSchema"]);
    // The engine adds these two to most schemas, and strips them again only where it did.
    for label in ["toolSummary", "toolAction"] {
        let declared = schema.is_some_and(|schema| schema["properties"].get(label).is_some());
        if declared && arguments.is_object() {
            arguments[label] = "Scripted".into();
        }
    }
    json!({"functionCall": {"name": name, "args": arguments}})
}
