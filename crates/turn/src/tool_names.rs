//! The names under which we publish DSH's tools.

use sha2::{Digest, Sha256};

pub const MCP_SERVER: &str = "dsh-bridge";
/// An eager call is announced by its bare name, so ours must differ from every built-in's.
pub const PREFIX: &str = "dsh_";
/// The engine drops a tool whose `mcp_<server>_<tool>` exceeds 64 characters.
pub(crate) const MAX_TOOL_NAME: usize = 59 - MCP_SERVER.len();

/// A name that the engine accepts. It depends on nothing but `name`, so it never changes.
pub fn published_name(name: &str) -> String {
    const SUFFIX_BYTES: usize = 4;
    let safe = plain(name);
    if safe == name && PREFIX.len() + name.len() <= MAX_TOOL_NAME {
        return format!("{PREFIX}{name}");
    }
    let room = MAX_TOOL_NAME - PREFIX.len() - 1 - 2 * SUFFIX_BYTES;
    // DSH names an MCP tool `mcp__<server>__<tool>`, and a tool's name begins with its verb.
    let mut short = match safe.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
        Some((server, tool)) => {
            format!("{server:.*}__{tool}", (room / 3).max(room.saturating_sub(tool.len() + 2)))
        }
        None => safe,
    };
    short.truncate(room);
    format!("{PREFIX}{short}_{}", hex::encode(&Sha256::digest(name)[..SUFFIX_BYTES]))
}

/// The words of `text` that have the form of a published name, with or without the server's before.
pub fn published_names_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    let own = words.map(|word| word.split_once(MCP_SERVER).map_or(word, |(_, rest)| rest));
    own.map(|word| word.trim_start_matches('_')).filter(|word| word.starts_with(PREFIX))
}

/// `text` with `_` for all but ASCII letters, digits and `-`.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

#[test]
fn a_long_name_keeps_its_server_and_its_verb() {
    let tool = "list_pull_request_review_comments_for";
    for (name, opening) in [
        (format!("mcp__github__{tool}_repo"), "dsh_github__list_pull_request_review_"),
        (format!("mcp__github-enterprise-of-my-company__{tool}"), "dsh_github-enter__list_pull_"),
        (format!("{tool}_repo_and_its_forks"), "dsh_list_pull_request_review_"),
    ] {
        let published = published_name(&name);
        assert!(published.starts_with(opening) && published.len() <= MAX_TOOL_NAME, "{published}");
        assert_ne!(published, published_name(&format!("{name}s")));
    }
}
