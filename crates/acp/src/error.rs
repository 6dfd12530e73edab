use crate::{ErrorObject, mailbox::MAX_BACKLOG_BYTES};

/// Why a call or a turn failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The agent answered with an error.
    #[error(transparent)]
    Agent(ErrorObject),
    /// The connection ended first.
    #[error("the connection to the agent is closed")]
    Closed,
    /// The session's last turn hasn't ended.
    #[error("the session is busy with another prompt; wait for its turn to end, or cancel it")]
    Busy,
    /// The agent chose a protocol version other than 1.
    #[error("the agent speaks ACP version {0}, but this client speaks only version 1")]
    UnsupportedVersion(u16),
    /// A [`Session`](crate::Session) with this id exists on the connection.
    #[error("session {0} is already open")]
    AlreadyOpen(String),
    /// The session's events went unread for too long, and it was cut off.
    #[error("the session was closed: over {} MiB of its events were unread", MAX_BACKLOG_BYTES >> 20)]
    Overflow,
    /// A message or its reply is over the size limit.
    #[error("the message is over the limit of {limit} bytes")]
    #[non_exhaustive]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The request couldn't be sent, or the reply isn't what ACP prescribes.
    #[error("{0}")]
    Protocol(String),
}

impl Error {
    pub(crate) fn from_rpc(error: duplex_rpc::Error) -> Self {
        match error {
            duplex_rpc::Error::Remote(error) => Self::Agent(error),
            duplex_rpc::Error::Closed => Self::Closed,
            duplex_rpc::Error::TooLarge { limit, .. } => Self::TooLarge { limit },
            other => Self::Protocol(other.to_string()),
        }
    }
}
