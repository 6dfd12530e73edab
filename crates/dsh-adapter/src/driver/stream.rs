//! The reading end of a generation. It closes its blocks and finishes, whatever becomes of its task.

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::context::Context;
use crate::host::chunk::{Block, Chunk};
use crate::progress::Progress;

const PIECES_IN_FLIGHT: usize = 64;

#[derive(Debug)]
pub(crate) enum Piece {
    Chunk(Chunk),
    Progress(Progress),
}

#[derive(Debug)]
pub(crate) struct Stream {
    context: Arc<Context>,
    pieces: mpsc::Receiver<Piece>,
    /// The index, kind and text of the block that is open.
    open: Option<(usize, &'static str, String)>,
}

impl Stream {
    pub(super) fn new(context: Arc<Context>) -> (mpsc::Sender<Piece>, Self) {
        let (sender, pieces) = mpsc::channel(PIECES_IN_FLIGHT);
        (sender, Self { context, pieces, open: None })
    }

    /// Stop at the finish.
    pub(crate) async fn next(&mut self) -> Piece {
        let Some(piece) = self.pieces.recv().await else {
            return Piece::Chunk(match self.open.take() {
                Some((index, "text", text)) => {
                    Chunk::BlockEnd { index, block: Block::Text { text } }
                }
                Some((index, _, text)) => {
                    Chunk::BlockEnd { index, block: Block::Reasoning { text } }
                }
                None => Chunk::failed(self.context.vanished()),
            });
        };
        match (&piece, &mut self.open) {
            (&Piece::Chunk(Chunk::BlockStart { index, block_type }), open) => {
                *open = Some((index, block_type, String::new()));
            }
            (Piece::Chunk(Chunk::BlockEnd { .. }), open) => *open = None,
            (
                Piece::Chunk(Chunk::TextDelta { text, .. } | Chunk::ReasoningDelta { text, .. }),
                Some((.., whole)),
            ) => whole.push_str(text),
            _ => {}
        }
        piece
    }
}
