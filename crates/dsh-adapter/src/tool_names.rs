//! The names under which we publish DSH's tools.

use sha2::{Digest, Sha256};

pub(crate) const MCP_SERVER: &str = "dsh-bridge";
/// An eager call is announced by its bare name, so ours must differ from every built-in's.
pub(crate) const PREFIX: &str = "dsh_";
/// The engine drops a tool whose `mcp_<server>_<tool>` exceeds 64 characters.
pub(crate) const MAX_TOOL_NAME: usize = 59 - MCP_SERVER.len();

/// A name that the engine accepts. It depends on nothing but `name`, so it never changes.
pub(crate) fn published_name(name: &str) -> String {
    const SUFFIX_BYTES: usize = 4;
    let safe = plain(name);
    if safe == name && PREFIX.len() + name.len() <= MAX_TOOL_NAME {
        return format!("{PREFIX}{name}");
    }
    let room = MAX_TOOL_NAME - PREFIX.len() - 1 - 2 * SUFFIX_BYTES;
    // A long name's end says most: its start names the server that it came from.
    let tail = &safe[safe.len().saturating_sub(room)..];
    format!("{PREFIX}{tail}_{}", hex::encode(&Sha256::digest(name)[..SUFFIX_BYTES]))
}

/// `text` with `_` for all but ASCII letters, digits and `-`.
pub(crate) fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}
