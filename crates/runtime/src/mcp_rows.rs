//! The rows of DSH's MCP client, as the shim has told them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;

use crate::env;
use crate::settings::passwords;

/// These also mark a secret, as a whole word in the name of a variable or a header.
const HEADER_WORDS: [&str; 3] = ["AUTH", "AUTHORIZATION", "COOKIE"];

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
        let named = self.rows.iter().flat_map(|row| row.env.iter().chain(&row.headers));
        let texts =
            self.rows.iter().flat_map(|row| row.env.values().chain(&row.url).chain(&row.args));
        let addresses = texts.filter(|text| text.contains("://"));
        let secrets = named.flat_map(|(name, value)| secrets_in(&name.to_uppercase(), value));
        secrets.map(str::to_owned).chain(addresses.flat_map(|it| passwords(it))).collect()
    }
}

/// A mask also alters the same word in the agent's text, so a value such as that of `PROJECT_KEY` or
/// `MAX_TOKENS` must look like a secret too.
fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_header = name.split(['_', '-']).any(|word| HEADER_WORDS.contains(&word));
    if !is_header && !env::is_secret(name, value.as_ref()) {
        return Vec::new();
    }
    if ["PASSWORD", "SECRET"].iter().any(|word| name.ends_with(word)) {
        return vec![value];
    }
    let is_opaque = |word: &&str| {
        let has_digit = word.contains(|it: char| it.is_ascii_digit());
        !word.contains("://") && word.len() >= if has_digit { 10 } else { 20 }
    };
    // A header may begin with a scheme, such as `Bearer`, or list cookies.
    value.split([' ', ';', '=']).filter(is_opaque).collect()
}

#[test]
fn only_what_looks_like_a_secret_is_masked() {
    let row = serde_json::json!({
        "url": "https://me:in-the-url@host/mcp",
        "env": {
            "NOTES_TOKEN": "notes-token-1", "DB_PASSWORD": "plain word", "DATABASE_URL": "postgres://me:in-a-value@host/db",
            "MAX_TOKENS": "100000", "AUTH_TYPE": "bearer", "GIT_AUTHOR_NAME": "Jane Miller", "PROJECT_KEY": "BACKEND",
        },
        "headers": {"Authorization": "Bearer wiki-token-1", "Cookie": "sid=0a1b2c3d4e5f; lang=english"},
    });
    let servers = McpServers { rows: vec![McpRow::deserialize(row).unwrap()], failed: Vec::new() };
    let secrets = dsh_turn::scrub::Secrets::from_iter(servers.secrets());
    for secret in
        ["in-the-url", "notes-token-1", "plain word", "in-a-value", "wiki-token-1", "0a1b2c3d4e5f"]
    {
        assert_eq!(secrets.mask(secret), "********", "{secret}");
    }
    let ordinary = "100000 bearer Bearer Jane Miller BACKEND lang=english";
    assert_eq!(secrets.mask(ordinary), ordinary);
}
