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
    /// As it was when the stream began. Agent mode has none, since it words such an end itself.
    before: Option<Interventions>,
}

/// How often the user has ended the server in each way.
#[derive(Clone, Copy, Debug)]
struct Interventions {
    sign_outs: u64,
    stops: u64,
    restarts: u64,
}

impl Interventions {
    fn so_far(context: &Context) -> Self {
        let state = &context.state;
        Self {
            sign_outs: state.sign_outs.get(),
            stops: state.stops.get(),
            restarts: state.restarts.get(),
        }
    }
}

impl Stream {
    pub(crate) fn for_agent(context: &Arc<Context>) -> (mpsc::Sender<Piece>, Self) {
        let (sender, pieces) = mpsc::channel(PIECES_IN_FLIGHT);
        (sender, Self { pieces, context: context.clone(), before: None })
    }

    pub(crate) fn for_provider(context: &Arc<Context>) -> (mpsc::Sender<Piece>, Self) {
        let (sender, stream) = Self::for_agent(context);
        (sender, Self { before: Some(Interventions::so_far(context)), ..stream })
    }

    pub async fn next(&mut self) -> Piece {
        let mut piece =
            self.pieces.recv().await.unwrap_or_else(|| Piece::failed(self.context.vanished()));
        if let Piece::End { finish: Finish::Error { failure }, .. } = &mut piece
            && failure.code == Code::Disconnected
            && let Some(own_doing) = self.ended_by_the_user()
        {
            *failure = own_doing;
        }
        piece
    }

    /// It is no crash. DSH may retry only after a restart, or it would undo what the user has just done.
    fn ended_by_the_user(&self) -> Option<Failure> {
        let (before, now) = (self.before?, Interventions::so_far(&self.context));
        if now.sign_outs != before.sign_outs {
            let message = text!(
                "You signed out, which ended this answer. Send a message to sign in and go on.",
                "你已退出登录，这个回答因此结束。发送一条消息即可登录并继续。"
            );
            return Some(Failure::new(Code::AuthRequired, message));
        }
        if now.stops != before.stops {
            let message = text!(
                "You stopped the server, which ended this answer. Send a message to go on.",
                "你已停止服务端，这个回答因此结束。发送一条消息即可继续。"
            );
            return Some(Failure::new(Code::Disposed, message));
        }
        let message = text!(
            "You restarted the server, which ended this answer.",
            "你已重启服务端，这个回答因此结束。"
        );
        (now.restarts != before.restarts).then(|| Failure::new(Code::Disconnected, message))
    }
}
