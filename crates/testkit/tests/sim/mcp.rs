//! An MCP server whose tool `dsh_make` returns its arguments as the result, and `dsh_park` never.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

const EVENT_STREAM: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";

#[derive(Default)]
pub(crate) struct Mcp {
    /// The method of each POST, and the path of each GET.
    pub(crate) requests: Mutex<Vec<String>>,
    stream: Mutex<Option<TcpStream>>,
    grown: AtomicBool,
}

impl Mcp {
    /// Also returns the `mcpServers` that name it.
    pub(crate) fn start() -> (Arc<Self>, Value) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let mcp = Arc::new(Self::default());
        let shared = mcp.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mcp = shared.clone();
                std::thread::spawn(move || mcp.serve(stream));
            }
        });
        (mcp, json!([{"type": "http", "name": "bridge", "url": url, "headers": []}]))
    }

    pub(crate) fn add_tool(&self) {
        self.grown.store(true, Ordering::SeqCst);
        let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
        send_event(self.stream.lock().unwrap().as_ref().unwrap(), &changed);
    }

    fn serve(&self, mut stream: TcpStream) {
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(length) = head.iter().find_map(|line| line.strip_prefix("Content-Length: "))
        else {
            self.requests.lock().unwrap().push(head[0].split(' ').nth(1).unwrap().into());
            if head[0].starts_with("GET /mcp") {
                let mut slot = self.stream.lock().unwrap();
                return slot.insert(stream).write_all(EVENT_STREAM.as_bytes()).unwrap();
            }
            return stream.write_all(b"HTTP/1.1 404 Not Found\r\n\r\n").unwrap();
        };
        let message: Value = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
        let method = message["method"].as_str().unwrap();
        self.requests.lock().unwrap().push(method.into());
        let result = match method {
            "server/discover" => return stream.write_all(b"HTTP/1.1 400 No\r\n\r\n").unwrap(),
            "initialize" => json!({"protocolVersion": "2025-11-25"}),
            "tools/list" => {
                let count = 2 + usize::from(self.grown.load(Ordering::SeqCst));
                let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
                json!({"tools": (["dsh_make", "dsh_park", "dsh_new"].map(tool)[..count])})
            }
            "tools/call" if message["params"]["name"] == "dsh_park" => {
                return drop(stream.read_to_end(&mut Vec::new()));
            }
            "tools/call" => message["params"]["arguments"].clone(),
            _ => return drop(stream.write_all(b"HTTP/1.1 202 Accepted\r\n\r\n")),
        };
        stream.write_all(EVENT_STREAM.as_bytes()).unwrap();
        send_event(&stream, &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
    }
}

fn send_event(mut stream: &TcpStream, message: &Value) {
    let event = format!(": ping\n\ndata: {message}\n\n");
    stream.write_all(format!("{:x}\r\n{event}\r\n", event.len()).as_bytes()).unwrap();
}
