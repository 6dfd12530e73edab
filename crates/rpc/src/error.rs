use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Why a call failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The other side answered with an error.
    #[error(transparent)]
    Remote(ErrorObject),
    /// The connection ended first.
    #[error("the connection is closed")]
    Closed,
    /// The message, or the response to it, is over the frame limit.
    #[error("the message is over the limit of {limit} bytes")]
    #[non_exhaustive]
    TooLarge {
        /// The frame limit, in bytes.
        limit: usize,
    },
    /// Too many requests await their responses.
    #[error("the limit of {limit} unanswered requests is reached")]
    #[non_exhaustive]
    TooManyRequests {
        /// How many may wait at once.
        limit: usize,
    },
    /// The value to send has no JSON form.
    #[error("the message can't be written as JSON: {0}")]
    Encode(String),
    /// The response is malformed, or isn't of the expected type.
    #[error("the response is invalid: {0}")]
    InvalidResponse(String),
}

/// The `error` member of a response.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} (code {code})")]
pub struct ErrorObject {
    /// The kind of error. JSON-RPC reserves -32768 to -32000.
    pub code: i64,
    /// A short description.
    pub message: String,
    /// Whatever else the sender attached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl ErrorObject {
    /// An error with no data.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// The standard answer to an unknown method (-32601).
    pub fn method_not_found(method: &str) -> Self {
        Self::new(-32601, format!("Method not found: {method}"))
    }

    /// The standard answer to unusable params (-32602).
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, message)
    }

    pub(crate) fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(-32600, message)
    }

    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new(-32603, message)
    }
}

/// serde quotes a string of the wrong type in full; it may be huge or private, so leave it out.
pub(crate) fn describe(error: &serde_json::Error) -> String {
    let text = error.to_string();
    match text.split_once(" \"").zip(text.rsplit_once("\", expected")) {
        Some(((before, _), (_, after))) => format!("{before}, expected{after}"),
        None => text,
    }
}
