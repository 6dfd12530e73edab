//! HTTP responses.

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::StatusCode;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use rmcp::model::{JsonRpcResponse, JsonRpcVersion2_0, RequestId};
use serde::Serialize;

use crate::notifications::Notifications;

pub(crate) type Body = Either<Full<Bytes>, Notifications>;
pub(crate) type Response = hyper::Response<Body>;

pub(crate) fn result(id: RequestId, result: impl Serialize) -> Response {
    json(StatusCode::OK, &JsonRpcResponse { jsonrpc: JsonRpcVersion2_0, id, result })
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

pub(crate) fn json(status: StatusCode, message: &impl Serialize) -> Response {
    let mut response = Response::new(Either::Left(Full::from(to_json(message))));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(crate) fn to_json(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("MCP messages have only string keys")
}
