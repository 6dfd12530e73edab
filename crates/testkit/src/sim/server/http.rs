//! Just enough of an HTTP/1.1 client for MCP on loopback: one connection to a request. Unlike
//! the tests' client, it knows when a request has been written, which a scripted death waits for.

use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use url::{Host, Position, Url};

use crate::sim::{Socket, Surroundings};

pub(super) type Headers = Vec<(String, String)>;

/// A request that has been written. Dropping it closes the connection.
pub(super) struct Sent(BufReader<Box<dyn Socket>>);

pub(super) async fn send(
    outside: &dyn Surroundings,
    url: &Url,
    headers: &Headers,
    body: Option<&Value>,
) -> Result<Sent> {
    let ip: IpAddr = match url.host() {
        Some(Host::Ipv4(ip)) => ip.into(),
        Some(Host::Ipv6(ip)) => ip.into(),
        Some(Host::Domain("localhost")) => [127, 0, 0, 1].into(),
        _ => bail!("the simulator reaches only loopback"),
    };
    ensure!(ip.is_loopback(), "the simulator reaches only loopback");

    let (target, host) = (&url[Position::BeforePath..], url.authority());
    let verb = if body.is_some() { "POST" } else { "GET" };
    let mut request =
        format!("{verb} {target} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: Go-http-client/1.1\r\n");
    request.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    request += &match body.map(Value::to_string) {
        Some(body) => format!(
            "Accept: application/json, text/event-stream\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        ),
        None => "Accept: text/event-stream\r\n\r\n".into(),
    };
    let mut stream = outside.connect((ip, url.port().unwrap_or(80)).into()).await?;
    stream.write_all(request.as_bytes()).await?;
    Ok(Sent(BufReader::new(stream)))
}

impl Sent {
    pub(super) async fn response(self) -> Result<Response> {
        let mut reader = self.0;
        let status_line = line(&mut reader).await?;
        let status = status_line.split(' ').nth(1).context("no HTTP status")?.parse()?;
        let mut headers = Headers::new();
        while let Some((name, value)) = line(&mut reader).await?.split_once(':') {
            headers.push((name.to_lowercase(), value.trim().into()));
        }
        Ok(Response { status, headers, reader, ended: false, buffer: Vec::new() })
    }
}

pub(super) struct Response {
    pub(super) status: u16,
    headers: Headers,
    reader: BufReader<Box<dyn Socket>>,
    ended: bool,
    buffer: Vec<u8>,
}

impl Response {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The next JSON message of the body, which is one message or a stream of events.
    pub(super) async fn message(&mut self) -> Result<Option<Value>> {
        if self.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream")) {
            return self.event().await;
        }
        while self.fill().await? {}
        let body = std::mem::take(&mut self.buffer);
        Ok(if body.is_empty() { None } else { Some(serde_json::from_slice(&body)?) })
    }

    async fn event(&mut self) -> Result<Option<Value>> {
        let mut data = Vec::new();
        loop {
            let Some(end) = memchr::memchr(b'\n', &self.buffer) else {
                if self.fill().await? {
                    continue;
                }
                return Ok(None);
            };
            let rest = self.buffer.split_off(end + 1);
            let line = std::mem::replace(&mut self.buffer, rest);
            match line.trim_ascii().strip_prefix(b"data:") {
                Some(part) => data.extend_from_slice(part),
                None if line.trim_ascii().is_empty() && !data.is_empty() => {
                    return Ok(Some(serde_json::from_slice(&data)?));
                }
                None => {}
            }
        }
    }

    /// Buffers more of the body; false once there is no more.
    async fn fill(&mut self) -> Result<bool> {
        if self.ended {
            return Ok(false);
        }
        if self.header("transfer-encoding") == Some("chunked") {
            let size = usize::from_str_radix(&line(&mut self.reader).await?, 16)?;
            self.read_exactly(size).await?;
            line(&mut self.reader).await?;
            self.ended = size == 0;
        } else if let Some(length) = self.header("content-length") {
            self.read_exactly(length.parse()?).await?;
            self.ended = true;
        } else {
            self.ended = self.reader.read_buf(&mut self.buffer).await? == 0;
        }
        Ok(true)
    }

    async fn read_exactly(&mut self, size: usize) -> Result<()> {
        let mut bytes = vec![0; size];
        self.reader.read_exact(&mut bytes).await?;
        self.buffer.append(&mut bytes);
        Ok(())
    }
}

async fn line(reader: &mut BufReader<Box<dyn Socket>>) -> Result<String> {
    let mut line = String::new();
    ensure!(reader.read_line(&mut line).await? > 0, "EOF");
    Ok(line.trim_end().into())
}
