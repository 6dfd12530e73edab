//! An MCP client plain enough to send anything, and the set-ups that tests share.

use std::io;
use std::time::Duration;

use deferred_mcp::{Bridge, Call, Content, Endpoint, Event, Limits, Tool, ToolResult};
use serde_json::{Map, Value, json};
use testkit::http::{Body, Request, Sent};
use tokio::io::DuplexStream;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_util::either::Either;

/// Fails a test that would otherwise hang.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("it never happened")
}

pub(crate) async fn is_ready(future: impl Future) -> bool {
    tokio::time::timeout(Duration::ZERO, future).await.is_ok()
}

pub(crate) fn tools(names: &[&str]) -> Vec<Tool> {
    let schema = Map::from_iter([("type".to_owned(), json!("object"))]);
    names.iter().map(|name| Tool::new(*name, "A tool", schema.clone())).collect()
}

pub(crate) fn text(text: &str) -> ToolResult {
    ToolResult::success(vec![Content::text(text)])
}

pub(crate) async fn next_call(endpoint: &mut Endpoint) -> Call {
    match soon(endpoint.next_event()).await {
        Event::Call(call) => call,
        other => panic!("expected a call, not {other:?}"),
    }
}

/// An endpoint and a client that has shaken hands with it.
pub(crate) struct Pair {
    pub(crate) bridge: Bridge,
    pub(crate) endpoint: Endpoint,
    pub(crate) client: Client,
}

impl Pair {
    pub(crate) async fn new() -> Self {
        Self::with_limits(|_| {}).await
    }

    pub(crate) async fn with_limits(change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        change(&mut limits);
        Self::on(&Bridge::bind_with_limits("test", "1.2.3", limits).await.unwrap()).await
    }

    pub(crate) async fn on(bridge: &Bridge) -> Self {
        let mut endpoint = bridge.endpoint();
        let client = Client::connect(&mut endpoint).await;
        Self { bridge: bridge.clone(), endpoint, client }
    }

    pub(crate) async fn park(&mut self, id: u64) -> Parked {
        let connection = self.client.start_call(id, json!({})).await;
        Parked { call: next_call(&mut self.endpoint).await, connection }
    }

    /// Checks that a parked call is still there, and that nothing else reached the owner.
    pub(crate) async fn assert_undisturbed(&mut self, parked: Parked) {
        assert!(!is_ready(self.endpoint.next_event()).await, "the owner got an event");
        parked.call.respond(text("still here")).unwrap();
        assert_eq!(parked.connection.reply().await.result()["content"][0]["text"], "still here");
    }
}

pub(crate) struct Parked {
    pub(crate) call: Call,
    pub(crate) connection: Connection,
}

/// Feeds an in-memory listener with what it accepts next.
pub(crate) type Dialer = mpsc::UnboundedSender<io::Result<DuplexStream>>;

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) address: String,
    pub(crate) path: String,
    pub(crate) headers: Vec<(&'static str, String)>,
    /// Without one, it connects by TCP.
    dialer: Option<Dialer>,
}

impl Client {
    pub(crate) fn new(endpoint: &Endpoint) -> Self {
        let url = endpoint.url().strip_prefix("http://").unwrap();
        let (address, path) = url.split_at(url.find('/').unwrap());
        Self { address: address.into(), path: path.into(), headers: Vec::new(), dialer: None }
            .with("Host", address)
            .with("Authorization", endpoint.authorization())
            .with("Accept", "application/json, text/event-stream")
            .with("Content-Type", "application/json")
    }

    pub(crate) async fn connect(endpoint: &mut Endpoint) -> Self {
        Self::new(endpoint).shake_hands(endpoint).await
    }

    pub(crate) fn through(self, dialer: &Dialer) -> Self {
        Self { dialer: Some(dialer.clone()), ..self }
    }

    pub(crate) async fn shake_hands(self, endpoint: &mut Endpoint) -> Self {
        let reply = self.initialize("2025-11-25").await;
        assert!(matches!(soon(endpoint.next_event()).await, Event::Connected));
        self.with("Mcp-Session-Id", reply.session())
    }

    pub(crate) fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.without(name);
        client.headers.push((name, value.to_owned()));
        client
    }

    pub(crate) fn without(&self, name: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(other, _)| *other != name);
        client
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        &self.headers.iter().find(|(other, _)| *other == name).unwrap().1
    }

    pub(crate) async fn initialize(&self, version: &str) -> Reply {
        let params = json!({
            "protocolVersion": version,
            "capabilities": {"elicitation": {}, "roots": {"listChanged": true}},
            "clientInfo": {"name": "test-client", "version": "1"},
        });
        self.request("initialize", params).await
    }

    pub(crate) async fn request(&self, method: &str, params: Value) -> Reply {
        let message = json!({"jsonrpc": "2.0", "id": "r", "method": method, "params": params});
        self.send("POST", &message.to_string()).await.reply().await
    }

    pub(crate) async fn notify(&self, method: &str, params: Value) {
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        assert_eq!(self.send("POST", &message.to_string()).await.reply().await.status, 202);
    }

    pub(crate) async fn tool_names(&self) -> Vec<String> {
        let result = self.request("tools/list", json!({})).await.result();
        let name = |tool: &Value| tool["name"].as_str().unwrap().to_owned();
        result["tools"].as_array().unwrap().iter().map(name).collect()
    }

    pub(crate) async fn start_call(&self, id: u64, arguments: Value) -> Connection {
        let params = json!({"name": "work", "arguments": arguments, "_meta": {"progressToken": 1}});
        let message = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        self.send("POST", &message.to_string()).await
    }

    pub(crate) async fn open_stream(&self) -> Stream {
        let Connection(sent) = self.with("Accept", "text/event-stream").send("GET", "").await;
        let response = soon(sent.streamed()).await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Stream { body: response.into_body(), unread: String::new() }
    }

    pub(crate) async fn send(&self, method: &str, body: &str) -> Connection {
        let mut request = Request::builder().method(method).uri(&self.path);
        for (name, value) in &self.headers {
            request = request.header(*name, value.as_bytes());
        }
        let request = request.body(body.to_owned()).unwrap();
        Connection(Sent::on(self.dial().await, request).await.unwrap())
    }

    pub(crate) async fn dial(&self) -> Either<DuplexStream, TcpStream> {
        if let Some(dialer) = &self.dialer {
            let (near, far) = tokio::io::duplex(4096);
            dialer.send(Ok(far)).unwrap();
            return Either::Left(near);
        }
        let socket = TcpStream::connect(&self.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        Either::Right(socket)
    }
}

pub(crate) struct Connection(Sent);

impl Connection {
    pub(crate) async fn reply(self) -> Reply {
        let response = soon(self.0.whole()).await.unwrap();
        let session = response.headers().get("mcp-session-id");
        Reply {
            status: response.status().as_u16(),
            session: session.map(|id| id.to_str().unwrap().to_owned()),
            body: str::from_utf8(response.body()).unwrap().to_owned(),
        }
    }
}

/// A session's notifications.
pub(crate) struct Stream {
    body: Body,
    unread: String,
}

impl Stream {
    /// Reads up to the end of `needle`.
    pub(crate) async fn expect(&mut self, needle: &str) {
        while !self.unread.contains(needle) {
            let bytes = soon(self.body.next()).await.unwrap();
            let bytes = bytes.unwrap_or_else(|| panic!("ended before {needle:?}: {}", self.unread));
            self.unread += str::from_utf8(&bytes).unwrap();
        }
        self.unread = self.unread.split_once(needle).unwrap().1.to_owned();
    }

    /// All that is left. The server must end the stream, and not just cut it.
    pub(crate) async fn rest(self) -> String {
        self.unread + str::from_utf8(&soon(self.body.rest()).await.unwrap()).unwrap()
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) session: Option<String>,
    pub(crate) body: String,
}

impl Reply {
    pub(crate) fn session(&self) -> &str {
        self.session.as_deref().unwrap_or_else(|| panic!("no session in {self:?}"))
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn result(&self) -> Value {
        self.json().get_mut("result").unwrap_or_else(|| panic!("no result in {self:?}")).take()
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, words: &str) {
        assert_eq!(self.status, status, "{self:?}");
        let message = self.json()["error"]["message"].take();
        assert!(message.as_str().is_some_and(|message| message.contains(words)), "{self:?}");
    }
}
