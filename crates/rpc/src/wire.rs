//! The JSON-RPC envelope, in both directions. Payloads stay unparsed.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{Error, ErrorObject, error::describe};

pub(crate) type Json = Box<RawValue>;

pub(crate) enum Envelope {
    Call { id: Option<Json>, method: String, params: Option<Json> },
    Response { id: Json, outcome: Result<Json, ErrorObject> },
}

/// Whom a frame that can't be parsed whole concerns, judging by its start.
pub(crate) enum Salvaged {
    Request { id: Json },
    Response { id: Json },
}

pub(crate) fn salvage(head: &str) -> Option<Salvaged> {
    let mut members = Members::default();
    // Failure is expected: what matters is the members that were read before it.
    let _ = serde_json::Deserializer::from_str(head).deserialize_map(&mut members);
    let id = members.id?;
    if members.looks_like_call {
        Some(Salvaged::Request { id })
    } else {
        members.looks_like_response.then_some(Salvaged::Response { id })
    }
}

impl<'de> Deserialize<'de> for Envelope {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut members = Members::default();
        deserializer.deserialize_map(&mut members)?;
        match members {
            Members { method: Some(method), id, params, .. } => {
                Ok(Self::Call { id, method, params })
            }
            Members { id: Some(id), error: Some(error), .. } => {
                Ok(Self::Response { id, outcome: Err(error) })
            }
            Members { id: Some(id), result: Some(result), .. } => {
                Ok(Self::Response { id, outcome: Ok(result) })
            }
            _ => Err(de::Error::custom("not a JSON-RPC message")),
        }
    }
}

#[derive(Default)]
struct Members {
    id: Option<Json>,
    method: Option<String>,
    params: Option<Json>,
    result: Option<Json>,
    error: Option<ErrorObject>,
    looks_like_call: bool,
    looks_like_response: bool,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Key {
    Jsonrpc,
    Id,
    Method,
    Params,
    Result,
    Error,
    #[serde(other)]
    Other,
}

impl<'de> Visitor<'de> for &mut Members {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON-RPC message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut id = None;
        let mut versioned = false;
        loop {
            let key = map.next_key()?;
            // An id counts once something follows it: a cut `12` may have been `123`.
            self.id = id.take().or(self.id.take());
            self.looks_like_call |= matches!(key, Some(Key::Method | Key::Params));
            self.looks_like_response |= matches!(key, Some(Key::Result | Key::Error));
            versioned |= matches!(key, Some(Key::Jsonrpc));
            match key {
                Some(Key::Id) => id = Some(map.next_value()?),
                Some(Key::Method) => self.method = map.next_value()?,
                Some(Key::Params) => self.params = Some(map.next_value()?),
                Some(Key::Result) => self.result = Some(map.next_value()?),
                Some(Key::Error) => self.error = map.next_value()?,
                Some(Key::Jsonrpc | Key::Other) => _ = map.next_value::<IgnoredAny>()?,
                None => {
                    // JavaScript leaves out a `result` that is `undefined`.
                    self.looks_like_response |= versioned;
                    return Ok(());
                }
            }
        }
    }
}

/// Writes frames, with the id first so that the other side can salvage it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Encoder {
    pub(crate) limit: usize,
}

impl Encoder {
    pub(crate) fn call(
        self,
        id: Option<u64>,
        method: &str,
        params: &impl Serialize,
    ) -> Result<Vec<u8>, Error> {
        let mut frame = start();
        if let Some(id) = id {
            member(&mut frame, "id", &id)?;
        }
        member(&mut frame, "method", &method)?;
        member(&mut frame, "params", params)?;
        // JSON-RPC allows absent params, but not null ones.
        if let Some(rest) = frame.strip_suffix(br#","params":null"#) {
            frame.truncate(rest.len());
        }
        self.check(finish(frame))
    }

    /// Always gives a frame: a response that can't be sent becomes an error that says why.
    pub(crate) fn response(
        self,
        id: &RawValue,
        outcome: Result<impl Serialize, ErrorObject>,
    ) -> Vec<u8> {
        response(id, outcome).and_then(|frame| self.check(frame)).unwrap_or_else(|error| {
            let error = ErrorObject::internal(format!("the response was not sent: {error}"));
            response(id, Err::<(), _>(error)).expect("an id and an error object are valid JSON")
        })
    }

    fn check(self, frame: Vec<u8>) -> Result<Vec<u8>, Error> {
        if frame.len() - "\n".len() > self.limit {
            return Err(Error::TooLarge { limit: self.limit });
        }
        Ok(frame)
    }
}

fn response(id: &RawValue, outcome: Result<impl Serialize, ErrorObject>) -> Result<Vec<u8>, Error> {
    let mut frame = start();
    member(&mut frame, "id", &id)?;
    match outcome {
        Ok(result) => member(&mut frame, "result", &result)?,
        Err(error) => member(&mut frame, "error", &error)?,
    }
    Ok(finish(frame))
}

fn start() -> Vec<u8> {
    let mut frame = Vec::with_capacity(256);
    frame.extend_from_slice(br#"{"jsonrpc":"2.0""#);
    frame
}

fn member(frame: &mut Vec<u8>, key: &str, value: &impl Serialize) -> Result<(), Error> {
    for part in [",\"", key, "\":"] {
        frame.extend_from_slice(part.as_bytes());
    }
    serde_json::to_writer(frame, value).map_err(|error| Error::Encode(describe(&error)))
}

fn finish(mut frame: Vec<u8>) -> Vec<u8> {
    // A `RawValue` is copied as it is, and may be pretty-printed.
    if frame.contains(&b'\n') {
        frame.retain(|&byte| byte != b'\n');
    }
    frame.extend_from_slice(b"}\n");
    frame
}
