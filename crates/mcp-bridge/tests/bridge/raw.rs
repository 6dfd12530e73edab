//! Bytes that no HTTP client would send: requests that are unfinished, endless or absent.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio_util::either::Either;

use crate::client::{Client, Reply, soon};

pub(crate) struct Raw(Either<DuplexStream, TcpStream>);

impl Raw {
    pub(crate) async fn open(client: &Client) -> Self {
        Self(client.dial().await)
    }

    /// Sends the headers of a `POST` and no more.
    pub(crate) async fn head(client: &Client) -> Self {
        let headers = client.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let head = format!("POST {} HTTP/1.1\r\n{}\r\n", client.path, String::from_iter(headers));
        Self::open(client).await.write(&head).await
    }

    pub(crate) async fn write(mut self, text: &str) -> Self {
        soon(self.0.write_all(text.as_bytes())).await.unwrap();
        self
    }

    pub(crate) async fn reply(mut self) -> Reply {
        let mut response = String::new();
        soon(self.0.read_to_string(&mut response)).await.unwrap();
        parse(&response)
    }

    /// Sends `piece` again and again, until the server has replied.
    pub(crate) async fn reply_to_endless(self, piece: &str, pause: Duration) -> Reply {
        let (mut input, mut output) = tokio::io::split(self.0);
        let send = async {
            while output.write_all(piece.as_bytes()).await.is_ok() {
                tokio::time::sleep(pause).await;
            }
            std::future::pending().await
        };
        let mut response = String::new();
        tokio::select! {
            () = send => {}
            // The server may reset the connection in the end, but only after its reply.
            _ = soon(input.read_to_string(&mut response)) => {}
        }
        parse(&response)
    }
}

fn parse(response: &str) -> Reply {
    let (head, body) = response.split_once("\r\n\r\n").expect("an HTTP response");
    Reply { status: head[9..12].parse().unwrap(), session: None, body: body.into() }
}
