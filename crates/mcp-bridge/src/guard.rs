//! What a request must pass before its body is read, and the bounded read itself.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderName, ORIGIN};
use hyper::http::request::Parts;
use subtle::ConstantTimeEq;

use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::server::Server;
use crate::state::Shared;

pub(crate) const PATH_PREFIX: &str = "/mcp/";

/// Finds the endpoint that a request is for, if the request may use it.
pub(crate) fn admit(server: &Server, request: &Parts) -> Result<Arc<Shared>, Refusal> {
    // A web page can reach loopback, but its browser names the page in these two headers.
    let is_ours = |authority: &str| {
        authority.parse() == Ok(server.address)
            || authority.rsplit_once(':').is_some_and(|(host, port)| {
                host.eq_ignore_ascii_case("localhost") && port.parse() == Ok(server.address.port())
            })
    };
    if !header(request, &HOST).is_some_and(is_ours) {
        return Err(Refusal::ForeignHost);
    }
    let origin = header(request, &ORIGIN).and_then(|origin| origin.strip_prefix("http://"));
    if request.headers.contains_key(ORIGIN) && !origin.is_some_and(is_ours) {
        return Err(Refusal::ForeignOrigin);
    }
    let path = request.uri.path();
    if !path.starts_with(PATH_PREFIX) {
        return Err(Refusal::NotFound);
    }
    let endpoint = server.endpoint_at(path).ok_or(Refusal::Unauthorized)?;
    let offered = header(request, &AUTHORIZATION).and_then(bearer_token);
    match offered.zip(bearer_token(&endpoint.authorization)) {
        Some((offered, expected)) if offered.ct_eq(expected).into() => Ok(endpoint),
        _ => Err(Refusal::Unauthorized),
    }
}

pub(crate) async fn read_json_body(
    request: &Parts,
    body: Incoming,
    limits: &Limits,
) -> Result<Bytes, Refusal> {
    let media_type = header(request, &CONTENT_TYPE).and_then(|value| value.split(';').next());
    if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Refusal::NotJson);
    }
    let too_large = Refusal::BodyTooLarge(limits.max_body_bytes);
    if body.size_hint().lower() > limits.max_body_bytes as u64 {
        return Err(too_large);
    }
    let read = async {
        // One growing buffer: a list of frames would cost far more than its bytes if they are tiny.
        let mut body = Limited::new(body, limits.max_body_bytes);
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            match frame {
                Ok(frame) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Err(error) if error.is::<LengthLimitError>() => return Err(too_large),
                Err(error) => return Err(Refusal::Unreadable(error.to_string())),
            }
        }
        Ok(bytes.into())
    };
    let timeout = limits.body_timeout;
    tokio::time::timeout(timeout, read).await.map_err(|_| Refusal::SlowBody(timeout))?
}

/// A header's value, unless it is missing, repeated or not text.
pub(crate) fn header<'a>(request: &'a Parts, name: &HeaderName) -> Option<&'a str> {
    let mut values = request.headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

fn bearer_token(authorization: &str) -> Option<&[u8]> {
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim_start().as_bytes())
}
