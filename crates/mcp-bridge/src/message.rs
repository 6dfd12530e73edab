//! Reads a client's JSON-RPC message in two steps, so that bad parameters are refused under the
//! request's own id.

use std::borrow::Cow;

use rmcp::model::{JsonRpcVersion2_0, RequestId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::refusal::Refusal;

/// A request (id and method) or a notification (method alone).
#[derive(Deserialize)]
pub(crate) struct Message<'a> {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    /// A null id is refused: taken for none, it would turn a request into a notification.
    #[serde(default, deserialize_with = "present")]
    pub(crate) id: Option<RequestId>,
    pub(crate) method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl<'a> Message<'a> {
    pub(crate) fn parse(body: &'a [u8]) -> Result<Self, Refusal> {
        if body.trim_ascii_start().starts_with(b"[") {
            return Err(Refusal::InvalidMessage("batches are not served"));
        }
        match serde_json::from_slice::<Self>(body) {
            // We make no requests, so there is nothing to respond to.
            Ok(Self { method: None, .. }) => Err(Refusal::InvalidMessage("it has no method")),
            Ok(message) => Ok(message),
            Err(error) if error.is_data() => Err(Refusal::InvalidMessage(
                r#"it needs "jsonrpc": "2.0", a string as method, and a string or integer as id"#,
            )),
            Err(error) => Err(Refusal::Unreadable(error.to_string())),
        }
    }

    pub(crate) fn params<T: DeserializeOwned>(&self, max_depth: usize) -> Result<T, Refusal> {
        let json = self.params.map_or("{}", RawValue::get);
        check_depth(json, max_depth)?;
        serde_json::from_str(json)
            .map_err(|error| Refusal::InvalidParams(format!("invalid params: {error}")))
    }
}

fn present<'de, D: Deserializer<'de>>(id: D) -> Result<Option<RequestId>, D::Error> {
    RequestId::deserialize(id).map(Some)
}

/// All that matters here of `initialize`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InitializeParams {
    pub(crate) protocol_version: String,
}

/// Laxer than MCP's own type, because clients pass on whatever the model wrote as `arguments`.
#[derive(Deserialize)]
pub(crate) struct CallParams {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) arguments: Value,
}

pub(crate) fn arguments_object(
    mut arguments: Value,
    max_depth: usize,
) -> Result<Map<String, Value>, Refusal> {
    if let Value::String(json) = &arguments {
        check_depth(json, max_depth)?;
        if let Ok(object) = serde_json::from_str(json) {
            arguments = Value::Object(object);
        }
    }
    let found = match arguments {
        Value::Object(object) => return Ok(object),
        Value::Null => return Ok(Map::new()),
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string that holds none",
        Value::Array(_) => "an array",
    };
    Err(Refusal::InvalidParams(format!(
        "a tool's arguments must be a JSON object, not {found}; call it again with an object"
    )))
}

/// Measures nesting without building anything, so that a refusal costs no memory.
fn check_depth(json: &str, max_depth: usize) -> Result<(), Refusal> {
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => _ = bytes.next(),
            (false, b'[' | b'{') if depth == max_depth => return Err(Refusal::TooDeep(max_depth)),
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
