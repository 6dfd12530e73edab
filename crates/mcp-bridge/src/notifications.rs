use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame};
use tokio::sync::mpsc;

use crate::refusal::Refusal;
use crate::state::Shared;

const LIST_CHANGED: &[u8] =
    b"data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n\n";

/// The body of a session's `GET`: server-sent events, until the client or the session ends.
pub(crate) struct Notifications {
    endpoint: Arc<Shared>,
    changes: mpsc::Receiver<()>,
}

impl Notifications {
    pub(crate) fn open(endpoint: Arc<Shared>, session: &str) -> Result<Self, Refusal> {
        let changes = endpoint.lock().open_stream(session)?;
        Ok(Self { endpoint, changes })
    }
}

impl Body for Notifications {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let event = |()| Ok(Frame::data(Bytes::from_static(LIST_CHANGED)));
        self.changes.poll_recv(cx).map(|change| change.map(event))
    }
}

impl Drop for Notifications {
    fn drop(&mut self) {
        self.changes.close();
        self.endpoint.lock().review_lists();
    }
}
