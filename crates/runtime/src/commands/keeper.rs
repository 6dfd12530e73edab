//! The connection to the process of our shell that runs one command.

use std::time::Duration;

use futures_util::StreamExt;
use ndjson_frames::{Frame, FrameDecoder};
use supervised_shell::{Order, Report, Request};
use tokio::io::AsyncWriteExt;
use tokio_util::codec::FramedRead;

use crate::system::shell::Connection;
use crate::time;

/// No system passes a longer line to a shell, even with every byte escaped.
const MAX_MESSAGE: usize = 8 << 20;
const REQUEST_WAIT: Duration = Duration::from_secs(30);

/// Dropping it ends the command.
pub(super) struct Keeper(FramedRead<Box<dyn Connection>, FrameDecoder<Report>>);

impl Keeper {
    pub(super) async fn greet(connection: Box<dyn Connection>) -> Option<(Self, Request)> {
        let mut frames = FramedRead::new(connection, FrameDecoder::new(MAX_MESSAGE));
        let Frame::Json(request) = time::within(REQUEST_WAIT, frames.next()).await??.ok()? else {
            return None;
        };
        Some((Self(frames.map_decoder(|_| FrameDecoder::new(MAX_MESSAGE))), request))
    }

    /// `None` once nothing of the command is left. Cancel-safe.
    pub(super) async fn report(&mut self) -> Option<Report> {
        match self.0.next().await?.ok()? {
            Frame::Json(report) => Some(report),
            _ => None,
        }
    }

    /// A keeper that has gone is noticed where its reports end.
    pub(super) async fn order(&mut self, order: Order) {
        if let Ok(line) = serde_json::to_string(&order) {
            let _ = self.0.get_mut().write_all((line + "\n").as_bytes()).await;
        }
    }

    /// Ends the exchange with a line for the model, and runs nothing.
    pub(super) async fn answer(mut self, line: &str, code: u8) {
        self.order(Order::Say(line.to_owned())).await;
        self.order(Order::Finish(code)).await;
        while self.report().await.is_some() {}
    }
}
