//! Gemini's `streamGenerateContent` over HTTP/1.1, one request to a connection.

use std::{
    collections::HashMap,
    fmt,
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    net::TcpStream,
    panic::{self, AssertUnwindSafe},
    sync::Mutex,
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    reply::{self, Gate, Reply, Step},
    request::Request,
};

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

pub(super) struct Endpoint {
    script: Mutex<Script>,
    title: Mutex<Reply>,
    requests: Mutex<Vec<Request>>,
    /// The latest context of each conversation, by its opening.
    contexts: Mutex<HashMap<String, usize>>,
}

impl Endpoint {
    pub(super) fn new(script: Script, title: Reply) -> Endpoint {
        Endpoint {
            script: script.into(),
            title: title.into(),
            requests: Mutex::default(),
            contexts: Mutex::default(),
        }
    }

    pub(super) fn answer_titles_with(&self, reply: Reply) {
        *self.title.lock().unwrap() = reply;
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub(super) fn serve(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let request = read_request(&stream)?;
        let reply = self.choose(&request);
        if let Some(Step::Error { status, message, details }) = reply.steps.first() {
            return write_error(&stream, *status, message, details);
        }
        if let Some(Step::Whole(response)) = reply.steps.first() {
            return write_json(&stream, "200 OK", response);
        }
        let usage = self.usage(&request, reply.prompt_tokens.unwrap_or(request.context()));
        write_stream(&stream, &request, reply, usage)
    }

    /// As server 1.4.0 was recorded after a browser sign-in: the total counts the cache twice.
    fn usage(&self, request: &Request, context: usize) -> Value {
        const CACHED_PERCENT: usize = 92;
        let mut contexts = self.contexts.lock().unwrap();
        let earlier = contexts.insert(request.opening(), context).unwrap_or_default();
        let cached = earlier.min(context) * CACHED_PERCENT / 100;
        json!({
            "promptTokenCount": context + cached,
            "cachedContentTokenCount": cached,
            "candidatesTokenCount": 1,
            "totalTokenCount": context + cached + 1,
        })
    }

    fn choose(&self, request: &Request) -> Reply {
        if request.is_title() {
            self.requests.lock().unwrap().push(request.clone());
            return self.title.lock().unwrap().clone();
        }
        // Recording under the script's lock keeps the record in the script's order.
        let mut script = self.script.lock().unwrap();
        self.requests.lock().unwrap().push(request.clone());
        // A 400 is never retried, so the test's turn fails at once.
        panic::catch_unwind(AssertUnwindSafe(|| script(request)))
            .unwrap_or_else(|_| Reply::error(400, "The script panicked."))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("requests", &self.requests).finish_non_exhaustive()
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader)
        .lines()
        .take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
        .collect::<io::Result<Vec<_>>>()?;
    let model = head.first().and_then(|line| line.split_once("/models/")?.1.split(':').next());
    let size = head.iter().find_map(|line| {
        line.to_ascii_lowercase().strip_prefix("content-length:")?.trim().parse().ok()
    });
    let (model, size) = model.zip(size).ok_or(ErrorKind::InvalidData)?;
    let mut body = vec![0; size];
    reader.read_exact(&mut body)?;
    Ok(Request::new(model.to_owned(), serde_json::from_slice(&body)?, size))
}

fn write_error(stream: &TcpStream, code: u16, message: &str, details: &[Value]) -> io::Result<()> {
    let status = match code {
        400 => "INVALID_ARGUMENT",
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        502 | 503 => "UNAVAILABLE",
        _ => "INTERNAL",
    };
    let mut body = json!({"error": {"code": code, "message": message, "status": status}});
    if !details.is_empty() {
        body["error"]["details"] = details.into();
    }
    write_json(stream, &format!("{code} {status}"), &body)
}

fn write_json(mut stream: &TcpStream, status: &str, body: &Value) -> io::Result<()> {
    let body = body.to_string();
    let head = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n{head}\r\n\r\n{body}")
}

fn write_stream(
    mut stream: &TcpStream,
    request: &Request,
    reply: Reply,
    usage: Value,
) -> io::Result<()> {
    let head = "Content-Type: text/event-stream\r\nTransfer-Encoding: chunked";
    write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n{head}\r\n\r\n")?;
    for step in reply.steps {
        match step {
            Step::Part(part) => write_event(stream, &event(part))?,
            Step::McpCall { tool, arguments } => {
                write_event(stream, &event(reply::mcp_call(request, &tool, arguments)))?;
            }
            Step::Function { name, arguments } => {
                write_event(stream, &event(reply::function_call(request, &name, arguments)))?;
            }
            Step::End => return stream.write_all(b"0\r\n\r\n"),
            Step::Pause(duration) => thread::sleep(duration),
            Step::Wait(gate) => wait_at(stream, &gate)?,
            Step::Error { .. } | Step::Whole(_) => return Ok(()),
        }
    }
    let mut last = event(json!({"text": ""}));
    last["candidates"][0]["finishReason"] = reply.finish_reason.unwrap_or("STOP").into();
    last["usageMetadata"] = usage;
    write_event(stream, &last)?;
    stream.write_all(b"0\r\n\r\n")
}

fn event(part: Value) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})
}

fn write_event(mut stream: &TcpStream, event: &Value) -> io::Result<()> {
    let data = format!("data: {event}\n\n");
    stream.write_all(format!("{:x}\r\n{data}\r\n", data.len()).as_bytes())
}

/// Fails if the engine hangs up first.
fn wait_at(stream: &TcpStream, gate: &Gate) -> io::Result<()> {
    stream.set_read_timeout(Some(Duration::from_millis(25)))?;
    while !gate.is_open() {
        match stream.peek(&mut [0]).map_err(|error| error.kind()) {
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
            _ => return Err(ErrorKind::ConnectionAborted.into()),
        }
    }
    Ok(())
}
