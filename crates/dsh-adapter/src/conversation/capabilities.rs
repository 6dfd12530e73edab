//! What a session's server can do, and the limits that it enforces in silence.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::tool_names::MCP_SERVER;

/// How a server learns of the system prompt and the tools. It is stored in the session's record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dialect {
    /// It takes a system prompt, and declares the tools to the model.
    #[default]
    Eager,
    /// Both must be written into a prompt.
    Lazy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Capabilities {
    pub(crate) dialect: Dialect,
    pub(crate) takes_images: bool,
    /// A larger result would not reach the model whole.
    pub(crate) max_result_bytes: usize,
    /// How long a call may wait for its result.
    pub(crate) max_parking: Duration,
    /// With this much text in a session, the server may have replaced some by a summary.
    pub(crate) compacts_at_bytes: u64,
    /// Whether its reports of the context's size count the cached tokens twice.
    pub(crate) counts_cache_twice: bool,
}

/// What the user's settings ask of a conversation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) reuse_sessions: bool,
    pub(crate) max_prompt_bytes: usize,
    pub(crate) silence_timeout: Duration,
    pub(crate) tool_timeout: Duration,
    pub(crate) cancel_grace: Duration,
}

impl Dialect {
    /// The name by which the model calls a tool that we publish.
    pub(crate) fn callable(self, published: &str) -> String {
        match self {
            Self::Eager => format!("mcp_{MCP_SERVER}_{published}"),
            Self::Lazy => published.to_owned(),
        }
    }
}
