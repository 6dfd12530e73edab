//! MCP's Streamable HTTP transport, with rmcp's message types.
//!
//! rmcp's own transport notices a dropped connection only without sessions, and a cancellation
//! only with them. A parked call needs both, settled in order with the owner's answer.

use std::sync::Arc;

use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use rmcp::model::{
    CancelledNotificationParam, EmptyObject, InitializeResult, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, RequestId, ServerCapabilities, ToolsCapability,
};

use crate::guard;
use crate::message::{CallParams, InitializeParams, Message, arguments_object};
use crate::notifications::Notifications;
use crate::refusal::Refusal;
use crate::reply::{self, Response};
use crate::server::Server;
use crate::state::{Parking, Shared};
use crate::tool::{Tool, ToolResult};

/// Earlier versions require batches, or another transport.
const OLDEST: ProtocolVersion = ProtocolVersion::V_2025_06_18;
/// Later versions have no handshake, and add the `resultType` that is left out of results here.
const NEWEST: ProtocolVersion = ProtocolVersion::V_2025_11_25;
const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

pub(crate) async fn respond(server: &Server, request: Request<Incoming>) -> Response {
    route(server, request).await.unwrap_or_else(|refusal| reply::refusal(&refusal, None))
}

async fn route(server: &Server, request: Request<Incoming>) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let exchange = Exchange { server, endpoint: guard::admit(server, &head)?, head };
    match exchange.head.method {
        Method::POST => exchange.post(body).await,
        Method::GET => {
            let stream = Notifications::open(Arc::clone(&exchange.endpoint), exchange.session()?)?;
            Ok(reply::event_stream(Either::Right(stream)))
        }
        Method::DELETE => {
            let session = exchange.session()?;
            exchange.endpoint.lock().end_session(session)?;
            Ok(reply::empty(StatusCode::OK))
        }
        _ => Err(Refusal::HttpMethod),
    }
}

/// A request that has been admitted to an endpoint.
struct Exchange<'a> {
    server: &'a Server,
    endpoint: Arc<Shared>,
    head: Parts,
}

enum Outcome {
    Answered(Response),
    Parked(Wait),
}

impl Exchange<'_> {
    async fn post(&self, body: Incoming) -> Result<Response, Refusal> {
        let body = guard::read_json_body(&self.head, body, &self.server.limits).await?;
        let outcome = self.dispatch(&Message::parse(&body)?)?;
        drop(body);
        Ok(match outcome {
            Outcome::Answered(response) => response,
            Outcome::Parked(wait) => wait.response().await,
        })
    }

    fn dispatch(&self, message: &Message<'_>) -> Result<Outcome, Refusal> {
        if let (Some(id), Some(method)) = (&message.id, &message.method) {
            let refuse = |refusal| Outcome::Answered(reply::refusal(&refusal, Some(id.clone())));
            return Ok(self.request(id.clone(), method, message).unwrap_or_else(refuse));
        }
        let session = self.session()?;
        if message.method.as_deref() == Some("notifications/cancelled")
            && let Ok(CancelledNotificationParam { request_id: Some(request), .. }) =
                message.params(self.server.limits.max_depth)
        {
            self.endpoint.lock().cancel(session, &request);
        }
        Ok(Outcome::Answered(reply::empty(StatusCode::ACCEPTED)))
    }

    fn request(
        &self,
        id: RequestId,
        method: &str,
        message: &Message<'_>,
    ) -> Result<Outcome, Refusal> {
        let max_depth = self.server.limits.max_depth;
        let response = match method {
            "initialize" => self.initialize(id, &message.params(max_depth)?)?,
            "ping" => self.session().map(|_| reply::result(id, EmptyObject {}))?,
            "tools/list" => self.list_tools(id, message)?,
            "tools/call" => return self.park(id, message).map(Outcome::Parked),
            _ => {
                // It comes before any session, and this answer makes its sender try `initialize`.
                if method != "server/discover" {
                    self.session()?;
                }
                return Err(Refusal::UnknownMethod(method.chars().take(100).collect()));
            }
        };
        Ok(Outcome::Answered(response))
    }

    fn initialize(&self, id: RequestId, params: &InitializeParams) -> Result<Response, Refusal> {
        let mut tools = ToolsCapability::default();
        tools.list_changed = Some(true);
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools = Some(tools);
        let mut result = InitializeResult::new(capabilities);
        result.server_info = self.server.identity.clone();
        result.protocol_version = served_version(&params.protocol_version).unwrap_or(NEWEST);

        let session = self.endpoint.lock().open_session()?;
        let session = HeaderValue::try_from(session).expect("hex is a valid header value");
        let mut response = reply::result(id, result);
        response.headers_mut().insert(SESSION_ID, session);
        Ok(response)
    }

    fn list_tools(&self, id: RequestId, message: &Message<'_>) -> Result<Response, Refusal> {
        let session = self.session()?;
        if message.params::<PaginatedRequestParams>(self.server.limits.max_depth)?.cursor.is_some()
        {
            return Err(Refusal::InvalidParams("the list has one page, and no cursor".into()));
        }
        let tools = self.endpoint.lock().list_tools(session)?;
        let tools = tools.into_iter().map(|Tool(tool)| tool).collect();
        let mut result = ListToolsResult::with_all_items(tools);
        result.result_type = None;
        Ok(reply::result(id, result))
    }

    fn park(&self, request: RequestId, message: &Message<'_>) -> Result<Wait, Refusal> {
        let session = self.session()?;
        let params: CallParams = message.params(self.server.limits.max_depth)?;
        let arguments = arguments_object(params.arguments, self.server.limits.max_depth)?;
        let parking =
            self.endpoint.lock().park(session, request.clone(), params.name, arguments)?;
        Ok(Wait { endpoint: Arc::clone(&self.endpoint), request, parking })
    }

    /// The id of the open session that this request belongs to.
    fn session(&self) -> Result<&str, Refusal> {
        let version = guard::header(&self.head, &PROTOCOL_VERSION);
        if self.head.headers.contains_key(PROTOCOL_VERSION)
            && version.and_then(served_version).is_none()
        {
            return Err(Refusal::ProtocolVersion);
        }
        let session = guard::header(&self.head, &SESSION_ID).ok_or(Refusal::NoSession)?;
        self.endpoint.lock().check_session(session)?;
        Ok(session)
    }
}

fn served_version(name: &str) -> Option<ProtocolVersion> {
    [OLDEST, NEWEST].into_iter().find(|version| version.as_str() == name)
}

/// A parked call's request. hyper drops it when the client closes the connection.
struct Wait {
    endpoint: Arc<Shared>,
    request: RequestId,
    parking: Parking,
}

impl Wait {
    async fn response(mut self) -> Response {
        match (&mut self.parking.answer).await {
            Ok(ToolResult(mut result)) => {
                result.result_type = None;
                reply::result(self.request.clone(), result)
            }
            // MCP gives a cancelled request no response, and only a stream can end without one.
            Err(_) => reply::event_stream(Either::Left(Full::default())),
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.endpoint.lock().abandon(self.parking.id);
    }
}
