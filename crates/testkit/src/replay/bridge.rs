//! The engine's side of MCP. It speaks HTTP/1.0, so that a reply ends with its connection.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpStream},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use url::{Position, Url};

use crate::json::{items, string};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Bridge {
    pub(super) name: String,
    url: Url,
    headers: String,
}

/// A request whose reply has not been read.
#[derive(Debug)]
pub(super) struct Pending(TcpStream);

impl Bridge {
    /// `entry` is one of a session's `mcpServers`.
    pub(super) fn connect(entry: &Value) -> Result<Self> {
        let url = Url::parse(string(&entry["url"]))?;
        ensure!(url.host_str() == Some("127.0.0.1"), "the bridge is not on loopback");
        let header = |it: &Value| format!("{}: {}\r\n", string(&it["name"]), string(&it["value"]));
        let headers = items(&entry["headers"]).iter().map(header).collect();
        let mut bridge = Self { name: string(&entry["name"]).to_owned(), url, headers };

        let client = json!({"name": "antigravity-client", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let reply = bridge.request("initialize", hello)?.read()?;
        let session = reply.lines().find(|line| line.starts_with("mcp-session-id:"));
        bridge.headers += &format!("{}\r\n", session.context("the bridge opened no session")?);
        bridge.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?.read()?;
        Ok(bridge)
    }

    /// The name under which the bridge lists one of DSH's tools.
    pub(super) fn published(&self, tool: &str) -> Result<String> {
        let listed = self.request("tools/list", json!({}))?.result()?;
        let names = items(&listed["tools"]).iter().map(|it| string(&it["name"]));
        let name = names.filter(|name| name.ends_with(tool)).min_by_key(|name| name.len());
        Ok(name.with_context(|| format!("the bridge does not list `{tool}`"))?.to_owned())
    }

    pub(super) fn request(&self, method: &str, params: Value) -> Result<Pending> {
        let id = fastrand::u32(..);
        self.post(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    }

    fn post(&self, message: &Value) -> Result<Pending> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.url.port().unwrap_or(80)))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let body = message.to_string();
        let request = format!(
            "POST {} HTTP/1.0\r\nHost: {}\r\n{}Accept: application/json, text/event-stream\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            &self.url[Position::BeforePath..],
            self.url.authority(),
            self.headers,
            body.len()
        );
        stream.write_all(request.as_bytes())?;
        Ok(Pending(stream))
    }
}

impl Pending {
    pub(super) fn result(self) -> Result<Value> {
        let reply = self.read()?;
        // The body is one message, or a stream of events.
        let lines = reply.lines().map(|line| line.trim_start_matches("data:"));
        let mut messages = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let result = messages.find_map(|message| message.get("result").cloned());
        result.with_context(|| format!("the bridge gave no result: {reply:?}"))
    }

    fn read(mut self) -> Result<String> {
        let mut reply = String::new();
        self.0.read_to_string(&mut reply).context("the bridge did not reply")?;
        Ok(reply)
    }
}
