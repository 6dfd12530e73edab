//! Copies the JSON lines of stdin to stdout, compacted, and everything else to stderr.

use futures_util::StreamExt;
use ndjson_frames::{Frame, FrameDecoder};
use serde_json::Value;
use tokio::io::{self, AsyncWriteExt};
use tokio_util::codec::FramedRead;

const LIMIT: usize = 16 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let mut frames = FramedRead::new(io::stdin(), FrameDecoder::<Value>::new(LIMIT));
    let mut stdout = io::stdout();
    while let Some(frame) = frames.next().await {
        match frame? {
            Frame::Json(value) => stdout.write_all(format!("{value}\n").as_bytes()).await?,
            Frame::Text(text) => eprintln!("{text}"),
            Frame::Oversized { head, .. } => {
                eprintln!("skipped a line over {LIMIT} bytes: {head}…")
            }
        }
    }
    stdout.flush().await
}
