//! HTTP responses.

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::StatusCode;
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use rmcp::model::{JsonRpcResponse, JsonRpcVersion2_0, RequestId};
use serde::Serialize;

use crate::notifications::Notifications;
use crate::refusal::Refusal;

pub(crate) type Body = Either<Full<Bytes>, Notifications>;
pub(crate) type Response = hyper::Response<Body>;

pub(crate) fn result(id: RequestId, result: impl Serialize) -> Response {
    json(StatusCode::OK, &JsonRpcResponse { jsonrpc: JsonRpcVersion2_0, id, result })
}

pub(crate) fn refusal(refusal: &Refusal, id: Option<RequestId>) -> Response {
    let mut response = json(refusal.status(), &refusal.message(id));
    let (name, value) = match refusal {
        Refusal::Unauthorized => (WWW_AUTHENTICATE, "Bearer"),
        Refusal::HttpMethod => (ALLOW, "GET, POST, DELETE"),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

/// A refusal as it goes on the wire, for a connection that has no request to answer.
pub(crate) fn raw_refusal(refusal: &Refusal) -> String {
    let (status, body) = (refusal.status(), to_json(&refusal.message(None)));
    format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
         connection: close\r\n\r\n{body}",
        body.len()
    )
}

pub(crate) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = status;
    response
}

pub(crate) fn event_stream(body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

fn json(status: StatusCode, message: &impl Serialize) -> Response {
    let mut response = Response::new(Either::Left(Full::from(to_json(message))));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn to_json(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("MCP messages have only string keys")
}
