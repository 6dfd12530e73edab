//! What the engine sent to the model.

use std::{fmt, sync::Arc};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::json::{items, string};

/// The plugin's MCP server.
pub(super) const SERVER: &str = "dsh-bridge";

/// The start of the message in DSH's title call.
const TITLE_MARK: &str = "Generate the session title from";

/// One call of the model. Each holds the whole conversation so far.
#[derive(Clone)]
pub struct Request {
    model: String,
    body: Arc<Value>,
    bytes: usize,
}

/// An image in a message or a tool result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// Such as `image/png`.
    pub mime_type: String,
    /// The image file.
    pub bytes: Vec<u8>,
}

impl Request {
    pub(super) fn new(model: String, body: Value, bytes: usize) -> Request {
        Request { model, body: Arc::new(body), bytes }
    }

    /// The model's family, such as `gemini-3.8-flash`.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// The thinking level, such as `high`.
    pub fn effort(&self) -> String {
        string(&self.body["generationConfig"]["thinkingConfig"]["thinkingLevel"]).to_lowercase()
    }

    /// The system prompt: the engine's own, and what was appended to it.
    pub fn system(&self) -> String {
        text_of(&self.body["systemInstruction"])
    }

    /// The names of the declared functions, such as `mcp_dsh-bridge_dsh_bash` or `call_mcp_tool`.
    pub fn tool_names(&self) -> Vec<&str> {
        self.declarations().map(|declaration| string(&declaration["name"])).collect()
    }

    /// The declaration of one of DSH's tools, by DSH's name. Only eager tools have one.
    pub fn tool(&self, name: &str) -> Option<&Value> {
        self.declaration(&format!("mcp_{SERVER}_dsh_{name}"))
    }

    /// The text of each prompt, without the tags and the clock that the engine adds.
    pub fn user_texts(&self) -> Vec<String> {
        let unwrap = |text: String| {
            let (_, rest) = text.split_once("<USER_REQUEST>\n")?;
            // The engine's cut of a long prompt may take the closing tag with it.
            Some(rest.rsplit_once("\n</USER_REQUEST>").map_or(rest, |(inner, _)| inner).to_owned())
        };
        self.messages_from("user").map(text_of).filter_map(unwrap).collect()
    }

    /// The newest of [`Request::user_texts`].
    pub fn prompt(&self) -> String {
        self.user_texts().pop().unwrap_or_default()
    }

    /// What the model itself has said, a string for each message with text.
    pub fn model_texts(&self) -> Vec<String> {
        self.messages_from("model").map(text_of).filter(|text| !text.is_empty()).collect()
    }

    /// The text of each function response, the engine's leading timestamps included.
    pub fn results(&self) -> Vec<&str> {
        self.parts().filter_map(result_text).collect()
    }

    /// The function response that this request ends with, if it continues a tool round.
    pub fn new_result(&self) -> Option<&str> {
        self.parts().last().and_then(result_text)
    }

    /// The images in messages and in function responses.
    pub fn images(&self) -> Vec<Image> {
        let nested = self.parts().flat_map(|part| {
            std::iter::once(part).chain(items(&part["functionResponse"]["parts"]))
        });
        nested
            .filter_map(|part| part.get("inlineData"))
            .map(|image| Image {
                mime_type: string(&image["mimeType"]).to_owned(),
                bytes: BASE64_STANDARD.decode(string(&image["data"])).expect("base64 image data"),
            })
            .collect()
    }

    /// The whole conversation as labelled text, without the system prompt.
    pub fn transcript(&self) -> String {
        let messages = items(&self.body["contents"]).iter();
        let parts = messages.flat_map(|message| {
            items(&message["parts"]).iter().map(|part| label(string(&message["role"]), part))
        });
        parts.collect::<Vec<_>>().join("\n")
    }

    /// How often `text` occurs in the system prompt and the transcript together.
    pub fn count(&self, text: &str) -> usize {
        self.system().matches(text).count() + self.transcript().matches(text).count()
    }

    /// Whether this is the engine's `search_web` asking Google's search.
    pub fn is_search(&self) -> bool {
        items(&self.body["tools"]).iter().any(|tool| tool.get("googleSearch").is_some())
    }

    /// Whether this is DSH asking for a session's title.
    pub fn is_title(&self) -> bool {
        self.parts().any(|part| string(&part["text"]).contains(TITLE_MARK))
    }

    /// The size of its body.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Its system prompt, messages and tools, as compact JSON.
    pub fn for_the_model(&self) -> String {
        ["systemInstruction", "contents", "tools"].map(|part| self.body[part].to_string()).concat()
    }

    /// The true size of its context, in the tokens of the scripted model.
    pub fn context(&self) -> usize {
        self.bytes / 4
    }

    /// Tells one session from another: the system prompt names its folder.
    pub(super) fn opening(&self) -> String {
        self.system() + &self.user_texts().first().cloned().unwrap_or_default()
    }

    pub(super) fn declaration(&self, name: &str) -> Option<&Value> {
        self.declarations().find(|declaration| declaration["name"] == name)
    }

    fn declarations(&self) -> impl Iterator<Item = &Value> {
        items(&self.body["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"]))
    }

    fn messages_from(&self, role: &str) -> impl Iterator<Item = &Value> {
        items(&self.body["contents"]).iter().filter(move |message| message["role"] == role)
    }

    fn parts(&self) -> impl Iterator<Item = &Value> {
        items(&self.body["contents"]).iter().flat_map(|message| items(&message["parts"]))
    }
}

/// The body's escaped JSON would be unreadable in a failure message.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "request to {}:\n{}", self.model, self.transcript())
    }
}

fn text_of(message: &Value) -> String {
    let spoken = items(&message["parts"]).iter().filter(|part| part["thought"] != true);
    spoken.map(|part| string(&part["text"])).collect()
}

fn result_text(part: &Value) -> Option<&str> {
    part.get("functionResponse").map(|result| string(&result["response"]["output"]))
}

fn label(role: &str, part: &Value) -> String {
    if let Some(call) = part.get("functionCall") {
        format!("[call] {} {}", string(&call["name"]), call["args"])
    } else if let Some(result) = result_text(part) {
        format!("[result] {result}")
    } else if let Some(image) = part.get("inlineData") {
        format!("[image] {}", string(&image["mimeType"]))
    } else {
        let speaker = if part["thought"] == true { "thought" } else { role };
        format!("[{speaker}] {}", string(&part["text"]))
    }
}
