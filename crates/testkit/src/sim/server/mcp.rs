//! The engine's MCP client: its handshake, its tool list and its requests.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use url::Url;

use super::http::{self, Headers, Response, Sent};
use super::{Server, items, rpc_error, string};
use crate::sim::{Event, Tool, Violation};

const DISCOVER_VERSION: &str = "2026-07-28";
const HANDSHAKE_VERSION: &str = "2025-11-25";
const REOPEN_STREAM_MS: u64 = 2000;

/// An entry of `mcpServers`.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) name: String,
    pub(super) eager: bool,
    pub(super) url: Url,
    headers: Headers,
}

impl Endpoint {
    pub(super) fn new(entry: &Value, eager_names: &[Value]) -> Result<Self, Value> {
        let name = string(&entry["name"]);
        let url = Url::parse(string(&entry["url"])).ok();
        let url = url.filter(|_| entry["type"] == "http" && is_plain(name));
        let header =
            |header: &Value| (string(&header["name"]).into(), string(&header["value"]).into());
        Ok(Self {
            name: name.into(),
            eager: eager_names.contains(&entry["name"]),
            url: url
                .ok_or_else(|| rpc_error(-32602, "Invalid params", json!({"mcpServer": name})))?,
            headers: items(&entry["headers"]).iter().map(header).collect(),
        })
    }
}

/// A client that has shaken hands. Dropping it closes the notification stream.
pub(super) struct Link {
    pub(super) client: Rc<Client>,
    listener: AbortHandle,
}

impl Link {
    pub(super) async fn connect(server: &Rc<Server>, endpoint: Endpoint) -> Result<Self> {
        let client = Rc::new(Client {
            server: server.clone(),
            headers: RefCell::new(endpoint.headers.clone()),
            endpoint,
            last_id: Cell::default(),
            expired: Cell::default(),
            catalog: Mutex::default(),
        });
        client.discover().await;
        client.initialize().await?;
        let stream = client.open_stream().await?;
        let link = Self { listener: server.spawn(client.clone().listen(stream)), client };
        link.client.notify("notifications/initialized", json!({})).await?;
        link.client.probe_oauth().await?;
        link.client.list_tools().await?;
        Ok(link)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

/// The tools as the model sees them.
#[derive(Default)]
pub(super) struct Catalog {
    pub(super) tools: Vec<Tool>,
    pub(super) bytes: usize,
}

pub(super) struct Client {
    server: Rc<Server>,
    pub(super) endpoint: Endpoint,
    headers: RefCell<Headers>,
    last_id: Cell<u64>,
    /// Set by HTTP 404, after which the engine shakes hands again.
    pub(super) expired: Cell<bool>,
    /// Locked while a listing is under way, so that the next model call sees its outcome.
    catalog: Mutex<Rc<Catalog>>,
}

impl Client {
    pub(super) async fn catalog(&self) -> Rc<Catalog> {
        self.catalog.lock().await.clone()
    }

    pub(super) fn next_id(&self) -> u64 {
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get()
    }

    pub(super) async fn start(&self, id: u64, method: &str, params: Value) -> Result<Sent> {
        self.post(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).await
    }

    pub(super) async fn finish(&self, id: u64, sent: Sent) -> Result<Value> {
        let post = || format!("Post \"{}\"", self.endpoint.url);
        let mut response = sent.response().await.with_context(post)?;
        self.expired.set(self.expired.get() || response.status == 404);
        ensure!(response.status == 200, "HTTP {}", response.status);
        if let Some(session) = response.header("mcp-session-id") {
            self.set_header("Mcp-Session-Id", session);
        }
        loop {
            let mut message =
                response.message().await.with_context(post)?.context("no response")?;
            match message.get("error") {
                _ if message["id"] != id || message.get("method").is_some() => {}
                Some(error) => bail!("{}", string(&error["message"])),
                None => return Ok(message["result"].take()),
            }
        }
    }

    pub(super) async fn notify(&self, method: &str, params: Value) -> Result<()> {
        let sent = self.post(json!({"jsonrpc": "2.0", "method": method, "params": params})).await?;
        let status = sent.response().await?.status;
        ensure!((200..300).contains(&status), "HTTP {status}");
        Ok(())
    }

    /// Tells the server, without waiting, that a call is given up.
    pub(super) fn abandon(self: Rc<Self>, id: u64, reason: &'static str) {
        let params = json!({"requestId": id, "reason": reason});
        self.server
            .clone()
            .spawn(async move { self.notify("notifications/cancelled", params).await });
    }

    async fn request(&self, method: &str, params: Value) -> Result<Value> {
        let id = self.next_id();
        self.finish(id, self.start(id, method, params).await?).await
    }

    async fn post(&self, message: Value) -> Result<Sent> {
        let headers = self.headers.borrow().clone();
        let sent =
            http::send(&*self.server.outside, &self.endpoint.url, &headers, Some(&message)).await;
        self.server.log(Event::Mcp(string(&message["method"]).into()));
        sent.with_context(|| format!("Post \"{}\"", self.endpoint.url))
    }

    fn set_header(&self, name: &str, value: &str) {
        let mut headers = self.headers.borrow_mut();
        headers.retain(|(key, _)| key != name);
        headers.push((name.into(), value.into()));
    }

    /// Any failure leads to the older handshake, which is the only one simulated.
    async fn discover(&self) {
        self.set_header("Mcp-Protocol-Version", DISCOVER_VERSION);
        self.set_header("Mcp-Method", "server/discover");
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": DISCOVER_VERSION,
            "io.modelcontextprotocol/clientInfo": client_info(),
            "io.modelcontextprotocol/clientCapabilities": capabilities(),
        });
        let found =
            self.request("server/discover", json!({"_meta": meta})).await.unwrap_or_default();
        if items(&found["supportedVersions"]).contains(&json!(DISCOVER_VERSION)) {
            self.server.violation(Violation::NotSimulated, format!("MCP {DISCOVER_VERSION}"));
        }
        self.headers.replace(self.endpoint.headers.clone());
        self.expired.set(false);
    }

    async fn initialize(&self) -> Result<()> {
        let params = json!({
            "protocolVersion": HANDSHAKE_VERSION,
            "clientInfo": client_info(),
            "capabilities": capabilities(),
        });
        let result = self.request("initialize", params).await?;
        self.set_header("Mcp-Protocol-Version", string(&result["protocolVersion"]));
        Ok(())
    }

    /// These two requests come without the configured headers.
    async fn probe_oauth(&self) -> Result<()> {
        let url = &self.endpoint.url;
        for suffix in [url.path(), ""] {
            let url = url.join(&format!("/.well-known/oauth-protected-resource{suffix}"))?;
            http::send(&*self.server.outside, &url, &Headers::new(), None)
                .await?
                .response()
                .await?;
        }
        Ok(())
    }

    async fn open_stream(&self) -> Result<Response> {
        let headers = self.headers.borrow().clone();
        http::send(&*self.server.outside, &self.endpoint.url, &headers, None)
            .await?
            .response()
            .await
    }

    async fn listen(self: Rc<Self>, mut stream: Response) {
        while stream.status == 200 {
            while let Ok(Some(message)) = stream.message().await {
                if message["method"] == "notifications/tools/list_changed" {
                    // A listing that fails leaves the old list in place.
                    let _ = self.list_tools().await;
                }
            }
            self.server.outside.pause(REOPEN_STREAM_MS).await;
            let Ok(reopened) = self.open_stream().await else { return };
            stream = reopened;
        }
    }

    async fn list_tools(&self) -> Result<()> {
        let mut current = self.catalog.lock().await;
        let mut catalog = Catalog::default();
        let mut params = json!({});
        loop {
            let page = self.request("tools/list", params).await?;
            items(&page["tools"]).iter().for_each(|tool| self.admit(tool, &mut catalog));
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            params = json!({"cursor": cursor});
        }
        *current = Rc::new(catalog);
        Ok(())
    }

    fn admit(&self, tool: &Value, catalog: &mut Catalog) {
        let (name, eager) = (string(&tool["name"]), self.endpoint.eager);
        if !is_plain(name) || format!("mcp_{}_{name}", self.endpoint.name).len() > 64 {
            return self.server.violation(Violation::BadToolName, name);
        }
        catalog.bytes += if eager { tool.to_string().len() } else { name.len() };
        catalog.tools.push(Tool {
            name: name.into(),
            description: eager.then(|| string(&tool["description"]).into()),
            schema: eager.then(|| tool["inputSchema"].clone()),
        });
    }
}

fn client_info() -> Value {
    json!({"name": "antigravity-client", "version": "v1.0.0"})
}

fn capabilities() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}, "roots": {"listChanged": true}})
}

fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
