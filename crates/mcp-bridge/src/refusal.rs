//! Every reason to refuse a request, and the status and message of each.

use std::time::Duration;

use hyper::StatusCode;
use rmcp::model::{ErrorCode, ErrorData, JsonRpcError, RequestId};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the Host header names another server; use the endpoint's URL as it was given")]
    ForeignHost,
    #[error("requests from another Origin are not allowed")]
    ForeignOrigin,
    #[error("there is no MCP endpoint at this path")]
    NotFound,
    #[error("the bearer token is missing, wrong or expired; send this endpoint's own")]
    Unauthorized,
    #[error("only GET, POST and DELETE are served")]
    HttpMethod,
    #[error("the Content-Type must be application/json")]
    NotJson,
    #[error("the Mcp-Session-Id header is missing; send initialize first")]
    NoSession,
    #[error("this MCP session is unknown or has ended; send initialize again")]
    UnknownSession,
    #[error("this MCP-Protocol-Version is not served; use the one that initialize returned")]
    ProtocolVersion,
    #[error("the body can't be read as JSON: {0}")]
    Unreadable(String),
    #[error("the body is not one JSON-RPC 2.0 message: {0}")]
    InvalidMessage(&'static str),
    #[error("the method {0:?} is not served")]
    UnknownMethod(String),
    #[error("{0}")]
    InvalidParams(String),
    #[error("the body is over the limit of {0} bytes (max_body_bytes); send less")]
    BodyTooLarge(usize),
    #[error("the JSON is nested past the limit of {0} levels (max_depth); flatten it")]
    TooDeep(usize),
    #[error("the headers took longer than the limit of {0:?} (header_timeout)")]
    SlowHeaders(Duration),
    #[error("the body took longer than the limit of {0:?} (body_timeout)")]
    SlowBody(Duration),
    #[error("the limit of {0} open connections (max_connections) is reached; close some")]
    TooManyConnections(usize),
    #[error("the limit of {0} MCP sessions (max_sessions) is reached; end one with DELETE")]
    TooManySessions(usize),
    #[error("the limit of {0} pending calls (max_pending_calls) is reached; wait for an answer")]
    TooManyCalls(usize),
    #[error("the limit of {0} events that the server has yet to read is reached; try again later")]
    TooManyEvents(usize),
}

impl Refusal {
    pub(crate) fn message(&self, id: Option<RequestId>) -> JsonRpcError {
        let code = match self {
            Self::Unreadable(_) => ErrorCode::PARSE_ERROR,
            Self::UnknownMethod(_) => ErrorCode::METHOD_NOT_FOUND,
            Self::InvalidParams(_) => ErrorCode::INVALID_PARAMS,
            _ => ErrorCode::INVALID_REQUEST,
        };
        JsonRpcError::new(id, ErrorData::new(code, self.to_string(), None))
    }

    pub(crate) fn status(&self) -> StatusCode {
        match self {
            // One request failed, not the transport: a client may drop its session on an HTTP
            // error.
            Self::UnknownMethod(_)
            | Self::InvalidParams(_)
            | Self::TooDeep(_)
            | Self::TooManySessions(_)
            | Self::TooManyCalls(_)
            | Self::TooManyEvents(_) => StatusCode::OK,
            Self::NoSession
            | Self::ProtocolVersion
            | Self::Unreadable(_)
            | Self::InvalidMessage(_) => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::ForeignHost | Self::ForeignOrigin => StatusCode::FORBIDDEN,
            Self::NotFound | Self::UnknownSession => StatusCode::NOT_FOUND,
            Self::HttpMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::SlowHeaders(_) | Self::SlowBody(_) => StatusCode::REQUEST_TIMEOUT,
            Self::BodyTooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::TooManyConnections(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}
