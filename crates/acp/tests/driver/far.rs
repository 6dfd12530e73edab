//! An in-memory agent that a test drives message by message.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split};

use super::*;

pub(crate) struct Far(BufReader<DuplexStream>);

pub(crate) fn connect() -> (Client, Far) {
    let (near, far) = duplex(64 * 1024);
    let (reader, writer) = split(near);
    (Client::connect(reader, writer), Far(BufReader::new(far)))
}

pub(crate) fn chunk(session: &str, text: &str) -> Value {
    let content = json!({"type": "text", "text": text});
    let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
    json!({"method": "session/update", "params": {"sessionId": session, "update": update}})
}

pub(crate) fn permission(id: u32, session: &str) -> Value {
    let options = json!([{"optionId": "yes", "name": "Yes", "kind": "allow_once"}]);
    let params = json!({"sessionId": session, "toolCall": {"toolCallId": "t"}, "options": options});
    json!({"id": id, "method": "session/request_permission", "params": params})
}

impl Far {
    /// Sends the messages in one write.
    pub(crate) async fn send(&mut self, messages: &[Value]) {
        let lines: String = messages.iter().map(|message| format!("{message}\n")).collect();
        soon(self.0.write_all(lines.as_bytes())).await.unwrap();
    }

    /// The next message, or null at the end of the stream.
    pub(crate) async fn receive(&mut self) -> Value {
        let mut line = String::new();
        match soon(self.0.read_line(&mut line)).await.unwrap() {
            0 => Value::Null,
            _ => serde_json::from_str(&line).unwrap(),
        }
    }

    /// Receives a request, and returns a reply to it that is yet to be sent.
    pub(crate) async fn reply_to(&mut self, method: &str, result: Value) -> Value {
        let request = self.receive().await;
        assert_eq!(request["method"], method);
        json!({"id": request["id"], "result": result})
    }

    /// Runs `call`, answering its request with `result`.
    pub(crate) async fn serve<T>(
        &mut self,
        method: &str,
        result: Value,
        call: impl Future<Output = T>,
    ) -> T {
        let answer = async {
            let reply = self.reply_to(method, result).await;
            self.send(&[reply]).await;
        };
        tokio::join!(soon(call), answer).0
    }

    pub(crate) async fn open(&mut self, client: &Client, id: &str) -> Session {
        let call = client.new_session(new_session());
        self.serve("session/new", json!({"sessionId": id}), call).await.unwrap().0
    }

    /// Starts a turn, and returns the reply that would end it.
    pub(crate) async fn start_turn(&mut self, session: &mut Session, stop_reason: &str) -> Value {
        soon(session.prompt(vec!["hi".into()])).await.unwrap();
        self.reply_to("session/prompt", json!({"stopReason": stop_reason})).await
    }
}
