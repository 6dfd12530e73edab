//! What a session's server can do, and the limits that it enforces in silence.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::tool_names::MCP_SERVER;

/// How a server learns of the system prompt and the tools. It is stored in the session's record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// It takes a system prompt, and declares the tools to the model.
    #[default]
    Eager,
    /// Both must be written into a prompt.
    Lazy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Capabilities {
    pub dialect: Dialect,
    pub takes_images: bool,
    /// A larger result would not reach the model whole.
    pub max_result_bytes: usize,
    /// How long a call may wait for its result.
    pub max_parking: Duration,
    /// With this much text in a session, the server may have replaced some by a summary.
    pub compacts_at_bytes: u64,
    /// Whether its reports of the context's size count the cached tokens twice.
    pub counts_cache_twice: bool,
}

/// What the user's settings ask of a conversation.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub reuse_sessions: bool,
    pub max_prompt_bytes: usize,
    pub silence_timeout: Duration,
    pub tool_timeout: Duration,
    pub cancel_grace: Duration,
}

impl Dialect {
    /// The name by which the model calls a tool that we publish.
    pub fn callable(self, published: &str) -> String {
        match self {
            Self::Eager => format!("mcp_{MCP_SERVER}_{published}"),
            Self::Lazy => published.to_owned(),
        }
    }
}
