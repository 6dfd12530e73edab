use std::time::Duration;

/// What a [`Bridge`](crate::Bridge) accepts. Past a limit comes a refusal that names it.
///
/// ```
/// let mut limits = deferred_mcp::Limits::default();
/// limits.max_pending_calls = 1;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one request body. The default, 32 MiB, holds a 20 MiB image in base64.
    pub max_body_bytes: usize,
    /// Levels of nesting in a request's `params`. The default is 100; the parser stops at 127.
    pub max_depth: usize,
    /// Tools on one endpoint. The default is 2048.
    pub max_tools: usize,
    /// Unanswered calls on one endpoint. The default is 64.
    pub max_pending_calls: usize,
    /// MCP sessions on one endpoint; each `initialize` opens one. The default is 64.
    pub max_sessions: usize,
    /// Open connections to the whole bridge. The default is 512.
    pub max_connections: usize,
    /// Time from connecting to the end of the request's headers. The default is 30 seconds.
    pub header_timeout: Duration,
    /// Time from the headers to the end of the request's body. The default is 60 seconds.
    pub body_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_body_bytes: 32 << 20,
            max_depth: 100,
            max_tools: 2048,
            max_pending_calls: 64,
            max_sessions: 64,
            max_connections: 512,
            header_timeout: Duration::from_secs(30),
            body_timeout: Duration::from_secs(60),
        }
    }
}
