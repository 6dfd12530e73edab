//! A peer against a far end that is driven line by line.
//!
//! The clock is paused, so it advances only when every task is stuck: a timeout means "never".

mod calls;
mod limits;
mod ordering;
mod shutdown;

use std::time::Duration;

use duplex_rpc::{Error, Incoming, Message, Options, Peer, Request, connect};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex},
    task::JoinHandle,
    time::timeout,
};

struct Far {
    reader: BufReader<DuplexStream>,
    writer: DuplexStream,
}

fn open(options: Options) -> (Peer, Incoming, Far) {
    let (input, writer) = duplex(4096);
    let (output, reader) = duplex(4096);
    let (peer, incoming) = connect(input, output, options);
    (peer, incoming, Far { reader: BufReader::new(reader), writer })
}

impl Far {
    async fn send(&mut self, line: impl ToString) {
        soon(self.writer.write_all((line.to_string() + "\n").as_bytes())).await.unwrap();
    }

    /// The next message, or null at the end of the stream.
    async fn receive(&mut self) -> Value {
        let mut line = String::new();
        match soon(self.reader.read_line(&mut line)).await.unwrap() {
            0 => Value::Null,
            _ => serde_json::from_str(&line).unwrap(),
        }
    }

    /// Has `peer` start a request, and returns its id on the wire and its outcome.
    async fn called_by(&mut self, peer: &Peer) -> (Value, JoinHandle<Result<Value, Error>>) {
        let peer = peer.clone();
        let call = tokio::spawn(async move { soon(peer.request("call", &())).await });
        (self.receive().await["id"].take(), call)
    }
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(60), future).await.expect("stuck")
}

async fn is_stuck(future: impl Future) -> bool {
    timeout(Duration::from_secs(1), future).await.is_err()
}

async fn next_request(incoming: &mut Incoming) -> Request {
    match soon(incoming.next()).await {
        Some(Message::Request(request)) => request,
        other => panic!("expected a request, got {other:?}"),
    }
}
