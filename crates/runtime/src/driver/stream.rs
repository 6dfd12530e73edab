//! The reading end of a generation.

use std::sync::Arc;

use dsh_turn::answer::{Finish, Piece};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use tokio::sync::mpsc;

use crate::context::Context;

const PIECES_IN_FLIGHT: usize = 64;

/// It ends, whatever becomes of its task.
#[derive(Debug)]
pub struct Stream {
    pieces: mpsc::Receiver<Piece>,
    context: Arc<Context>,
    sign_outs: u64,
}

impl Stream {
    pub(crate) fn open(context: &Arc<Context>) -> (mpsc::Sender<Piece>, Self) {
        let (sender, pieces) = mpsc::channel(PIECES_IN_FLIGHT);
        (
            sender,
            Self { pieces, context: context.clone(), sign_outs: context.state.sign_outs.get() },
        )
    }

    pub async fn next(&mut self) -> Piece {
        let mut piece =
            self.pieces.recv().await.unwrap_or_else(|| Piece::failed(self.context.vanished()));
        // DSH would retry a lost server, and so begin a sign-in right after the sign-out.
        if let Piece::End { finish: Finish::Error { failure }, .. } = &mut piece
            && failure.code == Code::Disconnected
            && self.context.state.sign_outs.get() != self.sign_outs
        {
            let message = text!(
                "You signed out, which ended this answer. Send a message to sign in and go on.",
                "你已退出登录，这个回答因此结束。发送一条消息即可登录并继续。"
            );
            *failure = Failure::new(Code::AuthRequired, message);
        }
        piece
    }
}
