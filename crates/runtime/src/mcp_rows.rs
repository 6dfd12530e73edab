//! The rows of DSH's MCP client, as the shim has told them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;

/// These also mark a secret in the name of a server's variable or header.
const HEADER_WORDS: [&str; 2] = ["AUTH", "COOKIE"];

/// One row of DSH's MCP client.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpRow {
    pub(crate) server_name: String,
    pub(crate) url: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// Where DSH runs it.
    pub(crate) cwd: PathBuf,
    /// Whether DSH has its tools.
    pub(crate) is_connected: bool,
}

impl fmt::Debug for McpRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "McpRow({})", self.server_name)
    }
}

/// One server that fails to start fails the agent's whole turn, so only those go along that are
/// known to work.
#[derive(Debug, Default)]
pub(crate) struct McpServers {
    pub(crate) rows: Vec<McpRow>,
    /// Those that the agent could not start. A change of the row, or a restart, tries one again.
    pub(crate) failed: Vec<(McpRow, u64)>,
}

impl McpServers {
    pub(crate) fn secrets(&self) -> Vec<String> {
        let values = self.rows.iter().flat_map(|row| row.env.iter().chain(&row.headers));
        let words = || crate::env::SECRET_WORDS.iter().chain(&HEADER_WORDS);
        let is_secret = |name: &str| words().any(|word| name.to_uppercase().contains(word));
        // A header's value may begin with a scheme, such as `Bearer`.
        let secret = |value: &str| value.rsplit(' ').next().unwrap_or(value).to_owned();
        values.filter(|(name, _)| is_secret(name)).map(|(_, value)| secret(value)).collect()
    }
}
